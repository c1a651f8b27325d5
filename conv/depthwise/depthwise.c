// The depthwise strategy: its packing and its tasks. conv/depthwise/depthwise.h has the idea.
#include "conv/depthwise/depthwise.h"

#include <inttypes.h>

#include "conv/strategies.h"

// Where the filters of `count` lanes start, for one rotation. In rotation j, the lane of input
// channel c works for the output channel j + 1 places further round its group.
static void find_filters(const cvk_shape *s, int64_t first, int64_t count, int64_t rotation,
                         int64_t filters[CVK_LINE_FLOATS]) {
  int64_t group = first / s->out_channels, place = first % s->out_channels;
  for (int64_t i = 0; i < count; i++) {
    const int64_t rotated = (place + rotation + 1) & (s->in_channels - 1);
    filters[i] = group * s->w_group +
                 (s->in_channels == 1 ? place * s->w_out : place * s->w_in + rotated * s->w_out);
    if (++place == s->out_channels) place = 0, group++;
  }
}

// Copies the weights of `channels` from the caller's layout to the packed one, or back.
static void move_weights(const cvk_task *task, cvk_range channels, bool packs, const float *from,
                         float *to) {
  const cvk_shape *s = task->shape;
  const int64_t lanes = cvk_isa_lanes(task->isa);
  const cvk_box taps = cvk_kernel_box(s);
  int64_t packed = 0, filters[CVK_LINE_FLOATS];
  for (int64_t first = channels.begin; first < channels.end; first += lanes)
    for (int64_t rotation = 0; rotation < s->in_channels; rotation++) {
      const int64_t count = cvk_min(lanes, channels.end - first);
      find_filters(s, first, count, rotation, filters);
      if (packs && count < lanes)
        memset(to + packed, 0, (size_t)(cvk_taps(s) * lanes) * sizeof(float));
      for (cvk_point tap = {0}; tap.image == 0; cvk_advance(&taps, &tap), packed += lanes) {
        const int64_t offset = cvk_tap_offset(s, &tap);
        if (packs)
          for (int64_t i = 0; i < count; i++) to[packed + i] = from[filters[i] + offset];
        else
          for (int64_t i = 0; i < count; i++) to[filters[i] + offset] = from[packed + i];
      }
    }
}

static void pack_depthwise(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_range channels = cvk_share_in_units(s->groups * s->out_channels, CVK_LINE_FLOATS,
                                                task->work->pack_tasks, task->index);
  float *packed = (float *)task->packed + channels.begin * cvk_filter_size(s);
  move_weights(task, channels, true, task->source, packed);
}

static void depthwise_forward(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_depthwise_blocking *b = task->blocking;
  const int64_t shares = task->work->tasks / b->channel_blocks;
  const cvk_range channels =
      cvk_block(s->groups * s->out_channels, b->block_channels, task->index / shares);
  const cvk_depthwise_tiling tiling = cvk_tile_depthwise(s, CVK_FORWARD, task->isa);
  const cvk_range tiles = cvk_share(tiling.count, shares, task->index % shares);
  float *w = (float *)task->packed + channels.begin * cvk_filter_size(s);
  cvk_slide_over_tiles(task, CVK_FORWARD, &tiling, tiles, channels, w);
}

// The gradient is summed in the scratch, in the packed order, and then unpacked.
static void depthwise_backward_weights(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_depthwise_blocking *b = task->blocking;
  const cvk_range channels = cvk_block(s->groups * s->out_channels, b->block_channels, task->index);
  const cvk_depthwise_tiling tiling = cvk_tile_depthwise(s, CVK_BACKWARD_WEIGHTS, task->isa);
  const cvk_range tiles = cvk_share(tiling.count, task->work->k_splits, task->k_split);
  memset(task->scratch, 0, (size_t)task->work->scratch_bytes);
  if (task->dbias)
    memset(task->dbias + channels.begin, 0, (size_t)cvk_length(channels) * sizeof(float));
  cvk_slide_over_tiles(task, CVK_BACKWARD_WEIGHTS, &tiling, tiles, channels, task->scratch);
  move_weights(task, channels, false, task->scratch, task->result.data);
}

// Under a channel multiplier it declines dx, which would have to add up neighbouring lanes.
static bool depthwise_accepts(const cvk_shape *s, cvk_pass pass, const cvk_target *target,
                              cvk_reason *needs) {
  enum { MOST_FILTER_SIZE = 1 << 17 };  // a block's weight gradient must fit the workspace
  const int64_t group = s->in_channels;
  const bool is_square = group == s->out_channels && target->lanes % group == 0;
  if (!is_square && (group > 1 || pass == CVK_BACKWARD_DATA))
    return cvk_decline(
        needs,
        "groups with one channel in%s, or with equally many in and out that divide %d, not %" PRId64
        " in and %" PRId64 " out in each of %" PRId64,
        pass == CVK_BACKWARD_DATA ? " and out" : "", target->lanes, group, s->out_channels,
        s->groups);
  char kernel[64];
  if (cvk_filter_size(s) > MOST_FILTER_SIZE)
    return cvk_decline(needs, "a smaller kernel than %s",
                       cvk_extents_text(s, offsetof(cvk_axis, kernel), kernel));
  return true;
}

const cvk_strategy cvk_depthwise = {
    .name = "depthwise",
    .accepts = depthwise_accepts,
    .forward = &(const cvk_method){cvk_plan_depthwise_forward, pack_depthwise,
                                   .run = depthwise_forward, .activates = true},
    .backward_weights =
        &(const cvk_method){cvk_plan_depthwise_gradient, .run = depthwise_backward_weights},
};
