// A matrix product of any size whose B is not packed beforehand: cvk_sgemm, and weight gradients.
// gemm/plan.c sizes its blocks, gemm/operands.c fetches them, and gemm/loops.h multiplies them.
#pragma once

#include "core/model.h"
#include "core/stopwatch.h"
#include "gemm/block.h"

// A block of B as the microkernel will read it, and where the block below it will come from, if
// that is known and worth prefetching.
typedef struct {
  cvk_panels panels;
  cvk_upcoming next;
} cvk_b_block;

// Delivers the block of B with the rows `depth` and these columns: as floats, packed into `room` or
// where they lie. This is how a convolution supplies a B that exists nowhere as a matrix.
typedef cvk_b_block cvk_b_source(const void *context, cvk_range depth, cvk_range columns,
                                 cvk_pack_target room);

// C = alpha * A * B + beta * C, where A is m x k and B is k x n. No size is 0.
typedef struct {
  int64_t m, n, k;
  float alpha, beta;
  cvk_matrix a;
  cvk_b_source *b;
  const void *b_context;
  float *c;
  int64_t c_pitch;
  float *a_sums;  // if not NULL, gets the sum of each row of A, whose columns must be contiguous
} cvk_gemm;

// C from element [row, column] on, with alpha and beta as its epilogue.
static inline cvk_output cvk_c_from(const cvk_gemm *g, int64_t row, int64_t column) {
  float *c = g->c + row * g->c_pitch + column;
  return (cvk_output){c, g->c_pitch,
                      .epilogue = {.scales = g->alpha != 1,
                                   .scale = g->alpha,
                                   .addend = g->beta != 0 ? c : NULL,
                                   .addend_pitch = g->c_pitch,
                                   .addend_scale = g->beta}};
}

// Values of m up to which each float of B is used so seldom that fetching it is the greater cost.
enum {
  CVK_ONE_TILE_ROWS = 4,  // so many fit a single row of tiles, whatever their width
  CVK_FEW_ROWS = 16,      // so many multiply a block of B in about the time that it takes to fetch
};

static inline bool cvk_b_is_cached(const cvk_gemm *gemm, const cvk_target *target) {
  return cvk_stays_in_l3(target, (double)gemm->k * (double)gemm->n * sizeof(float));
}

// The microkernel reads A where it lies, unless A is transposed: each step would then touch a new
// cache line. Such an A is packed a block at a time, in panels about as high as a tile.
enum {
  CVK_A_PANEL_ROWS = 8,
  CVK_MC_UNIT = 24,               // whole panels, and whole tiles of 4, 6 or 8 rows
  CVK_MOST_MC = 6 * CVK_MC_UNIT,  // a block that fits L2 beside that of B; fitted
};

static inline bool cvk_packs_a(const cvk_gemm *gemm) { return gemm->a.column_stride != 1; }

// How a product is cut up. A task takes a rectangle of C, for one split of the sum.
typedef struct {
  cvk_microkernel kernel;
  int64_t nc, kc;
  int64_t task_rows, task_columns;
  int64_t tasks, k_splits;
  double cycles;  // modelled, from start to end
} cvk_gemm_blocking;

// Plans each of `count` products that will run together, and says what all of them cost. The
// pointers in `gemm` do not matter.
cvk_gemm_blocking cvk_plan_gemm(const cvk_gemm *gemm, int64_t count, const cvk_target *target,
                                cvk_arithmetic arithmetic, cvk_estimate *cost);

int64_t cvk_gemm_scratch_bytes(const cvk_gemm *gemm, const cvk_gemm_blocking *blocking);

// Who does a task, and with what.
typedef struct {
  cvk_isa isa;
  void *scratch;
  cvk_stopwatch *watch;  // or NULL
} cvk_worker;

void cvk_run_gemm_task(const cvk_gemm *gemm, const cvk_gemm_blocking *blocking, int64_t task,
                       int64_t k_split, cvk_worker worker);

// One task's work, as gemm/operands.c hands it to the loops: a rectangle of C, and a range of k.
typedef struct {
  const cvk_microkernel *kernel;
  cvk_range rows, columns, k;
  int64_t mc, nc, kc;
  cvk_worker worker;
  void *packed_b, *packed_a;  // in the scratch, after the floats of B
} cvk_gemm_share;

cvk_b_block cvk_block_of_b(const cvk_gemm *gemm, const cvk_gemm_share *share, cvk_range depth,
                           cvk_range columns);

// On its `first_visit` to a block, it also adds to the gemm's a_sums.
cvk_a_block cvk_block_of_a(const cvk_gemm *gemm, const cvk_gemm_share *share, cvk_range rows,
                           cvk_range depth, bool first_visit);

// What to prefetch for the next step of loop 4, while the block at A[ic, pc] is multiplied.
cvk_prefetch cvk_prefetch_next_depth(const cvk_gemm *gemm, const cvk_gemm_share *share,
                                     const cvk_gemm_block *block, int64_t ic, int64_t pc,
                                     cvk_upcoming next_b);

// How the bench looks into a product that goes through the five loops. The short cuts ignore it.
typedef struct {
  void (*meet_kernel)(cvk_microkernel *kernel);  // before any task; it may replace the functions
  cvk_stopwatch *watches;                        // one for each thread
} cvk_sgemm_watcher;

// cvk_sgemm_with, under a watcher or NULL.
cvk_status cvk_sgemm_watched(const cvk_sgemm_watcher *watcher, const cvk_options *options,
                             bool trans_a, bool trans_b, int64_t m, int64_t n, int64_t k,
                             float alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
                             float beta, void *c, int64_t ldc);
