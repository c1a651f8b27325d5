// A NaN or an infinity reaches every output that is computed from it, and NaN passes the clamp. All
// other outputs are right.
#include "tests/support/poison.h"

static int64_t non_finite_sums;

static void count_and_follow(trial *t) {
  const expected *e = &t->problem->result;
  for (int64_t i = 0; i < e->count; i++) non_finite_sums += !isfinite(e->samples[i].sum.value);
  follow_the_poison(t);
}

TEST(nan_and_infinity_reach_what_is_computed_from_them_and_nothing_else) {
  const sweep s = {.test = __func__, .prepare = poison_problem, .check = count_and_follow};
  sweep_random(&s, EVERY_FAMILY, SMALL_LAYERS, 150);
  assert_true(run_is_narrowed() || non_finite_sums > 1000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(nan_and_infinity_reach_what_is_computed_from_them_and_nothing_else),
  };
  return RUN_TESTS(tests);
}
