// What a network promises beyond the right values of ordinary data: its options, its memory, shared
// weights, and awkward data.
#include <inttypes.h>
#include <string.h>

#include "tests/support/hosts.h"
#include "tests/support/layer.h"
#include "tests/support/limits.h"
#include "tests/support/networks.h"

static cvk_stage stage_at(const cvk_net *net, int64_t index) {
  cvk_stage stage = CVK_STAGE_INIT;
  expect_ok(cvk_net_stage(net, index, &stage));
  return stage;
}

// The first stage that has a plan.
static cvk_stage first_layer(const cvk_net *net) {
  int64_t index = 0;
  while (!*stage_at(net, index).choice) index++;
  return stage_at(net, index);
}

static graph *one_layer(int64_t size, int64_t channels) {
  graph *g = graph_create(case_stream(__func__, 0));
  output(g, conv(g, input(g, DIMS(1, channels, size, size)), channels, 3));
  return g;
}

static void try_on_every_isa(const graph *g) {
  cvk_options options = CVK_OPTIONS_INIT;
  for (size_t i = 0; (options.isa = cvk_isa_name(i)); i++)
    if (selected("ISA", options.isa)) graph_try(g, &options);
}

TEST(the_sample_has_every_kind_of_step_and_is_right) {
  graph *g = sample_graph(2, 6, 10);
  bool has[STEP_KINDS] = {false};
  for (cvk_value v = 1; v <= g->last; v++) has[g->nodes[v].step.kind] = true;
  for (int kind = CVK_STEP_INPUT; kind < STEP_KINDS; kind++) assert_true(has[kind]);
  try_on_every_isa(g);
  graph_destroy(g);
}

TEST(an_empty_batch_is_valid) {
  graph *g = sample_graph(0, 6, 10);
  graph_try(g, NULL);
  graph_destroy(g);
}

TEST(an_empty_part_adds_nothing_to_a_concat) {
  graph *g = graph_create(case_stream(__func__, 0));
  const cvk_value x = conv(g, input(g, DIMS(1, 3, 4, 4)), 5, 1);
  const cvk_value none = STEP(g, SLICE, .inputs = {x}, .axis = 1, .count = 0);
  output(g, relu(g, STEP(g, CONCAT, PARTS(none, x, none), .axis = 1)));
  output(g, none);
  graph_try(g, NULL);
  graph_destroy(g);
}

// ---- The host ----

TEST(each_request_may_fail_without_a_leak) {
  graph *g = sample_graph(1, 2, 2);
  net_call *call = call_create(g, NULL);
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = 1;
  for (long doomed = 1;; doomed++) {
    ledger books = {.doomed = doomed};
    use_ledger(&options, &books);
    cvk_net *first = NULL, *second = NULL;
    cvk_status status = graph_build(g, &options, NULL, &first);
    if (status == CVK_OK) status = graph_build(g, &options, first, &second);
    if (status == CVK_OK) status = call_run(call, second);
    if (status == CVK_OK) call_check(call, g);  // a layer that could not share has packed its own
    if (status != CVK_OK) expect_refusal(status, CVK_NO_MEMORY, "memory");
    cvk_net_destroy(first), cvk_net_destroy(second);
    assert_int_equal(books.live, 0);
    if (books.requests >= doomed) continue;
    expect_ok(status);
    assert_true(doomed > 10);
    break;
  }
  call_destroy(call);
  graph_destroy(g);
}

TEST(a_step_that_found_no_memory_may_be_added_again) {
  graph *g = sample_graph(1, 2, 2);
  ledger books = {0};
  cvk_options options = CVK_OPTIONS_INIT;
  use_ledger(&options, &books);
  cvk_net *net = NULL;
  expect_ok(cvk_net_create(&options, &net));
  int refusals = 0;
  for (cvk_value v = 1, added = 0; v <= g->last; v++) {
    cvk_step step = g->nodes[v].step;
    step.name = "a name to copy";
    for (long granted = 0; added != v; granted++) {
      books.doomed = books.requests + granted + 1;
      const cvk_status status = cvk_net_add(net, &step, &added);
      if (status != CVK_OK) expect_refusal(status, CVK_NO_MEMORY, "memory"), refusals++;
      assert_int_equal(added, v - (status != CVK_OK));
    }
  }
  books.doomed = 0;
  assert_true(refusals > 0);
  expect_ok(cvk_net_finish(net, NULL));
  graph_check(g, net);
  cvk_net_destroy(net);
  assert_int_equal(books.live, 0);
  graph_destroy(g);
}

enum { HOST_THREADS = 3 };

static void count_loops(void *user, int64_t count, cvk_work *work, void *context) {
  ++*(long *)user;
  assert_in_range(count, 2, HOST_THREADS);
  run_backwards(NULL, count, work, context);
}

TEST(layers_and_other_steps_run_on_the_hosts_loop) {
  graph *graphs[] = {one_layer(24, 32), graph_create(case_stream(__func__, 0))};
  graph *g = graphs[1];
  output(g, STEP(g, SOFTMAX, .inputs = {input(g, DIMS(300, 500))}, .axis = 1));
  for (int i = 0; i < COUNT_OF(graphs); i++) {
    long loops = 0;
    cvk_options options = CVK_OPTIONS_INIT;
    options.threads = HOST_THREADS;
    options.parallel_for = count_loops, options.parallel_user = &loops;
    cvk_net *net = graph_net(graphs[i], &options);
    loops = 0;
    graph_check(graphs[i], net);
    assert_true(loops > 0);
    cvk_net_destroy(net);
    graph_destroy(graphs[i]);
  }
}

// Each start would wait for every thread, which a busy machine may have put aside.
TEST(a_call_starts_the_threads_once_and_a_tiny_one_never) {
  for (int64_t size = 2; size <= 64; size *= 32) {
    graph *g = graph_create(case_stream(__func__, size));
    const int64_t channels = size / 2;
    output(g, conv(g, relu(g, conv(g, input(g, DIMS(1, channels, size, size)), channels, 3)),
                   channels, 1));
    long loops = 0;
    cvk_options options = CVK_OPTIONS_INIT;
    options.threads = HOST_THREADS;
    options.parallel_for = count_loops, options.parallel_user = &loops;
    cvk_net *net = graph_net(g, &options);
    net_call *call = call_create(g, net);
    loops = 0;
    expect_ok(call_run(call, net));
    assert_int_equal(loops, size > 2);
    call_check(call, g);
    call_destroy(call);
    cvk_net_destroy(net);
    graph_destroy(g);
  }
}

// As in a detector, whose one head looks at maps of several sizes.
TEST(layers_with_the_same_weights_keep_one_copy) {
  size_t bytes[2];
  for (int maps = 1; maps <= 2; maps++) {
    graph *g = graph_create(case_stream(__func__, 0));
    const cvk_value w = weights(g, DIMS(32, 32, 1, 1), 32);
    for (int64_t i = 1; i <= maps; i++)
      output(g, STEP(g, CONV, .inputs = {input(g, DIMS(1, 32, 8 * i, 8 * i)), w}));
    cvk_options options = CVK_OPTIONS_INIT;
    options.strategy = "blocked";
    cvk_net *net = graph_net(g, &options);
    graph_check(g, net);
    bytes[maps - 1] = cvk_net_weight_bytes(net);
    cvk_net_destroy(net);
    graph_destroy(g);
  }
  assert_true(bytes[0] >= sizeof(float[32][32]));
  assert_int_equal(bytes[1], bytes[0]);
}

// ---- Options ----

static void expect_choice(const graph *g, const cvk_options *options, const cvk_net *like,
                          const char *choice) {
  cvk_net *net = NULL;
  expect_ok(graph_build(g, options, like, &net));
  assert_string_equal(first_layer(net).choice, choice);
  graph_check(g, net);
  cvk_net_destroy(net);
}

// Options whose tuning, which the caller destroys, gives this layer to naive.
static cvk_options tuned_to_naive(const char *layer) {
  const cvk_conv_desc desc = parse_layer(layer);
  cvk_options options = CVK_OPTIONS_INIT;
  options.strategy = "naive";
  cvk_plan *plan = NULL;
  expect_ok(cvk_plan_create(&desc, CVK_FORWARD, &options, &plan));
  expect_ok(cvk_tuning_create(NULL, &options.tuning));
  expect_ok(cvk_tuning_add(options.tuning, plan));
  cvk_plan_destroy(plan);
  options.strategy = NULL;
  return options;
}

// `convkit tune` writes a linear layer as a pointwise one in 2-D, whose image is one row.
TEST(a_tuning_reaches_a_linear_layer) {
  const cvk_options options = tuned_to_naive("batch=2,in=8,out=24,size=1x15,kernel=1");
  graph *g = graph_create(case_stream(__func__, 0));
  output(g, linear(g, input(g, DIMS(2, 3, 5, 8)), 24));
  expect_choice(g, &options, NULL, "naive");
  graph_destroy(g);
  cvk_tuning_destroy(options.tuning);
}

// The line is that of the bare layer, as `convkit tune` writes it.
TEST(a_tuning_reaches_a_layer_whatever_is_fused_into_it) {
  cvk_options options = tuned_to_naive("in=8,out=8,size=9x9,kernel=3,pad=1");
  graph *g = graph_create(case_stream(__func__, 0));
  const cvk_value x = input(g, DIMS(1, 8, 9, 9));
  const cvk_value y = STEP(g, ACTIVATE, .inputs = {conv(g, x, 8, 3)}, .activation = CVK_SILU);
  output(g, relu(g, STEP(g, CONCAT, PARTS(x, STEP(g, ADD, .inputs = {x, y})), .axis = 1)));
  cvk_net *untuned = graph_net(g, NULL);
  assert_string_not_equal(first_layer(untuned).choice, "naive");
  expect_choice(g, &options, NULL, "naive");
  expect_choice(g, &options, untuned, "naive");
  cvk_net_destroy(untuned);
  cvk_tuning_destroy(options.tuning);
  graph_destroy(g);
}

TEST(a_limit_on_error_reaches_the_layers_and_does_not_spread_through_like) {
  const cvk_conv_desc desc = parse_layer("in=64,out=64,size=14x14,kernel=3,pad=1");
  cvk_options options = CVK_OPTIONS_INIT;
  cvk_plan *exact = NULL, *quick = NULL;
  expect_ok(cvk_plan_create(&desc, CVK_FORWARD, &options, &exact));
  options.error_limit = 1e-3;
  expect_ok(cvk_plan_create(&desc, CVK_FORWARD, &options, &quick));
  graph *g = one_layer(14, 64);
  cvk_net *limited = graph_net(g, &options);
  expect_choice(g, NULL, limited, cvk_plan_choice(exact));
  g->tolerance = 2e-3;
  expect_choice(g, &options, NULL, cvk_plan_choice(quick));
  g->nodes[g->last - 1].step.error_limit = 1e-5;
  expect_choice(g, &options, limited, cvk_plan_choice(exact));
  cvk_net_destroy(limited);
  cvk_plan_destroy(exact), cvk_plan_destroy(quick);
  graph_destroy(g);
}

TEST(a_named_strategy_is_taken_or_refused) {
  graph *g = one_layer(5, 8);
  cvk_options options = CVK_OPTIONS_INIT;
  options.strategy = "im2col";
  expect_choice(g, &options, NULL, "im2col");
  g->nodes[g->last - 1].step.strategy = "naive";
  expect_choice(g, &options, NULL, "naive");
  output(g, conv(g, 1, 8, 1));
  options.strategy = "winograd-f4";
  cvk_net *net = NULL;
  expect_refusal(graph_build(g, &options, NULL, &net), CVK_UNSUPPORTED, "winograd step 8");
  net_call *call = call_create(g, NULL);
  expect_refusal(call_run(call, net), CVK_INVALID, "");
  call_destroy(call);
  cvk_net_destroy(net);
  graph_destroy(g);
}

// ---- Shared weights ----

// The bytes that a net for `g` adds to those of `like`, which is gone before it runs.
static size_t bytes_beside(const graph *like, const graph *g) {
  ledger books = {0};
  cvk_options options = CVK_OPTIONS_INIT;
  use_ledger(&options, &books);
  cvk_net *first = like ? graph_net(like, &options) : NULL, *second = NULL;
  const size_t before = books.live_bytes;
  expect_ok(graph_build(g, &options, first, &second));
  const size_t added = books.live_bytes - before;
  if (first) graph_check(like, first);
  cvk_net_destroy(first);
  graph_check(g, second);
  cvk_net_destroy(second);
  assert_int_equal(books.live, 0);
  return added;
}

enum { WIDE = 128, WIDE_BYTES = WIDE * WIDE * 9 * 4 };

static graph *wide_block(int64_t size) {
  graph *g = graph_create(case_stream(__func__, 0));
  const cvk_value x = batch_norm(g, conv(g, input(g, DIMS(1, WIDE, size, size)), WIDE, 3));
  const cvk_value slopes = constant(g, DIMS(WIDE, 1, 1));
  output(g, STEP(g, ACTIVATE, .inputs = {x, slopes}, .activation = CVK_PRELU));
  return g;
}

TEST(another_size_does_not_pack_the_weights_again) {
  graph *small = wide_block(2), *large = wide_block(3);
  assert_true(bytes_beside(NULL, large) >= WIDE_BYTES);
  assert_true(bytes_beside(small, large) < WIDE_BYTES / 8);
  cvk_net *first = graph_net(small, NULL), *second = NULL;
  expect_ok(graph_build(large, NULL, first, &second));
  assert_true(cvk_net_weight_bytes(first) >= WIDE_BYTES);
  assert_int_equal(cvk_net_weight_bytes(second), cvk_net_weight_bytes(first));
  cvk_net_destroy(second);
  graph_check(small, first);
  cvk_net_destroy(first);
  graph_destroy(small), graph_destroy(large);
}

// The weights, the bias, each array of the folded batch norm, and the slopes.
TEST(a_change_to_one_number_of_any_constant_is_noticed) {
  graph *original = wide_block(2);
  for (cvk_value v = 1; v <= original->last; v++) {
    if (original->nodes[v].step.kind != CVK_STEP_CONSTANT) continue;
    graph *changed = wide_block(2);
    const int64_t count = volume_of(sizes_of(changed, v));
    changed->nodes[v].data[count > WIDE ? count - 5 : WIDE - 1] += 1;  // the last filter's centre
    graph_solve(changed);
    bytes_beside(original, changed);
    graph_destroy(changed);
  }
  graph_destroy(original);
}

TEST(any_finished_network_may_be_the_one_it_is_like) {
  graph *graphs[] = {sample_graph(1, 2, 2), sample_graph(2, 12, 8), sample_graph(0, 4, 4),
                     one_layer(3, 32)};
  for (int i = 0; i < COUNT_OF(graphs); i++)
    for (int j = 0; j < COUNT_OF(graphs); j++) bytes_beside(graphs[i], graphs[j]);
  for (int i = 0; i < COUNT_OF(graphs); i++) graph_destroy(graphs[i]);
}

// ---- Memory and stages ----

TEST(a_deep_chain_needs_no_more_workspace_than_a_short_one) {
  size_t bytes[2];
  for (int i = 0; i < 2; i++) {
    graph *g = graph_create(case_stream(__func__, 0));
    cvk_value x = input(g, DIMS(1, 4, 32, 32));
    for (int depth = i ? 40 : 4; depth > 0; depth--) x = conv(g, x, 4, 1);
    output(g, x);
    cvk_net *net = graph_net(g, NULL);
    bytes[i] = cvk_net_workspace_size(net);
    cvk_net_destroy(net);
    graph_destroy(g);
  }
  assert_true(bytes[0] > 0 && bytes[1] <= bytes[0]);
}

TEST(a_stage_tells_its_step_and_its_cost) {
  graph *g = one_layer(5, 8);
  char name[] = "stem";
  const cvk_value layer = g->last - 1;
  g->nodes[layer].step.name = name;
  cvk_net *net = graph_net(g, NULL);
  name[0] = '?';
  const cvk_stage stage = first_layer(net);
  assert_int_equal(stage.step, layer);
  assert_string_equal(stage.name, "stem");
  assert_string_equal(stage.work, "conv");
  assert_true(stage.flops == 2 * 25 * 8 * 8 * 9);
  assert_true(stage.bytes >= 4 * (2 * 25 * 8 + 8 * 8 * 9));
  cvk_net_destroy(net);
  graph_destroy(g);
}

TEST(a_timed_run_is_right_and_gives_each_stage_a_time) {
  graph *g = sample_graph(1, 4, 4);
  cvk_net *net = graph_net(g, NULL);
  net_call *call = call_create(g, net);
  double seconds[MOST_STEPS];
  for (int i = 0; i < MOST_STEPS; i++) seconds[i] = -1;
  expect_ok(cvk_net_time(net, call->inputs, call->outputs, call->workspace.data, seconds));
  call_check(call, g);
  for (int i = 0; i < MOST_STEPS; i++)
    assert_true(i < cvk_net_stage_count(net) ? seconds[i] >= 0 : seconds[i] == -1);
  call_destroy(call);
  cvk_net_destroy(net);
  graph_destroy(g);
}

// ---- Awkward data ----

// The image itself, or the same with its channels last in memory, as a layer leaves it.
static cvk_value image_in_layout(graph *g, cvk_dims sizes, bool channels_last) {
  if (!channels_last) return input(g, sizes);
  const cvk_value x = input(g, DIMS(sizes.at[0], sizes.at[2], sizes.at[3], sizes.at[1]));
  return STEP(g, TRANSPOSE, .inputs = {x}, .axes = DIMS(0, 3, 1, 2));
}

// The reference reads the same rounded floats, so the offset excuses no error.
TEST(norms_and_softmax_stay_accurate_under_a_large_offset) {
  static const float offsets[] = {1e4F, -1e5F, 1e6F};
  for (int64_t i = 0; i < 2 * COUNT_OF(offsets); i++) {
    graph *g = graph_create(case_stream(__func__, i));
    const cvk_value x = image_in_layout(g, DIMS(2, 18, small_run() ? 5 : 40, 33), i % 2);
    float means[18];
    for (int c = 0; c < COUNT_OF(means); c++) means[c] = offsets[i / 2];
    for (int64_t j = 0; j < volume_of(sizes_of(g, 1)); j++) g->nodes[1].data[j] += means[0];
    graph_solve(g);
    const cvk_value scale = constant(g, DIMS(18)), shift = constant(g, DIMS(18));
    const cvk_value mean = STEP(g, CONSTANT, .sizes = DIMS(18), .data = means);
    const cvk_value variance = constant_between(g, DIMS(18), 0.5, 2);
    output(g, STEP(g, BATCH_NORM, .inputs = {x, scale, shift, mean, variance}, .epsilon = 1e-5));
    for (int64_t groups = 1; groups <= 18; groups *= groups == 1 ? 2 : 3)
      output(g,
             STEP(g, GROUP_NORM, .inputs = {x, scale, shift}, .groups = groups, .epsilon = 1e-5));
    for (int64_t axis = 1; axis < 4; axis++) {
      output(g, STEP(g, LAYER_NORM, .inputs = {x}, .axis = axis, .epsilon = 1e-5));
      output(g, STEP(g, SOFTMAX, .inputs = {x}, .axis = axis));
    }
    g->tolerance = 1e-5;
    try_on_every_isa(g);
    graph_destroy(g);
  }
}

// A running sum in one float would err by some 1e-4 here.
TEST(long_sums_of_one_sign_stay_accurate) {
  for (int layout = 0; layout < 2; layout++) {
    graph *g = graph_create(case_stream(__func__, layout));
    const int64_t side = small_run() ? 100 : 500;
    const cvk_value x = image_in_layout(g, DIMS(1, 2, side, side), layout);
    for (int64_t j = 0; j < 2 * side * side; j++) g->nodes[1].data[j] = j % 7 ? 0.1F : 0.7F;
    graph_solve(g);
    output(g, STEP(g, MEAN, .inputs = {x}, .axes = DIMS(2, 3)));
    output(g, STEP(g, SUM, .inputs = {x}, .axes = DIMS(0, 1, 2, 3)));
    output(g, STEP(g, AVERAGE_POOL, .inputs = {x}, .kernel = {side, side}));
    output(g, STEP(g, AVERAGE_POOL, .inputs = {x}, .kernel = {side / 2, side / 2},
                   .stride = {side / 2, side / 2}));
    output(g, STEP(g, GROUP_NORM, .inputs = {x}, .groups = 2, .epsilon = 1e-5));
    g->tolerance = 1e-5;
    try_on_every_isa(g);
    graph_destroy(g);
  }
}

// Each is first, last and between the others in some window.
TEST(nan_and_infinities_pass_through_pools_and_maxima) {
  static const float poisons[] = {NAN, INFINITY, -INFINITY};
  for (int64_t i = 0; i < 2 * COUNT_OF(poisons); i++) {
    graph *g = graph_create(case_stream(__func__, i));
    const cvk_value x = image_in_layout(g, DIMS(1, 19, 7, 6), i % 2);
    for (int64_t j = 0; j < volume_of(sizes_of(g, 1)); j += 53)
      g->nodes[1].data[j] = poisons[i / 2];
    graph_solve(g);
    for (int64_t kind = CVK_STEP_MAX_POOL; kind <= CVK_STEP_AVERAGE_POOL; kind++)
      for (int64_t k = 1; k <= 3; k += 2)
        output(g, graph_add(g, CVK_STEP(.kind = kind, .inputs = {x}, .kernel = {k, k},
                                        .pad_before = {k / 2, k / 2}, .pad_after = {k / 2})));
    output(g, STEP(g, LARGEST, .inputs = {x}, .axes = DIMS(1)));
    output(g, STEP(g, LARGEST, .inputs = {x}, .axes = DIMS(2, 3)));
    output(g, STEP(g, MAXIMUM, .inputs = {x, constant(g, DIMS(6))}));
    output(g, STEP(g, MAXIMUM, .inputs = {constant(g, DIMS(6)), x}));
    output(g, STEP(g, RESIZE, .inputs = {x}, .sizes = DIMS(1, 19, 14, 12)));
    output(g, STEP(g, SOFTMAX, .inputs = {x}, .axis = 1));
    output(g, relu(g, x));
    try_on_every_isa(g);
    graph_destroy(g);
  }
}

TEST(the_checksum_notices_every_bit_and_the_length_at_any_alignment) {
  unsigned char bytes[300], moved[sizeof bytes + 1];
  rng r = case_stream(__func__, 0);
  for (size_t i = 0; i < sizeof bytes; i++)
    moved[i + 1] = bytes[i] = i < 150 ? (unsigned char)random_bits(&r) : 0;
  for (size_t length = 1; length <= sizeof bytes; length += 1 + length / 70 * 22) {
    const uint64_t sum = cvk_checksum(bytes, length);
    assert_true(sum == cvk_checksum(moved + 1, length) && sum != cvk_checksum(bytes, length - 1));
    for (size_t bit = 0; bit < 8 * length; bit++) {
      bytes[bit / 8] ^= 1U << bit % 8;
      assert_true(cvk_checksum(bytes, length) != sum);
      bytes[bit / 8] ^= 1U << bit % 8;
    }
  }
  assert_true(cvk_checksum("Files store this sum, so it may never change.", 45) ==
              0x1e1f6e14efddbfb5U);
  assert_true(cvk_checksum(NULL, 0) == cvk_checksum(bytes, 0));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_sample_has_every_kind_of_step_and_is_right),
      cmocka_unit_test(an_empty_batch_is_valid),
      cmocka_unit_test(an_empty_part_adds_nothing_to_a_concat),
      cmocka_unit_test(each_request_may_fail_without_a_leak),
      cmocka_unit_test(a_step_that_found_no_memory_may_be_added_again),
      cmocka_unit_test(layers_and_other_steps_run_on_the_hosts_loop),
      cmocka_unit_test(a_call_starts_the_threads_once_and_a_tiny_one_never),
      cmocka_unit_test(layers_with_the_same_weights_keep_one_copy),
      cmocka_unit_test(a_tuning_reaches_a_linear_layer),
      cmocka_unit_test(a_tuning_reaches_a_layer_whatever_is_fused_into_it),
      cmocka_unit_test(a_limit_on_error_reaches_the_layers_and_does_not_spread_through_like),
      cmocka_unit_test(a_named_strategy_is_taken_or_refused),
      cmocka_unit_test(another_size_does_not_pack_the_weights_again),
      cmocka_unit_test(a_change_to_one_number_of_any_constant_is_noticed),
      cmocka_unit_test(any_finished_network_may_be_the_one_it_is_like),
      cmocka_unit_test(a_deep_chain_needs_no_more_workspace_than_a_short_one),
      cmocka_unit_test(a_stage_tells_its_step_and_its_cost),
      cmocka_unit_test(a_timed_run_is_right_and_gives_each_stage_a_time),
      cmocka_unit_test(norms_and_softmax_stay_accurate_under_a_large_offset),
      cmocka_unit_test(long_sums_of_one_sign_stay_accurate),
      cmocka_unit_test(nan_and_infinities_pass_through_pools_and_maxima),
      cmocka_unit_test(the_checksum_notices_every_bit_and_the_length_at_any_alignment),
  };
  return RUN_TESTS(tests);
}
