// Sorting a row of pixels into one map for each channel, and interleaving the maps again.
//
//   r g b r g b r g b ...    <->    r r r ...    g g g ...    b b b ...
//
// In general that is a transposition, of as many pixels as a vector has lanes. But when a pixel is
// only a few floats, they fill only a few vectors, and picking the lanes from those is quicker.
#pragma once

#include "core/cpu.h"
#include "core/epilogue.h"

enum { CVK_MOST_PICKED = CVK_MOST_VECTORS };  // floats from one pixel to the next

// Lane i of vector v is picked from lane [v][i] of vector [v][i] of the other side.
typedef struct {
  int32_t vector[CVK_MOST_PICKED][CVK_LINE_FLOATS], lane[CVK_MOST_PICKED][CVK_LINE_FLOATS];
} cvk_picks;

// What the rows of a band have in common.
typedef struct {
  int64_t channels;
  int64_t step;  // pixels of the tensor from one lane to the next
  int64_t map_floats;
  bool picks;
  cvk_picks from;
  float biases[CVK_MOST_PICKED * CVK_LINE_FLOATS];  // of the pixels in a vector, end to end
} cvk_map_order;

typedef struct {
  // Writes `count` floats to each map, and up to a vector more. Those in `real` are from pixels,
  // the first of which is at `x`, and the rest are zeros.
  void (*sort)(const cvk_map_order *order, const float *x, int64_t pitch, cvk_range real,
               int64_t count, float *maps);
  // Stores `count` pixels, through the epilogue. Reads whole vectors.
  void (*interleave)(const cvk_map_order *order, const float *maps, int64_t count,
                     const cvk_output *y);
} cvk_map_kernels;

const cvk_map_kernels *cvk_map_kernels_for(cvk_isa isa);

// Whether lanes are picked, for so many `channels` of pixels that are `step` times `pitch` apart.
// Whole vectors are then read and written, so nothing else may lie between a row's pixels.
static inline bool cvk_sorts_by_picking(int64_t channels, int64_t step, int64_t pitch) {
  return pitch == channels && step * pitch <= CVK_MOST_PICKED;
}
static inline bool cvk_interleaves_by_picking(int64_t channels, int64_t step, int64_t pitch) {
  return step == 1 && cvk_sorts_by_picking(channels, step, pitch);
}

// Both complete an order whose first three fields are set.
void cvk_prepare_to_sort(cvk_map_order *order, int64_t pitch, int64_t lanes);
void cvk_prepare_to_interleave(cvk_map_order *order, const cvk_output *y, int64_t lanes);
