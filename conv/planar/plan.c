// The bands of planar convolution, and its cost.
#include "conv/planar/maps.h"
#include "conv/planar/products.h"

CVK_BEGIN_PLANNING

enum {
  TILE_COLUMNS = CVK_PLANAR_VECTORS * CVK_LINE_FLOATS,  // the narrowest that a row is cut
  MOST_BAND_FLOATS = 4 << 20,                           // a quarter of a thread's workspace
};

// No band has fewer outputs than one row of a tile, and no phase of dx reaches further than this.
bool cvk_planar_band_fits(const cvk_shape *s) {
  double floats = (double)s->in_channels * (double)s->axes[CVK_DEPTH].kernel;
  const cvk_axis *height = &s->axes[CVK_HEIGHT], *width = &s->axes[CVK_WIDTH];
  floats *= (double)(height->kernel - 1) * (double)height->dilation + 1;
  floats *= (double)cvk_min(width->kernel, width->stride) *
            ((double)(width->kernel - 1) * (double)width->dilation + 2 * TILE_COLUMNS);
  return floats + (double)cvk_filter_size(s) * (double)(s->out_channels + 1) <= MOST_BAND_FLOATS;
}

// Maps lie an odd number of lines apart, so that a pixel's channels fall into different cache sets.
static int64_t odd_lines(int64_t floats) {
  return (cvk_ceil_div(floats, CVK_LINE_FLOATS) | 1) * CVK_LINE_FLOATS;
}

static cvk_planar_blocking lay_out_band(const cvk_shape *s, int64_t groups, int64_t rows,
                                        int64_t columns) {
  const cvk_axis *height = &s->axes[CVK_HEIGHT], *width = &s->axes[CVK_WIDTH];
  cvk_planar_blocking b = {groups, rows, columns,
                           .strands = cvk_min(width->kernel, cvk_tap_period(width))};
  b.row_period = height->kernel > 1 ? cvk_gcd(height->stride, height->dilation) : height->stride;
  b.x_rows =
      ((rows - 1) * height->stride + (height->kernel - 1) * height->dilation) / b.row_period + 1;
  const int64_t y_row = cvk_round_up(columns, CVK_LINE_FLOATS);
  b.strand_floats = y_row + cvk_round_up(cvk_strand_halo(width), CVK_LINE_FLOATS);
  b.x_map_floats = odd_lines(s->axes[CVK_DEPTH].kernel * b.x_rows * b.strands * b.strand_floats +
                             CVK_LINE_FLOATS);
  b.y_map_floats = odd_lines(rows * y_row + TILE_COLUMNS);
  return b;
}

static int64_t maps_bytes(const cvk_shape *s, const cvk_planar_blocking *b) {
  return b->groups * (s->in_channels * b->x_map_floats + s->out_channels * b->y_map_floats) *
         CVK_FLOAT_BYTES;
}

// A band starts as a share of the work, and is halved until it fits L1. Neighbouring bands sort the
// inputs on their border twice, so a band that would be mostly border may fill a part of L2.
static cvk_planar_blocking choose_band(const cvk_shape *s, const cvk_target *target) {
  enum { BORDERS = 6 };  // a band's least extent, in borders, while it fits L2; fitted
  const cvk_axis *height = &s->axes[CVK_HEIGHT], *width = &s->axes[CVK_WIDTH];
  int64_t groups = cvk_min(s->groups, cvk_ceil_div(CVK_LINE_FLOATS, s->out_channels));
  groups = cvk_clamp(MOST_BAND_FLOATS / CVK_LINE_FLOATS / cvk_filter_size(s), 1, groups);
  const int64_t border_rows = (height->kernel - 1) * height->dilation / height->stride;
  const int64_t longest = CVK_LONGEST_CHAIN * (int64_t)target->lanes;  // dw sums over a band
  cvk_planar_blocking b = lay_out_band(s, groups, cvk_min(height->output, longest),
                                       cvk_even_block(width->output, longest, CVK_LINE_FLOATS));
  for (;;) {
    const int64_t bytes = maps_bytes(s, &b), pixels = b.rows * b.columns;
    const int64_t bands = cvk_planar_band_count(s, &b) * cvk_ceil_div(s->groups, groups);
    const bool must = bytes > target->l2 / 3 || pixels > longest || bands < target->threads;
    if (!must && (bytes <= target->l1 * 2 / 3 || pixels / TILE_COLUMNS < 4)) return b;
    const bool is_tall = b.rows > 1 && b.rows >= border_rows * 2 * BORDERS;
    const bool is_wide = b.columns >= 2 * cvk_max(TILE_COLUMNS, BORDERS * cvk_strand_halo(width));
    if (is_tall || (must && !is_wide && b.rows > 1))
      b = lay_out_band(s, b.groups, cvk_ceil_div(b.rows, 2), b.columns);
    else if (b.columns > TILE_COLUMNS &&
             (must || (is_wide && b.columns > (int64_t)8 * TILE_COLUMNS)))
      b = lay_out_band(s, b.groups, b.rows, cvk_round_up(b.columns / 2, CVK_LINE_FLOATS));
    else if (bytes > MOST_BAND_FLOATS * CVK_FLOAT_BYTES && b.groups > 1)
      b = lay_out_band(s, b.groups / 2, b.rows, b.columns);
    else
      return b;
  }
}

// To sort or interleave one vector's worth of pixels.
static double reordering_cycles(int64_t channels, bool picks, int64_t span, int64_t lanes) {
  const double pick_cycles = 0.6, transposing_cycles = 0.18;  // for each vector; each float
  if (picks) return (double)channels * (2 + pick_cycles * (double)span);
  return transposing_cycles * (double)(lanes * cvk_round_up(channels, lanes)) + (double)channels;
}

// Chooses the bands and counts the work, for either pass.
static cvk_planar_blocking plan_planar(const cvk_shape *s, const cvk_target *target,
                                       cvk_planar_kernel *kernel, cvk_schedule *schedule) {
  enum { ROW_CYCLES = 40, BAND_CYCLES = 300 };   // to find a row in its tensor; to start a band
  enum { TASK_CYCLES = 1000, TERM_CYCLES = 5 };  // to prepare the shuffles; to list the offsets
  cvk_planar_blocking b = choose_band(s, target);
  b.kernel = kernel;
  CVK_KEEP_BLOCKING(schedule, b);
  schedule->work.scratch_bytes = maps_bytes(s, &b) + cvk_filter_size(s) * (int64_t)sizeof(int32_t);

  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const int64_t lanes = target->lanes, across = cvk_ceil_div(width->output, b.columns);
  const int64_t x_channels = b.groups * s->in_channels, y_channels = b.groups * s->out_channels;
  const double blocks = (double)cvk_ceil_div(s->groups, b.groups);
  const double bands = blocks * (double)cvk_planar_band_count(s, &b);
  const double y_rows = blocks * (double)across * (double)cvk_out_pixels(s) / (double)width->output;
  const double x_rows = bands * (double)(s->axes[CVK_DEPTH].kernel * b.x_rows * b.strands);
  const double y_vectors = (double)cvk_ceil_div(width->output, lanes) / (double)across;  // in a row
  const double x_vectors = y_vectors + (double)cvk_strand_halo(width) / (double)lanes;
  const double sorting =
      reordering_cycles(x_channels, cvk_sorts_by_picking(x_channels, width->stride, s->in_pitch),
                        width->stride * s->in_pitch, lanes);
  const bool picks_y = cvk_interleaves_by_picking(y_channels, width->out_step, s->out_pitch);
  const double interleaving =
      reordering_cycles(y_channels, picks_y, y_channels, lanes) + (picks_y ? 0 : 2 * (double)lanes);

  // A tap's vectors mostly straddle two lines, and so take two loads each.
  const double loads = (double)cvk_ceil_div(s->out_channels, CVK_PLANAR_OUTPUTS) *
                       (width->kernel > 1 ? 1 + (double)lanes / CVK_LINE_FLOATS : 1);
  const double steps = y_rows * y_vectors * (double)b.groups * (double)cvk_filter_size(s);
  const double filled =
      cvk_filled_fraction(b.rows * cvk_ceil_div(b.columns, lanes), CVK_PLANAR_VECTORS);
  const double products =
      steps / filled *
      fmax((double)s->out_channels / CVK_FMAS_PER_CYCLE, loads / target->rates->loads);
  schedule->cost.flops = 2 * steps * (double)(s->out_channels * lanes);
  schedule->cost.idle_fraction = 1 - cvk_direct_products(s) / (schedule->cost.flops / 2);
  const double reordering = x_rows * (ROW_CYCLES + x_vectors * sorting) +
                            y_rows * (ROW_CYCLES + y_vectors * interleaving) + bands * BAND_CYCLES +
                            TASK_CYCLES + TERM_CYCLES * (double)cvk_filter_size(s);
  schedule->cost.cycles = target->rates->maps * products + target->rates->sorting * reordering +
                          cvk_l3_cycles(target, cvk_in_bytes(s) + cvk_out_bytes(s));
  return b;
}

void cvk_plan_planar_forward(const cvk_request *request, cvk_schedule *schedule) {
  const double pack_cycles_per_byte = 1;  // weights are moved one at a time
  const cvk_shape *s = request->shape;
  const cvk_target *target = request->target;
  const cvk_planar_blocking b =
      plan_planar(s, target, cvk_planar_kernels_for(target->isa)->forward, schedule);
  const int64_t blocks = cvk_ceil_div(s->groups, b.groups);
  cvk_division *work = &schedule->work;
  work->tasks =
      blocks * cvk_min(cvk_planar_band_count(s, &b),
                       cvk_ceil_div(cvk_tasks_worthwhile(target, schedule->cost.cycles), blocks));
  work->pack_tasks = cvk_min(target->threads, s->groups);
  work->packed_bytes = cvk_weight_bytes(s);
  schedule->cost.pack_cycles = pack_cycles_per_byte * (double)work->packed_bytes;
  schedule->cost.error = cvk_sum_error(cvk_filter_size(s), CVK_LONGEST_CHAIN);
}

void cvk_plan_planar_gradient(const cvk_request *request, cvk_schedule *schedule) {
  const double total_cycles = 5;  // to add up the lanes of one sum
  const cvk_shape *s = request->shape;
  const cvk_planar_blocking b = plan_planar(
      s, request->target, cvk_planar_kernels_for(request->target->isa)->gradient, schedule);
  const int64_t bands = cvk_planar_band_count(s, &b);
  schedule->cost.cycles += total_cycles * (double)bands * (double)cvk_weight_count(s);
  cvk_division *work = &schedule->work;
  work->tasks = cvk_ceil_div(s->groups, b.groups);
  work->k_splits = cvk_choose_k_splits(request->target, schedule, bands, cvk_weight_bytes(s));
  work->sums_dy = true;
  work->scratch_bytes += b.groups * s->out_channels * cvk_filter_size(s) * CVK_FLOAT_BYTES;
  const int64_t chain = b.rows * cvk_ceil_div(b.columns, request->target->lanes);
  schedule->cost.error = cvk_sum_error(cvk_ceil_div(bands, work->k_splits) * chain, chain);
}

CVK_END_PLANNING
