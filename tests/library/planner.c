// What is promised of a plan before it runs: the choice of strategy, and the size of its workspace.
// Nothing is computed, so the layers can be far larger than this machine's memory.
#include <inttypes.h>
#include <string.h>

#include "conv/inspect.h"
#include "tests/support/families.h"
#include "tests/support/harness.h"
#include "tests/support/lacking.h"
#include "tests/support/limits.h"

typedef struct {
  cvk_conv_desc desc;
  cvk_pass pass;
  cvk_options options;
} request;

static const char *const EXTREME_LAYERS[] = {
    "batch=1000000,in=64,out=64,size=56x56,kernel=3,pad=1",
    "batch=3000000000,in=3,out=5,size=1x1,kernel=3,pad=1",
    "batch=100000,in=96,out=96,groups=96,size=56x56,kernel=7,pad=3",
    "in=64,out=64,size=100000x100000,kernel=3,pad=1",
    "in=64,out=64,size=3x3000000000,kernel=3,pad=1",
    "in=64,out=64,size=3000000000x3,kernel=3,pad=1",
    "in=32,out=32,groups=32,size=5x3000000000,kernel=5,pad=2",
    "in=16,out=16,size=5000000000,kernel=9,stride=2",
    "in=8,out=8,size=2000x2000x2000,kernel=3,pad=1",
    "in=60000,out=64,size=96x96,kernel=3,pad=1",
    "in=64,out=60000,size=96x96,kernel=3,pad=1",
    "in=400000,out=4,size=30x30,kernel=3,pad=1",
    "in=4,out=400000,size=30x30,kernel=3,pad=1",
    "batch=64,in=3000,out=3000,size=14x14,kernel=3,pad=1",
    "in=20000000,out=1,size=9,kernel=1",
    "in=1,out=20000000,size=9,kernel=1",
    "in=3000000,out=3000000,groups=3000000,size=9x9,kernel=3,pad=1",
    "in=2000000,out=2000000,groups=1000000,size=9x9,kernel=3,pad=1",
    "in=1,out=1,size=6000x6000,kernel=4500",
    "in=2,out=2,size=400x400x400,kernel=200",
    "in=16,out=16,size=9x9,kernel=3,pad=300000",
    "in=16,out=16,groups=16,size=9x9,kernel=3,pad=300000",
    "in=16,out=16,size=900000x900000,kernel=3,dilation=300000",
    "in=16,out=16,groups=16,size=900000x900000,kernel=3,dilation=300000",
    "in=16,out=16,size=900000x900000,kernel=3,stride=300000",
    "in=4,out=4,size=9000x9000,kernel=100,stride=100",
    "in=1,out=1,size=9000000000,kernel=2,stride=3000000000,dilation=3000000001",
};

// NULL if a named strategy declines, which it must explain.
static cvk_plan *plan_for(const request *q) {
  cvk_plan *plan = NULL;
  const cvk_status status = cvk_plan_create(&q->desc, q->pass, &q->options, &plan);
  if (status == CVK_OK || !q->options.strategy) {
    expect_ok(status);
  } else {
    expect_refusal(status, CVK_UNSUPPORTED, q->options.strategy);
    assert_null(plan);
  }
  return plan;
}

// Visits a layer in every pass and on every instruction set.
static void visit_layer(const cvk_conv_desc *desc, rng *r, void (*visit)(request)) {
  request q = {*desc, CVK_FORWARD, CVK_OPTIONS_INIT};
  for (size_t isa = 0; cvk_isa_name(isa); isa++) {
    for (q.pass = CVK_FORWARD; q.pass <= CVK_BACKWARD_WEIGHTS; q.pass++) {
      q.options.isa = cvk_isa_name(isa);
      q.options.threads = random_thread_count(r);
      q.options.training = one_in(r, 2);
      set_context("  %s\n  %s on %s, %" PRId64 " threads, training=%" PRId64 "\n",
                  describe_layer(desc).text, pass_name(q.pass), q.options.isa, q.options.threads,
                  q.options.training);
      visit(q);
    }
  }
  clear_context();
}

static void visit_random_layers(const char *test, void (*visit)(request)) {
  const case_range cases = random_cases(300);
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(test, i);
    const layer_size size = one_in(&r, 3) ? SMALL_LAYERS : MID_SIZE_LAYERS;
    cvk_conv_desc desc = random_scenario((family)(i % EVERY_FAMILY), size, &r).desc;
    if (one_in(&r, 3)) desc.batch *= any_scale(&r, 1000000);
    if (one_in(&r, 3)) desc.input[random_between(&r, 0, desc.rank - 1)] *= any_scale(&r, 1000);
    visit_layer(&desc, &r, visit);
  }
}

static void visit_extreme_layers(const char *test, void (*visit)(request)) {
  for (int64_t i = 0; i < COUNT_OF(EXTREME_LAYERS); i++) {
    rng r = case_stream(test, i);
    cvk_conv_desc desc = parse_layer(EXTREME_LAYERS[i]);
    visit_layer(&desc, &r, visit);
    // And the transposed layer that maps back.
    const cvk_conv_desc plain = desc;
    for (int64_t axis = 0; axis < desc.rank; axis++) desc.input[axis] = output_size(&plain, axis);
    desc.transposed = 1;
    visit_layer(&desc, &r, visit);
  }
}

static void expect_a_modest_workspace(const request *q) {
  cvk_plan *plan = plan_for(q);
  if (!plan) return;
  const double mebibytes = (double)cvk_plan_workspace_size(plan) / (1 << 20);
  const int threads = cvk_plan_cost(plan).threads;
  assert_in_range(threads, 1, q->options.threads);
  if (mebibytes > 64.0 * threads) {
    fail_because("%s wants %.1f MiB for %d threads", cvk_plan_choice(plan), mebibytes, threads);
  }
  cvk_plan_destroy(plan);
}

static void limit_the_workspace(request q) {
  rng r = case_stream(describe_layer(&q.desc).text, q.pass);
  size_t strategy = 0;
  do {
    q.options.strategy = cvk_strategy_name(strategy++);
    expect_a_modest_workspace(&q);
    request limited = q;
    cvk_choice_name name;
    if (draw_limit(&limited.options, &name, &r)) expect_a_modest_workspace(&limited);
  } while (q.options.strategy);
}

// Both also show that the default serves every layer, and that a refusal names its strategy.
TEST(the_workspace_is_at_most_64_mib_a_thread) {
  visit_random_layers(__func__, limit_the_workspace);
}

TEST(even_for_extreme_layers) { visit_extreme_layers(__func__, limit_the_workspace); }

static void choose_twice(request q) {
  cvk_plan *first = plan_for(&q);
  cvk_plan *second = plan_for(&q);
  assert_string_equal(cvk_plan_strategy(first), cvk_plan_strategy(second));
  assert_int_equal(cvk_plan_workspace_size(first), cvk_plan_workspace_size(second));
  assert_int_equal(cvk_plan_cost(first).tasks, cvk_plan_cost(second).tasks);
  assert_true(cvk_plan_cost(first).cycles == cvk_plan_cost(second).cycles);
  cvk_plan_destroy(first);
  cvk_plan_destroy(second);
}

TEST(the_choice_repeats) { visit_random_layers(__func__, choose_twice); }

static void limit_the_error(request q) {
  cvk_plan *plan = plan_for(&q);
  const double error = cvk_plan_cost(plan).error;
  if (!(error * ERROR_MODEL_MARGIN <= DEFAULT_TOLERANCE)) {
    fail_because("chose %s, which is expected to err by %.2g", cvk_plan_strategy(plan), error);
  }
  cvk_plan_destroy(plan);
}

TEST(the_choice_is_accurate_on_extreme_layers) { visit_extreme_layers(__func__, limit_the_error); }

static double modelled_cycles(const cvk_plan *plan, const request *q) {
  const cvk_cost cost = cvk_plan_cost(plan);
  assert_true(isfinite(cost.cycles) && cost.cycles >= 0 && cost.pack_cycles >= 0);
  return cost.cycles + (q->options.training ? cost.pack_cycles : 0);
}

static void compare_with_each_strategy(request q) {
  cvk_plan *chosen = plan_for(&q);
  for (size_t i = 0; cvk_strategy_name(i); i++) {
    q.options.strategy = cvk_strategy_name(i);
    cvk_plan *rival = plan_for(&q);
    if (rival && cvk_plan_cost(rival).error <= cvk_plan_cost(chosen).error &&
        modelled_cycles(rival, &q) < modelled_cycles(chosen, &q)) {
      fail_because("chose %s, but %s is modelled as faster and as accurate",
                   cvk_plan_strategy(chosen), q.options.strategy);
    }
    cvk_plan_destroy(rival);
  }
  cvk_plan_destroy(chosen);
}

TEST(the_choice_follows_the_cost_model) {
  visit_random_layers(__func__, compare_with_each_strategy);
}

TEST(a_named_strategy_declines_with_its_reason) {
  static const char *const refusals[][3] = {
      {"winograd-f2", "in=8,out=8,size=20x20,kernel=5", "winograd-f2 3x3 5x5"},
      {"winograd-f4", "in=8,out=8,size=20x20,kernel=1", "winograd-f4 3x3 1x1"},
      {"winograd-f6", "in=8,out=8,size=20x20,kernel=3,stride=3", "winograd-f6 stride 3"},
      {"winograd-fn", "in=8,out=8,size=20x20,kernel=3", "winograd-fn 3x3"},
      {"winograd-fn", "in=8,out=8,size=20x20,kernel=4,stride=4", "winograd-fn stride 4x4"},
      {"depthwise", "in=64,out=64,size=20x20,kernel=3", "depthwise groups"},
      {"planar", "in=64,out=64,size=20x20,kernel=3", "planar 16 64"},
  };
  for (int64_t i = 0; i < COUNT_OF(refusals); i++) {
    const cvk_conv_desc desc = parse_layer(refusals[i][1]);
    cvk_options options = CVK_OPTIONS_INIT;
    options.strategy = refusals[i][0];
    for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
      cvk_plan *plan = NULL;
      expect_refusal(cvk_plan_create(&desc, pass, &options, &plan), CVK_UNSUPPORTED,
                     refusals[i][2]);
      assert_null(plan);
    }
  }
}

TEST(the_strategies_keep_their_names_and_passes) {
  static const char *const names[] = {"naive",       "im2col",      "blocked",
                                      "depthwise",   "planar",      "winograd-f2",
                                      "winograd-f4", "winograd-f6", "winograd-fn"};
  for (int64_t i = 0; i < COUNT_OF(names); i++) {
    int found = 0;
    for (size_t j = 0; cvk_strategy_name(j); j++) found += !strcmp(cvk_strategy_name(j), names[i]);
    if (found != 1) fail_because("%s is listed %d times", names[i], found);
    assert_false(strategy_lacks_pass(names[i], CVK_BACKWARD_WEIGHTS));
  }
  assert_null(cvk_strategy_name(SIZE_MAX));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_workspace_is_at_most_64_mib_a_thread),
      cmocka_unit_test(even_for_extreme_layers),
      cmocka_unit_test(the_choice_repeats),
      cmocka_unit_test(the_choice_is_accurate_on_extreme_layers),
      cmocka_unit_test(the_choice_follows_the_cost_model),
      cmocka_unit_test(a_named_strategy_declines_with_its_reason),
      cmocka_unit_test(the_strategies_keep_their_names_and_passes),
  };
  return RUN_TESTS(tests);
}
