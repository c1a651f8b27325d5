// Choosing a microkernel, and the model of its speed over many tiles.
#include "gemm/microkernel.h"

#include "core/model.h"

cvk_microkernel cvk_choose_microkernel(const cvk_target *target, cvk_product_kind product) {
#define CVK_OFFER_ADDRESS(offer) &(offer),
  static cvk_microkernel_offer *const offers[] = {CVK_MICROKERNELS(CVK_OFFER_ADDRESS)};
  cvk_microkernel kernel = {0};
  cvk_microkernel_offer *const *offer = offers;
  // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the last offer never declines
  while (!(*offer)(target, product, &kernel)) offer++;
  // The others start from the usual one's record, but its strips would not multiply as they do.
  if (*offer != cvk_offer_fma) kernel.multiply_strip = NULL;
  kernel.rates = cvk_rates_for(target->isa);
  return kernel;
}

bool cvk_has_arithmetic(const cvk_target *target, cvk_arithmetic arithmetic) {
  return cvk_choose_microkernel(target, (cvk_product_kind){1, 1, arithmetic}).arithmetic ==
         arithmetic;
}

// A step of FMAs takes as long as they do, or its loads, or one FMA's latency, whichever is
// longest.
static double tile_step_cycles(const cvk_rates *rates, int64_t rows, int64_t vectors) {
  const double loop_cycles = 0.3;  // for counting and prefetching, which large tiles hide best
  const double fmas = (double)(rows * vectors) / CVK_FMAS_PER_CYCLE;
  const double loads = (double)(rows + vectors) / rates->loads;
  const double busiest = fmas > loads ? fmas : loads;
  return (busiest > CVK_FMA_LATENCY ? busiest : CVK_FMA_LATENCY) + loop_cycles;
}

// Tiles are as wide as they can be, and the last takes the vectors that are left.
static double tile_row_step_cycles(const cvk_microkernel *kernel, int64_t rows, int64_t columns) {
  const int64_t vectors = cvk_ceil_div(columns, kernel->lanes), whole = kernel->nr / kernel->lanes;
  const int64_t tiles = vectors / whole, left = vectors % whole;
  return (double)tiles * tile_step_cycles(kernel->rates, rows, whole) +
         (left > 0 ? tile_step_cycles(kernel->rates, rows, left) : 0);
}

double cvk_step_cycles(const cvk_microkernel *kernel, int64_t rows, int64_t columns) {
  if (rows == 0) return 0;
  const cvk_even_tiles down = cvk_cut_evenly(rows, kernel->mr);
  const double shorter = tile_row_step_cycles(kernel, down.height, columns);
  const double taller = down.taller ? tile_row_step_cycles(kernel, down.height + 1, columns) : 0;
  return ((double)(down.count - down.taller) * shorter + (double)down.taller * taller) /
         kernel->speed;
}

double cvk_store_cycles(const cvk_microkernel *kernel, int64_t rows, int64_t columns) {
  const double row_cycles = 3;  // to find where a row goes
  // To clear a register, and later to store it. A format must also undo its scales.
  const double vector_cycles = 1.5 + (kernel->format ? kernel->format->sum_vector_cycles : 0);
  return kernel->rates->tiles * (double)rows *
         (row_cycles + vector_cycles * (double)cvk_ceil_div(columns, kernel->lanes));
}
