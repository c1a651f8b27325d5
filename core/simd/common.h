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

// The one store that all strategies share; core/store.h says what it does. `sums` is a tile of
// `rows` by `vectors` with room for CVK_MOST_VECTORS in a row. Only its first `real_rows` exist,
// and only `lanes` of its last vector, if that is less than all. It starts `column` floats into
// each row of `store`.
//
// Each step is a branch around the whole tile, so a step that is not wanted costs nothing.
CVK_INLINE void ISA(store_tile)(vec sums[][CVK_MOST_VECTORS], int rows, int vectors, int real_rows,
                                int64_t lanes, const cvk_store *store, const cvk_store_rows *to,
                                int64_t column) {
#define EACH_SUM                            \
  CVK_UNROLL                                \
  for (int r = 0; r < rows; r++) CVK_UNROLL \
  for (int v = 0; v < vectors; v++)
  const int last = vectors - 1;
  if (__builtin_expect(store->scales, 0)) {
    const vec scale = vec_all(store->scale);
    EACH_SUM sums[r][v] = vec_mul(sums[r][v], scale);
  }
  if (store->bias) {
    const float *bias = store->bias + column;
    EACH_SUM sums[r][v] = vec_add(sums[r][v], vec_load(bias + v * LANES));
  }
  if (__builtin_expect(store->adds, 0)) {
    const vec scale = vec_all(store->addend_scale);
    EACH_SUM if (r < real_rows) {
      const float *addend = to->addend[r] + column + v * LANES;
      sums[r][v] = vec_fma(vec_load_some(addend, v < last ? LANES : lanes), scale, sums[r][v]);
    }
  }
  if (__builtin_expect(store->clamps, 0)) {
    const vec min = vec_all(store->min), max = vec_all(store->max);
    EACH_SUM sums[r][v] = vec_clamp(sums[r][v], min, max);
  }
  if (__builtin_expect(lanes >= LANES && real_rows == rows, 1)) {
    EACH_SUM vec_store(to->out[r] + column + v * LANES, sums[r][v]);
  } else {
    EACH_SUM if (r < real_rows) {
      vec_store_some(to->out[r] + column + v * LANES, sums[r][v], v < last ? LANES : lanes);
    }
  }
#undef EACH_SUM
}
