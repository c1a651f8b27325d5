// Results repeat to the last bit.
#include "tests/support/sweep.h"
#include "tests/support/uneven.h"

static void expect_same_bits(trial *t, const outputs *first, const char *change) {
  outputs again = trial_run(t);
  if (!outputs_same_bits(first, &again)) fail_because("the bits changed %s", change);
  outputs_destroy(&again);
}

static void expect_same_bits_from_new_plan(trial t, const outputs *first, const char *change) {
  t.plan = problem_plan(t.problem, &t.options);
  if (!t.plan) fail_because("the strategy declined %s", change);
  expect_same_bits(&t, first, change);
  cvk_plan_destroy(t.plan);
}

// Each run has new buffers, at another alignment, and sometimes no workspace.
static void repeat_the_call(trial *t) {
  outputs first = trial_run(t);
  expect_same_bits(t, &first, "from one run to the next");
  expect_same_bits_from_new_plan(*t, &first, "under a second, equal plan");
  outputs_destroy(&first);
}

static void vary_the_threads(trial *t) {
  if (!t->options.strategy) return;
  const int64_t thread_counts[] = {one_in(&t->random, 2) ? 2 : 3, one_in(&t->random, 2) ? 7 : 64};
  outputs first = trial_run(t);
  for (int64_t i = 0; i < COUNT_OF(thread_counts); i++) {
    t->options.threads = thread_counts[i];
    expect_same_bits_from_new_plan(*t, &first, "with more threads");
  }
  outputs_destroy(&first);
}

TEST(a_plan_gives_the_same_bits_on_every_run) {
  const sweep s = {.test = __func__, .check = repeat_the_call};
  sweep_random(&s, EVERY_FAMILY, SMALL_LAYERS, 36);
}

TEST(so_does_one_that_is_split_between_threads) {
  const sweep s = {.test = __func__, .check = repeat_the_call, .threads = 7, .best_isa_only = true};
  sweep_random(&s, EVERY_FAMILY, MID_SIZE_LAYERS, 12);
}

TEST(named_y_and_dx_do_not_depend_on_threads) {
  const sweep s = {.test = __func__,
                   .check = vary_the_threads,
                   .threads = 1,
                   .passes = 1U << CVK_FORWARD | 1U << CVK_BACKWARD_DATA};
  sweep_random(&s, EVERY_FAMILY, MID_SIZE_LAYERS, 12);
}

// Which tiles Winograd sums directly must not depend on them either.
TEST(nor_do_they_on_uneven_data) {
  const sweep s = {.test = __func__,
                   .check = vary_the_threads,
                   .prepare = make_uneven,
                   .threads = 1,
                   .passes = 1U << CVK_FORWARD | 1U << CVK_BACKWARD_DATA};
  sweep_random(&s, THREE_BY_THREE, SMALL_LAYERS, 30);
}

// Few pixels and many channels tempt a planner to split the sums themselves.
TEST(nor_do_they_on_deep_small_maps) {
  static const char *const layers[] = {
      "in=300,out=200,size=7x7,kernel=3,pad=1",
      "in=4100,out=24,size=3x3,kernel=3,pad=1",
      "in=3000,out=1000,size=1x1,kernel=1",
  };
  const sweep s = {.test = __func__,
                   .check = vary_the_threads,
                   .threads = 1,
                   .passes = 1U << CVK_FORWARD | 1U << CVK_BACKWARD_DATA,
                   .best_isa_only = true};
  for (int64_t i = 0; i < (small_run() ? 1 : COUNT_OF(layers)); i++) {
    sweep_scenario(&s, i, &(scenario){.desc = parse_layer(layers[i]), .bias = true});
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_plan_gives_the_same_bits_on_every_run),
      cmocka_unit_test(so_does_one_that_is_split_between_threads),
      cmocka_unit_test(named_y_and_dx_do_not_depend_on_threads),
      cmocka_unit_test(nor_do_they_on_uneven_data),
      cmocka_unit_test(nor_do_they_on_deep_small_maps),
  };
  return RUN_TESTS(tests);
}
