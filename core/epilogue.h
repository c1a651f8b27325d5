// The epilogue: what is done to a sum on its way from the registers to memory.
//
//   out[i, j] = clamp(scale * sum[i, j] + bias[j] + addend_scale * addend[i, j])
//
// That is a convolution's bias, residual and ReLU, and GEMM's alpha and beta. With the output as
// its own addend, it also adds up a long sum block by block. Row i is a pixel, and column j a
// channel. core/simd/common.h has the vector code. An activation function may follow, once a few
// tiles are stored (core/activation.h).
#pragma once

#include "core/activation.h"

// All zeros stores the sums as they are.
typedef struct {
  bool scales, clamps;
  float scale, addend_scale, min, max;
  const float *bias;    // or NULL; may be read a vector past its end
  const float *addend;  // or NULL
  int64_t addend_pitch;
  const cvk_activator *activator;  // or NULL
} cvk_epilogue;

// A matrix that sums are stored in. A pitch is the floats from one row to the next.
typedef struct {
  float *data;
  int64_t pitch;
  cvk_epilogue epilogue;
} cvk_output;

// The same output, with element [row, column] as its first.
static inline cvk_output cvk_output_from(cvk_output out, int64_t row, int64_t column) {
  out.data += row * out.pitch + column;
  if (out.epilogue.bias) out.epilogue.bias += column;
  if (out.epilogue.addend) out.epilogue.addend += row * out.epilogue.addend_pitch + column;
  return out;
}

// The output for one block of a long sum. The first block adds the bias and the addend, the
// others add to what is there by then, and only the last clamps and activates.
static inline cvk_output cvk_output_for_block(cvk_output out, bool first, bool last) {
  cvk_epilogue *e = &out.epilogue;
  if (!first)
    e->bias = NULL, e->addend = out.data, e->addend_pitch = out.pitch, e->addend_scale = 1;
  if (!last) e->clamps = false, e->activator = NULL;
  return out;
}

enum { CVK_MOST_ROWS = 8, CVK_MOST_VECTORS = 4 };  // of any tile that is kept in registers

// Where the rows of such a tile go. They need not be evenly spaced.
typedef struct {
  float *out[CVK_MOST_ROWS];
  const float *addend[CVK_MOST_ROWS];  // read only if the epilogue has one
} cvk_tile_rows;

// Notes that row `r` of a tile is to be stored in row `i` of the output.
CVK_INLINE void cvk_point_row_at(cvk_tile_rows *rows, int r, const cvk_output *out, int64_t i) {
  rows->out[r] = out->data + i * out->pitch;
  if (out->epilogue.addend) rows->addend[r] = out->epilogue.addend + i * out->epilogue.addend_pitch;
}

// A convolution's epilogue for code without vectors, in two steps: what a sum starts from, and the
// clamp, which lets NaN through.
static inline float cvk_start_of_sum(const cvk_epilogue *e, int64_t pixel, int64_t channel) {
  const float bias = e->bias ? e->bias[channel] : 0;
  return e->addend ? bias + e->addend[pixel * e->addend_pitch + channel] : bias;
}
static inline float cvk_clamped(const cvk_epilogue *e, float sum) {
  return !e->clamps ? sum : sum < e->min ? e->min : sum > e->max ? e->max : sum;
}
