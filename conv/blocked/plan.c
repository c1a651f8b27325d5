// The block sizes of blocked convolution, and its cost.
#include "conv/blocked/blocked.h"
#include "core/regions.h"
#include "gemm/lowering/segments.h"

CVK_BEGIN_PLANNING

// The microkernel's cycles for one step of k over all pixels. They are added up region by region,
// since small regions make short, slow tiles. Where regions are too many, all count as equal.
static double blocked_step_cycles(const cvk_shape *s, const cvk_microkernel *kernel) {
  enum { MOST_REGIONS = 200 };  // planning must stay quick
  const int64_t pixels = cvk_out_pixels(s);
  double cycles = 0;
  cvk_region region = cvk_region_of(s, 0);
  for (int visited = 0; visited < MOST_REGIONS; visited++, cvk_next_region(s, &region)) {
    cycles += (double)cvk_volume(&region.taps) *
              cvk_step_cycles(kernel, cvk_length(region.pixels), s->out_channels);
    if (region.pixels.end == pixels) return cycles / (double)cvk_taps(s);
  }
  double regions = 1;
  for (int a = 0; a < CVK_AXES; a++)
    regions *= (double)cvk_min(s->axes[a].kernel, s->axes[a].output);
  const int64_t rows = cvk_max(1, (int64_t)((double)pixels / regions));
  return cvk_real_tap_fraction(s) * (double)pixels / (double)rows *
         cvk_step_cycles(kernel, rows, s->out_channels);
}

// The fewest shares whose data fits L2: a task's x stays in a quarter of it, while blocks of
// weights pass through half. This also finds whether the weights stream from beyond L2.
static cvk_shares shares_that_fit(const cvk_shape *s, const cvk_target *target,
                                  int64_t packed_bytes, cvk_blocked_blocking *b) {
  enum { LEAST_TILES = 40 };  // that pass a block of weights, to pay for fetching it from L3
  const cvk_weight_packing *w = &b->weights;
  const int64_t tiles = cvk_ceil_div(cvk_out_pixels(s), w->kernel.mr);
  const int64_t panels = cvk_ceil_div(s->out_channels, w->kernel.nr);
  const int64_t x_of_tile =
      CVK_FLOAT_BYTES * cvk_max(1, (int64_t)(cvk_in_floats(s) / (double)tiles));
  b->streams_weights = packed_bytes > cvk_min(target->l2, tiles * x_of_tile) / 2;

  // Weights that stream share their half with the block being fetched. Several small groups make
  // one block, so that a tile reads and writes whole pixels and not a few channels of each.
  const int64_t room = target->l2 / (b->streams_weights ? 4 : 2);
  const int64_t room_panels = cvk_max(1, room / (w->kc * cvk_row_bytes(&w->kernel)));
  return (cvk_shares){
      .pixels = cvk_ceil_div(tiles, cvk_max(LEAST_TILES, target->l2 / 4 / x_of_tile)),
      .groups = cvk_ceil_div(s->groups, w->kc == w->k ? cvk_max(1, room_panels / panels) : 1),
      .channels = cvk_ceil_div(panels, room_panels),
  };
}

// Threads share out whichever is larger, the activations or the weights, so that the larger is read
// only once, and then the other as far as needed.
static cvk_shares shares_for_threads(const cvk_shape *s, const cvk_target *target,
                                     int64_t packed_bytes, const cvk_microkernel *kernel,
                                     cvk_shares shares) {
  const double rough_cycles = cvk_direct_products(s) / (CVK_FMAS_PER_CYCLE * target->lanes) +
                              cvk_l3_cycles(target, cvk_in_bytes(s) + cvk_out_bytes(s));
  const int64_t threads = target->threads, wanted = cvk_tasks_worthwhile(target, rough_cycles);
  const int64_t tiles = cvk_ceil_div(cvk_out_pixels(s), kernel->mr);
  if (shares.pixels == 1 && (double)packed_bytes > cvk_in_bytes(s) + cvk_out_bytes(s)) {
    shares.groups = cvk_min(s->groups, cvk_round_up(cvk_max(shares.groups, wanted), threads));
    // Each share of the channels packs x again under a format, and needs so many to make up for it.
    enum { WIDE_SHARE = 256 };
    const int64_t channel_shares =
        cvk_min(wanted / shares.groups, kernel->format ? s->out_channels / WIDE_SHARE : wanted);
    shares.channels = cvk_round_up(cvk_max(shares.channels, channel_shares),
                                   cvk_ceil_div(threads, shares.groups));
    // A few panels may not divide evenly among the threads.
    const double least_busy = 0.9;  // of their time, or else the pixels are cut too; fitted
    const double work = (double)s->groups * (double)s->out_channels / (double)kernel->nr;
    const int64_t panels = s->groups * cvk_ceil_div(s->out_channels, kernel->nr);
    while (shares.pixels < cvk_min(tiles, threads) &&
           work * (double)shares.pixels <
               least_busy * (double)cvk_round_up(panels * shares.pixels, threads))
      shares.pixels++;
  } else {
    shares.pixels = cvk_max(shares.pixels, wanted / (shares.groups * shares.channels));
    shares.pixels = cvk_min(tiles, cvk_round_up(shares.pixels, threads));
    shares.groups = cvk_clamp(cvk_ceil_div(threads, shares.pixels), shares.groups, s->groups);
    shares.channels =
        cvk_max(shares.channels, cvk_ceil_div(threads, shares.pixels * shares.groups));
  }
  return shares;
}

static void cost_blocked(const cvk_shape *s, const cvk_target *target,
                         const cvk_blocked_blocking *b, cvk_schedule *schedule) {
  const double segment_steps = 0.7;  // starting another segment costs as much as so many steps of k
  const cvk_microkernel *kernel = &b->weights.kernel;
  const int64_t pixels = cvk_out_pixels(s);
  const double groups = (double)s->groups, k = (double)b->weights.k;
  const double k_blocks = (double)cvk_ceil_div(b->weights.k, b->weights.kc);
  double steps = k + segment_steps * fmax(0, k / (double)cvk_segment_length(s) - k_blocks);
  // A format may multiply the padding too, in any block that has more than one tap.
  if (kernel->format && kernel->format->needs_whole_rows && b->weights.kc > s->in_channels)
    steps /= fmax(cvk_real_tap_fraction(s), 1 / (double)cvk_taps(s));
  const cvk_task_share share = cvk_share_of_task(s, kernel, b->shares, 0);
  const int64_t in_line = cvk_is_pointwise(s) ? pixels : s->axes[CVK_WIDTH].output / 2;
  const int64_t at_once =
      cvk_max(kernel->mr, cvk_min(in_line, cvk_blocked_strip_tiles(b, share) * kernel->mr));
  const double each_block = cvk_tile_row_cycles(kernel) * (double)pixels / (double)at_once +
                            cvk_store_cycles(kernel, pixels, s->out_channels);
  // Each share of the channels packs x for itself, if the microkernel has a format.
  const double packing_x =
      (double)b->shares.channels *
      cvk_pack_rows_cycles(kernel, (double)pixels, b->weights.k,
                           cvk_max((int64_t)k_blocks, b->weights.k / cvk_segment_length(s)));
  cvk_estimate *cost = &schedule->cost;
  cost->flops = 2 * groups * cvk_real_tap_fraction(s) * (double)pixels * k *
                (double)cvk_round_up(s->out_channels, kernel->lanes);
  cost->idle_fraction = 1 - cvk_filled_fraction(s->out_channels, kernel->lanes);
  cost->cycles = cvk_cycles_with_memory(
      target, groups * (steps * blocked_step_cycles(s, kernel) + k_blocks * each_block + packing_x),
      s, schedule);

  // An x that takes over half of L2 is re-read for each share of the channels. It is prefetched in
  // time, so the cycles leave that out.
  const int64_t task_pixels = cvk_length(share.pixels);
  if (2 * cvk_in_bytes(s) * (double)task_pixels > (double)target->l2 * (double)pixels)
    cost->reread_bytes += cvk_in_bytes(s) * (double)(b->shares.channels - 1);
}

void cvk_plan_blocked(const cvk_request *request, cvk_schedule *schedule) {
  const cvk_shape *s = request->shape;
  const cvk_target *target = request->target;
  const int64_t fits_l1 = target->l1 / (CVK_MOST_ROWS * CVK_FLOAT_BYTES);  // the x under a tile
  const int64_t most_kc = cvk_min(fits_l1, CVK_MOST_BLOCK_TAPS * s->in_channels);
  cvk_blocked_blocking b = {.weights = cvk_plan_weight_packing(request, s, most_kc, schedule)};
  const int64_t packed_bytes = schedule->work.packed_bytes;
  b.shares = shares_that_fit(s, target, packed_bytes, &b);
  b.shares = shares_for_threads(s, target, packed_bytes, &b.weights.kernel, b.shares);
  b.shares = cvk_share_out(s, target, &b.weights.kernel, b.shares, schedule);
  cost_blocked(s, target, &b, schedule);
  CVK_KEEP_BLOCKING(schedule, b);
}

CVK_END_PLANNING
