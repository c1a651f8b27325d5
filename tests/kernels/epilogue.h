// The epilogue of core/epilogue.h, for the tests of the kernels that end in it.
#pragma once

#include "core/epilogue.h"
#include "tests/kernels/checker.h"

// An epilogue is numbered by its steps.
enum { SCALES = 1, HAS_BIAS = 2, ADDS = 4, CLAMPS = 8, EVERY_STEP = 15 };

// The bias may be read to the end of its last vector. Any addend will do, as the rows have their
// own.
static inline cvk_epilogue make_epilogue(int64_t steps, int64_t columns, int64_t lanes) {
  const float limit = (float)any_size("limit", 4096);
  float *bias = steps & HAS_BIAS ? blank("bias", cvk_round_up(columns, lanes)) : NULL;
  if (bias) fill(bias, dense(1, columns));
  static const float some_addend;
  return (cvk_epilogue){.scales = steps & SCALES,
                        .addend = steps & ADDS ? &some_addend : NULL,
                        .clamps = steps & CLAMPS,
                        .scale = 0.5F,
                        .addend_scale = -2,
                        .min = -limit,
                        .max = 2 * limit,
                        .bias = bias};
}

// The rows run backwards, so that a kernel must follow each one's pointer. The addend may be the
// output itself.
static inline cvk_tile_rows make_rows(const cvk_epilogue *e, int rows, int64_t columns) {
  const extent shape = {rows, columns, columns + any("out_gap", 0, 2)};
  const bool in_place = e->addend && any("in_place", 0, 1);
  float *out = in_place ? filled("out", shape) : blank("out", floats_in(shape));
  const float *addend = e->addend && !in_place ? filled("addend", shape) : out;
  cvk_tile_rows to = {0};
  for (int r = 0; r < rows; r++) {
    to.out[r] = out + (rows - 1 - r) * shape.stride;
    if (e->addend) to.addend[r] = addend + (rows - 1 - r) * shape.stride;
  }
  return to;
}

// The same for evenly spaced rows. An addend of its own has another pitch.
static inline cvk_output make_output(int64_t steps, extent shape, int64_t lanes) {
  cvk_output out = {.pitch = shape.stride, .epilogue = make_epilogue(steps, shape.columns, lanes)};
  const bool in_place = steps & ADDS && any("in_place", 0, 1);
  out.data = in_place ? filled("out", shape) : blank("out", floats_in(shape));
  shape.stride += in_place ? 0 : any("addend_gap", 0, 1);
  if (steps & ADDS) out.epilogue.addend = in_place ? out.data : filled("addend", shape);
  out.epilogue.addend_pitch = shape.stride;
  return out;
}

static inline void plain_store(const cvk_epilogue *e, float sum, float *out, const float *addend,
                               int64_t column) {
  if (e->scales) sum *= e->scale;
  if (e->bias) sum += e->bias[column];
  if (e->addend) sum += e->addend_scale * addend[column];
  if (e->clamps) sum = sum < e->min ? e->min : sum > e->max ? e->max : sum;
  out[column] = sum;
}
