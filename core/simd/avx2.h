// The operations of core/simd/vector.h in AVX2 with FMA: 16 registers of 8 floats.
#pragma once

typedef __m256 vec;
enum { ISA(LANE_COUNT) = 8, REGISTERS = 16, IS_PORTABLE = 0 };

CVK_INLINE vec vec_all(float x) { return _mm256_set1_ps(x); }
CVK_INLINE vec vec_load(const float *p) { return _mm256_loadu_ps(p); }
CVK_INLINE void vec_store(float *p, vec v) { _mm256_storeu_ps(p, v); }
CVK_INLINE vec vec_add(vec a, vec b) { return _mm256_add_ps(a, b); }
CVK_INLINE vec vec_sub(vec a, vec b) { return _mm256_sub_ps(a, b); }
CVK_INLINE vec vec_mul(vec a, vec b) { return _mm256_mul_ps(a, b); }
CVK_INLINE vec vec_sqrt(vec v) { return _mm256_sqrt_ps(v); }
CVK_INLINE vec vec_abs(vec v) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), v); }
CVK_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }

// The FMA has three forms, each of which overwrites another operand. Left to choose, GCC mixes
// them, and then moves and spills sums to get them back into place for the loop's next iteration.
CVK_INLINE vec vec_accumulate(vec sum, vec a, vec b) {
  __asm__ volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
}

CVK_INLINE vec vec_load_part(const float *p, int n) {
  const __m256i lane = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_ps(p, _mm256_cmpgt_epi32(_mm256_set1_epi32(n), lane));
}

// In pieces of 4, 2 and 1, since a masked store takes dozens of cycles on AMD before Zen 4.
CVK_INLINE void vec_store_part(float *p, vec v, int n) {
  __m128 rest = _mm256_castps256_ps128(v);
  if (n & 4) _mm_storeu_ps(p, rest), rest = _mm256_extractf128_ps(v, 1), p += 4;
  if (n & 2) memcpy(p, &rest, 2 * sizeof(float)), rest = _mm_movehl_ps(rest, rest), p += 2;
  if (n & 1) _mm_store_ss(p, rest);
}

// These instructions return their second operand when either is NaN.
CVK_INLINE vec vec_at_least(vec v, vec min) { return _mm256_max_ps(min, v); }
CVK_INLINE vec vec_at_most(vec v, vec max) { return _mm256_min_ps(max, v); }

CVK_INLINE vec vec_shuffle(vec v, const int32_t *from) {
  return _mm256_permutevar8x32_ps(v, _mm256_loadu_si256((const __m256i *)from));
}

// Transposes the 4x4 blocks, and then swaps the two that lie off the diagonal.
CVK_INLINE void vec_transpose(vec v[LANES]) {
  vec t[LANES];
  CVK_UNROLL
  for (int i = 0; i < LANES; i += 4) {
    const vec a = _mm256_unpacklo_ps(v[i], v[i + 1]), b = _mm256_unpacklo_ps(v[i + 2], v[i + 3]);
    const vec c = _mm256_unpackhi_ps(v[i], v[i + 1]), d = _mm256_unpackhi_ps(v[i + 2], v[i + 3]);
    t[i] = _mm256_shuffle_ps(a, b, 0x44), t[i + 1] = _mm256_shuffle_ps(a, b, 0xee);
    t[i + 2] = _mm256_shuffle_ps(c, d, 0x44), t[i + 3] = _mm256_shuffle_ps(c, d, 0xee);
  }
  CVK_UNROLL
  for (int i = 0; i < 4; i++) {
    v[i] = _mm256_permute2f128_ps(t[i], t[i + 4], 0x20);
    v[i + 4] = _mm256_permute2f128_ps(t[i], t[i + 4], 0x31);
  }
}

CVK_INLINE void vec_sum_four(const vec *v, float *sums) {
  const vec halves = _mm256_hadd_ps(_mm256_hadd_ps(v[0], v[1]), _mm256_hadd_ps(v[2], v[3]));
  _mm_storeu_ps(sums, _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1)));
}

#define HAS_INT16_avx2 1
#if __GNUC__ >= 11 || __clang_major__ >= 13
#define CVK_VEX_VNNI "%{vex%} vpdpwssd {%2, %1, %0|%0, %1, %2}"
#else
#define CVK_VEX_VNNI ""  // such a compiler comes with an assembler that lacks it
#endif
CVK_INLINE vec vec_max(vec a, vec b) { return _mm256_max_ps(a, b); }

CVK_INLINE vec vec_low_halves(vec a, vec b) {
  const __m256i low = _mm256_set1_epi32(0xffff);
  return (vec)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)a & low, (__m256i)b & low),
                                       0xd8);
}

// Each lane of `a` and `b` holds two 16-bit integers, and of `sum` one of 32 bits, to which both
// products are added. Given intrinsics, gcc 12 stores every sum after every step.
CVK_INLINE vec vec_add_pair_products(vec sum, vec a, vec b, bool vnni) {
  vec products;
  if (vnni && sizeof CVK_VEX_VNNI > 1)
    __asm__ volatile(CVK_VEX_VNNI : "+x"(sum) : "x"(a), "x"(b));
  else
    __asm__ volatile("vpmaddwd {%3, %2, %1|%1, %2, %3}\n\tvpaddd {%1, %0, %0|%0, %0, %1}"
                     : "+x"(sum), "=&x"(products)
                     : "x"(a), "x"(b));
  return sum;
}

#include "core/simd/common.h"
