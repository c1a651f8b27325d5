// Adding up the rows of a matrix, each with its weight.
#include "gemm/sum.h"

#include "core/epilogue.h"
#include "tests/kernels/checker.h"

static void plain_add_rows(const cvk_summands *in, bool adds, float *out) {
  for (int64_t j = 0; j < in->columns; j++) {
    float sum = adds ? out[j] : 0;
    for (int64_t r = 0; r < in->rows; r++)
      sum += (in->weights ? in->weights[r * in->weight_step] : 1) * in->data[r * in->pitch + j];
    out[j] = sum;
  }
}

KERNEL_TEST(add_rows, "columns=512 rows=8 adds=1") {
  cvk_summands in = {.columns = each_remainder("columns", CVK_MOST_VECTORS * lanes)};
  in.rows = any("rows", 0, 12);
  in.pitch = in.columns + any("gap", 0, 2);
  in.data = filled("rows", (extent){in.rows, in.columns, in.pitch});
  in.weight_step = each("weight_step", 0, 2);
  if (in.weight_step > 0) in.weights = filled("weights", (extent){in.rows, 1, in.weight_step});
  const bool adds = each("adds", 0, 1);
  float *out = adds ? filled("out", dense(1, in.columns)) : blank("out", in.columns);
  cvk_add_rows_kernel *kernel = cvk_add_rows_for(isa);
  CALL(plain_add_rows(&in, adds, out), kernel(&in, adds, out));
  count_flops(2 * in.rows * in.columns);
}

KERNEL_TEST(add_short_rows, "columns=1 rows=256 adds=1") {
  cvk_summands in = {.columns = each("columns", 1, lanes - 1)};
  in.rows = any("rows", 2 * lanes, 5 * lanes), in.pitch = in.columns;
  in.data = filled("rows", dense(in.rows, in.columns));
  const bool adds = each("adds", 0, 1);
  float *out = adds ? filled("out", dense(1, in.columns)) : blank("out", in.columns);
  cvk_add_rows_kernel *kernel = cvk_add_rows_for(isa);
  CALL(plain_add_rows(&in, adds, out), kernel(&in, adds, out));
  count_flops(in.rows * in.columns);
}
