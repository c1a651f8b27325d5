// The microkernel of gemm/microkernels/paired.c: a template, for AVX-512 alone.
#if HAS_PAIRED
#include "gemm/microkernels/paired_pack_kernel.h"

// One step of the sum: term k and the next as a pair, and the third plainly.
CVK_INLINE void ISA(add_three_terms)(vec sums[][CVK_MOST_VECTORS], int rows, int vectors,
                                     const float *const *a, int64_t k, int64_t a_step,
                                     const float *b, int64_t b_step) {
  vec b0[CVK_MOST_VECTORS], b1[CVK_MOST_VECTORS], b2[CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) {
    b0[v] = vec_load(b + v * LANES), b1[v] = vec_load(b + b_step + v * LANES);
    b2[v] = vec_load(b + 2 * b_step + v * LANES);
  }
  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    const float *row = a[r] + k;
    const vec a0 = vec_all(row[0]), a1 = vec_all(row[a_step]), a2 = vec_all(row[2 * a_step]);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) {
      sums[r][v] = vec_accumulate(sums[r][v], a2, b2[v]);
      sums[r][v] = vec_accumulate(sums[r][v], vec_add(a0, b1[v]), vec_add(a1, b0[v]));
    }
  }
}

// A step's loads leave little room for prefetches, so it has one, unless the cursor moves fast.
CVK_INLINE void ISA(prefetch_for_step)(cvk_cursor *ahead) {
  cvk_prefetch_line(ahead->at);
  if (__builtin_expect(ahead->step_bytes > CVK_LINE_BYTES, 0)) {
    cvk_prefetch_line(ahead->at + CVK_LINE_BYTES);
    cvk_prefetch_line(ahead->at + (uintptr_t)2 * CVK_LINE_BYTES);
  }
  ahead->at += (uintptr_t)ahead->step_bytes;
}

// Starts the sums from the corrections, adds every step, and undoes the scaling.
CVK_INLINE void ISA(sum_in_pairs)(const cvk_microtile *t, int rows, int vectors, int64_t a_step,
                                  int64_t b_step) {
  const float *header = t->b, *b = header + PAIRED_HEADER * b_step;
  vec sums[CVK_MOST_ROWS][CVK_MOST_VECTORS];
  const float *a[CVK_MOST_ROWS];
  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    a[r] = cvk_start_row(t, r, vectors * LANES);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++)
      sums[r][v] = vec_add(vec_all(a[r][PAIRED_START * a_step]),
                           vec_load(header + PAIRED_START * b_step + v * LANES));
  }

  int64_t k = PAIRED_HEADER * a_step;
  const int64_t end = k + t->segments->length * a_step;
  cvk_cursor ahead = t->prefetch->cursor;
  ahead.step_bytes = cvk_ceil_div(3 * ahead.step_bytes, CVK_K_UNROLL);
#pragma GCC unroll 2
  for (; k < end; k += 3 * a_step, b += 3 * b_step) {
    ISA(prefetch_for_step)(&ahead);
    CVK_OPAQUE_PAIR(k, b);
    ISA(add_three_terms)(sums, rows, vectors, a, k, a_step, b, b_step);
  }

  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    CVK_UNROLL
    for (int v = 0; v < vectors; v++)
      sums[r][v] = sums[r][v] * vec_load(header + PAIRED_UNIT * b_step + v * LANES) *
                   a[r][PAIRED_UNIT * a_step];
  }
  const int64_t last_lanes = t->columns - (vectors - 1) * LANES;
  ISA(store_tile)(sums, rows, vectors, rows, last_lanes, t->epilogue, &t->c, t->column);
}

// Tall tiles have a copy for the usual steps, which as constants need no registers.
CVK_INLINE void ISA(paired_tile)(const cvk_microtile *t, int rows, int vectors) {
  CVK_ASSERT(vectors <= PAIRED_MOST_VECTORS && t->segment_count == 1 && t->segments->b == 0);
  if (vectors > PAIRED_MOST_VECTORS) __builtin_unreachable();
  if (rows >= 5 && t->a_step == 1 && t->b_step == vectors * LANES)
    ISA(sum_in_pairs)(t, rows, vectors, 1, vectors * LANES);
  else
    ISA(sum_in_pairs)(t, rows, vectors, t->a_step, t->b_step);
}

static void ISA(paired)(const cvk_microtile *t) { CVK_WITH_CONSTANT_TILE(t, ISA(paired_tile)); }
#endif
