// The usual microkernel: a template, compiled once per instruction set (core/simd/vector.h).
//
// Step k of the sum adds A[i, k] * B[k, j] to every C[i, j] of the tile: an outer product. It loads
// row k of B as vectors, and broadcasts each A[i, k] to all the lanes of another. With 6 rows and 4
// vectors, 10 loads feed 24 FMAs. None of the 24 waits for another, so two can start in each cycle.

static void ISA(fma_microkernel)(const cvk_microtile *t);
static void ISA(fma_strip)(const cvk_strip *s);

// The tallest tile of each width in vectors. Its sums, one row of B and one broadcast must fit the
// registers: 6 x 4 + 4 + 1 of 32, or 6 x 2 + 2 + 1 and 4 x 3 + 3 + 1 of 16.
static const fma_tiles ISA(fma_tiles) = {
    .multiply = ISA(fma_microkernel),
    .multiply_strip = ISA(fma_strip),
    .mr = {[1] = 8,
           [2] = REGISTERS >= 32 ? 8 : 6,
           [3] = REGISTERS >= 32 ? 8 : 4,
           [4] = REGISTERS >= 32 ? 6 : 0},
};

// One step of the sum: the outer product of column k of A and a row of B.
CVK_INLINE void ISA(add_outer_product)(vec sums[][CVK_MOST_VECTORS], int rows, int vectors,
                                       const float *const *a, int64_t k, const float *b) {
  vec b_row[CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) b_row[v] = vec_load(b + v * LANES);
  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    if (vectors == 1) {  // the same in one instruction
      sums[r][0] = vec_accumulate_all(sums[r][0], a[r] + k, b_row[0]);
      continue;
    }
    const vec a_element = vec_all(a[r][k]);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) sums[r][v] = vec_accumulate(sums[r][v], a_element, b_row[v]);
  }
}

// The cache lines to prefetch in every CVK_K_UNROLL steps. The dense code below fetches as many as
// a row of B has, so four rows of tiles fetch a whole block between them. With fewer than four to
// share that work, tiles take the general code, which fetches twice as many.
CVK_INLINE int64_t ISA(lines_ahead)(int vectors, bool dense) {
  return cvk_max(1, LANES * vectors * (dense ? 1 : 2) / CVK_LINE_FLOATS);
}

// Clears the sums, adds every step of every segment, and stores them. The `dense` code is for an A
// whose rows are contiguous and a B that is packed, so that a_step and b_step are constants.
CVK_INLINE void ISA(multiply_tile)(const cvk_microtile *t, int rows, int vectors, bool dense) {
  vec sums[CVK_MOST_ROWS][CVK_MOST_VECTORS];
  const float *a[CVK_MOST_ROWS];
  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    a[r] = cvk_start_row(t, r, vectors * LANES);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) sums[r][v] = vec_all(0);
  }
  const int64_t a_step = dense ? 1 : t->a_step, b_step = dense ? vectors * LANES : t->b_step;
  cvk_cursor ahead = t->prefetch->cursor;

  for (int64_t i = 0; i < t->segment_count; i++) {
    int64_t k = t->segments[i].a;
    const float *b = (const float *)t->b + t->segments[i].b * b_step;
    const uint64_t length = (uint64_t)t->segments[i].length;
    for (uint64_t left = length / CVK_K_UNROLL; left > 0; left--) {
      CVK_UNROLL
      for (int step = 0; step < CVK_K_UNROLL; step++, k += a_step, b += b_step) {
        if (step < ISA(lines_ahead)(vectors, dense))
          cvk_prefetch_line(ahead.at + (uintptr_t)step * CVK_LINE_BYTES);
        if (!dense || step == 0) CVK_OPAQUE_PAIR(k, b);  // only a hint to the compiler
        ISA(add_outer_product)(sums, rows, vectors, a, k, b);
      }
      ahead.at += (uintptr_t)ahead.step_bytes;
    }
    for (uint64_t left = length % CVK_K_UNROLL; left > 0; left--, k += a_step, b += b_step)
      ISA(add_outer_product)(sums, rows, vectors, a, k, b);
  }
  const int64_t last_lanes = t->columns - (vectors - 1) * LANES;
  ISA(store_tile)(sums, rows, vectors, rows, last_lanes, t->epilogue, &t->c, t->column);
}

// Only the two tallest tiles do enough of the work to be worth a dense copy too.
CVK_INLINE void ISA(fma_tile)(const cvk_microtile *t, int rows, int vectors) {
  CVK_ASSERT(rows <= ISA(fma_tiles).mr[vectors]);
  if (rows > ISA(fma_tiles).mr[vectors]) __builtin_unreachable();
  if (!IS_PORTABLE && rows + 1 >= ISA(fma_tiles).mr[vectors] && t->a_step == 1 &&
      t->b_step == vectors * LANES &&
      t->prefetch->cursor.step_bytes <= ISA(lines_ahead)(vectors, true) * CVK_LINE_BYTES)
    ISA(multiply_tile)(t, rows, vectors, true);
  else
    ISA(multiply_tile)(t, rows, vectors, false);
}

static void ISA(fma_microkernel)(const cvk_microtile *t) {
  CVK_ASSERT(t->segment_count >= 0);
  CVK_WITH_CONSTANT_TILE(t, ISA(fma_tile));
}

#include "gemm/microkernels/strip_kernel.h"
