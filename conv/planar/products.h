// The products of planar convolution (conv/planar/planar.h), on the maps of one band.
#pragma once

#include "conv/planar/planar.h"

// One call of a kernel: a few output channels, and some terms k of their sums.
typedef struct cvk_planar_product {
  int outputs;            // up to CVK_PLANAR_OUTPUTS
  int64_t rows, columns;  // of the band
  const float *x;
  int64_t x_row_floats;    // from the inputs of one row of outputs to those of the next
  const int32_t *offsets;  // for each term, the floats from an output's place in x to its input
  int64_t terms;
  float *y;  // or dy. Each row of a map is whole vectors, and a tile more may follow the last.
  int64_t y_map_floats;
  float *w;   // or its gradient; [term][output]
  bool adds;  // to y, which has the sums of earlier terms
} cvk_planar_product;

typedef struct {
  cvk_planar_kernel *forward;
  cvk_planar_kernel *gradient;  // adds to w
} cvk_planar_kernels;

const cvk_planar_kernels *cvk_planar_kernels_for(cvk_isa isa);
