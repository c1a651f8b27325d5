// The weight gradient as one matrix product for each group, whose sums run over all pixels:
//
//   dw[k, term] = sum over pixels of  dy[pixel, k] * unrolled x[pixel, term]
//
// Its C is dw just as OHWI stores it. Strategies differ only in how they get at the unrolled x.
#pragma once

#include "gemm/gemm.h"

// The context that a strategy's cvk_b_source receives.
typedef struct {
  const cvk_task *task;
  const float *x;  // the group's first channel of pixel 0
} cvk_gradient_source;

// What a source will read for the block of pixels after this one.
cvk_span cvk_following_x(const cvk_gradient_source *source, cvk_range pixels, cvk_range terms);

void cvk_plan_gradient_gemm(const cvk_shape *shape, const cvk_target *target,
                            cvk_schedule *schedule);
void cvk_run_gradient_gemm(const cvk_task *task, cvk_b_source *unrolled_x);
