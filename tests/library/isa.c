// Which instruction set a call uses: options.isa, then $CONVKIT_ISA, then the CPU's best.
#include <stdlib.h>
#include <string.h>

#include "tests/support/harness.h"
#include "tests/support/layer.h"

static const char *const KNOWN[] = {"avx512", "avx2", "neon", "portable"};  // best first

// Asks the compiler's runtime, not the library.
static bool cpu_has(const char *isa) {
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (strcmp(isa, "avx2") == 0) return avx2;
#ifdef CVK_EMULATE_AVX512
  if (strcmp(isa, "avx512") == 0) return avx2;
#else
  if (strcmp(isa, "avx512") == 0) return __builtin_cpu_supports("avx512f");
#endif
#elif defined(__aarch64__)
  if (strcmp(isa, "neon") == 0) return true;
#endif
  return strcmp(isa, "portable") == 0;
}

// Otherwise a kernel could drop out of every other suite unnoticed.
TEST(the_list_holds_all_that_the_cpu_has_best_first) {
  size_t listed = 0;
  for (int i = 0; i < COUNT_OF(KNOWN); i++) {
    if (!cpu_has(KNOWN[i])) continue;
    assert_non_null(cvk_isa_name(listed));
    assert_string_equal(cvk_isa_name(listed++), KNOWN[i]);
  }
  assert_null(cvk_isa_name(listed));
  assert_null(cvk_isa_name(SIZE_MAX));
}

// Plans and multiplies in a new process, so that the library may read the variable just once.
// `outcome` is the instruction set expected, or words of the refusal.
static void expect_isa(const char *variable, const char *option, cvk_status wanted,
                       const char *outcome) {
  set_context("  CONVKIT_ISA=%s, options.isa=%s\n", variable ? variable : "(unset)",
              option ? option : "NULL");
  const pid_t child = fork_test();
  if (child != 0) {
    expect_child_succeeds(child);
    clear_context();
    return;
  }
  assert_int_equal(variable ? setenv("CONVKIT_ISA", variable, 1) : unsetenv("CONVKIT_ISA"), 0);
  const cvk_conv_desc desc = parse_layer("in=16,out=16,size=8x8,kernel=3");
  cvk_options options = CVK_OPTIONS_INIT;
  options.isa = option;
  cvk_plan *plan = NULL;
  const cvk_status planned = cvk_plan_create(&desc, CVK_FORWARD, &options, &plan);
  if (wanted != CVK_OK) expect_refusal(planned, wanted, outcome);

  const float three = 3;
  float c = 0;
  const cvk_status multiplied =
      cvk_sgemm_with(&options, false, false, 1, 1, 1, 1, &three, 1, &three, 1, 0, &c, 1);
  if (wanted != CVK_OK) {
    expect_refusal(multiplied, wanted, outcome);
  } else {
    expect_ok(planned);
    assert_string_equal(cvk_plan_isa(plan), outcome);
  }
  _Exit(c == (wanted == CVK_OK ? 9.0F : 0.0F) ? EXIT_SUCCESS : EXIT_FAILURE);
}

TEST(the_default_is_the_best) {
  expect_isa(NULL, NULL, CVK_OK, cvk_isa_name(0));
  expect_isa("", NULL, CVK_OK, cvk_isa_name(0));
}

TEST(the_variable_overrides_the_cpu_and_the_option_overrides_both) {
  for (size_t i = 0; cvk_isa_name(i); i++) {
    expect_isa(cvk_isa_name(i), NULL, CVK_OK, cvk_isa_name(i));
    expect_isa("portable", cvk_isa_name(i), CVK_OK, cvk_isa_name(i));
  }
}

TEST(one_that_the_cpu_lacks_is_unsupported) {
  for (int i = 0; i < COUNT_OF(KNOWN); i++) {
    if (cpu_has(KNOWN[i])) continue;
    expect_isa(KNOWN[i], NULL, CVK_UNSUPPORTED, KNOWN[i]);
    expect_isa(NULL, KNOWN[i], CVK_UNSUPPORTED, KNOWN[i]);
  }
}

TEST(an_unknown_name_is_invalid) {
  expect_isa("mmx", NULL, CVK_INVALID, "CONVKIT_ISA mmx");
  expect_isa(NULL, "mmx", CVK_INVALID, "isa mmx");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_list_holds_all_that_the_cpu_has_best_first),
      cmocka_unit_test(the_default_is_the_best),
      cmocka_unit_test(the_variable_overrides_the_cpu_and_the_option_overrides_both),
      cmocka_unit_test(one_that_the_cpu_lacks_is_unsupported),
      cmocka_unit_test(an_unknown_name_is_invalid),
  };
  return RUN_TESTS(tests);
}
