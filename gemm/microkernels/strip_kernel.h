// The usual microkernel on a strip (gemm/strips.h): a part of the template
// gemm/microkernels/fma_kernel.h. Each step prefetches, and each tile fetches the C of a later one.

CVK_INLINE void ISA(multiply_strip)(const cvk_strip *strip, int vectors) {
  const int rows = ISA(fma_tiles).mr[vectors];
  if (rows == 0) __builtin_unreachable();
  const cvk_strip s = *strip;  // a copy, which no store can change
  const int64_t c_pitch = s.c->pitch, addend_pitch = s.c->epilogue.addend_pitch;
  cvk_cursor ahead = *s.ahead;
  const float *a[CVK_MOST_ROWS];
  cvk_tile_rows to;
  CVK_UNROLL
  for (int r = 0; r < rows; r++) {
    a[r] = s.a + r * s.a_pitch;
    CVK_OPAQUE(a[r]);
    cvk_point_row_at(&to, r, s.c, r);
  }
  CVK_IN_MEMORY(to);
  int residual_rows = s.c->epilogue.addend && s.c->epilogue.addend != s.c->data ? rows : 0;
  CVK_OPAQUE(residual_rows);

  for (int64_t ir = 0; ir < s.tiles * rows; ir += rows) {
    for (int r = 0; r < residual_rows; r++)
      cvk_prefetch_floats(to.addend[r], (ir + rows + rows) * addend_pitch + s.column,
                          vectors * LANES);
    vec sums[CVK_MOST_ROWS][CVK_MOST_VECTORS];
    CVK_UNROLL
    for (int r = 0; r < rows; r++) {
      CVK_UNROLL
      for (int v = 0; v < vectors; v++) sums[r][v] = vec_all(0);
    }
    for (const cvk_segment *segment = s.segments; segment < s.segments + s.segment_count;
         segment++) {
      const float *b = s.b + segment->b * s.b_step;
      int64_t k = ir * s.a_pitch + segment->a;
      for (const int64_t end = k + segment->length; k < end; k++, b += s.b_step) {
        CVK_OPAQUE_PAIR(k, b);
        cvk_prefetch_line(ahead.at), ahead.at += (uintptr_t)ahead.step_bytes / CVK_K_UNROLL;
        ISA(add_outer_product)(sums, rows, vectors, a, k, b);
      }
    }
    CVK_UNROLL
    for (int r = 0; r < rows; r++)
      cvk_prefetch_floats(to.out[r], (ir + rows + rows) * c_pitch + s.column, vectors * LANES);
    ISA(store_tile_below)
    (sums, rows, vectors, rows, s.columns - (vectors - 1) * LANES, &s.c->epilogue, &to, s.column,
     ir * c_pitch, ir * addend_pitch);
  }
  s.ahead->at = ahead.at;
}

static void ISA(fma_strip)(const cvk_strip *s) {
  CVK_ASSERT(s->tiles >= 1 && s->columns >= 1 && s->columns <= CVK_MOST_VECTORS * LANES);
  // clang-format off
  switch (((uint64_t)s->columns + LANES - 1) / LANES) {
    case 1:  ISA(multiply_strip)(s, 1); break;
    case 2:  ISA(multiply_strip)(s, 2); break;
    case 3:  ISA(multiply_strip)(s, 3); break;
    default: ISA(multiply_strip)(s, 4); break;
  }
  // clang-format on
}
