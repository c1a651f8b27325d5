// Elementwise loops over views. cvk_map deals with strides, broadcasting and threads, and leaves a
// kernel nothing but plain arrays, which the compiler vectorises.
#pragma once

#include "convkit_autograd.h"

typedef struct {
  int64_t first;  // the row-major position of the span's first element
  int64_t count;
  float *y;
  const float *a, *b;
} cvk_span;

typedef void cvk_span_kernel(cvk_span span, void *args);

// Runs a kernel that writes y from a and b, which must broadcast to y's sizes and may be y itself.
// Operands that the kernel doesn't use are NULL; without y, the sizes are those of a.
void cvk_map(cvk_span_kernel *kernel, void *args, cvk_tensor *y, const cvk_tensor *a,
             const cvk_tensor *b);

// The kernel y = a + b, for the add op and for the engine's sums of gradients.
void cvk_add_span(cvk_span span, void *args);
