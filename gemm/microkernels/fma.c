// The record of the usual microkernel, which multiplies floats by fused multiply-adds.
#include <limits.h>

#include "gemm/microkernels/tile_sizes.h"
#include "gemm/strips.h"

typedef struct {
  void (*multiply)(const cvk_microtile *tile);
  void (*multiply_strip)(const cvk_strip *strip);
  int mr[CVK_MOST_VECTORS + 1];  // of a tile that is so many vectors wide; 0 if none is
} fma_tiles;

#define CVK_TEMPLATE "gemm/microkernels/fma_kernel.h"
#include "core/simd/each_isa.h"

static cvk_microkernel fma_record(cvk_isa isa, const fma_tiles *tiles, int vectors) {
  return (cvk_microkernel){.mr = tiles->mr[vectors],
                           .nr = vectors * cvk_isa_lanes(isa),
                           .lanes = cvk_isa_lanes(isa),
                           .most_kc = INT_MAX,
                           .element_bytes = sizeof(float),
                           .multiply = tiles->multiply,
                           .multiply_floats = tiles->multiply,
                           .multiply_strip = tiles->multiply_strip,
                           .rates = cvk_rates_for(isa),
                           .speed = 1};
}

// Picks the tile's width: all n columns, if one tile can hold them. Otherwise that of the squarest
// tile, which needs the fewest loads, unless tiles of three vectors divide n clearly better.
bool cvk_offer_fma(const cvk_target *target, cvk_product_kind product, cvk_microkernel *kernel) {
  enum { MANY_ROWS = 24 };      // fill tiles of 4, 6 and 8 rows alike
  const double clearly = 0.97;  // of the modelled cycles; fitted
  static const fma_tiles *const by_isa[CVK_ISA_COUNT] = CVK_BY_ISA(fma_tiles);
  const fma_tiles *tiles = by_isa[target->isa];
  const int64_t needed = cvk_ceil_div(product.n, target->lanes);
  if (needed <= CVK_MOST_VECTORS && tiles->mr[needed] > 0) {
    *kernel = fma_record(target->isa, tiles, (int)needed);
    return true;
  }
  const cvk_microkernel squarest = fma_record(target->isa, tiles, tiles->mr[4] > 0 ? 4 : 2);
  const cvk_microkernel three = fma_record(target->isa, tiles, 3);
  const bool makes_strips = product.arithmetic == CVK_FP32 && needed % 3 == 0 &&
                            needed * target->lanes % squarest.nr != 0 &&
                            cvk_prefers_strips(&three, product.k, product.n);
  const bool three_fit =
      makes_strips || cvk_step_cycles(&three, MANY_ROWS, product.n) <
                          clearly * cvk_step_cycles(&squarest, MANY_ROWS, product.n);
  *kernel = three_fit ? three : squarest;
  return true;
}
