// Winograd's packed weights: U = G w Gt, as the B of each plane's product.
//
// The weights are cut into chunks of output channels, and those into blocks of terms. They are
// stored in the order of their use, [group][chunk][block of terms][plane][panel][term][column].
//
// The taps are stored in the same way, with a tap in place of each plane, for the tiles that must
// be summed directly. A schedule that `transforms_late` stores no planes, and transforms each block
// of taps into the cache just before its use: more arithmetic, but a quarter of the bytes for
// F(4x4).
#pragma once

#include "winograd/tiles.h"

// In floats. The planes come first, if there are any.
typedef struct {
  int64_t width, chunk_channels;        // columns in a panel, and in a chunk
  int64_t panels, chunks, term_blocks;  // of a group
  int64_t block_floats;                 // of the blocks that come first, planes or taps
  int64_t taps, tap_floats, tap_block_floats;
  int64_t totals, totals_floats;     // for each panel; see winograd/profile.h
  int64_t profiles, profile_floats;  // for each group
  int64_t end;
} cvk_weight_layout;

cvk_weight_layout cvk_lay_out_weights(const cvk_tiling *tiling, const cvk_schedule *schedule,
                                      cvk_isa isa);

static inline int64_t cvk_weight_plane_floats(const cvk_schedule *s) {
  return cvk_plane_stride(s->block_terms * s->chunk_channels);
}

// The number of the first block of the chunk that holds an output channel.
static inline int64_t cvk_first_block(const cvk_weight_layout *w, int64_t group, int64_t channel) {
  return (group * w->chunks + channel / w->chunk_channels) * w->term_blocks;
}

static inline int64_t cvk_profile_offset(const cvk_weight_layout *w, int64_t group) {
  return w->profiles + group * w->profile_floats;
}

// A cvk_method's `pack` and `finish_packing`.
void cvk_pack_winograd_weights(const cvk_task *task);
void cvk_finish_winograd_weights(const cvk_task *task);

// Whether `pack` may be given OIHW weights (gemm/weights.h): a task must want all their taps.
bool cvk_winograd_takes_oihw(const cvk_shape *shape, const cvk_schedule *schedule);

// Transforms `floats` floats of each of the taps, which lie `tap_stride` apart, into planes.
void cvk_transform_taps(const cvk_tiling *tiling, cvk_isa isa, const float *taps,
                        int64_t tap_stride, int64_t floats, float *planes, int64_t plane_stride);
