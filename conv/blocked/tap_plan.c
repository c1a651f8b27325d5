// The tasks of conv/blocked/tap_gradient.c, and its cost.
#include "conv/blocked/blocked.h"
#include "conv/blocked/tap_gradient.h"

CVK_BEGIN_PLANNING

// Pixels that lie a large power of two apart share a few of L1's sets, so that each tile must fetch
// a block of them from L2 again. These are the cycles that it then waits for each line.
static double crowding_cycles(int64_t pitch, const cvk_target *target) {
  enum { WAY_FLOATS = 1024 };  // L1 repeats every 4 KiB
  const double line_cycles = 1.5;
  const int64_t lines =
      target->l1 / CVK_FLOAT_BYTES / cvk_max(CVK_LINE_FLOATS, cvk_gcd(pitch, WAY_FLOATS));
  return lines < CVK_TAP_PIXELS ? line_cycles * (lines < CVK_TAP_PIXELS / 4 ? 2 : 1) : 0;
}

// Completes `b`, and returns the cycles of the whole pass.
static double cost_taps(const cvk_shape *s, const cvk_target *target, cvk_tap_blocking *b) {
  enum { SEGMENT_CYCLES = 6, LISTING_CYCLES = 25 };  // to start one in a tile; and to find it
  const int64_t m = b->transposes ? s->in_channels : s->out_channels;
  const int64_t n = b->transposes ? s->out_channels : s->in_channels;
  b->kernel = cvk_without_format(
      cvk_choose_microkernel(target, (cvk_product_kind){n, CVK_TAP_PIXELS, CVK_FP32}));
  const int64_t down = cvk_ceil_div(m, b->kernel.mr), tiles = down * cvk_ceil_div(n, b->kernel.nr);
  b->group_tiles = tiles * cvk_taps(s);

  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const double x_wait = crowding_cycles(width->stride * s->in_pitch, target);
  const double dy_wait = crowding_cycles(s->out_pitch, target);
  const double waiting =
      (double)tiles * (b->transposes ? x_wait : dy_wait) +
      (double)(down * cvk_ceil_div(n, CVK_LINE_FLOATS)) * (b->transposes ? dy_wait : x_wait);
  const double step = cvk_overlapped_cycles(cvk_step_cycles(&b->kernel, m, n), waiting);
  const double pixels = (double)cvk_out_pixels(s), taps = (double)cvk_taps(s);
  const double blocks = ceil(pixels / CVK_TAP_PIXELS);
  const double rows = blocks + (cvk_is_pointwise(s) ? 0 : pixels / (double)width->output);
  const double each_tap =
      cvk_real_tap_fraction(s) * (pixels * step + rows * SEGMENT_CYCLES * (double)tiles) +
      blocks *
          (2 * cvk_store_cycles(&b->kernel, m, n) + cvk_tile_row_cycles(&b->kernel) * (double)down);
  const bool packs_dy = b->transposes && n % b->kernel.lanes != 0;
  const double dy_vectors =
      pixels * (double)(s->groups * cvk_ceil_div(s->out_channels, target->lanes));
  return taps * ((double)s->groups * each_tap + rows * LISTING_CYCLES) +
         dy_vectors * (packs_dy ? 4 : 2) +
         (b->transposes ? 2 * (double)cvk_weight_count(s) * target->threads : 0);
}

bool cvk_plan_tap_gradient(const cvk_request *request, cvk_tap_blocking *b,
                           cvk_schedule *schedule) {
  enum { MOST_TAPS = 128 };  // each has a list in the scratch
  const cvk_shape *s = request->shape;
  const cvk_target *target = request->target;
  const int64_t group_bytes = cvk_weight_bytes(s) / s->groups;
  if (cvk_taps(s) > MOST_TAPS || group_bytes > target->l2 / 2) return false;

  *b = (cvk_tap_blocking){.transposes = true};
  double cycles = cost_taps(s, target, b);
  // B cannot be read past its last channel, and its rows are all a whole number of steps apart.
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  if (s->in_channels % target->lanes == 0 && width->input % width->stride == 0) {
    cvk_tap_blocking direct = {.transposes = false};
    const double direct_cycles = cost_taps(s, target, &direct);
    if (direct_cycles < cycles) *b = direct, cycles = direct_cycles;
  }

  // Whole pixels are read fastest, so threads share the groups only if that spares copies of dw.
  const int64_t blocks = cvk_ceil_div(cvk_out_pixels(s), CVK_TAP_PIXELS);
  const bool few_pixels = 8 * (double)cvk_weight_bytes(s) * target->threads > cvk_out_bytes(s);
  cvk_division *work = &schedule->work;
  work->tasks = cvk_ceil_div(s->groups, target->l2 / 2 / group_bytes);
  if (few_pixels) work->tasks = cvk_min(s->groups, cvk_round_up(work->tasks, target->threads));
  const int64_t n = b->transposes ? s->out_channels : s->in_channels;
  cvk_estimate *cost = &schedule->cost;
  cost->idle_fraction = 1 - cvk_filled_fraction(n, target->lanes);
  cost->flops = 2 * cvk_real_tap_fraction(s) * cvk_direct_products(s) / (1 - cost->idle_fraction);
  cost->cycles = cvk_cycles_with_memory(target, target->rates->taps * cycles, s, schedule);
  work->k_splits = cvk_choose_k_splits(target, schedule, blocks, cvk_weight_bytes(s));
  work->sums_dy = true;
  work->scratch_bytes =
      CVK_TAP_PIXELS * cvk_round_up(s->out_channels, b->kernel.nr) * CVK_FLOAT_BYTES +
      cvk_taps(s) * (int64_t)sizeof(cvk_tap_rows) + CVK_LINE_BYTES +
      (b->transposes ? cvk_ceil_div(s->groups, work->tasks) * group_bytes : 0);
  cost->error = cvk_sum_error(cvk_ceil_div(cvk_out_pixels(s), work->k_splits), CVK_TAP_PIXELS);
  return true;
}

CVK_END_PLANNING
