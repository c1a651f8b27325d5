// How a tile of sums leaves the registers:
//
//   out = clamp(scale * sum + bias + addend_scale * addend)
//
// That is a convolution's bias, residual and ReLU, GEMM's alpha and beta, and, with the output as
// its own addend, a long sum that is added up block by block. core/simd/common.h has the code.
#pragma once

#include "core/base.h"

enum { CVK_MOST_ROWS = 8, CVK_MOST_VECTORS = 4 };  // of any tile

// All zeros stores the sums as they are.
typedef struct {
  bool scales, adds, clamps;
  float scale, addend_scale, min, max;
  const float *bias;  // by column, or NULL; may be read a vector past its end
} cvk_store;

// The rows of a tile are pixels, and need not be evenly spaced.
typedef struct {
  float *out[CVK_MOST_ROWS];
  const float *addend[CVK_MOST_ROWS];  // read only if the store adds
} cvk_store_rows;
