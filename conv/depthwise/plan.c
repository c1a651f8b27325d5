// The tasks of depthwise convolution, and its cost.
#include "conv/depthwise/depthwise.h"

CVK_BEGIN_PLANNING

enum { FEW_TILES = 4 };  // for each thread; fewer divide unevenly

// The pieces along an axis.
static int64_t piece_count(const cvk_depthwise_tiling *t, int a) {
  return cvk_tile_count(t->shape.axes[a].kernel, cvk_piece_side(t, a), t->tap_periods[a]);
}

// The modelled cycles of a tile, for one vector of channels and one rotation.
static double sliding_cycles(const cvk_depthwise_tiling *t, const cvk_rates *rates, double *loads) {
  enum { PIECE_CYCLES = 8 };  // to find its code, its inputs and its weights
  const cvk_axis *axes = t->shape.axes;
  const int64_t down = piece_count(t, CVK_HEIGHT), across = piece_count(t, CVK_WIDTH);
  const double depth = (double)axes[CVK_DEPTH].kernel, taps = (double)cvk_taps(&t->shape);
  *loads = depth * (double)(axes[CVK_HEIGHT].kernel + down * t->stride * (t->rows - 1)) *
           (double)(axes[CVK_WIDTH].kernel + across * t->stride * (CVK_TILE_SIDE - 1));
  return fmax(taps * t->rows * CVK_TILE_SIDE / CVK_FMAS_PER_CYCLE, (*loads + taps) / rates->loads) +
         PIECE_CYCLES * depth * (double)(down * across);
}

// Whole pixels are read fastest, so channels are cut only if the weights in use at once are very
// many, or if the tiles are too few for the threads.
static int64_t channel_blocks(const cvk_target *target, int64_t weight_bytes, bool few_tiles) {
  return cvk_round_up(cvk_ceil_div(weight_bytes, target->l2 / 4), few_tiles ? target->threads : 1);
}

// A tile's many streams are more than the hardware follows from memory. But on tensors that are in
// a cache, prefetches only take the place of loads, which a small filter cannot spare.
static bool repays_prefetching(const cvk_depthwise_tiling *t, const cvk_target *target) {
  enum { LARGE_FILTER = 25 };
  const cvk_shape *s = &t->shape;
  const double bytes = cvk_in_bytes(s) + cvk_out_bytes(s);
  const double row_of_tiles = bytes / (double)t->count * (double)t->tiles.along[CVK_WIDTH].end;
  return s->in_pitch == s->groups * s->in_channels && s->out_pitch == s->groups * s->out_channels &&
         (t->is_folded ||
          row_of_tiles <=
              (double)(bytes > (double)target->l3 / 2 ? target->l3 / 8 : target->l2 / 2)) &&
         !cvk_stays_in_l3(target, cvk_filter_size(s) >= LARGE_FILTER ? 3 * bytes : bytes);
}

// Cuts the channels into about so many blocks and counts the work, for either pass.
static cvk_depthwise_blocking plan_depthwise(const cvk_depthwise_tiling *t,
                                             const cvk_target *target, int64_t blocks,
                                             cvk_schedule *schedule) {
  const cvk_shape *s = &t->shape;
  const int64_t channels = s->groups * s->out_channels, tiles = t->count;
  cvk_depthwise_blocking b = {
      t->kernel, .block_channels = cvk_round_up(cvk_ceil_div(channels, blocks), CVK_LINE_FLOATS)};
  b.channel_blocks = cvk_ceil_div(channels, b.block_channels);
  b.prefetches = b.channel_blocks == 1 && repays_prefetching(t, target);
  CVK_KEEP_BLOCKING(schedule, b);

  enum { TILE_CYCLES = 60 };  // to find a tile's inputs and outputs
  const double pixels = (double)(t->rows * CVK_TILE_SIDE);
  const double vectors = (double)cvk_ceil_div(channels, target->lanes);
  const double staged = s->in_channels != s->out_channels      ? 2 * vectors
                        : s->in_channels >= CVK_MANY_ROTATIONS ? vectors
                                                               : 0;
  const double real = cvk_real_tap_fraction(s);
  double loads;
  const double rotation =
      real * sliding_cycles(t, target->rates, &loads) + (s->in_channels > 1 ? pixels / 2 : 0);
  const double each_tile =
      target->rates->sliding * vectors * ((double)s->in_channels * rotation + 2 * pixels) +
      target->rates->staging * staged * loads + TILE_CYCLES * (double)b.channel_blocks;
  schedule->cost.flops =
      2 * real * (double)tiles * pixels * vectors * (double)(cvk_filter_size(s) * target->lanes);
  schedule->cost.idle_fraction = 1 - cvk_filled_fraction(channels, target->lanes) *
                                         (double)cvk_out_pixels(s) / ((double)tiles * pixels);
  schedule->cost.cycles = cvk_cycles_with_memory(target, (double)tiles * each_tile, s, schedule);
  return b;
}

void cvk_plan_depthwise_forward(const cvk_request *request, cvk_schedule *schedule) {
  const double pack_cycles_per_byte = 0.75;  // weights are moved one at a time
  // So many tasks' dy fit L2, where the phases of dx, which take alternate tasks, should find it.
  enum { TASKS_IN_L2 = 16 };
  const cvk_shape *s = request->shape;
  const cvk_target *target = request->target;
  const cvk_depthwise_tiling t = cvk_tile_depthwise(s, CVK_FORWARD, target->isa);
  const int64_t tiles = t.count, channels = s->groups * s->out_channels;
  const int64_t taps_at_once =
      cvk_min(cvk_taps(s), cvk_pieces_at_once(&t) * CVK_PIECE_SIDE * CVK_PIECE_SIDE);
  const int64_t weights_in_use = cvk_weight_bytes(s) / cvk_taps(s) * taps_at_once;
  // Threads that write parts of the same pixels fetch each other's lines, so it takes much to pay.
  const bool few_tiles =
      tiles / FEW_TILES < target->threads && (cvk_filled_fraction(tiles, target->threads) < 0.7 ||
                                              (double)weights_in_use > 2 * cvk_out_bytes(s));
  const int64_t blocks =
      plan_depthwise(&t, target, channel_blocks(target, weights_in_use, few_tiles), schedule)
          .channel_blocks;
  const int64_t fitting =
      cvk_is_phase(s) ? (int64_t)(cvk_in_bytes(s) * TASKS_IN_L2 / (double)target->l2) : 1;
  cvk_division *work = &schedule->work;
  work->tasks =
      blocks *
      cvk_min(tiles,
              cvk_ceil_div(cvk_max(fitting, cvk_tasks_worthwhile(target, schedule->cost.cycles)),
                           blocks));
  work->pack_tasks = cvk_min(target->threads, cvk_ceil_div(channels, CVK_LINE_FLOATS));
  work->packed_bytes = cvk_round_up(channels, target->lanes) * cvk_filter_size(s) * CVK_FLOAT_BYTES;
  schedule->cost.pack_cycles = pack_cycles_per_byte * (double)work->packed_bytes;
  schedule->cost.error = cvk_sum_error(cvk_filter_size(s), CVK_LONGEST_CHAIN);
}

void cvk_plan_depthwise_gradient(const cvk_request *request, cvk_schedule *schedule) {
  const cvk_shape *s = request->shape;
  const cvk_depthwise_tiling t = cvk_tile_depthwise(s, CVK_BACKWARD_WEIGHTS, request->target->isa);
  const int64_t tiles = t.count, pixels = (int64_t)t.rows * CVK_TILE_SIDE;
  const cvk_depthwise_blocking b =
      plan_depthwise(&t, request->target,
                     channel_blocks(request->target, cvk_weight_bytes(s),
                                    tiles / FEW_TILES < request->target->threads),
                     schedule);
  cvk_division *work = &schedule->work;
  work->tasks = b.channel_blocks;
  work->k_splits = cvk_choose_k_splits(request->target, schedule, tiles, cvk_weight_bytes(s));
  work->sums_dy = true;
  work->scratch_bytes = b.block_channels * cvk_filter_size(s) * CVK_FLOAT_BYTES;
  schedule->cost.error = cvk_sum_error(cvk_ceil_div(tiles, work->k_splits) * pixels, pixels);
}

CVK_END_PLANNING
