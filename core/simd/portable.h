// The operations of core/simd/vector.h for any CPU, in the compiler's generic vectors of 4 floats.
// They become SSE2 on x86-64, and scalar code where there is nothing better.
#pragma once

typedef float vec __attribute__((vector_size(16)));
typedef int32_t lane_bits __attribute__((vector_size(16)));
enum { ISA(LANE_COUNT) = 4, REGISTERS = 16, IS_PORTABLE = 1 };

CVK_INLINE vec vec_all(float x) { return (vec){x, x, x, x}; }
CVK_INLINE vec vec_add(vec a, vec b) { return a + b; }
CVK_INLINE vec vec_sub(vec a, vec b) { return a - b; }
CVK_INLINE vec vec_mul(vec a, vec b) { return a * b; }
CVK_INLINE vec vec_sqrt(vec v) { return (vec){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])}; }
CVK_INLINE vec vec_abs(vec v) { return (vec)((lane_bits)v & INT32_MAX); }
CVK_INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }

CVK_INLINE vec vec_load(const float *p) {
  vec v;
  memcpy(&v, p, sizeof v);
  return v;
}
CVK_INLINE void vec_store(float *p, vec v) { memcpy(p, &v, sizeof v); }

CVK_INLINE vec vec_accumulate(vec sum, vec a, vec b) { return a * b + sum; }

CVK_INLINE vec vec_load_part(const float *p, int n) {
  return (vec){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0};
}
CVK_INLINE void vec_store_part(float *p, vec v, int n) {
  p[0] = v[0];
  if (n > 1) p[1] = v[1];
  if (n > 2) p[2] = v[2];
}

CVK_INLINE vec ISA(pick_lanes)(lane_bits of_a, vec a, vec b) {
  return (vec)(((lane_bits)a & of_a) | ((lane_bits)b & ~of_a));
}
CVK_INLINE vec vec_at_least(vec v, vec min) { return ISA(pick_lanes)(v < min, min, v); }
CVK_INLINE vec vec_at_most(vec v, vec max) { return ISA(pick_lanes)(v > max, max, v); }

CVK_INLINE vec vec_shuffle(vec v, const int32_t *from) {
  return (vec){v[from[0]], v[from[1]], v[from[2]], v[from[3]]};
}

CVK_INLINE void vec_transpose(vec v[LANES]) {
  const vec a = v[0], b = v[1], c = v[2], d = v[3];
  CVK_UNROLL
  for (int i = 0; i < LANES; i++) v[i] = (vec){a[i], b[i], c[i], d[i]};
}

CVK_INLINE void vec_sum_four(const vec *v, float *sums) {
  CVK_UNROLL
  for (int i = 0; i < 4; i++) sums[i] = (v[i][0] + v[i][1]) + (v[i][2] + v[i][3]);
}

#include "core/simd/common.h"
