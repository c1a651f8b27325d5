// What the files of Winograd convolution share. A schedule's `kind` is the outputs of a tile
// along one axis, for a kernel of 3 taps: 2, 4 or 6. It is 0 where the planner chooses the tile.
#pragma once

#include "gemm/block.h"
#include "winograd/tiles.h"

enum { CVK_SHORT_WINOGRAD_SUM = 128 };  // terms in a block, where rounding errors grow most

// The variants force `transforms_late` off or on.
enum { CVK_EARLY = 1, CVK_LATE };

// The last two axes, at most, that have 3 taps at stride 1; a bit for each.
unsigned cvk_three_tap_axes(const cvk_shape *shape);
bool cvk_has_other_taps_to_tile(const cvk_shape *shape);

// It does not depend on the threads.
cvk_tile_form cvk_choose_form(const cvk_shape *shape, const cvk_target *target, int outputs);

void cvk_plan_winograd_forward(const cvk_shape *shape, const cvk_target *target,
                               cvk_schedule *schedule);
void cvk_winograd_forward(const cvk_task *task);

void cvk_plan_winograd_gradient(const cvk_shape *shape, const cvk_target *target,
                                cvk_schedule *schedule);
void cvk_winograd_gradient(const cvk_task *task);

// The forward pass's scratch: a row of V, and a plane of V and of M.
static inline int64_t cvk_v_pitch(const cvk_schedule *s) {
  return cvk_round_up(s->block_terms, CVK_LINE_FLOATS);
}
static inline int64_t cvk_v_plane_floats(const cvk_schedule *s) {
  return cvk_plane_stride(s->block_pixels * cvk_v_pitch(s));
}
static inline int64_t cvk_m_plane_floats(const cvk_schedule *s) {
  return cvk_plane_stride(s->block_pixels * s->chunk_channels);
}

// The piece of dw that a task computes.
typedef struct {
  int64_t group;
  cvk_range out_channels, term_blocks;
} cvk_gradient_share;

// The weight gradient's scratch: the floats of a plane of D, V and M.
// A chunk is of output channels, and a block of terms of input channels.
static inline int64_t cvk_gradient_d_plane(const cvk_schedule *s) {
  return cvk_plane_stride(s->block_pixels * s->chunk_channels);
}
static inline int64_t cvk_gradient_v_plane(const cvk_schedule *s) {
  return cvk_plane_stride(s->block_pixels * s->block_terms);
}
static inline int64_t cvk_gradient_m_plane(const cvk_schedule *s) {
  return cvk_plane_stride(s->chunk_channels * s->block_terms);
}

enum { CVK_D_PANEL = CVK_LINE_FLOATS };  // output channels that lie side by side in D
