// The transforms of Winograd convolution, each on one tile and many channels. A tile of m outputs
// and r taps has m + r - 1 inputs, and as many transformed values, one for each "point" of
// winograd/matrices.h. In two dimensions it has the square of each number.
//
//   y  = At [ (G w Gt) * (Bt x B) ] A          dw = Gt [ (A dy At) * (Bt x B) ] G
//
// where * multiplies element by element. A plane is one point's values in all tiles and channels.
#pragma once

#include "core/epilogue.h"
#include "core/model.h"

enum {
  CVK_MOST_POINTS = 8,
  CVK_MOST_PLANES = CVK_MOST_POINTS * CVK_MOST_POINTS,
  CVK_MOST_TAPS = 5,
  CVK_MOST_TRANSFORM_CHANNELS = 1024,  // in one call, since padding is read from an array of zeros
};

// F(m, r) along one axis.
typedef struct {
  int points, taps;
  double error_growth;  // the rounding error, over that of a direct sum as long as a plane's
} cvk_axis_form;

// The forms that have kernels.
enum { CVK_AXIS_FORMS = 8 };
extern const cvk_axis_form cvk_axis_forms[CVK_AXIS_FORMS];

typedef struct {
  int points, taps, dimensions;
} cvk_tile_size;

typedef enum {
  CVK_TRANSFORM_X,   // Bt: inputs  -> points
  CVK_TRANSFORM_W,   // G:  taps    -> points
  CVK_TRANSFORM_DY,  // A:  outputs -> points
  CVK_TRANSFORM_Y,   // At: points  -> outputs
  CVK_TRANSFORM_DW,  // Gt: points  -> taps
} cvk_transform;

// The pixels that a transform reads or writes. Element [i, j] is pixel first + i * row_step +
// j * column_step, if it lies within `rows` and `columns`. The others are padding, or past the last
// output, and their unsigned numbers may wrap. A tile of one dimension has a single row.
typedef struct {
  uint64_t first, row_step, column_step;
  cvk_range rows, columns;
} cvk_patch;

CVK_INLINE int64_t cvk_patch_pixel(const cvk_patch *patch, int64_t i, int64_t j) {
  return (int64_t)(patch->first + (uint64_t)i * patch->row_step + (uint64_t)j * patch->column_step);
}

extern const float cvk_zero_pixel[CVK_MOST_TRANSFORM_CHANNELS];

// Points pixels[i * side + j] at element [i, j], in a tensor whose pixels lie `pitch` apart, or at
// zeros. To save branches, it first fills in CVK_MOST_POINTS of each row, and then mends the edges.
CVK_INLINE void cvk_locate_pixels(const cvk_patch *patch, int rows, int side, const float *tensor,
                                  int64_t pitch, const float **restrict pixels) {
  const uint64_t bytes = (uint64_t)pitch * sizeof(float);
  uint64_t along[CVK_MOST_POINTS];
  CVK_UNROLL
  for (int j = 0; j < CVK_MOST_POINTS; j++) along[j] = (uint64_t)j * patch->column_step * bytes;
  for (int64_t i = 0; i < rows; i++) {
    const uint64_t row = (uintptr_t)tensor + (uint64_t)cvk_patch_pixel(patch, i, 0) * bytes;
    for (int j = 0; j < CVK_MOST_POINTS; j++)
      pixels[i * side + j] =
          (const float *)(uintptr_t)(row + along[j]);  // NOLINT(performance-no-int-to-ptr)
  }
  if (patch->rows.begin == 0 && patch->rows.end >= rows && cvk_length(patch->columns) == side)
    return;
  for (int64_t i = 0; i < rows; i++) {
    const bool exists = i >= patch->rows.begin && i < patch->rows.end;
    for (int64_t j = 0; j < (exists ? patch->columns.begin : side); j++)
      pixels[i * side + j] = cvk_zero_pixel;
    for (int64_t j = patch->columns.end; j < side; j++) pixels[i * side + j] = cvk_zero_pixel;
  }
}

// Channel c of point p is data[p * plane_stride + c / width * panel_stride + c % width]. Whole
// vectors are written and read. A width of 0 is one endless panel.
typedef struct {
  float *data;
  int64_t plane_stride, width, panel_stride;
} cvk_planes;

typedef struct {
  cvk_transform transform;
  cvk_tile_size size;
  int64_t channels;
  cvk_patch patch;
  cvk_planes planes;
  // The tensor that the patch lies in, from the first channel on: `in` for transforms to the
  // planes, and `out` for those from them.
  const float *in;
  int64_t in_pitch;
  cvk_output out;
  int64_t out_ahead;  // each store prefetches what lies so many floats after it
  uint64_t skipped;   // a bit for each pixel that exists, row by row, if it is not to be stored
} cvk_tile_transform;

typedef void cvk_transform_kernel(const cvk_tile_transform *tile);

cvk_transform_kernel *cvk_transform_kernel_for(cvk_isa isa);

// The matrix of a transform to the points, along one axis: Bt, G or A, with a row for each point.
typedef struct {
  float at[CVK_MOST_POINTS][CVK_LINE_FLOATS];
} cvk_axis_matrix;

cvk_axis_matrix cvk_transform_matrix(cvk_transform transform, cvk_tile_size size, cvk_isa isa);

// The modelled cycles of one tile's transform, for one vector of channels.
double cvk_transform_cycles(const cvk_target *target, cvk_transform transform, cvk_tile_size size);

// Adds the cycles and the transform_flops of so many of those to a cost.
void cvk_count_transforms(cvk_estimate *cost, const cvk_target *target, cvk_transform transform,
                          cvk_tile_size size, double vectors);

// What each call of the kernel costs besides.
double cvk_patch_cycles(const cvk_target *target, cvk_tile_size size, bool has_partial_vector);

double cvk_error_growth(cvk_tile_size size);
