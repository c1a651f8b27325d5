// The experiments recover the parts of a made-up contestant's time, by the made-up clock.
#include "bench/timing/experiments.h"

#include "bench/analysis/breakdown.h"
#include "tests/bench/clock.h"
#include "tests/bench/common.h"

static const double MS = 1e-3, PEAK_RATE = 1e9;
static const ceilings ROOFS = {
    .peak = PEAK_RATE, .level_count = 1, .levels = {{"memory", INFINITY, {1e15, 1e15, 1e15}}}};

// What a call on two threads spends, in ms.
static double truth[PART_COUNT];
static double slowdown;  // of the cores, which `truth` has as its drift
static bool is_cold;
static alteration now;

double __wrap_peak_right_now(cvk_isa isa, int threads) {
  (void)isa;
  return PEAK_RATE / slowdown * threads / 2;
}
kernel_census __wrap_take_kernel_census(void) { return (kernel_census){.has_kernel = true}; }
void __wrap_evict_caches(double bytes) { (void)bytes, is_cold = true; }

static bool run_profiled(void *state, double seconds[ACTIVITY_COUNT]) {
  (void)state;
  const double kernel =
      truth[PART_ROOF] + truth[PART_DRIFT] + truth[PART_IDLE_LANES] + truth[PART_MICROKERNEL];
  const double products =
      truth[PART_LOOPS] + now.kernel_calls * kernel + (now.kernel_calls > 0) * truth[PART_CACHES];
  const double unit = now.on_one_thread ? 2 * MS : MS;
  seconds[ACTIVITY_PRODUCTS] += unit * products;
  seconds[ACTIVITY_PACKING] += unit * truth[PART_PACKING];
  seconds[ACTIVITY_TRANSFORMS] += unit * truth[PART_TRANSFORMS];
  // Half of what threads cost is waiting, and half is slower products.
  if (!now.on_one_thread)
    seconds[ACTIVITY_PRODUCTS] += (now.kernel_calls > 0) * MS * truth[PART_THREADS] / 2;
  pass_time(unit * (products + truth[PART_PACKING] + truth[PART_TRANSFORMS]) +
            MS * (!now.on_one_thread * truth[PART_THREADS] + is_cold * truth[PART_MEMORY]));
  is_cold = false;
  return true;
}

static bool run(void *state) {
  double unused[ACTIVITY_COUNT] = {0};
  return naive_gemm.run(state) && run_profiled(state, unused);
}

static void alter(void *state, alteration how) { (void)state, now = how; }

static bool prepare(const void *context, const problem *p, configuration *config, void **state) {
  config->cost.idle_flops = truth[PART_IDLE_LANES] / slowdown * MS * PEAK_RATE;
  config->cost.flops = truth[PART_ROOF] * MS * PEAK_RATE + config->cost.idle_flops;
  now = UNALTERED;
  return prepare_nothing(context, p, config, state);
}

static void assert_recovered(cache_mode cache) {
  const contestant who = {"made-up", .prepare = prepare, .run = run, .run_profiled = run_profiled,
                          .alter = alter};
  const layer l = {"layer", "net", .count = 1, .is_gemm = true, .gemm = {4, 4, 4, false, false}};
  const contest_rules rules = {PASS_GEMM, 2, NULL, {{who}, 1}, cache, true, .repetitions = 3};
  contest c;
  run_sequence(&rules, &l, &l + 1, &c);
  sequence s = single_layer(&rules, &c.problem);
  run_experiments(&rules, &s, &c);
  assert_true(c.results->was_examined);
  const breakdown found = break_down(&c, c.results, &ROOFS);
  for (part p = 0; p < PART_COUNT; p++)
    if (fabs(found.from_roof[p] - truth[p] * MS) > 8 * TICK)
      fail_msg("%s is %g ms, not %g", part_key(p), found.from_roof[p] / MS, truth[p]);
  contest_destroy(&c);
}

static void start_with_multiplies_alone(void) {
  for (part p = 0; p < PART_COUNT; p++) truth[p] = p == PART_ROOF ? 2 : 0;
  slowdown = 1;
}

TEST(a_single_cause_is_found_and_no_other) {
  for (part cause = PART_ROOF + 1; cause < PART_UNEXPLAINED; cause++) {
    start_with_multiplies_alone();
    truth[cause] = 1;
    if (cause == PART_DRIFT) slowdown = 1.5;
    assert_recovered(CACHE_COLD);
  }
}

TEST(all_causes_at_once_are_told_apart) {
  start_with_multiplies_alone();
  for (part p = PART_ROOF + 1; p < PART_UNEXPLAINED; p++) truth[p] = 0.1 * p;
  slowdown = 1 + truth[PART_DRIFT] / truth[PART_ROOF];
  assert_recovered(CACHE_COLD);
  truth[PART_MEMORY] = 0;
  assert_recovered(CACHE_WARM);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_single_cause_is_found_and_no_other),
      cmocka_unit_test(all_causes_at_once_are_told_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
