// What the files of blocked convolution share. conv/blocked/forward.c has the idea.
#pragma once

#include "gemm/lowering/shares.h"
#include "gemm/strips.h"

typedef struct {
  cvk_weight_packing weights;
  cvk_shares shares;
  bool streams_weights;  // from beyond L2, so that the next block is worth prefetching
} cvk_blocked_blocking;

// The most tiles in a strip (gemm/strips.h), or 0 where there are no strips. Each
// panel and each group passes over the strip's x, so it should stay near.
static inline int64_t cvk_blocked_strip_tiles(const cvk_blocked_blocking *b, cvk_task_share share) {
  enum { MOST_TILES = 32, MOST_TILES_OF_GROUPS = 4 };  // fitted
  if (b->streams_weights ||
      !cvk_prefers_strips(&b->weights.kernel, b->weights.kc, cvk_length(share.channels)))
    return 0;
  return cvk_length(share.groups) > 1 ? MOST_TILES_OF_GROUPS : MOST_TILES;
}

// Whether each output reads just the input in its own place, and the pixels of both adjoin.
static inline bool cvk_is_pointwise(const cvk_shape *s) {
  for (const cvk_axis *a = s->axes; a < s->axes + CVK_AXES; a++)
    if (a->kernel > 1 || a->stride > 1 || a->pad != 0 || a->input != a->output ||
        a->in_step != a->out_step)
      return false;
  return s->in_image == s->out_image;
}

void cvk_plan_blocked(const cvk_request *request, cvk_schedule *schedule);

extern const cvk_method cvk_blocked_weight_gradient;
