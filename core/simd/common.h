// What every instruction set builds from its own operations: a template, which each set's header
// includes once, at its end.

CVK_INLINE vec vec_load_some(const float *p, int64_t n) {
  return n >= LANES ? vec_load(p) : vec_load_part(p, (int)n);
}

CVK_INLINE void vec_store_some(float *p, vec v, int64_t n) {
  if (n >= LANES)
    vec_store(p, v);
  else
    vec_store_part(p, v, (int)n);
}

#include "core/simd/functions.h"

// AVX-512 can broadcast as part of an FMA, which halves the instructions where `p` has one use.
CVK_INLINE vec vec_accumulate_all(vec sum, const float *p, vec b) {
#if HAS_BROADCASTING_FMA
  __asm__ volatile("vfmadd231ps {%2%{1to16%}, %1, %0|%0, %1, %2%{1to16%}}"
                   : "+v"(sum)
                   : "v"(b), "m"(*p));
  return sum;
#else
  return vec_accumulate(sum, vec_all(*p), b);
#endif
}

// The epilogue that all strategies share; core/epilogue.h says what it does. `sums` is a tile of
// `rows` by `vectors`. Only its first `real_rows` exist, and only `lanes` of its last vector, if
// that is less than all. It starts `column` floats into each of the rows that it goes `to`,
// or into rows that lie so many floats below those.
//
// Each step is a branch around the whole tile, so a step that is not wanted costs nothing.
CVK_INLINE void ISA(store_sums)(vec sums[][CVK_MOST_VECTORS], int rows, int vectors, int real_rows,
                                int64_t lanes, const cvk_epilogue *e, const cvk_tile_rows *to,
                                int64_t column, int64_t out_below, int64_t addend_below) {
  CVK_ASSERT(real_rows >= 1 && real_rows <= rows && lanes > 0);
#define EACH_SUM                            \
  CVK_UNROLL                                \
  for (int r = 0; r < rows; r++) CVK_UNROLL \
  for (int v = 0; v < vectors; v++)
  const int last = vectors - 1;
  if (__builtin_expect(e->scales, 0)) {
    const vec scale = vec_all(e->scale);
    EACH_SUM sums[r][v] = vec_mul(sums[r][v], scale);
  }
  if (e->bias) {
    const float *bias = e->bias + column;
    EACH_SUM sums[r][v] = vec_add(sums[r][v], vec_load(bias + v * LANES));
  }
  if (__builtin_expect(e->addend != NULL, 0)) {
    const vec scale = vec_all(e->addend_scale);
    EACH_SUM if (r < real_rows) {
      const float *addend = to->addend[r] + (addend_below + column) + v * LANES;
      sums[r][v] = vec_fma(vec_load_some(addend, v < last ? LANES : lanes), scale, sums[r][v]);
    }
  }
  if (__builtin_expect(e->clamps, 0)) {
    const vec min = vec_all(e->min), max = vec_all(e->max);
    EACH_SUM sums[r][v] = vec_clamp(sums[r][v], min, max);
  }
  if (__builtin_expect(lanes >= LANES && real_rows == rows, 1)) {
    CVK_UNROLL
    for (int r = 0; r < rows; r++) {
      float *out = to->out[r] +
                   (out_below + column);  // once: the compiler must assume that a store changes it
      CVK_UNROLL
      for (int v = 0; v < vectors; v++) vec_store(out + v * LANES, sums[r][v]);
    }
  } else {
    EACH_SUM if (r < real_rows) {
      vec_store_some(to->out[r] + (out_below + column) + v * LANES, sums[r][v],
                     v < last ? LANES : lanes);
    }
  }
#undef EACH_SUM
}

// The same, a vector at a time, for sums that are in memory.
__attribute__((noinline, unused)) static void ISA(store_sums_in_turn)(
    vec sums[][CVK_MOST_VECTORS], int rows, int vectors, int64_t lanes, const cvk_epilogue *e,
    const cvk_tile_rows *to, int64_t column, int64_t out_below, int64_t addend_below) {
  const cvk_epilogue own = *e;  // a copy, which no store can change
  for (int r = 0; r < rows; r++)
    for (int v = 0; v < vectors; v++) {
      vec one[1][CVK_MOST_VECTORS] = {{sums[r][v]}};
      const cvk_tile_rows row = {{to->out[r]}, {own.addend ? to->addend[r] : NULL}};
      ISA(store_sums)
      (one, 1, 1, 1, v < vectors - 1 ? LANES : lanes, &own, &row, column + v * LANES, out_below,
       addend_below);
    }
}

// The epilogue is half of a kernel's machine code. So those whose speed matters least all call one
// copy: the portable ones, and the tiles of two or three rows at the edge of a matrix.
CVK_INLINE void ISA(store_tile_below)(vec sums[][CVK_MOST_VECTORS], int rows, int vectors,
                                      int real_rows, int64_t lanes, const cvk_epilogue *e,
                                      const cvk_tile_rows *to, int64_t column, int64_t out_below,
                                      int64_t addend_below) {
  if (!IS_PORTABLE && (rows == 1 || rows > 3 || vectors == 1)) {
    ISA(store_sums)(sums, rows, vectors, real_rows, lanes, e, to, column, out_below, addend_below);
    return;
  }
  vec in_memory[CVK_MOST_ROWS][CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int i = 0; i < rows * vectors; i++)
    in_memory[i / vectors][i % vectors] = sums[i / vectors][i % vectors];
  ISA(store_sums_in_turn)
  (in_memory, real_rows, vectors, lanes, e, to, column, out_below, addend_below);
}

CVK_INLINE void ISA(store_tile)(vec sums[][CVK_MOST_VECTORS], int rows, int vectors, int real_rows,
                                int64_t lanes, const cvk_epilogue *e, const cvk_tile_rows *to,
                                int64_t column) {
  ISA(store_tile_below)(sums, rows, vectors, real_rows, lanes, e, to, column, 0, 0);
}
