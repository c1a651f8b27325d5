// The kernel of gemm/sum.c: a template, compiled once per instruction set.

CVK_INLINE void ISA(add_strip)(const float *in, int64_t rows, int64_t pitch, int vectors,
                               int64_t lanes, bool adds, float *out) {
  vec sums[CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) sums[v] = vec_load_some(in + v * LANES, lanes);
  for (int64_t r = 1; r < rows; r++) {
    CVK_UNROLL
    for (int v = 0; v < vectors; v++)
      sums[v] = vec_add(sums[v], vec_load_some(in + r * pitch + v * LANES, lanes));
  }
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) {
    if (adds) sums[v] = vec_add(sums[v], vec_load_some(out + v * LANES, lanes));
    vec_store_some(out + v * LANES, sums[v], lanes);
  }
}

static void ISA(add_rows)(const float *in, int64_t rows, int64_t pitch, int64_t columns, bool adds,
                          float *out) {
  int64_t j = 0;
  for (; j + CVK_MOST_VECTORS * LANES <= columns; j += CVK_MOST_VECTORS * LANES)
    ISA(add_strip)(in + j, rows, pitch, CVK_MOST_VECTORS, LANES, adds, out + j);
  for (; j < columns; j += LANES)
    ISA(add_strip)(in + j, rows, pitch, 1, columns - j, adds, out + j);
}
