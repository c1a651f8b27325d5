// The weight gradient tap by tap. conv/blocked/tap_gradient.c has the idea.
#pragma once

#include "core/strategy.h"
#include "gemm/microkernel.h"

enum { CVK_TAP_PIXELS = 96 };  // in a block, so that its x and dy mostly stay in L1; fitted

// A task takes a share of the groups.
typedef struct {
  cvk_microkernel kernel;
  bool transposes;      // dy is B
  int64_t group_tiles;  // calls of the microkernel, for one block of one group
} cvk_tap_blocking;

// The pixels of a block at which one tap is real.
typedef struct {
  int64_t count, first_x;  // that is the pixel from which the segments count in x
  cvk_segment rows[CVK_TAP_PIXELS];
} cvk_tap_rows;

// Returns false, and leaves the schedule alone, if the layer is not narrow.
bool cvk_plan_tap_gradient(const cvk_request *request, cvk_tap_blocking *blocking,
                           cvk_schedule *schedule);
void cvk_run_tap_gradient(const cvk_task *task, const cvk_tap_blocking *blocking);
