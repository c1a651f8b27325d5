// The microkernel of gemm/microkernels/int16.c: a template, compiled once per instruction set.
//
// It is the usual microkernel with a word of two integers in place of each float, so its sum has
// half as many steps. The first word of each row of A and column of B is the scale that undoes its
// packing.
#if HAS_INT16
#include "gemm/microkernels/int16_pack_kernel.h"

CVK_INLINE void ISA(int16_step)(vec sums[][CVK_MOST_VECTORS], int rows, int vectors, bool vnni,
                                const float *const *a, int64_t k, const float *b) {
  vec b_row[CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) b_row[v] = vec_load(b + v * LANES);
  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    const vec a_pair = vec_all(a[r][k]);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++)
      sums[r][v] = vec_add_pair_products(sums[r][v], a_pair, b_row[v], vnni);
  }
}

CVK_INLINE void ISA(int16_tile)(const cvk_microtile *t, int rows, int vectors, bool vnni) {
  const bool fits = rows * vectors <= 24 && (rows + 1) * vectors + (vnni ? 1 : 2) <= REGISTERS;
  CVK_ASSERT(fits && t->segment_count == 1 &&
             t->segments->b + t->segments->length <= INT16_MOST_KC);
  if (!fits) __builtin_unreachable();
  vec sums[CVK_MOST_ROWS][CVK_MOST_VECTORS];
  const float *a[CVK_MOST_ROWS];
  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    a[r] = cvk_start_row(t, r, vectors * LANES);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) sums[r][v] = vec_all(0);
  }
  const uint64_t first = (uint64_t)t->segments->b / 2;
  const uint64_t words = ((uint64_t)(t->segments->b + t->segments->length) + 1) / 2 - first;
  const int64_t a_step = t->a_step, b_step = t->b_step;
  const float *b_scales = t->b, *b = b_scales + (1 + first) * b_step;
  int64_t k = (int64_t)(1 + first) * a_step;
  cvk_cursor ahead = t->prefetch->cursor;

  enum { STEPS = CVK_K_UNROLL / 2 };
  for (uint64_t left = words / STEPS; left > 0; left--) {
    CVK_UNROLL
    for (int step = 0; step < STEPS; step++, k += a_step, b += b_step) {
      CVK_UNROLL
      for (int line = step; line < cvk_max(1, vectors * LANES / CVK_LINE_FLOATS); line += STEPS)
        cvk_prefetch_line(ahead.at + (uintptr_t)line * CVK_LINE_BYTES);
      CVK_OPAQUE_PAIR(k, b);
      ISA(int16_step)(sums, rows, vectors, vnni, a, k, b);
    }
    ahead.at += (uintptr_t)ahead.step_bytes;
  }
  if (words % STEPS) ISA(int16_step)(sums, rows, vectors, vnni, a, k, b);

  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) {
      const vec sum = __builtin_convertvector((ISA(ints))sums[r][v], vec);
      sums[r][v] = vec_mul(vec_mul(sum, vec_load(b_scales + v * LANES)), vec_all(a[r][0]));
    }
  }
  const int64_t last_lanes = t->columns - (vectors - 1) * LANES;
  ISA(store_tile)(sums, rows, vectors, rows, last_lanes, t->epilogue, &t->c, t->column);
}

CVK_INLINE void ISA(vnni_tile)(const cvk_microtile *t, int rows, int vectors) {
  ISA(int16_tile)(t, rows, vectors, true);
}
CVK_INLINE void ISA(two_step_tile)(const cvk_microtile *t, int rows, int vectors) {
  ISA(int16_tile)(t, rows, vectors, false);
}

static void ISA(int16_vnni)(const cvk_microtile *t) { CVK_WITH_CONSTANT_TILE(t, ISA(vnni_tile)); }
__attribute__((unused)) static void ISA(int16_two_step)(const cvk_microtile *t) {
  CVK_WITH_CONSTANT_TILE(t, ISA(two_step_tile));
}
#endif
