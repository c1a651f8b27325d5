// The AVX-512 intrinsics that core/simd/avx512.h uses, made from pairs of AVX2 registers, so that
// the 16-lane kernels can be tested on a CPU without them. It checks their logic (tiles, tails,
// packing, masks) and says nothing of their speed. An intrinsic that is missing here fails to
// build.
#pragma once

typedef struct {
  __m256 low, high;
} emulated_m512;

typedef union {
  emulated_m512 halves;
  __m128 quarters[4];
  float lanes[16];
} emulated_view;

typedef struct {
  int32_t lanes[16];
} emulated_m512i;

// Out of line, or the unrolled kernels would take minutes to compile.
#define EMULATED_BY_LANE static __attribute__((noinline, unused))

CVK_INLINE emulated_m512 emulated_set1(float x) {
  return (emulated_m512){_mm256_set1_ps(x), _mm256_set1_ps(x)};
}

CVK_INLINE emulated_m512 emulated_load(const float *p) {
  return (emulated_m512){_mm256_loadu_ps(p), _mm256_loadu_ps(p + 8)};
}

CVK_INLINE void emulated_store(float *p, emulated_m512 v) {
  _mm256_storeu_ps(p, v.low);
  _mm256_storeu_ps(p + 8, v.high);
}

CVK_INLINE emulated_m512 emulated_fma(emulated_m512 a, emulated_m512 b, emulated_m512 c) {
  return (emulated_m512){_mm256_fmadd_ps(a.low, b.low, c.low),
                         _mm256_fmadd_ps(a.high, b.high, c.high)};
}

// As on the real thing, lanes outside the mask are not accessed, and cannot fault.
EMULATED_BY_LANE emulated_m512 emulated_masked_load(unsigned mask, const float *p) {
  emulated_view v = {.lanes = {0}};
  for (int i = 0; i < 16; i++) {
    if (mask >> i & 1) v.lanes[i] = p[i];
  }
  return v.halves;
}

EMULATED_BY_LANE void emulated_masked_store(float *p, unsigned mask, emulated_m512 v) {
  const emulated_view view = {v};
  for (int i = 0; i < 16; i++) {
    if (mask >> i & 1) p[i] = view.lanes[i];
  }
}

CVK_INLINE emulated_m512i emulated_load_integers(const void *p) {
  emulated_m512i v;
  memcpy(&v, p, sizeof v);
  return v;
}

EMULATED_BY_LANE emulated_m512 emulated_permute(emulated_m512i from, emulated_m512 v) {
  const emulated_view source = {v};
  emulated_view result;
  for (int i = 0; i < 16; i++) result.lanes[i] = source.lanes[from.lanes[i] & 15];
  return result.halves;
}

// Two quarters of a and then two of b, each named by two bits of the selector.
EMULATED_BY_LANE emulated_m512 emulated_shuffle_quarters(emulated_m512 a, emulated_m512 b,
                                                         int selector) {
  const emulated_view sources[] = {{a}, {b}};
  emulated_view result;
  for (int i = 0; i < 4; i++) result.quarters[i] = sources[i / 2].quarters[selector >> 2 * i & 3];
  return result.halves;
}

// These instructions never move data between the halves, so AVX2's own serve, NaN rules and all.
CVK_INLINE emulated_m512 emulated_add(emulated_m512 a, emulated_m512 b) {
  return (emulated_m512){_mm256_add_ps(a.low, b.low), _mm256_add_ps(a.high, b.high)};
}
CVK_INLINE emulated_m512 emulated_sub(emulated_m512 a, emulated_m512 b) {
  return (emulated_m512){_mm256_sub_ps(a.low, b.low), _mm256_sub_ps(a.high, b.high)};
}
CVK_INLINE emulated_m512 emulated_mul(emulated_m512 a, emulated_m512 b) {
  return (emulated_m512){_mm256_mul_ps(a.low, b.low), _mm256_mul_ps(a.high, b.high)};
}
CVK_INLINE emulated_m512 emulated_sqrt(emulated_m512 v) {
  return (emulated_m512){_mm256_sqrt_ps(v.low), _mm256_sqrt_ps(v.high)};
}
CVK_INLINE emulated_m512 emulated_abs(emulated_m512 v) {
  const __m256 sign = _mm256_set1_ps(-0.0F);
  return (emulated_m512){_mm256_andnot_ps(sign, v.low), _mm256_andnot_ps(sign, v.high)};
}
CVK_INLINE emulated_m512 emulated_min(emulated_m512 a, emulated_m512 b) {
  return (emulated_m512){_mm256_min_ps(a.low, b.low), _mm256_min_ps(a.high, b.high)};
}
CVK_INLINE emulated_m512 emulated_max(emulated_m512 a, emulated_m512 b) {
  return (emulated_m512){_mm256_max_ps(a.low, b.low), _mm256_max_ps(a.high, b.high)};
}
CVK_INLINE emulated_m512 emulated_unpacklo(emulated_m512 a, emulated_m512 b) {
  return (emulated_m512){_mm256_unpacklo_ps(a.low, b.low), _mm256_unpacklo_ps(a.high, b.high)};
}
CVK_INLINE emulated_m512 emulated_unpackhi(emulated_m512 a, emulated_m512 b) {
  return (emulated_m512){_mm256_unpackhi_ps(a.low, b.low), _mm256_unpackhi_ps(a.high, b.high)};
}

// immintrin.h may define these two as macros.
#undef _mm512_shuffle_ps
#undef _mm512_shuffle_f32x4

#define _mm512_shuffle_ps(a, b, selector)                         \
  ((emulated_m512){_mm256_shuffle_ps((a).low, (b).low, selector), \
                   _mm256_shuffle_ps((a).high, (b).high, selector)})
#define __m512 emulated_m512
#define _mm512_shuffle_f32x4 emulated_shuffle_quarters
#define _mm512_castps512_ps128(v) _mm256_castps256_ps128((v).low)
#define _mm512_set1_ps emulated_set1
#define _mm512_loadu_ps emulated_load
#define _mm512_storeu_ps emulated_store
#define _mm512_fmadd_ps emulated_fma
#define _mm512_maskz_loadu_ps emulated_masked_load
#define _mm512_mask_storeu_ps emulated_masked_store
#define _mm512_loadu_si512 emulated_load_integers
#define _mm512_permutexvar_ps emulated_permute
#define _mm512_add_ps emulated_add
#define _mm512_sub_ps emulated_sub
#define _mm512_mul_ps emulated_mul
#define _mm512_sqrt_ps emulated_sqrt
#define _mm512_abs_ps emulated_abs
#define _mm512_min_ps emulated_min
#define _mm512_max_ps emulated_max
#define _mm512_unpacklo_ps emulated_unpacklo
#define _mm512_unpackhi_ps emulated_unpackhi
