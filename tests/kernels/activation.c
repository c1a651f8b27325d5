// Activating a block, with or without gaps between its rows, and adding a residual after.
#include "core/activation.h"

#include "tests/kernels/checker.h"
#include "tests/support/expected.h"

static void plain_activate(const cvk_activation_block *b) {
  for (int64_t i = 0; i < b->rows; i++)
    for (int64_t j = 0; j < b->columns; j++) {
      const double slope = b->function == CVK_PRELU ? b->slopes[j] : b->negative_slope;
      const double y = reference_activation(b->function, slope, b->in[i * b->in_pitch + j]);
      b->out[i * b->out_pitch + j] =
          (float)y + (b->addend ? b->addend[i * b->addend_pitch + j] : 0);
    }
}

KERNEL_TEST(activate, "function=1 rows=16 columns=128", "function=2 rows=16 columns=128",
            "function=7 rows=16 columns=128") {
  cvk_activation_block b = {(cvk_activation)each("function", CVK_NO_ACTIVATION, CVK_PRELU),
                            .negative_slope = 0.25F};
  b.columns = each_remainder("columns", lanes), b.rows = any("rows", 1, 4);
  b.in_pitch = b.columns + any("in_gap", 0, 1);
  b.addend_pitch = b.columns + any("addend_gap", 0, 1);
  b.out_pitch = b.columns + any("out_gap", 0, 1);
  b.in = b.out = filled("out", (extent){b.rows, b.columns, b.out_pitch});
  if (any("in_place", 0, 1))
    b.in_pitch = b.out_pitch;
  else
    b.in = filled("in", (extent){b.rows, b.columns, b.in_pitch});
  if (any("adds", 0, 1)) b.addend = filled("addend", (extent){b.rows, b.columns, b.addend_pitch});
  if (b.function == CVK_PRELU) b.slopes = filled("slopes", dense(1, b.columns));
  allow_error(ACTIVATION_TOLERANCE * (b.addend ? LARGEST_VALUE : 1), ACTIVATION_TOLERANCE);
  CALL(plain_activate(&b), cvk_activate(isa, &b));
}
