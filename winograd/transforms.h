// The transforms of Winograd convolution, each on one tile and many channels. A tile of m outputs
// and 3 taps has m + 2 inputs, and as many points; in two dimensions, (m + 2)^2 of each.
//
//   y  = At [ (G w Gt) * (Bt x B) ] A          dw = Gt [ (A dy At) * (Bt x B) ] G
//
// where * multiplies element by element. The values at one point, for all tiles and channels, are
// a matrix that we call a plane.
#pragma once

#include "core/cpu.h"
#include "core/store.h"

enum {
  CVK_MOST_POINTS = 8,
  CVK_MOST_TRANSFORM_CHANNELS = 1024,  // in one call, since padding is read from an array of zeros
};

typedef enum {
  CVK_TRANSFORM_X,   // Bt: m + 2 inputs  -> points
  CVK_TRANSFORM_W,   // G:  3 taps        -> points
  CVK_TRANSFORM_DY,  // A:  m outputs     -> points
  CVK_TRANSFORM_Y,   // At: points -> m outputs
  CVK_TRANSFORM_DW,  // Gt: points -> 3 taps
} cvk_transform;

// The pixels of a tile: element [i, j] is pixel rows[i] + columns[j]. If either is CVK_ABSENT the
// element is padding, or lies past the last output. A tile of one dimension has a single row.
typedef struct {
  int64_t rows[CVK_MOST_POINTS], columns[CVK_MOST_POINTS];
} cvk_patch;

#define CVK_ABSENT (INT64_MIN / 2)

// Channel c of point p is data[p * plane_stride + c / width * panel_stride + c % width]. Whole
// vectors are written and read. A width of 0 is one endless panel.
typedef struct {
  float *data;
  int64_t plane_stride, width, panel_stride;
} cvk_planes;

typedef struct {
  cvk_transform transform;
  int points, dimensions;
  int64_t channels;
  cvk_patch patch;
  cvk_planes planes;
  // The tensor that the patch lies in, at the first channel: `in` for transforms to the planes, and
  // `out` for those from them, which go through the store.
  const float *in;
  float *out;
  int64_t pitch;
  cvk_store store;
  const float *addend;
  int64_t addend_pitch;
} cvk_tile_transform;

typedef void cvk_transform_kernel(const cvk_tile_transform *tile);

cvk_transform_kernel *cvk_transform_kernel_for(cvk_isa isa);

// The modelled cycles and the FLOPs of one tile's transform, for one vector and one lane.
double cvk_transform_cycles(cvk_transform transform, int points, int dimensions);
double cvk_transform_flops(cvk_transform transform, int points, int dimensions);
