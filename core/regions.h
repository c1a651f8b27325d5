// Convolution without padding.
//
// Outputs near a border read fewer taps than those inside. Cut the output into regions, the boxes
// within which every pixel reads the same taps: a 3x3 kernel with a padding of 1 has nine, the
// interior, four edges and four corners. Within a region a tap is real for all pixels or for none,
// so there is nothing to test and no zero to multiply. That saves 18% of the work on a 7x7 map, and
// most of it when the dilation is as wide as the image.
//
// The pixels of the whole batch are numbered region after region.
#pragma once

#include "core/shape.h"

typedef struct {
  cvk_box outputs;   // of each image
  cvk_box taps;      // that they read; may be empty
  cvk_range pixels;  // their numbers
} cvk_region;

// How many outputs along an axis, from `first` on, have the same real `taps` as it has.
int64_t cvk_outputs_alike(const cvk_axis *axis, int64_t first, cvk_range taps);

// The region of the pixel with this number.
cvk_region cvk_region_of(const cvk_shape *shape, int64_t pixel);

// Moves on to the following region. The last has pixels.end == cvk_out_pixels(shape).
void cvk_next_region(const cvk_shape *shape, cvk_region *region);
