// Transposing a block, which converts between NCHW and NHWC.
#include "conv/layout.c"

#include "tests/kernels/checker.h"

static void plain_transpose(const cvk_transposed_block *b) {
  for (int64_t i = 0; i < b->rows; i++)
    for (int64_t j = 0; j < b->columns; j++)
      b->to[j * b->to_pitch + i] = b->from[i * b->from_pitch + j];
}

// Rows of `to` may have gaps between them only if they lie a vector or more apart.
KERNEL_TEST(transpose, "rows=48 columns=48", "rows=3 columns=48", "rows=48 columns=3") {
  const int64_t most = (int64_t)3 * CVK_LINE_FLOATS;
  cvk_transposed_block b = {.rows = each("rows", 1, most)};
  b.columns = each("columns", 1, most);
  b.from_pitch = b.columns + any("from_gap", 0, 1);
  b.to_pitch = any("to_gap", 0, 1) ? cvk_max(lanes, b.rows + 1) : b.rows;
  b.from = filled("from", (extent){b.rows, b.columns, b.from_pitch});
  b.to = blank("to", floats_in((extent){b.columns, b.rows, b.to_pitch}));
  CALL(plain_transpose(&b), cvk_transpose_block(isa, &b));
}
