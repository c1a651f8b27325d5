// A convolution's weights as the B of a matrix product, packed once: a row for each term (a tap and
// an input channel), a column for each output channel. Blocked and im2col convolution share this.
//
// The order is [group][block of terms][panel][term][column], so what a task needs next is one run.
#pragma once

#include "core/strategy.h"
#include "gemm/microkernel.h"

// Chooses `vectors` and `block_terms`, at most `most_terms`, and plans the packing.
void cvk_plan_packed_weights(const cvk_shape *shape, const cvk_target *target, int64_t most_terms,
                             cvk_schedule *schedule);

// A cvk_method's `pack`. It takes OIHW weights too.
void cvk_pack_weights(const cvk_task *task);

// In OIHW, PyTorch's usual order, the taps are innermost. Packing straight from there saves a pass
// through memory. The shape must have all the layer's taps, and at most so many: 7x7 fits.
enum { CVK_MOST_OIHW_TAPS = 64 };
static inline bool cvk_has_oihw_weights(const cvk_shape *s) { return s->w_in > 1 && s->w_out > 1; }

// Packs the input channels `rows` and the output channels `columns` of a group's OIHW weights, into
// one panel for each tap. `panels` are in the order of cvk_tap_offset.
void cvk_pack_oihw(const cvk_task *task, int64_t group, cvk_range rows, cvk_range columns,
                   float *const *panels);

// The block of `terms` of a group's weights, from the panel that starts at `channel`.
cvk_panels cvk_packed_weights(const cvk_task *task, int64_t group, cvk_range terms,
                              int64_t channel);

// The work is dealt out in whole tiles, groups and panels, and a task gets one share of each. The
// weights run fastest, so that a thread's next task finds the same pixels in its cache.
typedef struct {
  int64_t pixels, groups, channels;
} cvk_shares;

typedef struct {
  cvk_range pixels, groups, channels;
} cvk_weight_task;

// Sets the tasks, and the largest block_pixels and block_channels.
void cvk_share_out(const cvk_shape *shape, const cvk_target *target, cvk_shares shares,
                   cvk_schedule *schedule);
cvk_weight_task cvk_share_of_task(const cvk_task *task);

// The store for one block of a sum: the first adds the bias and the residual, the others add to
// what the first stored, and the last clamps. `channel` counts through all groups.
typedef struct {
  cvk_store store;
  const float *addend;  // at `channel` of pixel 0
  int64_t addend_pitch;
} cvk_block_store;

cvk_block_store cvk_store_for_block(const cvk_task *task, bool first, bool last, int64_t channel);

static inline cvk_block_store cvk_store_for_terms(const cvk_task *task, cvk_range terms,
                                                  int64_t channel) {
  return cvk_store_for_block(task, terms.begin == 0, terms.end == cvk_terms(task->shape), channel);
}
