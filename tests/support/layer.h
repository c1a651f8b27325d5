// The sizes that follow from a description, worked out from the header's definitions alone.
#pragma once

#include "convkit.h"
#include "tests/support/tensor.h"

// The size of y along one axis; 0 or less if the description is invalid.
int64_t output_size(const cvk_conv_desc *desc, int64_t axis);

extent x_extent(const cvk_conv_desc *desc);
extent y_extent(const cvk_conv_desc *desc);
extent residual_extent(const cvk_conv_desc *desc);
extent weight_extent(const cvk_conv_desc *desc);  // a row per filter and tap

// Of any one pass, counting the taps that fall in the padding.
double multiply_adds(const cvk_conv_desc *desc);

// Reads "in=64,out=128,size=56x40,kernel=3,pad=1". The other keys are batch, groups, stride,
// dilation, before, after, transposed and output_padding. `size` sets the rank.
cvk_conv_desc parse_layer(const char *text);

typedef struct {
  char text[512];
} layer_text;

// Every field, in the form that parse_layer reads, followed by the epilogue and the pixel strides.
layer_text describe_layer(const cvk_conv_desc *desc);

const char *pass_name(cvk_pass pass);
