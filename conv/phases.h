// The input gradient as forward convolutions.
//
// At stride 1, dx is the convolution of dy with the weights flipped and their channels swapped.
// At stride s, input i is read only by the taps t for which s divides i + pad - t * dilation. So
// the inputs that are congruent modulo s, a phase, share their taps, and each phase is a dense
// stride-1 convolution of its own that writes every s-th pixel of dx. No zeros are inserted.
//
//   stride 2, 3 taps, pad 1:    dx[2j]     = w[1] dy[j]
//                               dx[2j + 1] = w[2] dy[j] + w[0] dy[j + 1]
#pragma once

#include "core/strategy.h"

// The phases that have taps. There are never more of them than the kernel has taps.
int64_t cvk_phase_count(const cvk_shape *layer);

// A phase as a forward convolution from dy to dx. It has no outputs if the input is too short.
cvk_shape cvk_phase(const cvk_shape *layer, int64_t index);

// Pixels that belong to no phase, as under a 1x1 kernel at stride 2, are gaps. This method takes
// the layer's own shape and stores an empty sum in each; it has no tasks if there are none.
extern const cvk_method cvk_fill_gaps;
