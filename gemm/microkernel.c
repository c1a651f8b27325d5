// The microkernel for each instruction set, and a model of its speed.
#include "gemm/microkernel.h"

#define CVK_TEMPLATE "gemm/tile_kernel.h"
#include "core/simd/each_isa.h"

const cvk_microkernel *cvk_microkernel_for(cvk_isa isa) {
  static const cvk_microkernel *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(microkernel);
  return kernels[isa];
}

// A step takes as long as its FMAs, at two a cycle; or its loads, at a little less; or one FMA's
// latency. The last term stands for the loop's own work, which large tiles hide best.
static double tile_step_cycles(int64_t rows, int64_t vectors) {
  enum { LATENCY = 4 };
  const int64_t sixths =
      cvk_max(cvk_max(3 * rows * vectors, 4 * (rows + vectors)), (int64_t)6 * LATENCY);
  return vectors > 0 ? (double)sixths / 6 + 0.3 : 0;
}

double cvk_step_cycles(const cvk_microkernel *kernel, int vectors, int64_t rows, int64_t columns) {
  if (rows == 0) return 0;
  const int64_t tiles = cvk_ceil_div(rows, kernel->most_rows[vectors]);
  const int64_t all_vectors = cvk_ceil_div(columns, kernel->lanes);
  const int64_t panels = all_vectors / vectors, height = rows / tiles, taller = rows % tiles;
  double cycles = 0;
  for (int extra = 0; extra < 2; extra++)
    cycles += (double)(extra ? taller : tiles - taller) *
              ((double)panels * tile_step_cycles(height + extra, vectors) +
               tile_step_cycles(height + extra, all_vectors % vectors));
  return cycles;
}

double cvk_store_cycles(const cvk_microkernel *kernel, int64_t rows, int64_t columns) {
  return (double)rows * (3 + 1.5 * (double)cvk_ceil_div(columns, kernel->lanes));
}

// Near ties go to the squarest tile, which needs the fewest loads: 6 x 2 or 6 x 4.
int cvk_best_vectors(const cvk_microkernel *kernel, int64_t columns) {
  enum { MANY_ROWS = 24 };  // fills tiles of 4, 6 and 8 rows
  const int needed = (int)cvk_min(cvk_ceil_div(columns, kernel->lanes), CVK_MOST_VECTORS);
  if (kernel->most_rows[needed] > 0 && columns <= (int64_t)needed * kernel->lanes) return needed;
  const int usual = kernel->most_rows[4] > 0 ? 4 : 2;
  return cvk_step_cycles(kernel, 3, MANY_ROWS, columns) <
                 0.97 * cvk_step_cycles(kernel, usual, MANY_ROWS, columns)
             ? 3
             : usual;
}
