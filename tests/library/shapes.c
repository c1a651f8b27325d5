// Every strategy on every instruction set, in all three passes, against the fp64 reference.
// Each trial also checks that outputs are overwritten whole, that nothing else is written, that
// nothing outside a buffer is read, and that 4-byte alignment is enough.
#include <inttypes.h>

#include "tests/support/edge_cases.h"
#include "tests/support/lacking.h"

static void sweep_family(const char *test, family kind) {
  sweep_random(&(sweep){.test = test}, kind, SMALL_LAYERS, 90);
}

TEST(any_shape) { sweep_family(__func__, ANY_SHAPE); }

TEST(three_by_three) { sweep_family(__func__, THREE_BY_THREE); }

TEST(pointwise) { sweep_family(__func__, POINTWISE); }

TEST(depthwise) { sweep_family(__func__, DEPTHWISE); }

TEST(small_groups) { sweep_family(__func__, SMALL_GROUPS); }

TEST(stems) { sweep_family(__func__, STEM); }

TEST(few_outputs) { sweep_family(__func__, FEW_OUTPUTS); }

TEST(mid_size) { sweep_random(&(sweep){.test = __func__}, EVERY_FAMILY, MID_SIZE_LAYERS, 24); }

TEST(edge_cases) {
  const double most = small_run() ? 3e6 : QUICK_EDGE_CASE;
  sweep_edge_cases(&(sweep){.test = __func__, .naive_limit = most}, -1, most);
}

// Where the reference's sums are all empty, only an exact zero passes.
TEST(taps_that_all_miss_the_input) {
  const char *layer = "in=3,out=3,size=1,kernel=3,stride=2,dilation=7,before=5,after=24";
  sweep_scenario(&(sweep){.test = __func__}, 0, &(scenario){.desc = parse_layer(layer)});
}

// A stride longer than a transposed kernel leaves outputs that no tap reaches.
TEST(empty_sums_are_clamped_too) {
  scenario setup = {.desc = parse_layer("in=2,out=3,size=2x2,kernel=2,stride=3,transposed=1")};
  setup.desc.clamp_min = 0.25;
  sweep_scenario(&(sweep){.test = __func__}, 0, &setup);
}

// Few of their taps land in the input, or none.
TEST(tiny_inputs_under_sparse_kernels) {
  const case_range cases = random_cases(100);
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(__func__, i);
    scenario setup = {.desc = parse_layer("in=4,out=4,size=3x3,kernel=3,pad=1")};
    cvk_conv_desc *d = &setup.desc;
    d->groups = one_in(&r, 2) ? 1 : 4;
    for (int axis = one_in(&r, 2); axis < 2; axis++) {
      d->input[axis] = random_between(&r, 1, 3), d->kernel[axis] = random_between(&r, 2, 5);
      d->stride[axis] = random_between(&r, 1, 4), d->dilation[axis] = random_between(&r, 2, 8);
      const int64_t span = (d->kernel[axis] - 1) * d->dilation[axis];
      d->pad_before[axis] = random_between(&r, 0, span);
      d->pad_after[axis] = span - d->pad_before[axis] + random_between(&r, 0, 6);
    }
    sweep_scenario(&(sweep){.test = __func__, .threads = 1}, i, &setup);
  }
}

// The new weights also switch the bias on or off.
static void replace_the_weights(trial *t) {
  scenario setup = t->problem->setup;
  setup.bias = !setup.bias;
  problem next = problem_create(&setup, t->problem->pass, &t->random);
  problem_solve(&next, &t->random);
  expect_right_answer(t);
  problem_set_weights(&next, t->plan);
  trial renewed = *t;
  renewed.problem = &next;
  expect_right_answer(&renewed);
  problem_destroy(&next);
}

TEST(new_weights_replace_the_old) {
  const sweep s = {.test = __func__,
                   .check = replace_the_weights,
                   .passes = 1U << CVK_FORWARD | 1U << CVK_BACKWARD_DATA,
                   .best_isa_only = true};
  sweep_random(&s, EVERY_FAMILY, SMALL_LAYERS, 30);
}

// x and y are NULL here; dw and dbias must come out as zeros.
TEST(an_empty_batch_is_valid) {
  for (int64_t i = 0; i < 30; i++) {
    rng r = case_stream(__func__, i);
    scenario setup = random_scenario((family)(i % EVERY_FAMILY), SMALL_LAYERS, &r);
    setup.desc.batch = 0;
    sweep_scenario(&(sweep){.test = __func__}, i, &setup);
  }
}

// A strategy that declined everything would pass all of the above.
TEST(every_strategy_got_many_cases) {
  if (run_is_narrowed()) skip();
  const int64_t enough = small_run() ? 3 : 25;
  for (size_t i = 0; cvk_strategy_name(i); i++) {
    for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
      if (strategy_lacks_pass(cvk_strategy_name(i), pass)) continue;
      const int64_t plain = trials_of(i, pass, false);
      const int64_t transposed = trials_of(i, pass, true);
      print_message("%-12s %-16s %5" PRId64 " plain, %4" PRId64 " transposed\n",
                    cvk_strategy_name(i), pass_name(pass), plain, transposed);
      assert_true(plain >= enough && transposed >= enough);
    }
  }
}

TEST(so_did_every_arithmetic_of_this_cpu) {
  if (run_is_narrowed()) skip();
  for (cvk_arithmetic arithmetic = CVK_FP32 + 1; arithmetic < CVK_ARITHMETICS; arithmetic++)
    for (size_t i = 0; cvk_strategy_at(i) && isa_has_arithmetic(setting("ISA"), arithmetic); i++)
      for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
        const cvk_choice choice = {cvk_strategy_at(i), .arithmetic = arithmetic};
        const int64_t trials = trials_in(arithmetic, i, pass);
        if (choice.strategy->multiplies_matrices && trials < (small_run() ? 1 : 25))
          fail_because("%s got %" PRId64 " cases of %s", cvk_name_choice(choice).text, trials,
                       pass_name(pass));
      }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_shape),
      cmocka_unit_test(three_by_three),
      cmocka_unit_test(pointwise),
      cmocka_unit_test(depthwise),
      cmocka_unit_test(small_groups),
      cmocka_unit_test(stems),
      cmocka_unit_test(few_outputs),
      cmocka_unit_test(mid_size),
      cmocka_unit_test(edge_cases),
      cmocka_unit_test(taps_that_all_miss_the_input),
      cmocka_unit_test(empty_sums_are_clamped_too),
      cmocka_unit_test(tiny_inputs_under_sparse_kernels),
      cmocka_unit_test(new_weights_replace_the_old),
      cmocka_unit_test(an_empty_batch_is_valid),
      cmocka_unit_test(every_strategy_got_many_cases),
      cmocka_unit_test(so_did_every_arithmetic_of_this_cpu),
  };
  return RUN_TESTS(tests);
}
