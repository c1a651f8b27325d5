// What is folded, fused or free, as cvk_net_stage tells it. Each network here has its channels last
// on the way in and out, so that no stage is spent on those layouts.
#include <stdio.h>
#include <string.h>

#include "tests/support/graph.h"

static graph *g;

// Starts `g`, and returns an image of 16 channels.
static cvk_value start(void) {
  g = graph_create(case_stream(__func__, 0));
  return STEP(g, TRANSPOSE, .inputs = {input(g, DIMS(2, 6, 5, 16))}, .axes = DIMS(0, 3, 1, 2));
}

static cvk_value channels_last(cvk_value x) {
  return STEP(g, TRANSPOSE, .inputs = {x}, .axes = DIMS(0, 2, 3, 1));
}

// Ends `g` with the output y. `wanted` has the work of each stage, and a semicolon after it.
static void expect_stages(cvk_value y, const char *wanted) {
  output(g, sizes_of(g, y).rank == 4 ? channels_last(y) : y);
  cvk_net *net = graph_net(g, NULL);
  graph_check(g, net);
  char stages[1000] = "";
  for (int64_t i = 0; i < cvk_net_stage_count(net); i++) {
    cvk_stage stage = CVK_STAGE_INIT;
    expect_ok(cvk_net_stage(net, i, &stage));
    const size_t used = strlen(stages);
    snprintf(stages + used, sizeof stages - used, "%s%s;", i ? " " : "", stage.work);
  }
  cvk_net_destroy(net);
  graph_destroy(g);
  assert_string_equal(stages, wanted);
}

static cvk_value activate(cvk_value x, cvk_activation activation) {
  const cvk_value slopes = activation == CVK_PRELU ? constant(g, DIMS(16, 1, 1)) : 0;
  return STEP(g, ACTIVATE, .inputs = {x, slopes}, .activation = activation);
}

static cvk_value add(cvk_value a, cvk_value b) { return STEP(g, ADD, .inputs = {a, b}); }

static cvk_value channels(cvk_value x, int64_t begin, int64_t count) {
  return STEP(g, SLICE, .inputs = {x}, .axis = 1, .begin = begin, .count = count);
}

TEST(a_residual_block_is_two_stages) {
  const cvk_value x = start(), middle = relu(g, batch_norm(g, conv(g, x, 16, 3)));
  expect_stages(relu(g, add(x, batch_norm(g, conv(g, middle, 16, 3)))),
                "conv + batch_norm + clamp; conv + batch_norm + add + clamp;");
}

TEST(a_shortcut_may_be_computed_after_the_layer_that_it_is_added_to) {
  const cvk_value x = start(), main_path = conv(g, x, 24, 3), shortcut = conv(g, x, 24, 1);
  expect_stages(relu(g, add(main_path, shortcut)), "conv; conv + add + clamp;");
}

TEST(every_activation_is_fused_and_so_is_a_residual_after_it) {
  static const char *const names[] = {"silu",    "gelu", "gelu_tanh",  "hard_swish", "hard_sigmoid",
                                      "sigmoid", "tanh", "leaky_relu", "prelu"};
  for (cvk_activation activation = CVK_SILU; activation <= CVK_PRELU; activation++) {
    const cvk_value x = start();
    char wanted[50];
    snprintf(wanted, sizeof wanted, "conv + %s + add;", names[activation - CVK_SILU]);
    expect_stages(add(activate(conv(g, x, 16, 1), activation), x), wanted);
  }
}

TEST(a_value_times_its_own_gate_is_one_activation) {
  for (cvk_activation gate = CVK_HARD_SIGMOID; gate <= CVK_SIGMOID; gate++) {
    const cvk_value x = start(), y = conv(g, x, 16, 1);
    expect_stages(STEP(g, MULTIPLY, .inputs = {y, activate(y, gate)}),
                  gate == CVK_SIGMOID ? "conv + silu;" : "conv + hard_swish;");
  }
}

TEST(constant_scales_and_shifts_are_folded) {
  const cvk_value x = start(), y = conv(g, x, 16, 3), scale = constant(g, DIMS(16, 1, 1));
  const cvk_value scaled = STEP(g, MULTIPLY, .inputs = {scale, y});
  expect_stages(add(scaled, constant(g, DIMS(1, 16, 1, 1))), "conv + multiply + add;");
}

TEST(zero_padding_is_folded) {
  const cvk_value x = start();
  const cvk_value padded =
      STEP(g, PAD, .inputs = {x}, .pad_before = {0, 0, 0, 1}, .pad_after = {0, 0, 1, 2});
  expect_stages(conv(g, padded, 16, 3), "conv;");
}

TEST(a_transposed_convolution_takes_the_same_steps) {
  const cvk_value x = start(), w = weights(g, DIMS(16, 4, 2, 2), 16);
  const cvk_value y = STEP(g, CONV_TRANSPOSE, .inputs = {x, w}, .stride = {2, 2}, .groups = 2);
  expect_stages(relu(g, batch_norm(g, y)), "conv_transpose + batch_norm + clamp;");
}

TEST(a_convnext_block_fuses_through_its_transposes) {
  const cvk_value x = start();
  cvk_value y = STEP(g, LAYER_NORM, .inputs = {channels_last(conv(g, x, 16, 3))}, .axis = -1,
                     .epsilon = 1e-6);
  y = linear(g, activate(linear(g, y, 64), CVK_GELU), 16);
  y = STEP(g, MULTIPLY, .inputs = {y, constant(g, DIMS(16))});
  expect_stages(add(x, STEP(g, TRANSPOSE, .inputs = {y}, .axes = DIMS(0, 3, 1, 2))),
                "conv; layer_norm; linear + gelu; linear + multiply + add;");
}

TEST(so_does_a_linear_layer_between_two_reshapes) {
  const cvk_value x = channels_last(start());
  cvk_value y = linear(g, STEP(g, RESHAPE, .inputs = {x}, .sizes = DIMS(-1, 16)), 16);
  y = add(x, STEP(g, RESHAPE, .inputs = {y}, .sizes = sizes_of(g, x)));
  expect_stages(STEP(g, TRANSPOSE, .inputs = {y}, .axes = DIMS(0, 3, 1, 2)), "linear + add;");
}

TEST(a_classifier_flattens_for_free) {
  const cvk_value x = start(), mean = STEP(g, MEAN, .inputs = {x}, .axes = DIMS(2, 3));
  expect_stages(linear(g, STEP(g, RESHAPE, .inputs = {mean}, .sizes = DIMS(2, -1)), 10),
                "mean; linear;");
}

TEST(splits_and_concats_cost_no_copy) {
  const cvk_value x = start(), both = conv(g, x, 32, 1);
  const cvk_value left = channels(both, 0, 16), right = channels(both, 16, 16);
  const cvk_value mixed = add(right, conv(g, right, 16, 3));
  expect_stages(conv(g, STEP(g, CONCAT, PARTS(left, right, mixed), .axis = 1), 16, 1),
                "conv; conv + add; conv;");
}

TEST(nor_do_the_growing_concats_of_a_dense_block) {
  const cvk_value x = start();
  cvk_value all = conv(g, x, 16, 1);
  for (int i = 0; i < 3; i++) all = STEP(g, CONCAT, PARTS(all, conv(g, all, 8, 3)), .axis = 1);
  expect_stages(conv(g, all, 16, 1), "conv; conv; conv; conv; conv;");
}

TEST(nor_do_those_that_list_all_earlier_layers) {
  const cvk_value x = start();
  cvk_value parts[4] = {conv(g, x, 16, 1)};
  for (int i = 1; i < 4; i++)
    parts[i] = conv(g, STEP(g, CONCAT, .parts = parts, .part_count = i, .axis = 1), 8, 3);
  expect_stages(conv(g, STEP(g, CONCAT, .parts = parts, .part_count = 4, .axis = 1), 16, 1),
                "conv; conv; conv; conv; conv;");
}

TEST(pools_and_resizes_write_into_a_concat_too) {
  const cvk_value x = start(), skip = conv(g, x, 16, 1);
  const cvk_value small = STEP(g, MAX_POOL, .inputs = {skip}, .kernel = {2, 2}, .stride = {2, 2});
  const cvk_value large = STEP(g, RESIZE, .inputs = {small}, .sizes = sizes_of(g, skip));
  expect_stages(conv(g, STEP(g, CONCAT, PARTS(large, skip), .axis = 1), 16, 1),
                "conv; max_pool; resize; conv;");
}

TEST(a_step_that_no_output_needs_is_left_out) {
  const cvk_value x = start(), y = conv(g, x, 16, 1);
  conv(g, y, 16, 3);
  expect_stages(relu(g, y), "conv + clamp;");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_residual_block_is_two_stages),
      cmocka_unit_test(a_shortcut_may_be_computed_after_the_layer_that_it_is_added_to),
      cmocka_unit_test(every_activation_is_fused_and_so_is_a_residual_after_it),
      cmocka_unit_test(a_value_times_its_own_gate_is_one_activation),
      cmocka_unit_test(constant_scales_and_shifts_are_folded),
      cmocka_unit_test(zero_padding_is_folded),
      cmocka_unit_test(a_transposed_convolution_takes_the_same_steps),
      cmocka_unit_test(a_convnext_block_fuses_through_its_transposes),
      cmocka_unit_test(so_does_a_linear_layer_between_two_reshapes),
      cmocka_unit_test(a_classifier_flattens_for_free),
      cmocka_unit_test(splits_and_concats_cost_no_copy),
      cmocka_unit_test(nor_do_the_growing_concats_of_a_dense_block),
      cmocka_unit_test(nor_do_those_that_list_all_earlier_layers),
      cmocka_unit_test(pools_and_resizes_write_into_a_concat_too),
      cmocka_unit_test(a_step_that_no_output_needs_is_left_out),
  };
  return RUN_TESTS(tests);
}
