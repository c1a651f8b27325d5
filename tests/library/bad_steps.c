// A bad step or call gets a status and a message that names the cause, and changes nothing.
#include <inttypes.h>
#include <string.h>

#include "tests/support/networks.h"

// The values that every refused step may use.
enum { X = 1, W, SIX, FOUR, MATRIX, VECTOR, LAST = VECTOR };

static graph *g;
static cvk_net *net;

static int start(void **state __attribute__((unused))) {
  g = graph_create(case_stream(__func__, 0));
  input(g, DIMS(2, 6, 5, 7));
  constant(g, DIMS(4, 6, 3, 3));
  constant_between(g, DIMS(6), 1, 2);
  constant(g, DIMS(4));
  constant(g, DIMS(4, 7));
  input(g, DIMS(6));
  expect_ok(cvk_net_create(NULL, &net));
  for (cvk_value v = 1; v <= LAST; v++) expect_ok(cvk_net_add(net, &g->nodes[v].step, NULL));
  return 0;
}

// After all its refusals, the net still takes good steps and gets them right.
static int finish(void **state __attribute__((unused))) {
  output(g, STEP(g, CONV, .inputs = {X, W, FOUR}));
  for (cvk_value v = LAST + 1, added = 0; v <= g->last; v++) {
    expect_ok(cvk_net_add(net, &g->nodes[v].step, &added));
    assert_int_equal(added, v);
  }
  expect_ok(cvk_net_finish(net, NULL));
  graph_check(g, net);
  cvk_net_destroy(net);
  graph_destroy(g);
  return 0;
}

static void expect_bad_step(int line, cvk_status wanted, const char *words, const cvk_step *step) {
  set_context("  the step on line %d\n", line);
  cvk_value value = -7;
  expect_refusal(cvk_net_add(net, step, &value), wanted, words);
  assert_int_equal(value, -7);
  clear_context();
}

#define INVALID(words, name, ...) \
  expect_bad_step(__LINE__, CVK_INVALID, words, CVK_STEP(.kind = CVK_STEP_##name, __VA_ARGS__))
#define UNSUPPORTED(words, name, ...) \
  expect_bad_step(__LINE__, CVK_UNSUPPORTED, words, CVK_STEP(.kind = CVK_STEP_##name, __VA_ARGS__))

TEST(steps_that_are_no_steps) {
  expect_bad_step(__LINE__, CVK_INVALID, "step NULL", NULL);
  expect_bad_step(__LINE__, CVK_INVALID, "struct_size 0", &(cvk_step){.kind = CVK_STEP_INPUT});
  expect_bad_step(__LINE__, CVK_INVALID, "kind 0", CVK_STEP(.kind = 0));
  expect_bad_step(__LINE__, CVK_INVALID, "kind 99", CVK_STEP(.kind = 99));
  expect_bad_step(__LINE__, CVK_INVALID, "kind -1", CVK_STEP(.kind = -1));
}

TEST(a_message_names_the_step) {
  INVALID("second_block", ADD, .name = "second_block", .inputs = {X, W});
}

TEST(inputs_that_are_missing_or_do_not_exist) {
  INVALID("", OUTPUT, .inputs = {0});
  INVALID("7", OUTPUT, .inputs = {LAST + 1});
  INVALID("-2", OUTPUT, .inputs = {-2});
  INVALID("", ADD, .inputs = {X});
  INVALID("", CONV, .inputs = {X});
  INVALID("", BATCH_NORM, .inputs = {X, SIX, SIX, SIX});
  INVALID("parts", CONCAT, .part_count = 2);
  INVALID("part_count", CONCAT, .parts = (cvk_value[]){X}, .part_count = 0);
  INVALID("part_count", CONCAT, .parts = (cvk_value[]){X}, .part_count = -1);
  INVALID("99", CONCAT, PARTS(X, 99));
  INVALID("", CONCAT, PARTS(X, 0));
  INVALID("data", CONSTANT, .sizes = DIMS(3));
}

TEST(parameters_that_are_not_constants) {
  UNSUPPORTED("constant", CONV, .inputs = {X, X});
  UNSUPPORTED("constant", BATCH_NORM, .inputs = {X, SIX, SIX, VECTOR, SIX});
  UNSUPPORTED("constant", GROUP_NORM, .inputs = {X, VECTOR}, .groups = 2);
}

TEST(sizes_that_are_negative_or_too_many) {
  INVALID("-3", INPUT, .sizes = DIMS(2, -3));
  INVALID("9", INPUT, .sizes = {9, {1, 1, 1, 1, 1, 1, 1, 1}});
  INVALID("-1", INPUT, .sizes = {-1, {1}});
  INVALID("9", MEAN, .inputs = {X}, .axes = {9, {0}});
  INVALID("-1", RESHAPE, .inputs = {X}, .sizes = {-1, {420}});
}

TEST(sizes_that_overflow) {
  const int64_t big = (int64_t)1 << 32, most = INT64_MAX;
  INVALID("", INPUT, .sizes = DIMS(big, big));
  INVALID("", INPUT, .sizes = DIMS(big, big / 4));  // fits as elements, but not as bytes
  INVALID("", INPUT, .sizes = DIMS(most));
  INVALID("", EXPAND, .inputs = {SIX}, .sizes = DIMS(big, big, 6));
  INVALID("", RESHAPE, .inputs = {X}, .sizes = DIMS(big, big, -1));
  INVALID("", RESIZE, .inputs = {X}, .sizes = DIMS(2, 6, big, big));
  INVALID("", PAD, .inputs = {X}, .pad_before = {most}, .pad_after = {most});
  INVALID("", PAD, .inputs = {X}, .pad_before = {0, 0, big, big});
  INVALID("", CONV, .inputs = {X, W}, .pad_before = {most, most});
  INVALID("", CONV, .inputs = {X, W}, .dilation = {most, most});
  INVALID("", MAX_POOL, .inputs = {X}, .kernel = {most, most});
  INVALID("", MAX_POOL, .inputs = {X}, .kernel = {3, 3}, .dilation = {most, most});
  INVALID("", MAX_POOL, .inputs = {X}, .kernel = {3, 3}, .pad_before = {most}, .pad_after = {most});
  INVALID("", PIXEL_SHUFFLE, .inputs = {X}, .factor = big);
  INVALID("", SLICE, .inputs = {X}, .begin = 1, .count = 3, .every = INT64_MIN);
  INVALID("", SLICE, .inputs = {X}, .begin = 1, .count = big + 1, .every = big);
  INVALID("", SLICE, .inputs = {X}, .begin = most, .count = 2);
  INVALID("", SOFTMAX, .inputs = {X}, .axis = INT64_MIN);
}

// Each value fits an address, but not all at once.
TEST(values_too_large_for_any_memory) {
  cvk_net *huge = NULL;
  expect_ok(cvk_net_create(NULL, &huge));
  cvk_dims sizes = DIMS(INT64_MAX / 2 + 1);
  while (cvk_net_add(huge, CVK_STEP(.kind = CVK_STEP_INPUT, .sizes = sizes), NULL) != CVK_OK)
    sizes.at[0] /= 2;
  enum { AT_ONCE = 64 };
  cvk_value sum = 1;
  for (cvk_value v = 1; v <= AT_ONCE; v++)
    expect_ok(cvk_net_add(huge, CVK_STEP(.kind = CVK_STEP_SQUARE_ROOT, .inputs = {v}), &sum));
  for (cvk_value v = 1; v <= AT_ONCE; v++)
    expect_ok(cvk_net_add(huge, CVK_STEP(.kind = CVK_STEP_ADD, .inputs = {sum, v}), &sum));
  expect_ok(cvk_net_add(huge, CVK_STEP(.kind = CVK_STEP_OUTPUT, .inputs = {sum}), NULL));
  expect_refusal(cvk_net_finish(huge, NULL), CVK_NO_MEMORY, "memory");
  assert_int_equal(cvk_net_workspace_size(huge), 0);
  cvk_net_destroy(huge);
}

TEST(layers_that_do_not_fit) {
  INVALID("", CONV, .inputs = {X, MATRIX});
  INVALID("", CONV, .inputs = {X, W, SIX});
  INVALID("groups", CONV, .inputs = {X, W}, .groups = 2);
  INVALID("groups -1", CONV, .inputs = {X, W}, .groups = -1);
  INVALID("stride -1", CONV, .inputs = {X, W}, .stride = {-1});
  INVALID("dilation 3", CONV, .inputs = {X, W}, .dilation = {3});
  INVALID("pad_after -1", CONV, .inputs = {X, W}, .pad_after = {-1});
  INVALID("6 4", CONV_TRANSPOSE, .inputs = {X, W});
  INVALID("6 7", LINEAR, .inputs = {VECTOR, MATRIX});
  INVALID("", LINEAR, .inputs = {X, W});
  INVALID("", LINEAR, .inputs = {X, MATRIX, SIX});
  INVALID("kernel 0", MAX_POOL, .inputs = {X}, .kernel = {2, 0});
  INVALID("window 6 5", AVERAGE_POOL, .inputs = {X}, .kernel = {6, 1});
  INVALID("stride -2", AVERAGE_POOL, .inputs = {X}, .kernel = {1, 1}, .stride = {-2});
}

TEST(axes_that_are_out_of_range_or_repeated) {
  INVALID("4", SOFTMAX, .inputs = {X}, .axis = 4);
  INVALID("-5", LAYER_NORM, .inputs = {X}, .axis = -5);
  INVALID("4", SLICE, .inputs = {X}, .axis = 4, .count = 1);
  INVALID("4", CONCAT, PARTS(X, X), .axis = 4);
  INVALID("4", SUM, .inputs = {X}, .axes = DIMS(1, 4));
  INVALID("", TRANSPOSE, .inputs = {X}, .axes = DIMS(0, 1, 2));
  INVALID("", TRANSPOSE, .inputs = {X}, .axes = DIMS(0, 1, 3, -1));
}

TEST(sizes_that_do_not_match) {
  INVALID("6 7", ADD, .inputs = {X, SIX});
  INVALID("", CONCAT, PARTS(X, W), .axis = 0);
  INVALID("", CONCAT, PARTS(X, SIX), .axis = 0);
  INVALID("", RESHAPE, .inputs = {X}, .sizes = DIMS(419));
  INVALID("", RESHAPE, .inputs = {X}, .sizes = DIMS(11, -1));
  INVALID("", RESHAPE, .inputs = {X}, .sizes = DIMS(-1, -1));
  INVALID("", RESHAPE, .inputs = {X}, .sizes = DIMS(0, -1));
  INVALID("", RESHAPE, .inputs = {X}, .sizes = DIMS(-2, -210));
  INVALID("", EXPAND, .inputs = {X}, .sizes = DIMS(2, 6, 5, 14));
  INVALID("", EXPAND, .inputs = {X}, .sizes = DIMS(6, 5, 7));
  INVALID("", SLICE, .inputs = {X}, .axis = 1, .begin = 4, .count = 3);
  INVALID("", SLICE, .inputs = {X}, .axis = 1, .begin = 1, .count = 3, .every = -1);
  INVALID("", SLICE, .inputs = {X}, .axis = 1, .count = -1);
  INVALID("", BATCH_NORM, .inputs = {X, SIX, SIX, SIX, FOUR});
  INVALID("groups 4", GROUP_NORM, .inputs = {X}, .groups = 4);
  INVALID("", GROUP_NORM, .inputs = {X, FOUR}, .groups = 2);
  INVALID("", LAYER_NORM, .inputs = {X, SIX}, .axis = -1);
  INVALID("", ACTIVATE, .inputs = {X, SIX}, .activation = CVK_PRELU);
  INVALID("", RESIZE, .inputs = {X, SIX}, .sizes = DIMS(2, 6, 10, 14));
  INVALID("factor 2", PIXEL_SHUFFLE, .inputs = {X}, .factor = 2);
  INVALID("factor 0", PIXEL_SHUFFLE, .inputs = {X}, .factor = 0);
}

TEST(fields_that_make_no_sense) {
  INVALID("min max", CLAMP, .inputs = {X}, .min = 2, .max = 1);
  INVALID("max", CLAMP, .inputs = {X}, .max = NAN);
  INVALID("activation 77", ACTIVATE, .inputs = {X}, .activation = 77);
  INVALID("", ACTIVATE, .inputs = {X}, .activation = CVK_PRELU);
  INVALID("epsilon", LAYER_NORM, .inputs = {X}, .epsilon = -1);
  INVALID("epsilon", GROUP_NORM, .inputs = {X}, .epsilon = NAN);
  INVALID("error_limit -1", CONV, .inputs = {X, W}, .error_limit = -1);
  INVALID("activation CVK_STEP_ACTIVATE", CONV, .inputs = {X, W}, .activation = CVK_SILU);
  INVALID("max CVK_STEP_CLAMP", CONV, .inputs = {X, W}, .max = HUGE_VAL);
  UNSUPPORTED("slopes axis", ACTIVATE, .inputs = {MATRIX, MATRIX}, .activation = CVK_PRELU);
  INVALID("mode 4", PAD, .inputs = {X}, .mode = 4);
  INVALID("mode 3", RESIZE, .inputs = {X}, .sizes = DIMS(2, 6, 5, 7), .mode = 3);
}

// Whatever is in the fields, a step is refused or else can be run.
TEST(damaged_steps_never_crash) {
  static const int64_t numbers[] = {-2, -1, 0,         1,         2,         3,
                                    4,  9,  1LL << 31, 1LL << 62, INT64_MAX, INT64_MIN};
  graph *sample = sample_graph(1, 4, 4);
  const case_range cases = random_cases(3000);
  int64_t refused = 0;
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(__func__, i);
    cvk_value v = 0;
    while (!v || sample->nodes[v].data) v = random_between(&r, 1, sample->last);
    cvk_step step = sample->nodes[v].step;
    const size_t first = offsetof(cvk_step, sizes), end = offsetof(cvk_step, negative_slope);
    if (one_in(&r, 3)) step.kind = random_between(&r, CVK_STEP_CONV, CVK_STEP_EXPAND);
    if (one_in(&r, 3)) step.inputs[any_scale(&r, 5) - 1] = random_between(&r, 0, v);
    for (int64_t n = any_scale(&r, 16); n > 0; n--) {
      const size_t field = (size_t)random_between(&r, 0, (int64_t)(end - first) / 8 - 1);
      memcpy((char *)&step + first + 8 * field, &RANDOM_PICK(&r, numbers), sizeof *numbers);
    }
    set_context("  kind %" PRId64 " as step %" PRId64 "\n%s\n", step.kind, v,
                how_to_repeat(__func__, i, ""));
    cvk_net *damaged = NULL;
    expect_ok(cvk_net_create(NULL, &damaged));
    for (cvk_value u = 1; u < v; u++) expect_ok(cvk_net_add(damaged, &sample->nodes[u].step, NULL));
    cvk_dims sizes = {0};
    cvk_status status = cvk_net_add(damaged, &step, NULL);
    if (status == CVK_OK) status = cvk_net_sizes(damaged, v, &sizes);
    refused += status != CVK_OK;
    if (status == CVK_OK && step.kind != CVK_STEP_OUTPUT && volume_of(sizes) < 100000) {
      expect_ok(cvk_net_add(damaged, CVK_STEP(.kind = CVK_STEP_OUTPUT, .inputs = {v}), NULL));
      static float scores[10];
      const float *x = sample->nodes[1].data;
      tensor y = tensor_create(dense(1, volume_of(sizes)), random_placement(&r));
      float *results[] = {scores, y.data};
      bool has_scores = false;
      for (cvk_value u = 1; u < v; u++) has_scores |= sample->nodes[u].step.kind == CVK_STEP_OUTPUT;
      if (cvk_net_finish(damaged, NULL) == CVK_OK)
        expect_ok(cvk_net_run(damaged, &x, results + !has_scores, NULL));
      assert_true(tensor_surroundings_intact(&y));
      tensor_destroy(&y);
    }
    cvk_net_destroy(damaged);
  }
  clear_context();
  assert_true(run_is_narrowed() || (refused > 100 && refused < cases.end - 100));
  graph_destroy(sample);
}

TEST(calls_on_an_unfinished_network) {
  cvk_dims sizes;
  cvk_stage stage = CVK_STAGE_INIT;
  net_call *call = call_create(g, NULL);
  expect_refusal(call_run(call, net), CVK_INVALID, "");
  call_destroy(call);
  expect_refusal(cvk_net_stage(net, 0, &stage), CVK_INVALID, "");
  expect_refusal(cvk_net_sizes(net, 0, &sizes), CVK_INVALID, "0");
  expect_refusal(cvk_net_sizes(net, LAST + 1, &sizes), CVK_INVALID, "7");
  expect_refusal(cvk_net_sizes(net, X, NULL), CVK_INVALID, "NULL");
  assert_true(cvk_net_workspace_size(net) == 0 && cvk_net_stage_count(net) == 0);
  cvk_net *other = NULL;
  expect_refusal(graph_build(g, NULL, net, &other), CVK_INVALID, "like");
  cvk_net_destroy(other);
}

TEST(calls_on_a_finished_one) {
  graph *sample = sample_graph(1, 2, 2);
  cvk_net *done = graph_net(sample, NULL);
  net_call *call = call_create(sample, done), bad = *call;
  cvk_stage stage = CVK_STAGE_INIT;
  expect_refusal(cvk_net_add(done, &sample->nodes[1].step, NULL), CVK_INVALID,
                 "cvk_net_finish already");
  expect_refusal(cvk_net_finish(done, NULL), CVK_INVALID, "cvk_net_finish already");
  expect_refusal(cvk_net_stage(done, -1, &stage), CVK_INVALID, "-1");
  expect_refusal(cvk_net_stage(done, cvk_net_stage_count(done), &stage), CVK_INVALID, "");
  expect_refusal(cvk_net_stage(done, 0, NULL), CVK_INVALID, "NULL");
  expect_refusal(cvk_net_stage(done, 0, &(cvk_stage){0}), CVK_INVALID, "struct_size");
  expect_refusal(cvk_net_run(done, NULL, call->outputs, NULL), CVK_INVALID, "inputs NULL");
  expect_refusal(cvk_net_run(done, call->inputs, NULL, NULL), CVK_INVALID, "outputs NULL");
  expect_refusal(cvk_net_time(done, call->inputs, call->outputs, NULL, NULL), CVK_INVALID, "NULL");
  bad.outputs[1] = NULL;
  expect_refusal(call_run(&bad, done), CVK_INVALID, "1 NULL");
  bad = *call, bad.inputs[0] = NULL;
  expect_refusal(call_run(&bad, done), CVK_INVALID, "0 NULL");
  bad = *call, bad.outputs[0] = bad.outputs[1] + 3;
  expect_refusal(call_run(&bad, done), CVK_INVALID, "outputs overlaps");
  bad = *call, bad.inputs[0] = bad.outputs[1] + 3;
  expect_refusal(call_run(&bad, done), CVK_INVALID, "outputs overlaps");
  for (cvk_value v = 2; v <= sample->last; v++) assert_true(tensor_untouched(&call->buffers[v]));
  graph_check(sample, done);
  call_destroy(call);
  cvk_net_destroy(done);
  graph_destroy(sample);
}

TEST(calls_without_a_network) {
  cvk_dims sizes;
  cvk_stage stage = CVK_STAGE_INIT;
  cvk_net *made = NULL;
  expect_refusal(cvk_net_create(NULL, NULL), CVK_INVALID, "NULL");
  expect_refusal(cvk_net_create(&(cvk_options){0}, &made), CVK_INVALID, "struct_size");
  assert_null(made);
  expect_refusal(cvk_net_add(NULL, &g->nodes[X].step, NULL), CVK_INVALID, "NULL");
  expect_refusal(cvk_net_sizes(NULL, X, &sizes), CVK_INVALID, "NULL");
  expect_refusal(cvk_net_finish(NULL, NULL), CVK_INVALID, "NULL");
  expect_refusal(cvk_net_run(NULL, NULL, NULL, NULL), CVK_INVALID, "NULL");
  expect_refusal(cvk_net_stage(NULL, 0, &stage), CVK_INVALID, "NULL");
  assert_true(cvk_net_workspace_size(NULL) == 0 && cvk_net_stage_count(NULL) == 0);
  assert_true(cvk_net_weight_bytes(NULL) == 0);
  cvk_net_destroy(NULL);
}

#define ON_A_STARTED_NET(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_A_STARTED_NET(steps_that_are_no_steps),
      ON_A_STARTED_NET(a_message_names_the_step),
      ON_A_STARTED_NET(inputs_that_are_missing_or_do_not_exist),
      ON_A_STARTED_NET(parameters_that_are_not_constants),
      ON_A_STARTED_NET(sizes_that_are_negative_or_too_many),
      ON_A_STARTED_NET(sizes_that_overflow),
      ON_A_STARTED_NET(values_too_large_for_any_memory),
      ON_A_STARTED_NET(layers_that_do_not_fit),
      ON_A_STARTED_NET(axes_that_are_out_of_range_or_repeated),
      ON_A_STARTED_NET(sizes_that_do_not_match),
      ON_A_STARTED_NET(fields_that_make_no_sense),
      ON_A_STARTED_NET(damaged_steps_never_crash),
      ON_A_STARTED_NET(calls_on_an_unfinished_network),
      ON_A_STARTED_NET(calls_on_a_finished_one),
      ON_A_STARTED_NET(calls_without_a_network),
  };
  return RUN_TESTS(tests);
}
