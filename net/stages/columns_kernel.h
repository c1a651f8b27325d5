// The kernel of net/stages/columns.c: a template, compiled once per instruction set.

// Down so many vectors of columns, from `first` on. The last may have only `lanes`. For a norm it
// goes down again, while the rows are in L1, for their deviations from their own mean.
CVK_INLINE void ISA(take_vectors)(int64_t kind, int vectors, int64_t lanes, column_block *b,
                                  int64_t first) {
  const bool largest = kind == CVK_STEP_LARGEST;
  vec values[CVK_MOST_VECTORS], centres[CVK_MOST_VECTORS], squares[CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) values[v] = vec_all(largest ? -HUGE_VALF : 0);
  for (int64_t i = 0; i < b->rows; i++) {
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) {
      const vec x = vec_load_some(b->x + i * b->pitch + first + v * LANES, lanes);
      values[v] = largest ? vec_larger(values[v], x) : vec_add(values[v], x);
    }
  }
  if (kind == CVK_STEP_GROUP_NORM) {
    CVK_UNROLL
    for (int v = 0; v < vectors; v++)
      centres[v] = vec_mul(values[v], vec_all(1 / (float)b->rows)),
      values[v] = squares[v] = vec_all(0);
    for (int64_t i = 0; i < b->rows; i++) {
      CVK_UNROLL
      for (int v = 0; v < vectors; v++) {
        const vec deviation =
            vec_sub(vec_load_some(b->x + i * b->pitch + first + v * LANES, lanes), centres[v]);
        values[v] = vec_add(values[v], deviation),
        squares[v] = vec_fma(deviation, deviation, squares[v]);
      }
    }
    CVK_UNROLL
    for (int v = 0; v < vectors; v++)
      vec_store(b->centre + first + v * LANES, centres[v]),
          vec_store(b->squares + first + v * LANES, squares[v]);
  }
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) vec_store(b->value + first + v * LANES, values[v]);
}

static void ISA(take_columns)(int64_t kind, column_block *b) {
  CVK_ASSERT(b->rows >= 1 && b->columns <= FEW_COLUMNS);
  int64_t c = 0;
  for (; !IS_PORTABLE && kind != CVK_STEP_LARGEST && c + CVK_MOST_VECTORS * LANES <= b->columns;
       c += CVK_MOST_VECTORS * LANES)
    ISA(take_vectors)(kind, CVK_MOST_VECTORS, LANES, b, c);
  for (; c < b->columns; c += LANES) ISA(take_vectors)(kind, 1, b->columns - c, b, c);
}
