// From the caller's description to a checked shape.
#pragma once

#include "convkit.h"
#include "core/shape.h"

typedef struct {
  // The plain convolution. For a transposed layer it is the one being transposed: its input is
  // the caller's y, and its output the caller's x.
  cvk_shape shape;
  bool transposed;
  float clamp_min, clamp_max;
  int64_t residual_pitch;
  cvk_activation activation;
  float negative_slope;
  bool residual_last;
} cvk_layer;

// Copies the caller's description, with the fields that it lacks.
cvk_status cvk_read_desc(const cvk_conv_desc *theirs, cvk_conv_desc *ours);

cvk_status cvk_layer_from(const cvk_conv_desc *desc, cvk_layer *layer);

// conv/fold.c. Checks that a batch norm can divide by one channel's deviation.
cvk_status cvk_check_variance(int64_t channel, double variance, double epsilon);

// conv/fold.c. Multiplies the weights of one of y's channels. `folded` may be `w`.
void cvk_scale_weights(const cvk_layer *layer, int64_t channel, double factor, const float *w,
                       float *folded);
