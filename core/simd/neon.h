// The operations of core/simd/vector.h in AArch64's NEON: 32 registers of 4 floats.
#pragma once

typedef float32x4_t vec;
enum { ISA(LANE_COUNT) = 4, REGISTERS = 32, IS_PORTABLE = 0 };

CVK_INLINE vec vec_all(float x) { return vdupq_n_f32(x); }
CVK_INLINE vec vec_load(const float *p) { return vld1q_f32(p); }
CVK_INLINE void vec_store(float *p, vec v) { vst1q_f32(p, v); }
CVK_INLINE vec vec_add(vec a, vec b) { return vaddq_f32(a, b); }
CVK_INLINE vec vec_sub(vec a, vec b) { return vsubq_f32(a, b); }
CVK_INLINE vec vec_mul(vec a, vec b) { return vmulq_f32(a, b); }
CVK_INLINE vec vec_sqrt(vec v) { return vsqrtq_f32(v); }
CVK_INLINE vec vec_abs(vec v) { return vabsq_f32(v); }
CVK_INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
CVK_INLINE vec vec_at_least(vec v, vec min) { return vmaxq_f32(v, min); }
CVK_INLINE vec vec_at_most(vec v, vec max) { return vminq_f32(v, max); }

// The empty asm keeps each FMA in its place. Otherwise GCC moves the loads of several steps ahead
// of them all, and spills sums to make room.
CVK_INLINE vec vec_accumulate(vec sum, vec a, vec b) {
  sum = vfmaq_f32(sum, a, b);
  __asm__ volatile("" : "+w"(sum));
  return sum;
}

CVK_INLINE vec vec_load_part(const float *p, int n) {
  vec v = vld1q_lane_f32(p, vdupq_n_f32(0), 0);
  if (n > 1) v = vld1q_lane_f32(p + 1, v, 1);
  if (n > 2) v = vld1q_lane_f32(p + 2, v, 2);
  return v;
}
CVK_INLINE void vec_store_part(float *p, vec v, int n) {
  vst1q_lane_f32(p, v, 0);
  if (n > 1) vst1q_lane_f32(p + 1, v, 1);
  if (n > 2) vst1q_lane_f32(p + 2, v, 2);
}

// The table lookup moves bytes: lane i wants bytes 4 * from[i] + 0, 1, 2 and 3.
CVK_INLINE vec vec_shuffle(vec v, const int32_t *from) {
  const int32x4_t bytes = vmlaq_n_s32(vdupq_n_s32(0x03020100), vld1q_s32(from), 0x04040404);
  return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(v), vreinterpretq_u8_s32(bytes)));
}

CVK_INLINE void vec_transpose(vec v[LANES]) {
  const vec a = vzip1q_f32(v[0], v[2]), b = vzip1q_f32(v[1], v[3]);
  const vec c = vzip2q_f32(v[0], v[2]), d = vzip2q_f32(v[1], v[3]);
  v[0] = vzip1q_f32(a, b), v[1] = vzip2q_f32(a, b);
  v[2] = vzip1q_f32(c, d), v[3] = vzip2q_f32(c, d);
}

CVK_INLINE void vec_sum_four(const vec *v, float *sums) {
  vst1q_f32(sums, vpaddq_f32(vpaddq_f32(v[0], v[1]), vpaddq_f32(v[2], v[3])));
}

#include "core/simd/common.h"
