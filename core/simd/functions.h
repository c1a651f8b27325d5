// Arithmetic beyond multiplying and adding, for activations and the steps between convolutions: a
// part of the template core/simd/common.h. The compiler's generic vectors serve every set.

typedef float ISA(lane_floats) __attribute__((vector_size(sizeof(vec))));
typedef int32_t ISA(lane_integers) __attribute__((vector_size(sizeof(vec))));
typedef union {
  vec all;
  ISA(lane_floats) floats;
  ISA(lane_integers) bits;
} vec_lanes;

CVK_INLINE vec vec_clamp(vec v, vec min, vec max) { return vec_at_most(vec_at_least(v, min), max); }

CVK_INLINE vec vec_divide(vec a, vec b) {
  vec_lanes quotient = {a};
  quotient.floats /= (vec_lanes){b}.floats;
  return quotient.all;
}

CVK_INLINE vec vec_larger(vec a, vec b) {
  vec_lanes x = {a}, y = {b};
  const ISA(lane_integers) keeps = (x.floats > y.floats) | ~(x.floats <= HUGE_VALF);
  x.bits = (x.bits & keeps) | (y.bits & ~keeps);
  return x.all;
}

// By Horner's rule.
CVK_INLINE vec vec_polynomial(vec x, const float *coefficients, int count) {
  vec sum = vec_all(coefficients[0]);
  CVK_UNROLL
  for (int i = 1; i < count; i++) sum = vec_fma(sum, x, vec_all(coefficients[i]));
  return sum;
}

// The nearest integer n to t goes straight into a float's exponent field, which makes 2^n. What is
// left of t lies within 1/2 of 0, where this minimax fit gives its power to 1.1e-7.
CVK_INLINE vec vec_split_exp2(vec x, float scale, vec *whole) {
  enum { BIAS = 127, FRACTION_BITS = 23 };
  static const float over_t[] = {1.3294639e-3F, 9.6704882e-3F, 5.5506283e-2F, 0.24022264F,
                                 0.69314706F};
  vec_lanes n = {vec_fma(x, vec_all(scale), vec_all(BIAS + 0.5F))}, power;
  power.bits = __builtin_convertvector(n.floats, ISA(lane_integers));
  n.floats = __builtin_convertvector(power.bits, ISA(lane_floats));
  power.bits <<= FRACTION_BITS;
  *whole = power.all;
  const vec left = vec_fma(x, vec_all(scale), vec_sub(vec_all(BIAS), n.all));
  return vec_mul(left, vec_polynomial(left, over_t, 5));
}
