// Planar convolution, for groups with few output channels: image filters, audio, a network's head.
// Channels as lanes would leave most of a vector idle there, so neighbouring pixels are the lanes:
//
//   y[co, 16 pixels] = sum over k = (ci, tap) of  w[co, k] * x[ci, those pixels, moved by the tap]
//
// That needs each channel by itself, as a map. So a task takes the image a band of rows at a time.
// It sorts the band's inputs into maps that stay in its cache, multiplies, and interleaves the maps
// of the results again. The maps hold the padding as zeros, so the products meet no border.
//
// At stride 2, a tap reads every other pixel. A row of a map is then stored as two strands, its
// even pixels and its odd ones, so that a vector's pixels still lie side by side.
#pragma once

#include "core/strategy.h"

enum {
  CVK_PLANAR_OUTPUTS = 3,  // channels in a tile: 3 x 8 sums + 3 weights + 1 input, of 32 registers
  CVK_PLANAR_VECTORS = 8,  // of pixels in a tile, at most
};

struct cvk_planar_product;
typedef void cvk_planar_kernel(const struct cvk_planar_product *p);  // see conv/planar/products.h

// The size of a band, and the layout of its maps in floats. Those of x are [channel][kernel depth]
// [row][strand][pixel], and those of y are [channel][row][pixel].
typedef struct {
  int64_t groups, rows, columns;  // of outputs
  int64_t row_period;             // only every so many rows of x are read
  int64_t x_rows, strands;
  int64_t strand_floats, x_map_floats, y_map_floats;
  cvk_planar_kernel *kernel;
} cvk_planar_blocking;

// The bands of one image, for one block of the groups.
static inline cvk_box cvk_planar_bands(const cvk_shape *s, const cvk_planar_blocking *b) {
  return (cvk_box){{{0, s->axes[CVK_DEPTH].output},
                    {0, cvk_ceil_div(s->axes[CVK_HEIGHT].output, b->rows)},
                    {0, cvk_ceil_div(s->axes[CVK_WIDTH].output, b->columns)}}};
}

static inline int64_t cvk_planar_band_count(const cvk_shape *s, const cvk_planar_blocking *b) {
  const cvk_box bands = cvk_planar_bands(s, b);
  return s->batch * cvk_volume(&bands);
}

// The pixels that a strand has beyond one for each output.
static inline int64_t cvk_strand_halo(const cvk_axis *width) {
  return (width->kernel - 1) / cvk_tap_period(width) * cvk_output_period(width);
}

// Whether the smallest band fits the workspace.
bool cvk_planar_band_fits(const cvk_shape *shape);

void cvk_plan_planar_forward(const cvk_request *request, cvk_schedule *schedule);
void cvk_plan_planar_gradient(const cvk_request *request, cvk_schedule *schedule);
