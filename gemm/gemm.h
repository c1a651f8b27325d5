// A matrix product of any size whose B is not packed beforehand: cvk_sgemm, and weight gradients.
#pragma once

#include "core/strategy.h"
#include "gemm/block.h"
#include "gemm/pack.h"

// Delivers a block of B as panels: packed into `scratch`, which has the width and the room for it,
// or where it lies. This is how a convolution supplies a B that exists nowhere as a matrix.
typedef cvk_panels cvk_b_source(const void *context, cvk_range terms, cvk_range columns,
                                cvk_pack_target scratch);

// C = alpha * A * B + beta * C, with C m x n, and k terms in each sum. No size is 0.
typedef struct {
  int64_t m, n, k;
  float alpha, beta;
  cvk_matrix a;
  cvk_b_source *b;
  const void *b_context;
  float *c;
  int64_t c_pitch;
} cvk_gemm;

// Schedules `count` such products. Only the sizes and A's strides matter.
void cvk_plan_gemm(const cvk_gemm *gemm, int64_t count, const cvk_target *target,
                   cvk_schedule *schedule);

// Does one of a product's schedule->tasks / count tasks, for one part of the terms. Only the
// task's schedule, isa, index, part and scratch matter.
void cvk_run_gemm(const cvk_gemm *gemm, const cvk_task *task);
