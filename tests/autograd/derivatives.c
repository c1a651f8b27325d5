// The public gradient check on every op, and on ops of the user's own, right and wrong.
#include "tests/autograd/fixture.h"

typedef enum {
  RESHAPE,
  PERMUTE,
  SLICE,
  EXPAND,
  CLONE,
  ADD,
  MUL,
  RELU,
  SUM,
  SUM_AXIS,
  SUM_TO,
  MATMUL,
  CROSS_ENTROPY,
  CONV,
  CONV_TRANSPOSE,
  MAX_POOL,
  AVG_POOL,
  BATCH_NORM,
  BATCH_NORM_FROZEN,
  OP_COUNT
} built_in;

static cvk_tensor *apply_built_in(cvk_tensor *const *in, void *which) {
  cvk_conv_options conv = CVK_CONV_OPTIONS_INIT;
  conv.groups = conv.stride[0] = conv.dilation[1] = 2;
  conv.pad_before[0] = conv.pad_after[1] = 1;
  const cvk_pool_options pool = {sizeof pool, {3, 2}, {2, 1}, {1, 0}, {1, 1}};
  cvk_batch_norm_options frozen = CVK_BATCH_NORM_OPTIONS_INIT;
  switch (*(built_in *)which) {
    case RESHAPE:
      return cvk_reshape(in[0], CVK_DIMS(6, -1));
    case PERMUTE:
      return cvk_permute(in[0], CVK_DIMS(2, 0, 3, 1));
    case SLICE:
      return cvk_slice(in[0], 2, 1, 4, 2);
    case EXPAND:
      return cvk_expand(in[1], CVK_DIMS(2, 3, 2, 4));
    case CLONE:
      return cvk_clone(in[0]);
    case ADD:
      return cvk_add(in[0], in[1]);
    case MUL:
      return cvk_mul(in[1], in[0]);
    case RELU:
      return cvk_relu(in[0]);
    case SUM:
      return cvk_sum(in[0]);
    case SUM_AXIS:
      return cvk_sum_axis(in[0], 1);
    case SUM_TO:
      return cvk_sum_to(in[0], CVK_DIMS(3, 1, 4));
    case MATMUL:
      return cvk_matmul(in[0], in[1]);
    case CROSS_ENTROPY:
      return cvk_cross_entropy(in[0], VECTOR(3, 0, 3));
    case CONV:
      return cvk_conv(in[0], in[1], in[2], &conv);
    case CONV_TRANSPOSE:
      conv.output_padding[0] = 1;
      return cvk_conv_transpose(in[0], in[1], in[2], &conv);
    case MAX_POOL:
      return cvk_max_pool(in[0], &pool);
    case AVG_POOL:
      return cvk_avg_pool(in[0], &pool);
    case BATCH_NORM:
      return cvk_batch_norm(in[0], in[1], in[2], NULL);
    default:
      frozen.training = false;
      frozen.running_mean = VECTOR(1, -1, 0, 2);
      frozen.running_variance = VECTOR(1, 2, 3, 0.5F);
      return cvk_batch_norm(in[0], in[1], in[2], &frozen);
  }
}

// Shuffled values that are further from zero, and from each other, than the check's step.
static cvk_tensor *spaced(cvk_dims sizes, rng *r) {
  cvk_tensor *x = cvk_zeros(context, sizes);
  float *values = cvk_mutable_data(x);
  const int64_t middle = cvk_numel(x) / 2;
  for (int64_t i = 0; i < cvk_numel(x); i++) {
    const int64_t j = random_between(r, 0, i);
    values[i] = values[j];
    values[j] = 0.06F * ((float)(i - middle) + 0.5F);
  }
  return x;
}

static size_t make_inputs(built_in op, cvk_tensor *inputs[3], rng *r) {
  const bool matrix = op == MATMUL || op == CROSS_ENTROPY;
  inputs[0] = spaced(matrix ? CVK_DIMS(3, 4) : CVK_DIMS(2, 3, 4, 4), r);
  inputs[2] = noise(CVK_DIMS(4));
  if (op == CONV || op == CONV_TRANSPOSE || op >= BATCH_NORM) {
    inputs[1] = noise(op >= BATCH_NORM ? CVK_DIMS(4) : CVK_DIMS(4, 3, 2, 2));
    return 3;
  }
  inputs[1] = noise(matrix ? CVK_DIMS(4, 5) : CVK_DIMS(3, 1, 4));
  return op == EXPAND || op == ADD || op == MUL || op == MATMUL ? 2 : 1;
}

TEST(every_op_passes_for_each_choice_of_inputs_that_need_gradients) {
  for (built_in op = RESHAPE; op < OP_COUNT; op++) {
    for (int needs = 1; needs < 16; needs++) {  // a bit per input, and one for odd layouts
      rng r = case_stream("derivatives", op * 16 + needs);
      set_context("op %d, inputs %d", op, needs);
      cvk_tensor *inputs[3];
      const size_t count = make_inputs(op, inputs, &r);
      if (needs % 8 == 0 || needs % 8 >= 1 << count || (op == EXPAND && !(needs & 2))) continue;
      for (size_t i = 0; i < count; i++) {
        if (needs & 1 << i) cvk_require_grad(inputs[i]);
        if (needs & 8) inputs[i] = scattered(inputs[i], &r);
      }
      cvk_gradcheck(apply_built_in, &op, inputs, count, NULL);
      expect_no_error();
    }
  }
}

TEST(every_op_takes_any_view_as_dy) {
  for (built_in op = RESHAPE; op < OP_COUNT; op++) {
    rng r = case_stream("dy", op);
    set_context("op %d", op);
    cvk_tensor *inputs[3];
    const size_t count = make_inputs(op, inputs, &r);
    for (size_t i = 0; i < count; i++) cvk_require_grad(inputs[i]);
    cvk_tensor *y = apply_built_in(inputs, &op);
    cvk_tensor *dy = noise(cvk_sizes(y));
    cvk_backward_retain(y, dy);
    cvk_tensor *once[3];
    for (size_t i = 0; i < count; i++) once[i] = cvk_grad(inputs[i]);
    for (int round = 0; round < 3; round++) cvk_backward_retain(y, scattered(dy, &r));
    for (size_t i = 0; i < count; i++) {
      expect_similar(cvk_grad(inputs[i]), cvk_mul(once[i], cvk_scalar(context, 4)), 1e-5);
    }
  }
}

// ---- An op of the user's own, y = factor * sin(x), with a choice of mistakes ----

typedef enum {
  NO_MISTAKE,
  ONE_PERCENT_OFF,
  ZEROS,
  LAST_ELEMENT_LOST,
  DY_REVERSED,
  NOT_A_NUMBER,  // in the values
  WRONG_SIZES,
  NO_GRADIENT,
  WRONG_KEY,
  CHANGES_INPUT,
  CHANGES_DY,
  NESTED_BACKWARD,
  ENDS_A_SCOPE,
  LEAVES_A_SCOPE,
  RETURNS_NULL,
  RAISES
} mistake;

typedef struct {
  float factor;
  mistake made;
} sine_args;

static cvk_tensor *sine_forward(cvk_node *node, cvk_tensor *const *inputs) {
  const sine_args *args = cvk_args(node);
  cvk_tensor *y = cvk_clone(inputs[0]);
  float *values = cvk_mutable_data(y);
  for (int64_t i = 0; values && i < cvk_numel(y); i++) values[i] = args->factor * sinf(values[i]);
  cvk_save(node, 0, inputs[0]);
  if (args->made == CHANGES_INPUT) cvk_fill(inputs[0], 0);
  if (args->made == ENDS_A_SCOPE) cvk_scope_end(context);
  if (args->made == LEAVES_A_SCOPE) cvk_scope_begin(context);
  return args->made == RETURNS_NULL ? NULL : y;
}

static void sine_backward(cvk_node *node, cvk_tensor *dy) {
  const sine_args *args = cvk_args(node);
  cvk_tensor *dx = cvk_clone(cvk_saved(node, args->made == WRONG_KEY));
  float *values = cvk_mutable_data(dx);
  if (!values) return;
  const int64_t last = cvk_numel(dx) - 1;
  for (int64_t i = 0; i <= last; i++) {
    values[i] = args->factor * cosf(values[i]) * at(dy, args->made == DY_REVERSED ? last - i : i);
    if (args->made == ONE_PERCENT_OFF) values[i] *= 1.01F;
  }
  if (args->made == ZEROS) cvk_fill(dx, 0);
  if (args->made == LAST_ELEMENT_LOST) values[last] = 0;
  if (args->made == NOT_A_NUMBER) values[0] = NAN;
  if (args->made == CHANGES_DY) cvk_fill(dy, 0);
  if (args->made == NESTED_BACKWARD) cvk_backward(noisy_leaf(CVK_DIMS(1)), NULL);
  if (args->made == RAISES) cvk_raise(context, CVK_UNSUPPORTED, "sine: not for %d elements", 3);
  if (args->made != NO_GRADIENT)
    cvk_give_grad(node, 0, args->made == WRONG_SIZES ? cvk_sum(dx) : dx);
}

static cvk_tensor *sine(cvk_tensor *const *inputs, void *args) {
  const cvk_op op = {sizeof op, "sine", sine_forward, sine_backward};
  return cvk_apply(&op, inputs, 1, args, sizeof(sine_args));
}

TEST(an_op_of_the_users_own_joins_the_graph) {
  cvk_tensor *x = cvk_require_grad(VECTOR(0.5F));
  cvk_tensor *square = cvk_mul(x, x);
  cvk_backward(cvk_add(sine(&square, &(sine_args){3, NO_MISTAKE}), x), NULL);
  expect_near(cvk_item(cvk_grad(x)), 3 * cos(0.25) + 1, 1e-6);
}

TEST(the_check_passes_a_right_derivative_and_fails_each_wrong_one_at_any_scale) {
  const float factors[] = {1e-8F, 1, 1e8F};
  cvk_tensor *x = cvk_require_grad(VECTOR(0.1F, -0.7F, 1.2F, 2, -0.4F, 0.9F));
  for (int i = 0; i < 3; i++) {
    assert_int_equal(cvk_gradcheck(sine, &(sine_args){factors[i], NO_MISTAKE}, &x, 1, NULL),
                     CVK_OK);
    for (mistake made = ONE_PERCENT_OFF; made <= NOT_A_NUMBER; made++) {
      expect_invalid(cvk_gradcheck(sine, &(sine_args){factors[i], made}, &x, 1, NULL),
                     made == LAST_ELEMENT_LOST ? "element 5 of input 0, backward gives 0 and"
                                               : "finite differences give");
    }
  }
}

static cvk_tensor *sine_far_from_zero(cvk_tensor *const *inputs, void *args) {
  return cvk_add(sine(inputs, args), cvk_scalar(context, 1e6F));
}

TEST(rounding_noise_does_not_excuse_a_wrong_derivative) {
  for (int i = 0; i < 50; i++) {
    cvk_tensor *x = noisy_leaf(CVK_DIMS(1 + i % 3));
    expect_invalid(cvk_gradcheck(sine_far_from_zero, &(sine_args){1, ZEROS}, &x, 1, NULL),
                   "rounding");
  }
}

TEST(the_check_copes_with_a_kink_beside_an_element) {
  built_in op = RELU;
  cvk_tensor *x = cvk_require_grad(VECTOR(0.001F, -0.004F, 0, 0.009F, 1));
  assert_int_equal(cvk_gradcheck(apply_built_in, &op, &x, 1, NULL), CVK_OK);
}

static cvk_tensor *bias_then_norm(cvk_tensor *const *inputs, void *captured) {
  return cvk_batch_norm(cvk_add(inputs[0], inputs[1]), captured, captured, NULL);
}

TEST(the_check_accepts_a_zero_gradient_and_leaves_no_trace) {
  cvk_tensor *captured = cvk_require_grad(VECTOR(1, 2));
  cvk_tensor *inputs[] = {noisy_leaf(CVK_DIMS(8, 2)), noisy_leaf(CVK_DIMS(2))};
  cvk_tensor *earlier = cvk_sum(cvk_mul(inputs[1], inputs[1]));
  const cvk_stats before = stats();
  cvk_gradcheck(bias_then_norm, captured, inputs, 2, NULL);
  expect_no_error();
  assert_int_equal(stats().bytes, before.bytes);
  assert_int_equal(stats().nodes, before.nodes);
  EXPECT_VALUES(cvk_grad(captured), 0, 0);
  cvk_backward(earlier, NULL);
  expect_equal(cvk_grad(inputs[1]), cvk_add(inputs[1], inputs[1]));
}

TEST(the_check_refuses_to_check_nothing) {
  sine_args args = {1, NO_MISTAKE};
  cvk_tensor *x = noise(CVK_DIMS(2));
  expect_invalid(cvk_gradcheck(sine, &args, &x, 1, NULL), "requires a gradient");
  cvk_require_grad(x);
  const cvk_gradcheck_options options = {sizeof options, 0, 1};
  expect_invalid(cvk_gradcheck(sine, &args, &x, 1, &options), "step (0)");
}

TEST(an_op_that_breaks_the_rules_gets_an_error) {
  static const char *const messages[] = {
      [WRONG_SIZES] = "sine: the gradient of input 0 has the sizes [], not [3]",
      [NO_GRADIENT] = "sine: backward gave no gradient for input 0",
      [WRONG_KEY] = "sine: nothing is saved under the key 1",
      [CHANGES_INPUT] = "sine: forward changed input 0 in place",
      [CHANGES_DY] = "changed a gradient in place",
      [NESTED_BACKWARD] = "cannot be called from an op's backward",
      [ENDS_A_SCOPE] = "no cvk_scope_begin matches",
      [LEAVES_A_SCOPE] = "without ending a scope",
      [RETURNS_NULL] = "sine: forward returned no tensor",
      [RAISES] = "sine: not for 3 elements"};
  for (mistake made = WRONG_SIZES; made <= RAISES; made++) {
    cvk_tensor *x = noisy_leaf(CVK_DIMS(3));
    cvk_backward(cvk_add(sine(&x, &(sine_args){1, made}), x), noise(CVK_DIMS(3)));
    expect_error(made == RAISES ? CVK_UNSUPPORTED : CVK_INVALID, messages[made]);
    EXPECT_VALUES(cvk_grad(x), 0, 0, 0);
    assert_true(cvk_requires_grad(cvk_relu(x)));  // the op's no-grad scope has ended
  }
  cvk_tensor *x = noise(CVK_DIMS(1));
  const cvk_op half = {sizeof half, "half", sine_forward, NULL};
  expect_rejected(cvk_apply(&half, &x, 1, NULL, 0), "half: an op needs");
}

// ---- An op that works in one buffer of its own: y = a + 2 b ----

static float scratch;

static cvk_tensor *thrifty_forward(cvk_node *node, cvk_tensor *const *inputs) {
  (void)node;
  scratch = cvk_item(inputs[0]) + 2 * cvk_item(inputs[1]);
  return cvk_wrap(context, CVK_DIMS(1), &scratch);
}

static void thrifty_backward(cvk_node *node, cvk_tensor *dy) {
  for (size_t i = 0; i < 2; i++) {
    scratch = (float)(i + 1) * cvk_item(dy);
    cvk_give_grad(node, i, cvk_wrap(context, CVK_DIMS(1), &scratch));
  }
}

TEST(an_op_may_reuse_its_own_memory) {
  const cvk_op op = {sizeof op, "thrifty", thrifty_forward, thrifty_backward};
  cvk_tensor *inputs[] = {cvk_require_grad(VECTOR(1)), cvk_require_grad(VECTOR(2))};
  cvk_tensor *y = cvk_apply(&op, inputs, 2, NULL, 0);
  cvk_backward(y, NULL);
  EXPECT_VALUES(y, 5);
  EXPECT_VALUES(cvk_grad(inputs[0]), 1);
  EXPECT_VALUES(cvk_grad(inputs[1]), 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(every_op_passes_for_each_choice_of_inputs_that_need_gradients),
      WITH_CONTEXT(every_op_takes_any_view_as_dy),
      WITH_CONTEXT(an_op_of_the_users_own_joins_the_graph),
      WITH_CONTEXT(the_check_passes_a_right_derivative_and_fails_each_wrong_one_at_any_scale),
      WITH_CONTEXT(rounding_noise_does_not_excuse_a_wrong_derivative),
      WITH_CONTEXT(the_check_copes_with_a_kink_beside_an_element),
      WITH_CONTEXT(the_check_accepts_a_zero_gradient_and_leaves_no_trace),
      WITH_CONTEXT(the_check_refuses_to_check_nothing),
      WITH_CONTEXT(an_op_that_breaks_the_rules_gets_an_error),
      WITH_CONTEXT(an_op_may_reuse_its_own_memory),
  };
  return RUN_TESTS(tests);
}
