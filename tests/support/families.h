// Random layers, in families aimed at each kind of kernel.
#pragma once

#include "tests/support/problem.h"

typedef enum {
  ANY_SHAPE,       // 1-D to 3-D, with any kernel, stride, dilation, groups and padding
  THREE_BY_THREE,  // what Winograd serves, and its near misses
  POINTWISE,
  DEPTHWISE,     // with and without a channel multiplier
  SMALL_GROUPS,  // several to a vector
  STEM,          // up to four input channels
  FEW_OUTPUTS,   // up to five output channels, from few or many
  EVERY_FAMILY
} family;

typedef enum {
  TINY_LAYERS,  // cheap enough to try by the thousand
  SMALL_LAYERS,
  MID_SIZE_LAYERS  // they cross the edges of cache blocks, and are worth sharing between threads
} layer_size;

// A valid layer, plain or transposed, with random slices, bias, residual, clamp and activation.
scenario random_scenario(family kind, layer_size size, rng *r);

// Any activation or none, and either place for the residual.
void draw_activation(scenario *s, rng *r);
