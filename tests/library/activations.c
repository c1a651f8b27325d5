// The activations against their definitions: alone over the range of floats, and in the epilogue of
// every strategy. The other suites' random layers draw them too.
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/sweep.h"

// Whole vectors and a part of one.
enum { CHANNELS = 19, PIXELS = 3450, FLOATS = CHANNELS * PIXELS };

typedef struct {
  int64_t activation;
  float slope;  // for CVK_PRELU, that of every channel
} function;

static const function FUNCTIONS[] = {
    {CVK_SILU, 0},         {CVK_GELU, 0},           {CVK_GELU_TANH, 0}, {CVK_HARD_SWISH, 0},
    {CVK_HARD_SIGMOID, 0}, {CVK_SIGMOID, 0},        {CVK_TANH, 0},      {CVK_LEAKY_RELU, 0.01F},
    {CVK_LEAKY_RELU, 0},   {CVK_LEAKY_RELU, -0.5F}, {CVK_PRELU, 0.75F}, {CVK_PRELU, 0}};

static void fill(float row[CHANNELS], float value) {
  for (int i = 0; i < CHANNELS; i++) row[i] = value;
}

// After a layer that multiplies each channel by 1.
static void by_a_plan(function f, const cvk_options *options, const float *x, float *y) {
  cvk_conv_desc desc = parse_layer("size=1,kernel=1");
  desc.in_channels = desc.out_channels = desc.groups = CHANNELS, desc.input[0] = PIXELS;
  desc.activation = f.activation, desc.negative_slope = f.activation == CVK_PRELU ? 0 : f.slope;
  float ones[CHANNELS], slopes[CHANNELS];
  fill(ones, 1), fill(slopes, f.slope);
  cvk_plan *plan = NULL;
  expect_ok(cvk_plan_create(&desc, CVK_FORWARD, options, &plan));
  expect_ok(cvk_plan_set_weights(plan, ones, NULL));
  if (f.activation == CVK_PRELU) expect_ok(cvk_plan_set_slopes(plan, slopes));
  expect_ok(cvk_conv_forward(plan, x, y, NULL));
  cvk_plan_destroy(plan);
}

static void by_a_step(function f, const cvk_options *options, const float *x, float *y) {
  float slopes[CHANNELS];
  fill(slopes, f.slope);
  const cvk_step steps[] = {
      *CVK_STEP(.kind = CVK_STEP_INPUT, .sizes = {2, {PIXELS, CHANNELS}}),
      *CVK_STEP(.kind = CVK_STEP_CONSTANT, .sizes = {1, {CHANNELS}}, .data = slopes),
      *CVK_STEP(.kind = CVK_STEP_ACTIVATE, .inputs = {1, f.activation == CVK_PRELU ? 2 : 0},
                .activation = f.activation,
                .negative_slope = f.activation == CVK_PRELU ? 0 : f.slope),
      *CVK_STEP(.kind = CVK_STEP_OUTPUT, .inputs = {3})};
  cvk_net *net = NULL;
  expect_ok(cvk_net_create(options, &net));
  for (int i = 0; i < COUNT_OF(steps); i++) expect_ok(cvk_net_add(net, &steps[i], NULL));
  expect_ok(cvk_net_finish(net, NULL));
  expect_ok(cvk_net_run(net, &x, &y, NULL));
  cvk_net_destroy(net);
}

static double worst_error;

static void expect_values(const float *x, const float *y, const double *wanted) {
  for (int64_t i = 0; i < FLOATS; i++) {
    if (isnan(wanted[i]) ? isnan(y[i]) : y[i] == wanted[i]) continue;
    const double error = fabs(y[i] - wanted[i]) / fmax(1, fabs(wanted[i]));
    if (!(error <= ACTIVATION_TOLERANCE))
      fail_because("%.9g gives %.9g, not %.9g", x[i], y[i], wanted[i]);
    if (error > worst_error) worst_error = error;
  }
}

static void try_every_function(const float *x) {
  static double wanted[FLOATS];
  static float y[FLOATS];
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = 1;
  for (const function *f = FUNCTIONS; f < FUNCTIONS + COUNT_OF(FUNCTIONS); f++) {
    for (int64_t i = 0; i < FLOATS; i++)
      wanted[i] = reference_activation(f->activation, f->slope, x[i]);
    for (size_t i = 0; (options.isa = cvk_isa_name(i / 2)); i++) {
      if (!selected("ISA", options.isa)) continue;
      set_context("  activation %" PRId64 " with a slope of %g, in a %s, on %s\n", f->activation,
                  f->slope, i % 2 ? "step" : "plan", options.isa);
      (i % 2 ? by_a_step : by_a_plan)(*f, &options, x, y);
      expect_values(x, y, wanted);
    }
  }
  clear_context();
}

// A case has every upper half of a float's bits, so 65536 cases have every float.
TEST(floats_of_every_size) {
  static float x[FLOATS];
  const case_range cases = random_cases(20);
  for (int64_t k = cases.first; k < cases.end; k++) {
    for (uint32_t i = 0; i < FLOATS; i++) {
      const uint32_t bits = i << 16 | (uint16_t)((k + i) * 40503);
      memcpy(&x[i], &bits, sizeof bits);
    }
    try_every_function(x);
  }
}

TEST(where_the_functions_bend) {
  static float x[FLOATS];
  const case_range cases = random_cases(20);
  for (int64_t k = cases.first; k < cases.end; k++) {
    rng r = case_stream(__func__, k);
    for (int64_t i = 0; i < FLOATS; i++)
      x[i] = (float)((k % 2 ? 200 : 24) * (((double)i + random_unit(&r)) / FLOATS - 0.5));
    try_every_function(x);
  }
  print_message("The worst error was %.2g\n", worst_error);
}

// Each meets every lane. exp overflows a float from 88.73, and underflows from -103.98.
TEST(nan_infinities_zeros_and_extremes) {
  static const float special[] = {NAN, INFINITY, 0,      FLT_MAX, FLT_MIN, FLT_TRUE_MIN,
                                  3,   88.72F,   88.73F, 103.98F, 7e12F,   2e19F};
  static float x[FLOATS];
  for (int64_t i = 0; i < FLOATS; i++)
    x[i] = (i % 2 ? -1.0F : 1.0F) * special[i / 2 % COUNT_OF(special)];
  try_every_function(x);
}

// ---- In the epilogue ----

static const unsigned FORWARD_ONLY = 1U << CVK_FORWARD;

static void sweep_activated(const char *test, layer_size size, int64_t count) {
  const case_range cases = random_cases(count);
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(test, i);
    scenario setup = random_scenario((family)(i % EVERY_FAMILY), size, &r);
    draw_activation(&setup, &r);
    sweep_scenario(&(sweep){.test = test, .passes = FORWARD_ONLY}, i, &setup);
  }
}

TEST(small_layers) { sweep_activated(__func__, SMALL_LAYERS, 105); }

TEST(mid_size_layers) { sweep_activated(__func__, MID_SIZE_LAYERS, 7); }

// These are summed in parts, in phases or not at all, and each must still be finished just once.
TEST(sums_that_are_long_split_or_empty) {
  static const char *const layers[] = {
      "in=9000,out=20,size=2x3,kernel=1",
      "in=20000,out=3,size=1x1,kernel=1",
      "in=1100,out=17,size=6x6,kernel=3,pad=1",
      "in=400,out=16,size=8x8,kernel=7,pad=3",
      "in=18,out=18,groups=18,size=4,kernel=3000,pad=1500",
      "in=1200,out=18,size=4x4,kernel=4,stride=2,pad=1,transposed=1",
      "in=2,out=19,size=2x2,kernel=2,stride=3,transposed=1",
      "in=3,out=19,size=1,kernel=3,stride=2,dilation=7,before=5,after=24",
  };
  for (int64_t i = 0; i < 2 * COUNT_OF(layers); i += 1 + 2 * small_run()) {
    scenario setup = {.desc = parse_layer(layers[i / 2]), .bias = true};
    setup.desc.activation = i % 4 < 2 ? CVK_PRELU : CVK_SILU, setup.desc.residual_last = i % 2;
    setup.residual = i % 2 ? SEPARATE_RESIDUAL : RESIDUAL_IN_PLACE;
    sweep_scenario(&(sweep){.test = __func__, .passes = FORWARD_ONLY}, i, &setup);
  }
}

TEST(every_strategy_and_arithmetic_got_cases) {
  if (run_is_narrowed() || small_run()) skip();
  const int64_t enough = 2;
  for (size_t i = 0; cvk_strategy_at(i); i++) {
    assert_true(trials_of(i, CVK_FORWARD, false) >= enough);
    assert_true(trials_of(i, CVK_FORWARD, true) >= enough);
    for (cvk_arithmetic other = CVK_FP32 + 1; other < CVK_ARITHMETICS; other++)
      if (cvk_strategy_at(i)->multiplies_matrices && isa_has_arithmetic(setting("ISA"), other))
        assert_true(trials_in(other, i, CVK_FORWARD) >= enough);
  }
}

// ---- Refusals ----

static const char *const LAYER = "in=2,out=2,size=1,kernel=1";

TEST(an_unknown_activation_or_a_nan_slope_is_refused) {
  cvk_conv_desc desc = parse_layer(LAYER);
  cvk_plan *plan = NULL;
  desc.activation = 77;
  expect_refusal(cvk_plan_create(&desc, CVK_FORWARD, NULL, &plan), CVK_INVALID, "activation 77");
  desc.activation = -1;
  expect_refusal(cvk_plan_create(&desc, CVK_FORWARD, NULL, &plan), CVK_INVALID, "activation -1");
  desc.activation = CVK_LEAKY_RELU, desc.negative_slope = NAN;
  expect_refusal(cvk_plan_create(&desc, CVK_FORWARD, NULL, &plan), CVK_INVALID, "negative_slope");
}

TEST(prelu_needs_slopes_and_keeps_them_through_new_weights) {
  static const float identity[] = {1, 0, 0, 1}, x[] = {-4, -8}, slopes[] = {0.5F, 2};
  float y[] = {7, 7};
  cvk_conv_desc desc = parse_layer(LAYER);
  cvk_plan *plain = NULL, *gradient = NULL, *plan = NULL;
  expect_ok(cvk_plan_create(&desc, CVK_FORWARD, NULL, &plain));
  desc.activation = CVK_PRELU;
  expect_ok(cvk_plan_create(&desc, CVK_BACKWARD_DATA, NULL, &gradient));
  expect_ok(cvk_plan_create(&desc, CVK_FORWARD, NULL, &plan));
  expect_refusal(cvk_plan_set_slopes(plain, slopes), CVK_INVALID, "CVK_PRELU");
  expect_refusal(cvk_plan_set_slopes(gradient, slopes), CVK_INVALID, "");
  expect_refusal(cvk_plan_set_slopes(NULL, slopes), CVK_INVALID, "plan NULL");
  expect_refusal(cvk_plan_set_slopes(plan, NULL), CVK_INVALID, "slopes NULL");

  expect_ok(cvk_plan_set_weights(plan, identity, NULL));
  expect_refusal(cvk_conv_forward(plan, x, y, NULL), CVK_INVALID, "slopes");
  assert_true(y[0] == 7 && y[1] == 7);
  expect_ok(cvk_plan_set_slopes(plan, slopes));
  expect_ok(cvk_plan_set_weights(plan, identity, NULL));
  expect_ok(cvk_conv_forward(plan, x, y, NULL));
  assert_true(y[0] == -2 && y[1] == -16);
  cvk_plan_destroy(plain), cvk_plan_destroy(gradient), cvk_plan_destroy(plan);
}

TEST(a_residual_that_is_added_last_may_not_be_y) {
  static const float w[4], x[2];
  float y[] = {7, 7};
  cvk_conv_desc desc = parse_layer(LAYER);
  desc.activation = CVK_SIGMOID, desc.residual_last = 1;
  cvk_plan *plan = NULL;
  expect_ok(cvk_plan_create(&desc, CVK_FORWARD, NULL, &plan));
  expect_ok(cvk_plan_set_weights(plan, w, NULL));
  expect_refusal(cvk_conv_forward_residual(plan, x, y, y, NULL), CVK_INVALID, "residual");
  assert_true(y[0] == 7 && y[1] == 7);
  cvk_plan_destroy(plan);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(floats_of_every_size),
      cmocka_unit_test(where_the_functions_bend),
      cmocka_unit_test(nan_infinities_zeros_and_extremes),
      cmocka_unit_test(small_layers),
      cmocka_unit_test(mid_size_layers),
      cmocka_unit_test(sums_that_are_long_split_or_empty),
      cmocka_unit_test(every_strategy_and_arithmetic_got_cases),
      cmocka_unit_test(an_unknown_activation_or_a_nan_slope_is_refused),
      cmocka_unit_test(prelu_needs_slopes_and_keeps_them_through_new_weights),
      cmocka_unit_test(a_residual_that_is_added_last_may_not_be_y),
  };
  return RUN_TESTS(tests);
}
