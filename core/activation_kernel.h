// The activation functions of convkit.h: a template, compiled once per instruction set. Each clamps
// its argument to where its formula holds, so that an infinity gives the limit. A clamp keeps NaN.

CVK_INLINE vec ISA(between)(vec x, float min, float max) {
  return vec_clamp(x, vec_all(min), vec_all(max));
}

// numerator / (1 + exp(-x)). At the lower clamp that power is infinite, and the quotient exactly 0.
CVK_INLINE vec ISA(logistic)(vec numerator, vec x) {
  vec whole;
  const vec rest = vec_split_exp2(ISA(between)(x, -88.7F, 87), -CVK_LOG2_E, &whole);
  return vec_divide(numerator, vec_fma(whole, vec_add(rest, vec_all(1)), vec_all(1)));
}

// With m = exp(2x) - 1, tanh is m / (m + 2). Finding m without the 1 keeps a small x's digits.
CVK_INLINE vec ISA(tanh_of)(vec x) {
  vec whole;
  const vec rest = vec_split_exp2(ISA(between)(x, -10, 10), 2 * CVK_LOG2_E, &whole);
  const vec m = vec_fma(whole, rest, vec_sub(whole, vec_all(1)));
  return vec_divide(m, vec_add(m, vec_all(2)));
}

// GELU is ReLU less |x| times the normal distribution's tail beyond |x|. The tail's logarithm is
// nearly a parabola. This minimax fit errs by 1.2e-7 in the product, and reaches 2^-127, which
// counts as 0, at the clamp.
CVK_INLINE vec ISA(gelu_of)(vec x) {
  static const float log2_tail[] = {2.8337212e-5F, -7.2704507e-4F, 7.9400444e-3F, -5.3190748e-2F,
                                    -0.45893921F,  -1.1511459F,    -0.99999886F};
  const vec size = vec_at_most(vec_abs(x), vec_all(14.3F));
  vec whole;
  const vec rest = vec_split_exp2(vec_polynomial(size, log2_tail, 7), 1, &whole);
  const vec part = vec_mul(size, whole);
  return vec_sub(vec_at_least(x, vec_all(0)), vec_fma(part, rest, part));
}

CVK_INLINE vec ISA(hard_sigmoid_of)(vec x) {
  return ISA(between)(vec_mul(vec_add(x, vec_all(3)), vec_all(1.0F / 6)), 0, 1);
}

// Under a slope of 0, x stops at the float before -infinity, or the product would be NaN.
CVK_INLINE vec ISA(leaky_relu_of)(vec x, vec slope) {
  vec_lanes least = {vec_all(-HUGE_VALF)};
  least.bits += (vec_lanes){slope}.floats == 0;  // true is -1
  return vec_fma(slope, vec_clamp(x, least.all, vec_all(0)), vec_at_least(x, vec_all(0)));
}

CVK_INLINE vec ISA(activated)(cvk_activation function, vec x, vec slope) {
  const vec bounded = vec_at_least(x, vec_all(-88.7F));  // or -infinity times 0 would be NaN
  const float gelu_scale = 2 * 0.79788456F;              // tanh(u) is 2 s(2u) - 1
  switch (function) {
    case CVK_SILU:
      return ISA(logistic)(bounded, x);
    case CVK_GELU:
      return ISA(gelu_of)(x);
    case CVK_GELU_TANH:
      return ISA(logistic)(
          bounded,
          vec_mul(x, vec_fma(vec_mul(x, x), vec_all(0.044715F * gelu_scale), vec_all(gelu_scale))));
    case CVK_HARD_SWISH:
      return vec_mul(bounded, ISA(hard_sigmoid_of)(x));
    case CVK_HARD_SIGMOID:
      return ISA(hard_sigmoid_of)(x);
    case CVK_SIGMOID:
      return ISA(logistic)(vec_all(1), x);
    case CVK_TANH:
      return ISA(tanh_of)(x);
    case CVK_LEAKY_RELU:
    case CVK_PRELU:
      return ISA(leaky_relu_of)(x, slope);
    default:
      return x;
  }
}

CVK_INLINE void ISA(activate_by)(cvk_activation function, const cvk_activation_block *block) {
  cvk_activation_block b = *block;  // a copy, which no store can change
  if (function != CVK_PRELU && b.in_pitch == b.columns && b.out_pitch == b.columns &&
      (!b.addend || b.addend_pitch == b.columns))
    b.columns *= b.rows, b.rows = 1;
  for (int64_t i = 0; i < b.rows; i++) {
    const float *in = b.in + i * b.in_pitch;
    const float *addend = b.addend ? b.addend + i * b.addend_pitch : NULL;
    float *out = b.out + i * b.out_pitch;
    for (int64_t j = 0; j < b.columns; j += LANES) {
      const int64_t left = b.columns - j;
      const vec slope =
          function == CVK_PRELU ? vec_load_some(b.slopes + j, left) : vec_all(b.negative_slope);
      vec y = ISA(activated)(function, vec_load_some(in + j, left), slope);
      if (addend) y = vec_add(y, vec_load_some(addend + j, left));
      vec_store_some(out + j, y, left);
    }
  }
}

static void ISA(activate)(const cvk_activation_block *b) {
  CVK_ASSERT(b->function != CVK_PRELU || b->slopes);
  if (IS_PORTABLE) {
    ISA(activate_by)(b->function, b);
    return;
  }
  // clang-format off
  switch (b->function) {
    case CVK_SILU:         ISA(activate_by)(CVK_SILU, b); break;
    case CVK_GELU:         ISA(activate_by)(CVK_GELU, b); break;
    case CVK_GELU_TANH:    ISA(activate_by)(CVK_GELU_TANH, b); break;
    case CVK_HARD_SWISH:   ISA(activate_by)(CVK_HARD_SWISH, b); break;
    case CVK_HARD_SIGMOID: ISA(activate_by)(CVK_HARD_SIGMOID, b); break;
    case CVK_SIGMOID:      ISA(activate_by)(CVK_SIGMOID, b); break;
    case CVK_TANH:         ISA(activate_by)(CVK_TANH, b); break;
    case CVK_LEAKY_RELU:   ISA(activate_by)(CVK_LEAKY_RELU, b); break;
    case CVK_PRELU:        ISA(activate_by)(CVK_PRELU, b); break;
    default:               ISA(activate_by)(CVK_NO_ACTIVATION, b); break;
  }
  // clang-format on
}
