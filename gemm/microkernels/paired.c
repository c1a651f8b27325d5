// Paired products (Winograd, 1968): a microkernel on floats that passes the peak of the FMA units.
// Two terms of a sum need only one multiplication, at the price of two more additions:
//
//   a0 b0 + a1 b1  =  (a0 + b1) (a1 + b0)  -  a0 a1  -  b0 b1
//
// Summed over all the pairs, a0 a1 depends on the row of A alone, and b0 b1 on the column of B. So
// these two corrections are found once, when each is packed, and every sum starts from them.
//
// That gains only on a core whose adders would otherwise idle. Zen 5 has two, beside its two FMA
// units. Of every three terms, two are paired and the third is plain. That is two additions and two
// FMAs, so all four units are busy, and a cycle does three products in place of two.
//
// Adding a to b loses the digits of whichever is smaller. So each row and column is first scaled,
// by a power of two, to an L2 norm between 1 and 2. And every fourth term is negated in both. That
// changes no a * b, but flips half of the a0 a1 and b0 b1, which then cancel in data of one sign.
//
// No part of a sum much exceeds (|a| + |b|)^2 / 2, which is at most 2.25 |a| |b|. A block of 512
// rounds it 342 times, so with the corrections it errs by under 7e-5 of |a| |b|, whatever the data.
// Ordinary data errs about as in a plain sum. But that one's bound is in |a0 b0| + |a1 b1| + ...,
// which is far less than |a| |b| where the large elements of a meet the small ones of b.
#include <math.h>

#include "gemm/microkernels/tile_sizes.h"

#if defined(__x86_64__) && !defined(CVK_EMULATE_AVX512)
// A step holds three rows of B, so tiles are narrow: 8 x 2 sums + 6 of B + 3 of A + 2 factors.
enum { PAIRED_MOST_KC = 512, PAIRED_MOST_VECTORS = 2 };

// The header of a packed row or column: the unit that undoes its scaling, and minus its correction.
enum { PAIRED_UNIT, PAIRED_START, PAIRED_HEADER };

// Scales a packed row or column whose words lie `step` apart, fills in its header, and returns
// whether the format holds it. This is the plain version. The vector code comes here only for a
// norm so large or small that its square needs a double.
static bool scale_plainly(float *packed, int64_t step, int64_t kc) {
  float *terms = packed + PAIRED_HEADER * step, correction = 0;
  double squares = 0;
  for (int64_t k = 0; k < kc; k++) squares += (double)terms[k * step] * terms[k * step];
  const double norm = sqrt(squares), unit = exp2(logb(norm));
  for (int64_t k = 0; k < kc; k++) terms[k * step] = (float)(terms[k * step] / unit);
  for (int64_t k = 0; k < kc; k += 3) correction += terms[k * step] * terms[(k + 1) * step];
  packed[PAIRED_UNIT * step] = (float)unit, packed[PAIRED_START * step] = -correction;
  return norm >= 1e-28 && norm <= 1e36;  // or a sum times a unit could leave the range of a float
}

#define CVK_TEMPLATE "gemm/microkernels/paired_kernel.h"
#include "core/simd/each_isa.h"

bool cvk_offer_paired(const cvk_target *target, cvk_product_kind product, cvk_microkernel *kernel) {
  static const cvk_format format = {
      .header_words = PAIRED_HEADER,
      .k_unit = 3,
      .needs_whole_rows = true,  // a column's correction covers its whole block
      .pack_rows = paired_pack_rows_avx512,
      .pack_columns = paired_pack_columns_avx512,
      .row_cycles = 25,
      .row_vector_cycles = 6,
      .column_vector_cycles = 6,
      .sum_vector_cycles = 3,
      .error = 2e-8,  // as much again as the additions of a plain sum
  };
  if (product.arithmetic != CVK_PAIRED || target->isa != CVK_AVX512 ||
      !cvk_cpu_has(CVK_SPARE_ADDERS))
    return false;
  (void)cvk_offer_fma(target, product, kernel);
  kernel->arithmetic = CVK_PAIRED, kernel->format = &format, kernel->multiply = paired_avx512;
  kernel->mr = CVK_MOST_ROWS;
  kernel->nr = (int)cvk_min(kernel->nr, PAIRED_MOST_VECTORS * (int64_t)kernel->lanes);
  kernel->most_kc = PAIRED_MOST_KC;
  kernel->speed = 1.3F;  // fitted; of the 1.5 that the units allow
  return true;
}
#else
bool cvk_offer_paired(const cvk_target *target, cvk_product_kind product, cvk_microkernel *kernel) {
  (void)target, (void)product, (void)kernel;
  return false;
}
#endif
