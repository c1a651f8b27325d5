// What the passes mean, pinned without the reference: by small worked examples, which the
// reference must reproduce too, and by the adjoint identity.
#include <inttypes.h>

#include "tests/support/sweep.h"

typedef struct {
  const char *layer;
  float x[12], w[8], dy[12];
  float answers[3][12];  // y, dx and dw
} example;

static void check_example(const example *e) {
  const scenario setup = {.desc = parse_layer(e->layer)};
  rng r = case_stream(e->layer, 0);
  for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
    set_context("  %s, %s\n", e->layer, pass_name(pass));
    problem p = problem_create(&setup, pass, &r);
    for (int64_t i = 0; i < element_count(p.x.shape); i++) p.x.data[i] = e->x[i];
    for (int64_t i = 0; i < element_count(p.w.shape); i++) p.w.data[i] = e->w[i];
    for (int64_t i = 0; i < element_count(p.dy.shape); i++) p.dy.data[i] = e->dy[i];
    cvk_plan *plan = problem_plan(&p, NULL);
    outputs out = outputs_create(&p, plan, &r);
    expect_ok(problem_run(&p, plan, &out));
    for (int64_t i = 0; i < element_count(out.result.shape); i++) {
      const double answer = e->answers[pass][i];
      const double reference = reference_element(&setup.desc, pass, problem_operands(&p), i).value;
      if (reference != answer || !(fabs(out.result.data[i] - answer) <= 1e-5 * fabs(answer))) {
        fail_because("element %" PRId64 " should be %g; the library says %g, the reference %g", i,
                     answer, out.result.data[i], reference);
      }
    }
    outputs_destroy(&out);
    cvk_plan_destroy(plan);
    problem_destroy(&p);
  }
  clear_context();
}

TEST(the_kernel_is_not_flipped_and_height_comes_first) {
  check_example(&(example){
      "in=1,out=1,size=2x3,kernel=2x2", .x = {1, 2, 3, 4, 5, 6}, .w = {1, 10, 100, 1000},
      .dy = {1, 2}, .answers = {{5421, 6532}, {1, 12, 20, 100, 1200, 2000}, {5, 8, 14, 17}}});
}

TEST(channels_come_last_in_activations_and_weights) {
  check_example(&(example){"in=2,out=2,size=2,kernel=2", .x = {1, 2, 3, 4},
                           .w = {1, 10, 100, 1000, 2, 0, 0, 3}, .dy = {1, 2},
                           .answers = {{4321, 14}, {5, 10, 100, 1006}, {1, 2, 3, 4, 2, 4, 6, 8}}});
}

TEST(a_group_is_a_run_of_neighbouring_channels) {
  check_example(&(example){"in=2,out=4,groups=2,size=1,kernel=1", .x = {1, 10}, .w = {1, 2, 3, 4},
                           .dy = {5, 6, 7, 8},
                           .answers = {{1, 2, 30, 40}, {17, 53}, {5, 6, 70, 80}}});
}

// The padded input is 0 1 2 3 4 5 6, and the windows are (0, 3) and (2, 5).
TEST(stride_dilation_and_padding_place_the_windows) {
  check_example(&(example){"in=1,out=1,size=6,kernel=2,stride=2,dilation=3,before=1",
                           .x = {1, 2, 3, 4, 5, 6}, .w = {1, 10}, .dy = {1, 2},
                           .answers = {{30, 52}, {0, 2, 10, 0, 20, 0}, {4, 13}}});
}

// The stamps overlap to 1 10 102 20 200; padding cuts the first, and output padding appends one.
TEST(a_transposed_convolution_stamps_its_kernel) {
  check_example(
      &(example){"in=1,out=1,size=2,kernel=3,stride=2,before=1,transposed=1,output_padding=1",
                 .x = {1, 2}, .w = {1, 10, 100}, .dy = {1, 2, 3, 4, 5},
                 .answers = {{10, 102, 20, 200, 0}, {210, 432}, {4, 7, 10}}});
}

TEST(transposed_weights_have_the_input_channels_outermost) {
  check_example(&(example){"in=2,out=3,size=1,kernel=1,transposed=1", .x = {1, 10},
                           .w = {1, 2, 3, 4, 5, 6}, .dy = {1, 2, 3},
                           .answers = {{41, 52, 63}, {14, 32}, {1, 2, 3, 10, 20, 30}}});
}

// Runs one pass on the shared tensors, and multiplies its result by the tensor that it didn't read.
static exact_sum pair_up(problem p, cvk_pass pass, rng *r) {
  const tensor *partners[] = {&p.dy, &p.x, &p.w};
  p.pass = pass;
  cvk_plan *plan = problem_plan(&p, NULL);
  outputs out = outputs_create(&p, plan, r);
  expect_ok(problem_run(&p, plan, &out));
  exact_sum sum = {0};
  const extent shape = out.result.shape;
  for (int64_t i = 0; i < element_count(shape); i += shape.columns) {
    add_products(&sum, shape.columns, element(&out.result, i), 1, element(partners[pass], i), 1);
  }
  outputs_destroy(&out);
  cvk_plan_destroy(plan);
  return sum;
}

// <conv(x), dy> = <x, dx> = <w, dw>. Every element takes part, where the reference only samples.
static void check_adjoint_identity(const char *test, layer_size size, int64_t count) {
  const case_range cases = random_cases(count);
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(test, i);
    scenario setup = {.desc = random_scenario((family)(i % EVERY_FAMILY), size, &r).desc};
    setup.desc.clamp_min = -HUGE_VAL;
    setup.desc.clamp_max = HUGE_VAL;
    setup.desc.activation = CVK_NO_ACTIVATION;
    set_context("  %s\n%s\n", describe_layer(&setup.desc).text, how_to_repeat(test, i, ""));
    problem p = problem_create(&setup, CVK_FORWARD, &r);
    p.dy = tensor_random(y_extent(&setup.desc), AWAY_FROM_ZERO, &r);

    const exact_sum forward = pair_up(p, CVK_FORWARD, &r);
    for (cvk_pass pass = CVK_BACKWARD_DATA; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
      const exact_sum backward = pair_up(p, pass, &r);
      const double allowed = 1e-6 * (forward.magnitude + backward.magnitude);
      if (!(fabs(forward.value - backward.value) <= allowed)) {
        fail_because("forward gives %.9g, %s %.9g", forward.value, pass_name(pass), backward.value);
      }
    }
    problem_destroy(&p);
  }
  clear_context();
}

TEST(the_passes_are_adjoint) { check_adjoint_identity(__func__, SMALL_LAYERS, 600); }

TEST(also_on_mid_size_layers) { check_adjoint_identity(__func__, MID_SIZE_LAYERS, 30); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_kernel_is_not_flipped_and_height_comes_first),
      cmocka_unit_test(channels_come_last_in_activations_and_weights),
      cmocka_unit_test(a_group_is_a_run_of_neighbouring_channels),
      cmocka_unit_test(stride_dilation_and_padding_place_the_windows),
      cmocka_unit_test(a_transposed_convolution_stamps_its_kernel),
      cmocka_unit_test(transposed_weights_have_the_input_channels_outermost),
      cmocka_unit_test(the_passes_are_adjoint),
      cmocka_unit_test(also_on_mid_size_layers),
  };
  return RUN_TESTS(tests);
}
