// What the files of Winograd convolution share. winograd/forward.c has the idea.
#pragma once

#include "gemm/loops.h"
#include "winograd/tiles.h"

// A strategy's `kind` is the outputs of a tile along one axis, for a kernel of 3 taps: 2, 4 or 6.
// It is 0 where the planner chooses the tile. The variants force `transforms_late` off or on.
enum { CVK_EARLY = 1, CVK_LATE };

// A bit for each axis that has 3 taps at stride 1, but for no more than the last two of those.
unsigned cvk_three_tap_axes(const cvk_shape *shape);
bool cvk_has_other_taps_to_tile(const cvk_shape *shape);

// The tile for the request's `kind`. It does not depend on the threads.
cvk_tile_form cvk_choose_form(const cvk_request *request);

// The kc of the largest tiles. It is short because a sum's rounding grows with its length, and
// their transforms magnify that most.
enum { CVK_SHORT_WINOGRAD_KC = 128 };

// Under a format, both A and B of each plane are packed beforehand, and only once. The guard keeps
// from them what the format could not hold. This is the record that multiplies them as they are.
static inline cvk_microkernel cvk_for_packed_planes(cvk_microkernel kernel) {
  kernel.format = NULL;
  return kernel;
}

// The relative error of a plane's sums, before the transforms magnify it.
static inline double cvk_product_error(const cvk_microkernel *kernel, int64_t k, int64_t kc) {
  return hypot(cvk_sum_error(k, kc), cvk_format_error(kernel, cvk_min(k, kc)));
}

// The forward pass. Each plane is a product M = V U: mc tiles by kc input channels, times those by
// nc output channels. A task takes one block of tiles, and `task_channels` of the outputs.
typedef struct {
  cvk_microkernel kernel;
  cvk_tile_form form;
  int64_t mc, nc, kc;
  int64_t tile_blocks, task_channels;
  bool transforms_late;   // see winograd/weights.h
  double promised_error;  // see winograd/guard/guard.h
} cvk_winograd_blocking;

// Its scratch, in floats: a row of V, and a plane of V, U and M.
static inline int64_t cvk_v_pitch(const cvk_winograd_blocking *b) {
  const int64_t whole_lines = cvk_round_up(b->kc, CVK_LINE_BYTES / b->kernel.element_bytes);
  return b->kernel.format ? cvk_round_up(cvk_packed_words(&b->kernel, whole_lines), 4)
                          : whole_lines;
}
static inline int64_t cvk_v_plane(const cvk_winograd_blocking *b) {
  return cvk_plane_stride(b->mc * cvk_v_pitch(b));
}
static inline int64_t cvk_u_plane(const cvk_winograd_blocking *b) {
  return cvk_plane_stride(cvk_packed_words(&b->kernel, b->kc) * b->nc);
}
static inline int64_t cvk_m_plane(const cvk_winograd_blocking *b) {
  return cvk_plane_stride(b->mc * b->nc);
}

// Under a format, one tile's planes are first floats, so far apart, in L1.
enum { CVK_STAGING_PITCH = CVK_SHORT_WINOGRAD_KC + CVK_LINE_FLOATS };

void cvk_plan_winograd_forward(const cvk_request *request, cvk_schedule *schedule);
void cvk_winograd_forward(const cvk_task *task);

// The weight gradient. Each plane is a product M = Dt V: mc output channels by kc tiles, times
// those by nc input channels. A task takes `task_channels` of the outputs, and some of the inputs.
typedef struct {
  cvk_microkernel kernel;
  cvk_tile_form form;
  int64_t mc, nc, kc;
  int64_t task_channels, input_shares;
  double promised_error;
} cvk_gradient_blocking;

typedef struct {
  int64_t group;
  cvk_range out_channels, input_blocks;
} cvk_gradient_share;

enum { CVK_D_PANEL = CVK_LINE_FLOATS };  // output channels that lie side by side in D

// Its scratch, in floats: a plane of D, V and M.
static inline int64_t cvk_gradient_d_plane(const cvk_gradient_blocking *b) {
  return cvk_plane_stride(b->kc * b->mc);
}
static inline int64_t cvk_gradient_v_plane(const cvk_gradient_blocking *b) {
  return cvk_plane_stride(b->kc * b->nc);
}
static inline int64_t cvk_gradient_m_plane(const cvk_gradient_blocking *b) {
  return cvk_plane_stride(b->mc * b->nc);
}

// And under a format, a plane of D or V that is packed again.
static inline int64_t cvk_packed_plane(const cvk_gradient_blocking *b, int64_t channels) {
  return b->kernel.format ? cvk_plane_stride(cvk_packed_words(&b->kernel, b->kc) * channels) : 0;
}

void cvk_plan_winograd_gradient(const cvk_request *request, cvk_schedule *schedule);
void cvk_winograd_gradient(const cvk_task *task);

// The fraction of a task's planes that do not fit the half of L2 that they can count on.
static inline double cvk_spilled_fraction(const cvk_target *target, int64_t scratch_bytes) {
  return fmax(0, 1 - (double)target->l2 / 2 / (double)scratch_bytes);
}

static inline double cvk_plane_start_cycles(const cvk_microkernel *kernel) {
  return 40 * kernel->rates->plane_starts;
}

// In a network, each thread finds its scratch gone from its cache.
static inline double cvk_cold_plane_cycles(const cvk_target *target, const cvk_division *work) {
  const int64_t threads = cvk_min(target->threads, work->tasks * work->k_splits);
  return target->rates->scratch *
         cvk_memory_cycles(target, (double)(threads * cvk_min(work->scratch_bytes, target->l2)));
}

// A transform has the loads of many pixels under way at once, which hides half of their stalls.
static inline double cvk_winograd_group_cycles(const cvk_shape *shape) {
  return cvk_scattered_group_cycles(shape) / 2;
}
