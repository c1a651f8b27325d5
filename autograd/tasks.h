// The one place where this library's own loops meet threads.
#pragma once

#include "convkit_autograd.h"

// The elements that make a task worth handing to another thread: several microseconds of work.
enum { CVK_TASK_ELEMENTS = 16384 };

static inline int64_t cvk_smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// Runs `body` on the ranges [0, grain), [grain, 2 * grain), ... that cover [0, count), in any
// order. The ranges don't depend on the number of threads, so neither do the bits of a result.
typedef void cvk_range_body(int64_t begin, int64_t end, void *args);
void cvk_for_ranges(const cvk_context *context, int64_t count, int64_t grain, cvk_range_body *body,
                    void *args);

// The grain for items that each touch this many elements.
static inline int64_t cvk_grain(int64_t elements) {
  return elements > 0 ? (CVK_TASK_ELEMENTS + elements - 1) / elements : CVK_TASK_ELEMENTS;
}
