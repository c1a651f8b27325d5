// The kernel of gemm/small.h: a template, compiled once per instruction set. Its tiles are those of
// gemm/microkernels/fma_kernel.h, but it reads nothing past the end of a row of B.

// The tile at [i, j]. Where fewer than `rows` are left, the last stands in for the rest.
CVK_INLINE void ISA(small_tile)(const cvk_small_product *p, int64_t i, int64_t j, int rows,
                                int vectors) {
  const int real_rows = (int)cvk_min(rows, p->m - i);
  const int64_t lanes = p->n - j - (vectors - 1) * LANES;
  const int64_t a_step = p->a.column_stride, b_step = p->b.row_stride;
  vec sums[CVK_MOST_ROWS][CVK_MOST_VECTORS], b_row[CVK_MOST_VECTORS];
  const float *a[CVK_MOST_ROWS], *b = p->b.data + j;
  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    a[r] =
        r == 0 ? p->a.data + i * p->a.row_stride : a[r - 1] + (r < real_rows ? p->a.row_stride : 0);
    CVK_OPAQUE(a[r]);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) sums[r][v] = vec_all(0);
  }
  for (int64_t k = 0, end = p->k * a_step; k < end; k += a_step, b += b_step) {
    CVK_OPAQUE_PAIR(k, b);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++)
      b_row[v] = vec_load_some(b + v * LANES, v < vectors - 1 ? LANES : lanes);
    CVK_UNROLL
    for (int r = 0; r < rows; r++) {
      const vec a_element = vec_all(a[r][k]);
      CVK_UNROLL
      for (int v = 0; v < vectors; v++)
        sums[r][v] = vec_accumulate(sums[r][v], a_element, b_row[v]);
    }
  }
  // The rows of C are all one row, moved down. GEMM's addend is C itself.
  const cvk_tile_rows first = {{p->c.data}, {p->c.data}};
  const cvk_epilogue e = {.scales = p->c.epilogue.scales,
                          .scale = p->c.epilogue.scale,
                          .addend = p->c.epilogue.addend,
                          .addend_scale = p->c.epilogue.addend_scale};
  const int64_t pitch = p->c.pitch;
  CVK_UNROLL
  for (int r = 0; r < rows; r++)
    if (r < real_rows) ISA(store_tile_below)
  (sums + r, 1, vectors, 1, lanes, &e, &first, j, (i + r) * pitch, (i + r) * pitch);
}

// The tiles of so many `vectors` that start at column j, from the top down.
CVK_INLINE void ISA(small_column)(const cvk_small_product *p, int64_t j, int vectors) {
  const int fitting = (REGISTERS - 1) / vectors - 1;  // beside a row of B and one broadcast
  const int tallest = fitting < CVK_MOST_ROWS ? fitting : CVK_MOST_ROWS;
  int64_t i = 0;
  for (; p->m - i > 4 && tallest > 4 && !IS_PORTABLE; i += tallest)
    ISA(small_tile)(p, i, j, tallest, vectors);
  for (; p->m - i > 2; i += 4) ISA(small_tile)(p, i, j, 4, vectors);
  if (p->m - i > 0) ISA(small_tile)(p, i, j, 2, vectors);
}

static void ISA(multiply_small)(const cvk_small_product *p) {
  CVK_ASSERT(p->m > 0 && p->n > 0 && p->k > 0 && p->b.column_stride == 1);
  enum { WIDEST = REGISTERS >= 32 ? 4 : 3 };
  for (int64_t j = 0, vectors; j < p->n; j += vectors * LANES) {
    const int64_t left = (int64_t)((uint64_t)(p->n - j + LANES - 1) / LANES);
    vectors = left == WIDEST + 1 ? WIDEST - 1 : cvk_min(left, WIDEST);  // a lone vector is slow
    // clang-format off
    switch (vectors) {
      case 1:  ISA(small_column)(p, j, 1); break;
      case 2:  ISA(small_column)(p, j, 2); break;
      case 3:  ISA(small_column)(p, j, 3); break;
      default: ISA(small_column)(p, j, WIDEST); break;
    }
    // clang-format on
  }
}
