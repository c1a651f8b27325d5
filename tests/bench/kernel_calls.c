// Every strategy's kernel can be left out and repeated, and the plan is whole again afterwards.
#include "bench/contestants/kernel_calls.h"

#include <stdlib.h>
#include <string.h>

#include "bench/support/text.h"
#include "conv/planner/choice.h"
#include "tests/bench/common.h"

static const char *const LAYERS[] = {
    "in=32,out=32,size=12,kernel=3,pad=1",
    "in=16,out=32,size=12,kernel=5,stride=2,pad=2",
    "in=32,out=32,groups=32,size=12,kernel=3,pad=1",
    "in=3,out=2,size=20,kernel=3,pad=1",
    "in=8,out=64,size=16,kernel=1",
};

static const tensor_id RESULT_OF[] = {
    [PASS_FORWARD] = Y, [PASS_BACKWARD_DATA] = DX, [PASS_BACKWARD_WEIGHTS] = DW};

static void run_altered(const prepared_contestant *c, alteration how) {
  double seconds[ACTIVITY_COUNT] = {0};
  c->who->alter(c->state, how);
  assert_true(c->who->run_profiled(c->state, seconds));
}

// Returns false if the strategy declines.
static bool try_kernel(const char *strategy, const problem *p) {
  const contestant who = library_conv(strategy);
  prepared_contestant c;
  if (!prepare_contestant(&who, p, &(configuration){0}, &c)) return false;
  const float *result = p->tensors[RESULT_OF[p->pass]];
  const size_t bytes = (size_t)tensor_elements(p, RESULT_OF[p->pass]) * sizeof(float);
  run_altered(&c, UNALTERED);
  void *right = memcpy(malloc(bytes), result, bytes);

  run_altered(&c, (alteration){.kernel_calls = 3});
  poison_outputs(p);
  run_altered(&c, (alteration){.kernel_calls = 0});
  const bool has_kernel = !equal(strategy, "naive");
  assert_int_equal(take_kernel_census().has_kernel, has_kernel);
  // Those that finish their sums in scratch may find the last call's still there.
  if (equal(strategy, "blocked") || (equal(strategy, "depthwise") && p->pass == PASS_FORWARD))
    assert_memory_not_equal(right, result, bytes);

  for (int on_one_thread = 0; on_one_thread < 2; on_one_thread++) {
    poison_outputs(p);
    run_altered(&c, (alteration){on_one_thread, .kernel_calls = 1});
    assert_memory_equal(right, result, bytes);
  }
  free(right);
  release_contestant(&c);
  return true;
}

TEST(each_strategy_has_a_kernel_to_replace_and_gets_it_back) {
  for (size_t s = 0; cvk_strategy_at(s); s++) {
    int tried = 0;
    for (size_t i = 0; i < COUNT_OF(LAYERS); i++) {
      for (bench_pass pass = PASS_FORWARD; pass <= PASS_BACKWARD_WEIGHTS; pass++) {
        problem p = typed_problem(LAYERS[i], pass);
        p.threads = 2;
        assert_true(create_tensors(&p));
        tried += try_kernel(cvk_strategy_at(s)->name, &p);
        destroy_tensors(&p);
      }
    }
    assert_true(tried > 0);
  }
}

static kernel_census census_of(const char *layer) {
  problem p = typed_problem(layer, PASS_FORWARD);
  const contestant who = library_conv("blocked");
  prepared_contestant c;
  assert_true(create_tensors(&p));
  assert_true(prepare_contestant(&who, &p, &(configuration){0}, &c));
  run_altered(&c, (alteration){.kernel_calls = 0});
  release_contestant(&c);
  destroy_tensors(&p);
  return take_kernel_census();
}

TEST(the_census_finds_the_length_of_the_sums_and_the_width_of_the_tiles) {
  assert_close(census_of("in=24,out=64,size=16,kernel=1").depth, 24);
  assert_close(census_of("in=3,out=64,size=18,kernel=3").depth, 3 * 3 * 3);
  assert_close(census_of("in=64,out=4,size=16,kernel=1").columns, 4);
  assert_close(census_of("in=64,out=64,size=1,kernel=1").rows, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_strategy_has_a_kernel_to_replace_and_gets_it_back),
      cmocka_unit_test(the_census_finds_the_length_of_the_sums_and_the_width_of_the_tiles),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
