// The roofline on a made-up machine, whose figures can be worked out in one's head.
#include "bench/analysis/roofline.h"

#include "tests/bench/common.h"

static const ceilings round_machine = {
    .peak = 100e9,
    .call_seconds = 1e-6,
    .level_count = 4,
    .levels = {{"L1", 1e4, {400e9, 200e9, 400e9}},
               {"L2", 1e6, {200e9, 100e9, 200e9}},
               {"L3", 1e7, {100e9, 20e9, 50e9}},
               {"memory", 1e10, {10e9, 5e9, 8e9}}},
};

// The product's C, which is written, has 4 * m * n bytes.
static roof roof_of(const char *shape, double flops, double tensor_bytes, double traffic_bytes) {
  const problem p = typed_problem(shape, PASS_GEMM);
  return roof_over(&round_machine, &p,
                   (call_cost){flops, tensor_bytes, .traffic_bytes = traffic_bytes});
}

TEST(much_arithmetic_is_bound_by_the_peak) {
  const roof r = roof_of("1", 1e9, 1e6, 1e6);
  assert_int_equal(r.bound, BOUND_COMPUTE);
  assert_close(r.seconds, 0.01);
  assert_string_equal(r.level, "L2");
}

TEST(little_arithmetic_is_bound_by_the_level_that_holds_the_data) {
  const roof cached = roof_of("1", 1e3, 1e6, 1e6), large = roof_of("1", 1e3, 1e8, 1e8);
  assert_int_equal(cached.bound, BOUND_MEMORY);
  assert_string_equal(cached.level, "L2");
  assert_close(cached.seconds, 1e6 / 200e9);
  assert_string_equal(large.level, "memory");
  assert_close(large.seconds, 1e8 / 10e9);
}

TEST(rereads_can_make_l3_the_limit_for_data_in_memory) {
  const roof r = roof_of("1", 1e3, 1e8, 5e9);
  assert_string_equal(r.level, "L3");
  assert_close(r.bytes, 5e9);
  assert_close(r.seconds, 5e9 / 100e9);
}

TEST(writes_go_at_the_write_bandwidth) {
  assert_close(roof_of("1000x1000x1", 1e3, 5e6, 5e6).seconds, 4e6 / 20e9);
}

TEST(less_work_than_an_empty_call_is_bound_by_overhead) {
  const roof r = roof_of("1", 1e4, 1e3, 1e3);
  assert_int_equal(r.bound, BOUND_OVERHEAD);
  assert_close(r.seconds, 1e4 / 100e9);
}

// B, the weights, has 4e4 bytes, and A and C have 400 each. In a loop they would stay in L2.
TEST(what_the_cache_mode_evicts_comes_from_further_away) {
  problem p = typed_problem("1x100x100", PASS_GEMM);
  const call_cost cost = {1, 40800, .traffic_bytes = 40800};
  p.cache = CACHE_COLD;
  assert_close(roof_over(&round_machine, &p, cost).seconds, 40400 / 10e9);
  p.cache = CACHE_NETWORK;
  p.network_bytes = 1e9;
  assert_close(roof_over(&round_machine, &p, cost).seconds, 4e4 / 10e9);
  p.network_bytes = 1e7;
  assert_string_equal(roof_over(&round_machine, &p, cost).level, "L3");
}

// Along each axis of 4, with a pad of 1, the three taps are inside for 3 + 4 + 3 outputs.
TEST(a_direct_method_need_not_multiply_the_padding) {
  const problem p =
      typed_problem("in=6,out=4,groups=2,size=4,kernel=3,pad=1,batch=5", PASS_FORWARD);
  assert_close(direct_flops(&p), 2.0 * 5 * 4 * 3 * 12 * 12);
  assert_close(direct_cost(&p).flops, 2.0 * 5 * 4 * 3 * 10 * 10);
}

TEST(pixels_that_a_stride_skips_are_not_counted_as_read) {
  const problem p = typed_problem("in=3,out=5,size=8,kernel=1,stride=2", PASS_FORWARD);
  assert_close(direct_cost(&p).tensor_bytes, 4.0 * (16 * 3 + 3 * 5 + 5 + 16 * 5));
}

TEST(the_roof_counts_the_needed_products_at_their_own_peak) {
  ceilings c = round_machine;
  c.other_peaks[CVK_INT16] = 200e9;
  const problem p = typed_problem("1", PASS_GEMM);
  call_cost cost = {1e9, 1e6, .idle_flops = 0.1e9, .transform_flops = 0.2e9};
  set_arithmetic(&cost, CVK_INT16);
  assert_close(roof_over(&c, &p, cost).seconds, 0.7e9 / 200e9);
  assert_close(peak_of(&c, CVK_PAIRED), 150e9);
}

TEST(without_its_peak_a_contestant_has_no_roof) {
  const problem p = typed_problem("1", PASS_GEMM);
  call_cost cost = {1e9, 1e6, .traffic_bytes = 1e6};
  set_arithmetic(&cost, BF16);
  const roof r = roof_over(&round_machine, &p, cost);
  assert_int_equal(r.bound, BOUND_UNKNOWN);
  assert_true(r.seconds == 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(much_arithmetic_is_bound_by_the_peak),
      cmocka_unit_test(little_arithmetic_is_bound_by_the_level_that_holds_the_data),
      cmocka_unit_test(rereads_can_make_l3_the_limit_for_data_in_memory),
      cmocka_unit_test(writes_go_at_the_write_bandwidth),
      cmocka_unit_test(less_work_than_an_empty_call_is_bound_by_overhead),
      cmocka_unit_test(what_the_cache_mode_evicts_comes_from_further_away),
      cmocka_unit_test(a_direct_method_need_not_multiply_the_padding),
      cmocka_unit_test(pixels_that_a_stride_skips_are_not_counted_as_read),
      cmocka_unit_test(the_roof_counts_the_needed_products_at_their_own_peak),
      cmocka_unit_test(without_its_peak_a_contestant_has_no_roof),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
