// The operations of core/simd/vector.h in AVX-512F: 32 registers of 16 floats.
#pragma once

#ifdef CVK_EMULATE_AVX512
#include CVK_EMULATE_AVX512
#endif

typedef __m512 vec;
enum { ISA(LANE_COUNT) = 16, REGISTERS = 32, IS_PORTABLE = 0 };

CVK_INLINE vec vec_all(float x) { return _mm512_set1_ps(x); }
CVK_INLINE vec vec_load(const float *p) { return _mm512_loadu_ps(p); }
CVK_INLINE void vec_store(float *p, vec v) { _mm512_storeu_ps(p, v); }
CVK_INLINE vec vec_add(vec a, vec b) { return _mm512_add_ps(a, b); }
CVK_INLINE vec vec_sub(vec a, vec b) { return _mm512_sub_ps(a, b); }
CVK_INLINE vec vec_mul(vec a, vec b) { return _mm512_mul_ps(a, b); }
CVK_INLINE vec vec_sqrt(vec v) { return _mm512_sqrt_ps(v); }
CVK_INLINE vec vec_abs(vec v) { return _mm512_abs_ps(v); }
CVK_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }

// See core/simd/avx2.h.
CVK_INLINE vec vec_accumulate(vec sum, vec a, vec b) {
#ifdef CVK_EMULATE_AVX512
  sum = vec_fma(a, b, sum);
#else
  __asm__ volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
#endif
  return sum;
}

CVK_INLINE vec vec_load_part(const float *p, int n) {
  return _mm512_maskz_loadu_ps((__mmask16)((1U << n) - 1), p);
}
CVK_INLINE void vec_store_part(float *p, vec v, int n) {
  _mm512_mask_storeu_ps(p, (__mmask16)((1U << n) - 1), v);
}

// These instructions return their second operand when either is NaN.
CVK_INLINE vec vec_at_least(vec v, vec min) { return _mm512_max_ps(min, v); }
CVK_INLINE vec vec_at_most(vec v, vec max) { return _mm512_min_ps(max, v); }

CVK_INLINE vec vec_shuffle(vec v, const int32_t *from) {
  return _mm512_permutexvar_ps(_mm512_loadu_si512(from), v);
}

// Transposes each 4x4 block, and then the 4x4 matrix of blocks.
CVK_INLINE void vec_transpose(vec v[LANES]) {
  vec t[LANES];
  CVK_UNROLL
  for (int i = 0; i < LANES; i += 4) {
    const vec a = _mm512_unpacklo_ps(v[i], v[i + 1]), b = _mm512_unpacklo_ps(v[i + 2], v[i + 3]);
    const vec c = _mm512_unpackhi_ps(v[i], v[i + 1]), d = _mm512_unpackhi_ps(v[i + 2], v[i + 3]);
    t[i] = _mm512_shuffle_ps(a, b, 0x44), t[i + 1] = _mm512_shuffle_ps(a, b, 0xee);
    t[i + 2] = _mm512_shuffle_ps(c, d, 0x44), t[i + 3] = _mm512_shuffle_ps(c, d, 0xee);
  }
  CVK_UNROLL
  for (int i = 0; i < 4; i++) {
    const vec a = _mm512_shuffle_f32x4(t[i], t[i + 4], 0x44);
    const vec b = _mm512_shuffle_f32x4(t[i + 8], t[i + 12], 0x44);
    const vec c = _mm512_shuffle_f32x4(t[i], t[i + 4], 0xee);
    const vec d = _mm512_shuffle_f32x4(t[i + 8], t[i + 12], 0xee);
    v[i] = _mm512_shuffle_f32x4(a, b, 0x88), v[i + 4] = _mm512_shuffle_f32x4(a, b, 0xdd);
    v[i + 8] = _mm512_shuffle_f32x4(c, d, 0x88), v[i + 12] = _mm512_shuffle_f32x4(c, d, 0xdd);
  }
}

// Sums within each quarter of a vector first, and then the quarters.
CVK_INLINE void vec_sum_four(const vec *v, float *sums) {
  const vec a = vec_add(_mm512_unpacklo_ps(v[0], v[1]), _mm512_unpackhi_ps(v[0], v[1]));
  const vec b = vec_add(_mm512_unpacklo_ps(v[2], v[3]), _mm512_unpackhi_ps(v[2], v[3]));
  const vec quarters = vec_add(_mm512_shuffle_ps(a, b, 0x44), _mm512_shuffle_ps(a, b, 0xee));
  const vec halves = vec_add(quarters, _mm512_shuffle_f32x4(quarters, quarters, 0x4e));
  const vec whole = vec_add(halves, _mm512_shuffle_f32x4(halves, halves, 0xb1));
  _mm_storeu_ps(sums, _mm512_castps512_ps128(whole));
}

#ifndef CVK_EMULATE_AVX512
#define HAS_BROADCASTING_FMA_avx512 1
#define HAS_PAIRED_avx512 1
#define HAS_INT16_avx512 1
CVK_INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }

// This and the next are beyond AVX-512F, but every CPU with VNNI has both.
CVK_INLINE vec vec_low_halves(vec a, vec b) {
  typedef int16_t halves __attribute__((vector_size(64)));
  const halves even = {0,  2,  4,  6,  8,  10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30,
                       32, 34, 36, 38, 40, 42, 44, 46, 48, 50, 52, 54, 56, 58, 60, 62};
  __asm__ volatile("vpermt2w {%2, %1, %0|%0, %1, %2}" : "+v"(a) : "v"((vec)even), "v"(b));
  return a;
}

// See core/simd/avx2.h. Without VNNI, AVX-512 has no unit to spare for the addition.
CVK_INLINE vec vec_add_pair_products(vec sum, vec a, vec b, bool vnni) {
  (void)vnni;
  __asm__ volatile("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#endif

#include "core/simd/common.h"
