// The sentences name what really accounts for a time, on made-up figures whose cause is known.
#include "bench/analysis/explain.h"

#include <string.h>

#include "bench/analysis/diagnosis.h"
#include "tests/bench/common.h"

// 100 MFLOP take 1 ms at the peak, and so do 10 MB from memory.
static const ceilings ROOFS = {.isa = CVK_AVX512,
                               .peak = 100e9,
                               .other_peaks[CVK_INT16] = 200e9,
                               .call_seconds = 1e-6,
                               .level_count = 1,
                               .levels = {{"memory", INFINITY, {10e9, 10e9, 10e9}}}};
static const double MS = 1e-3, MFLOP = 1e6;

enum { ROUNDS = 12, MOST = 5 };
static const contestant PEER = {"peer", .is_peer = true};
static contestant ours;
static result results[MOST];
static timing timings[MOST][ROUNDS];
static contest the;

static void start(const char *layer) {
  ours = library_conv("any");
  the = (contest){.problem = typed_problem(layer, PASS_FORWARD), .results = results};
  the.problem.threads = 2, the.problem.cache = CACHE_NETWORK;
}

static const char *const LAYER = "in=64,out=64,size=8,kernel=1";

static result *add_timed(const char *name, const contestant *who, double flops, double ms) {
  result *r = &results[the.count];
  *r = (result){who,
                RIGHT,
                .config = {name, .cost = {.flops = flops}},
                .work_fraction = 1,
                .timings = timings[the.count++],
                .repetitions = ROUNDS};
  for (int i = 0; i < ROUNDS; i++) r->timings[i] = (timing){1, ms * MS, ms * MS};
  return r;
}

// One of ours, as the experiments would see it if its parts took so many ms.
#define ADD(name, ...) add_examined(name, (double[PART_COUNT]){__VA_ARGS__})
static result *add_examined(const char *name, const double *ms) {
  double total = 0;
  for (part p = 0; p < PART_COUNT; p++) total += ms[p];
  result *r = add_timed(name, &ours, (ms[PART_ROOF] + ms[PART_IDLE_LANES]) * 100 * MFLOP, total);
  r->config.cost.idle_flops = ms[PART_IDLE_LANES] * 100 * MFLOP;
  r->config.cost.flops += r->config.cost.transform_flops = ms[PART_TRANSFORMS] * MFLOP;
  r->was_examined = true;
  r->seen.kernel = (kernel_census){true, 6, 64, 256};
  double *seen = r->seen.seconds;
  seen[SEEN_AS_TIMED] = total * MS;
  seen[SEEN_KERNEL] =
      (ms[PART_ROOF] + ms[PART_DRIFT] + ms[PART_IDLE_LANES] + ms[PART_MICROKERNEL]) * MS;
  seen[SEEN_LOOPS] = ms[PART_LOOPS] * MS;
  seen[SEEN_FLOP] = (1 + ms[PART_DRIFT] / ms[PART_ROOF]) / ROOFS.peak;
  seen[SEEN_FLOP_ALONE] = 2 * seen[SEEN_FLOP];
  for (observation first = SEEN_WARM; first <= SEEN_ALONE; first += ACTIVITY_COUNT) {
    seen[first + ACTIVITY_PRODUCTS] = seen[SEEN_KERNEL] + seen[SEEN_LOOPS] + ms[PART_CACHES] * MS;
    seen[first + ACTIVITY_PACKING] = ms[PART_PACKING] * MS;
    seen[first + ACTIVITY_TRANSFORMS] = ms[PART_TRANSFORMS] * MS;
  }
  seen[SEEN_WARM + ACTIVITY_OTHER] = ms[PART_THREADS] * MS;
  return r;
}

static void assert_has(const char *text, const char *words) {
  if (!strstr(text, words)) fail_msg("wanted \"%s\" in: %s", words, text);
}

static void assert_says(const char *cause, const char *words) {
  const explanation e = explain_contest(&the, &ROOFS);
  assert_has(e.text, words);
  assert_string_equal(e.cause, cause);
}

static void assert_diagnosis(part largest, const char *words) {
  const diagnosis d = diagnose_contest(&the, &ROOFS);
  assert_has(d.text, words);
  assert_string_equal(part_key(d.largest), part_key(largest));
}

TEST(fewer_multiplies_win_despite_transforms) {
  start(LAYER);
  ADD("b", 4), ADD("a", 1, [PART_TRANSFORMS] = 1);
  assert_string_equal(
      explain_contest(&the, &ROOFS).text,
      "a (2.00 ms) is 2.00x as fast as b (4.00 ms), chiefly because it saves 3.00 ms on multiplies "
      "(100 MFLOP against 400 MFLOP), though it spends 1.00 ms more on Winograd's transforms.");
  assert_says("arithmetic", "");
}

TEST(each_part_can_be_the_cause_of_a_lead) {
  static const char *const causes[PART_COUNT] = {"padding", "microkernel", "idle-lanes",
                                                 "packing", "transforms",  "overhead",
                                                 "caches",  "memory",      "waiting"};
  for (part p = 0; causes[p]; p++) {
    double ms[PART_COUNT] = {1};
    ms[p] += 0.5;
    start(LAYER);
    ADD("a", 1), add_examined("b", ms);
    assert_says(causes[p], "is 1.50x as fast as b (1.50 ms), chiefly because it saves 500 us on ");
    assert_says(causes[p], part_phrase(p));
  }
}

TEST(the_larger_of_two_causes_comes_first) {
  start(LAYER);
  ADD("a", 1), ADD("b", 1, [PART_PACKING] = 1, [PART_MEMORY] = 2);
  assert_says("memory", "saves 2.00 ms on waiting for memory and 1.00 ms on packing.");
}

TEST(a_lead_in_another_arithmetic_is_put_down_to_its_peak_and_priced_in_error) {
  start(LAYER);
  result *coarse = ADD("a:int16", 2);
  coarse->config.cost.flops *= 2, coarse->error = 2e-4;
  set_arithmetic(&coarse->config.cost, CVK_INT16);
  ADD("a", 4)->error = 3e-7;
  assert_says("precision",
              "saves 2.00 ms by multiplying in int16 and not in fp32. The precisions differ: "
              "a:int16 errs by 2.0e-04, a by 3.0e-07.");
}

TEST(a_tie_says_what_balances_and_whom_the_two_beat) {
  start(LAYER);
  ADD("a", 1, [PART_TRANSFORMS] = 1), ADD("b", 1.5, [PART_TRANSFORMS] = 0.52), ADD("c", 4);
  assert_says(
      "tie",
      "a (2.00 ms) ties with b (2.02 ms): a saves 500 us on multiplies (100 MFLOP against 150 "
      "MFLOP), but spends 480 us more on Winograd's transforms. a is 2.00x as fast as c");
  start(LAYER);
  ADD("a", 1), ADD("b", 1, [PART_PACKING] = 0.01);
  assert_says("tie", "they spend about as long");
}

TEST(a_tie_that_only_noise_makes_says_so) {
  start(LAYER);
  ADD("a", 1);
  result *b = ADD("b", 1, [PART_PACKING] = 0.3);
  for (int i = 0; i < 4; i++) b->timings[i].seconds = 0.9 * MS;
  assert_says("tie", "the rounds scatter too widely");
  results->disturbed = true;
  assert_says("tie", "other work disturbed the rounds");
}

TEST(a_tie_with_a_peer_is_put_down_to_the_roof_only_if_both_are_near_it) {
  start(LAYER);
  ADD("a", 1, [PART_MEMORY] = 0.1), add_timed("peer", &PEER, 100 * MFLOP, 1.11);
  assert_says("tie", "so near their roofs, at 91% and 90%");
  start(LAYER);
  ADD("a", 1, [PART_MEMORY] = 1), add_timed("peer", &PEER, 100 * MFLOP, 2.02);
  assert_says("tie",
              "they reach 50% and 50% of their roofs; a loses most to waiting for memory, and we "
              "cannot see whether peer does too.");
}

TEST(a_peer_is_compared_and_not_explained) {
  start(LAYER);
  add_timed("peer", &PEER, 100 * MFLOP, 1), ADD("a", 1, [PART_PACKING] = 1),
      ADD("b", 1, [PART_PACKING] = 3);
  assert_says("compared",
              "peer (1.00 ms) is 2.00x as fast as a (2.00 ms); we cannot see into peer. a is 2.00x "
              "as fast as b (4.00 ms), chiefly because it saves 2.00 ms on packing.");
  assert_diagnosis(PART_PACKING, "a reaches 50% of its roof");
}

TEST(one_that_multiplies_least_and_still_loses_is_explained) {
  start(LAYER);
  ADD("a", 2), ADD("b", 2, [PART_PACKING] = 1), ADD("c", 2, [PART_PACKING] = 2);
  ADD("d", 1, [PART_TRANSFORMS] = 4);
  assert_says("packing",
              "a is 2.50x as fast as d (5.00 ms), chiefly because it saves 4.00 ms on Winograd's "
              "transforms, though it spends 1.00 ms more on multiplies");
}

TEST(a_call_is_never_said_to_cost_more_than_it_took) {
  start(LAYER);
  add_timed("a", &PEER, 1e3, 141e-6), add_timed("b", &PEER, 1e3, 300e-6);
  assert_says("overhead", "so small, 10.0 ns at the roof, that");
  assert_null(strstr(explain_contest(&the, &ROOFS).text, "1.00 us"));
}

TEST(with_one_contestant_or_none_there_is_no_lead) {
  start(LAYER);
  assert_string_equal(explain_contest(&the, &ROOFS).text, "");
  add_timed("peer", &PEER, MFLOP, 1);
  assert_says("alone", "peer (1.00 ms) is the only contestant");
  assert_null(diagnose_contest(&the, &ROOFS).subject);
}

TEST(the_diagnosis_names_the_largest_part_and_lists_the_shares) {
  start(LAYER);
  ADD("a", 2, [PART_MEMORY] = 1.4, [PART_THREADS] = 0.6)->config.cost.weight_bytes = 1 << 20;
  assert_diagnosis(PART_MEMORY,
                   "a reaches 50% of its roof, the FMA peak, and takes 2.00 ms longer than that. "
                   "The largest part, 1.40 ms, goes to waiting for memory: with warm caches the "
                   "same call takes 2.60 ms. Most of its data is weights, 1.00 MiB");
  assert_string_equal(diagnose_contest(&the, &ROOFS).shares, "50% roof, 35% memory, 15% threads");
}

TEST(the_advice_follows_the_evidence) {
  start(LAYER);
  result *r = ADD("a", 1, [PART_MICROKERNEL] = 1);
  assert_diagnosis(
      PART_MICROKERNEL,
      "50% of the peak on tiles of about 6x64 outputs and sums of 256 terms. No change");
  r->seen.kernel.depth = 27;
  assert_diagnosis(PART_MICROKERNEL, "more input channels");
  r->seen.kernel.columns = 16;
  assert_diagnosis(PART_MICROKERNEL, "one vector wide");

  start("in=64,out=24,size=8,kernel=1");
  ADD("a", 3, [PART_IDLE_LANES] = 1);
  assert_diagnosis(
      PART_IDLE_LANES,
      "25% of the kernel's multiplies give no output. Vectors have 16 lanes, so 32 channels");
  start(LAYER);
  ADD("a", 3, [PART_IDLE_LANES] = 1, [PART_TRANSFORMS] = 0.5);
  assert_diagnosis(PART_IDLE_LANES, "hang over the edge");

  start(LAYER);
  ADD("a", 1, [PART_THREADS] = 1);
  assert_diagnosis(PART_THREADS, "2 of them run it 1.00 times as fast as one");
  start(LAYER);
  ADD("a", 1, [PART_DRIFT] = 0.5, [PART_PACKING] = 0.4);
  assert_diagnosis(
      PART_PACKING,
      "below its best, which accounts for 500 us; the next largest part, 400 us, goes to packing");
  start(LAYER);
  ADD("a", 1, [PART_THREADS] = 0.05);
  assert_diagnosis(PART_THREADS, "Little is left to gain");
}

TEST(a_roof_of_bytes_allows_for_the_waiting_and_leaves_the_other_parts) {
  start(LAYER);
  result *r = ADD("a", 1, [PART_PACKING] = 1, [PART_CACHES] = 3);
  r->config.cost.tensor_bytes = 35e6;
  const breakdown b = break_down(&the, r, &ROOFS);
  assert_close(b.from_roof[PART_ROOF], 3.5 * MS);
  assert_close(b.from_roof[PART_CACHES], 0.5 * MS);
  assert_close(b.from_roof[PART_PACKING], 1 * MS);
  assert_diagnosis(PART_PACKING, "70% of its roof, the bandwidth of memory");
}

TEST(a_change_of_pace_since_the_timed_rounds_is_drift_and_no_contradiction) {
  start(LAYER);
  result *r = ADD("a", 2, [PART_PACKING] = 1, [PART_MEMORY] = 1);
  for (int i = 0; i < ROUNDS; i++) r->timings[i].seconds = 5 * MS;
  breakdown b = break_down(&the, r, &ROOFS);
  assert_close(b.from_roof[PART_DRIFT], 0.5 * MS);
  assert_close(b.from_roof[PART_PACKING], 1.25 * MS);
  for (int i = 0; i < ROUNDS; i++) r->timings[i].seconds = 3 * MS;
  b = break_down(&the, r, &ROOFS);
  assert_close(b.from_roof[PART_PACKING], 0.5 * MS);
  assert_close(b.from_roof[PART_MEMORY], 0.5 * MS);
}

TEST(experiments_that_contradict_each_other_explain_nothing) {
  start(LAYER);
  result *r = ADD("a", 1, [PART_MICROKERNEL] = 1);
  r->seen.seconds[SEEN_KERNEL] *= 2;
  assert_diagnosis(PART_UNEXPLAINED, "contradict each other");
  r->seen.kernel.has_kernel = false;
  assert_diagnosis(PART_UNEXPLAINED, "cannot be timed alone");
  r->seen.is_too_short = true;
  assert_diagnosis(PART_LOOPS, "stopwatches cannot divide it");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(fewer_multiplies_win_despite_transforms),
      cmocka_unit_test(each_part_can_be_the_cause_of_a_lead),
      cmocka_unit_test(the_larger_of_two_causes_comes_first),
      cmocka_unit_test(a_lead_in_another_arithmetic_is_put_down_to_its_peak_and_priced_in_error),
      cmocka_unit_test(a_tie_says_what_balances_and_whom_the_two_beat),
      cmocka_unit_test(a_tie_that_only_noise_makes_says_so),
      cmocka_unit_test(a_tie_with_a_peer_is_put_down_to_the_roof_only_if_both_are_near_it),
      cmocka_unit_test(a_peer_is_compared_and_not_explained),
      cmocka_unit_test(one_that_multiplies_least_and_still_loses_is_explained),
      cmocka_unit_test(a_call_is_never_said_to_cost_more_than_it_took),
      cmocka_unit_test(with_one_contestant_or_none_there_is_no_lead),
      cmocka_unit_test(the_diagnosis_names_the_largest_part_and_lists_the_shares),
      cmocka_unit_test(the_advice_follows_the_evidence),
      cmocka_unit_test(a_roof_of_bytes_allows_for_the_waiting_and_leaves_the_other_parts),
      cmocka_unit_test(a_change_of_pace_since_the_timed_rounds_is_drift_and_no_contradiction),
      cmocka_unit_test(experiments_that_contradict_each_other_explain_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
