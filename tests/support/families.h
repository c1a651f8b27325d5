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
  FAMILY_COUNT
} family;

// A valid layer of at most `work` multiply-adds, plain or transposed, with random slices, bias,
// residual and clamp. Larger `work` brings larger maps and more channels.
scenario random_scenario(family kind, double work, rng *r);
