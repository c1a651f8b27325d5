// The kernel of conv/layout.c: a template, compiled once per instruction set.

// Transposes `rows` by `columns` of a square. It moves `read` floats of each row in and `written`
// floats of each row out, which may be more than belong there.
CVK_INLINE void ISA(move_square)(const cvk_transposed_block *b, int64_t i, int64_t j, int64_t rows,
                                 int64_t columns, int64_t read, int64_t written) {
  vec square[LANES];
  const float *from = b->from + i * b->from_pitch + j;
  float *to = b->to + j * b->to_pitch + i;
  CVK_UNROLL
  for (int r = 0; r < LANES; r++) {
    square[r] = r < rows ? vec_load_some(from, read) : vec_all(0);
    if (r + 1 < rows) from += b->from_pitch;
    CVK_OPAQUE(from);
  }
  vec_transpose(square);
  CVK_UNROLL
  for (int c = 0; c < LANES; c++) {
    if (c < columns) vec_store_some(to, square[c], written);
    if (c + 1 < columns) to += b->to_pitch;
    CVK_OPAQUE(to);
  }
}

// Partial vectors are slow, so whole ones are moved while they stay within the block. A last square
// steps back, over its neighbour. Pixels of a few channels lie end to end, and what is written past
// one, the next overwrites.
static void ISA(transpose_block)(const cvk_transposed_block *block) {
  const cvk_transposed_block b = *block;
  CVK_ASSERT(b.to_pitch >= LANES || b.to_pitch == b.rows);
  CVK_ASSERT(b.columns <= b.from_pitch && b.rows <= b.to_pitch);
  for (int64_t j = 0; j < b.columns; j += LANES)
    for (int64_t i = 0; i < b.rows; i += LANES) {
      const int64_t rows = b.rows - i, columns = b.columns - j;
      if (b.rows >= LANES && b.columns >= LANES) {
        const int64_t top = cvk_min(i, b.rows - LANES), left = cvk_min(j, b.columns - LANES);
        ISA(move_square)(&b, top, left, LANES, LANES, LANES, LANES);
      } else if (b.to_pitch < LANES && columns >= 2 * LANES) {
        ISA(move_square)(&b, i, j, rows, LANES, LANES, LANES);
      } else if (b.from_pitch < LANES && rows >= 2 * LANES) {
        ISA(move_square)(&b, i, j, LANES, columns, LANES, LANES);
      } else {
        ISA(move_square)(&b, i, j, rows, columns, columns, rows);
      }
    }
}
