// The kernel of gemm/sum.c: a template, compiled once per instruction set.

CVK_INLINE void ISA(add_columns)(const cvk_summands *in, int64_t column, int vectors, int64_t lanes,
                                 bool adds, float *out) {
  vec sums[CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) sums[v] = vec_all(0);
  for (int64_t r = 0; r < in->rows; r++) {
    const vec weight = vec_all(in->weights[r * in->weight_step]);
    const float *row = in->data + r * in->pitch + column;
    CVK_UNROLL
    for (int v = 0; v < vectors; v++)
      sums[v] = vec_fma(weight, vec_load_some(row + v * LANES, lanes), sums[v]);
  }
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) {
    if (adds) sums[v] = vec_add(sums[v], vec_load_some(out + column + v * LANES, lanes));
    vec_store_some(out + column + v * LANES, sums[v], lanes);
  }
}

static void ISA(add_wide_rows)(const cvk_summands *summands, bool adds, float *out) {
  CVK_ASSERT(summands->rows >= 0 && summands->columns >= 0);
  static const float one = 1;
  cvk_summands in = *summands;
  if (!in.weights) in.weights = &one, in.weight_step = 0;
  int64_t j = 0;
  for (; j + CVK_MOST_VECTORS * LANES <= in.columns; j += CVK_MOST_VECTORS * LANES)
    ISA(add_columns)(&in, j, CVK_MOST_VECTORS, LANES, adds, out);
  for (; j < in.columns; j += LANES) ISA(add_columns)(&in, j, 1, in.columns - j, adds, out);
}

// Rows that are shorter than a vector, and adjoin, are first added up as fewer and longer ones.
static void ISA(add_rows)(const cvk_summands *in, bool adds, float *out) {
  const int64_t columns = in->columns, long_rows = in->rows / LANES;
  if (in->weights || in->pitch != columns || columns >= LANES || long_rows < 2) {
    ISA(add_wide_rows)(in, adds, out);
    return;
  }
  float sums[LANES * LANES];
  const cvk_summands stacked = {in->data, long_rows, columns * LANES, .pitch = columns * LANES};
  const cvk_summands rest = {in->data + long_rows * stacked.pitch, in->rows % LANES, columns,
                             .pitch = columns};
  ISA(add_wide_rows)(&stacked, false, sums);
  ISA(add_wide_rows)(&(cvk_summands){sums, LANES, columns, .pitch = columns}, adds, out);
  ISA(add_wide_rows)(&rest, true, out);
}
