// The microkernel, in which nearly all of the library's time is spent. It computes one tile of C,
// of mr rows and nr columns, which stays in registers for the whole sum:
//
//   C[i, j] = sum over k of A[i, k] * B[k, j]
//
// A microkernel is a record. A plan picks one and keeps it, and the loops around it (gemm/loops.h)
// know it by that record alone. gemm/microkernels/fma_kernel.h has the usual one.
#pragma once

#include "core/epilogue.h"
#include "core/target.h"
#include "gemm/format.h"
#include "gemm/pack.h"
#include "gemm/prefetch.h"

// The arguments of one call.
typedef struct {
  int rows;         // mr, or fewer at an edge
  int64_t columns;  // nr, or fewer

  const float *a[CVK_MOST_ROWS];  // the rows of A, which may lie anywhere
  const void *b;                  // a panel
  int64_t a_step, b_step;         // elements from one k to the next
  const cvk_segment *segments;
  int64_t segment_count;  // may be 0

  cvk_tile_rows c;
  int64_t column;  // at which the tile starts, in those rows and in the bias
  const cvk_epilogue *epilogue;

  cvk_prefetch *prefetch;
} cvk_microtile;

// Returns the tile's row of A, and prefetches so many `columns` of the C that a later tile stores.
CVK_INLINE const float *cvk_start_row(const cvk_microtile *t, int row, int64_t columns) {
  cvk_prefetch_floats(t->c.out[row], t->column + t->prefetch->c_ahead, columns);
  return t->a[row];
}

// The same for a residual, unless that is C itself. Its rows are taken to be as far apart as C's.
void cvk_prefetch_addend(const cvk_microtile *t);
CVK_INLINE void cvk_prefetch_residual(const cvk_microtile *t) {
  if (t->epilogue->addend) cvk_prefetch_addend(t);
}

struct cvk_strip;

typedef struct {
  int mr, nr;
  int lanes;    // columns in a vector: a narrower tile still costs whole vectors
  int most_kc;  // the longest sum that it takes: 128 or more, and under a format at most 2 KiB

  cvk_arithmetic arithmetic;
  int element_bytes;
  float speed;               // modelled: the steps of k that it does in the time of one of FMAs
  const cvk_format *format;  // its packing of A and B; NULL if it reads floats where they lie

  void (*multiply)(const cvk_microtile *tile);
  void (*multiply_floats)(const cvk_microtile *tile);     // the same tiles, without the format
  void (*multiply_strip)(const struct cvk_strip *strip);  // only the usual one; gemm/strips.h
  const cvk_rates *rates;                                 // cvk_choose_microkernel fills them in
} cvk_microkernel;

// What a microkernel is wanted for. The rows of A are left out, so that the choice, and with it the
// packed weights, will hold for any size of image and number of threads.
typedef struct {
  int64_t n, k;
  cvk_arithmetic arithmetic;
} cvk_product_kind;

// Fills in a record that suits the target and the product, or declines.
typedef bool cvk_microkernel_offer(const cvk_target *target, cvk_product_kind product,
                                   cvk_microkernel *kernel);

// The first that does not decline is taken, and the last never does. To add one, define its offer
// in a file of its own, and give it a line here and in library_sources.txt.
// clang-format off
#ifndef CVK_MICROKERNELS
#define CVK_MICROKERNELS(each) \
  each(cvk_offer_int16) \
  each(cvk_offer_paired) \
  each(cvk_offer_fma)
#endif
// clang-format on

#define CVK_DECLARE_OFFER(offer) \
  bool offer(const cvk_target *target, cvk_product_kind product, cvk_microkernel *kernel);
CVK_MICROKERNELS(CVK_DECLARE_OFFER)

cvk_microkernel cvk_choose_microkernel(const cvk_target *target, cvk_product_kind product);

// Whether this CPU has a microkernel for it, whatever the limit on error.
bool cvk_has_arithmetic(const cvk_target *target, cvk_arithmetic arithmetic);

// The record for the same tiles of plain floats.
static inline cvk_microkernel cvk_without_format(cvk_microkernel kernel) {
  kernel.format = NULL, kernel.multiply = kernel.multiply_floats;
  kernel.element_bytes = sizeof(float);
  return kernel;
}

// The 32-bit words of a packed row of A or column of B, for a sum of kc.
static inline int64_t cvk_packed_words(const cvk_microkernel *kernel, int64_t kc) {
  const cvk_format *f = kernel->format;
  return f ? f->header_words + cvk_round_up(kc, f->k_unit) * kernel->element_bytes / CVK_FLOAT_BYTES
           : kc;
}
enum { CVK_MOST_PACKED_ROW_BYTES = 2 << 10 };  // but for the header

// Of one row of a panel, and of a panel with kc rows. Under a format, a line comes first.
static inline int64_t cvk_row_bytes(const cvk_microkernel *kernel) {
  return (int64_t)kernel->nr * kernel->element_bytes;
}
static inline int64_t cvk_panel_bytes(const cvk_microkernel *kernel, int64_t kc) {
  return (kernel->format ? CVK_LINE_BYTES : 0) +
         cvk_packed_words(kernel, kc) * kernel->nr * CVK_FLOAT_BYTES;
}

// For a kernel with a format: packs a block of B, whose floats must outlive the packed copy.
void cvk_pack_format(const cvk_microkernel *kernel, cvk_panels floats, int64_t kc, int64_t nc,
                     cvk_pack_target to);

// And loop 1 for it, which first packs the rows of A. They must be contiguous.
void cvk_pack_and_multiply_row(const cvk_microkernel *kernel, cvk_microtile *tile,
                               const cvk_panels *b, int64_t nc);

// The modelled cycles for all the tiles in `rows` by `columns` of C: for one step of their sums,
// and to start and store them.
double cvk_step_cycles(const cvk_microkernel *kernel, int64_t rows, int64_t columns);
double cvk_store_cycles(const cvk_microkernel *kernel, int64_t rows, int64_t columns);

// To point the microkernel at a row of tiles.
static inline double cvk_tile_row_cycles(const cvk_microkernel *kernel) {
  return 40 * kernel->rates->tiles;
}

// What its format adds, if it has one: the cycles to pack `rows` of A whose k comes in so many
// pieces, and so many elements of B; and the error of a block's sum.
double cvk_pack_rows_cycles(const cvk_microkernel *kernel, double rows, int64_t k, int64_t pieces);
double cvk_pack_columns_cycles(const cvk_microkernel *kernel, double elements);
double cvk_format_error(const cvk_microkernel *kernel, int64_t kc);
