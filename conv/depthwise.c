// Depthwise convolution: each channel has a filter of its own, so there is no sum over channels and
// no matrix product. The channels are the lanes of a vector instead.
//
// A strip of 8 outputs along the width is kept in registers, and a run of taps slides over it, so
// that each input is loaded once for all the taps of the run. That needs taps spaced like the
// outputs. At stride 2 a kernel row is therefore two runs, its even taps and its odd ones; at
// dilation 2 a strip takes every other output.
//
// Small groups, as in ResNeXt, fit several to a vector. A group of n channels is n depthwise
// convolutions, between which the sums move on by one lane within their group.
#include <inttypes.h>
#include <stdio.h>

#include "conv/strategies.h"

enum {
  STRIP_PIXELS = CVK_MOST_ROWS,
  LONGEST_RUN = 7,  // 8 sums + 7 weights + 1 input, of 16 registers
  MOST_RUNS = 256,  // they live on the stack
};

typedef struct {
  int64_t x, w;  // floats to its first input and its first weights, in the first real kernel row
  int taps;
  uint32_t real_inputs;  // a bit for each that is not padding
} tap_run;

// One call of a kernel: a strip of outputs, for a block of channels.
typedef struct {
  const float *x;
  float *w;  // [vector of channels][turn][kernel depth][kernel row][taps, run after run][lane]
  int pixels;
  bool all_real;
  int64_t channels, group_channels;
  int64_t rows, run_count;  // that are real; a run counts once for each kernel depth
  int64_t input_step, x_row_step, w_row_step, w_turn_step;
  int32_t next_in_group[CVK_LINE_FLOATS];
  cvk_store store;
  cvk_store_rows to;  // the weight gradient has dy in the addends
  tap_run runs[MOST_RUNS];
} strip;

typedef struct {
  void (*forward)(const strip *s), (*gradient)(const strip *s);
} strip_kernels;

#define CVK_TEMPLATE "conv/depthwise_kernel.h"
#include "core/simd/each_isa.h"

static const strip_kernels *const strip_kernels_by_isa[CVK_ISA_COUNT] = CVK_BY_ISA(strip_kernels);

// How a row of outputs divides into strips, and a kernel row into runs.
typedef struct {
  int64_t output_period, tap_period;  // outputs and taps so far apart read inputs equally far apart
  int64_t phases;                     // interleaved sets of strips
  cvk_box strips;                     // of one image
} strip_layout;

static strip_layout lay_out_strips(const cvk_shape *s) {
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const int64_t divisor = cvk_gcd(width->stride, width->dilation);
  strip_layout layout = {width->dilation / divisor, width->stride / divisor, 0, cvk_output_box(s)};
  layout.phases = cvk_min(layout.output_period, width->output);
  layout.strips.along[CVK_WIDTH].end =
      layout.phases * cvk_ceil_div(width->output, layout.output_period * STRIP_PIXELS);
  return layout;
}

static int64_t strip_count(const cvk_shape *s) {
  const strip_layout layout = lay_out_strips(s);
  return s->batch * cvk_volume(&layout.strips);
}

// Runs of 1, 2, 3, 5 and 7 taps have kernels, and other lengths are made of those.
static int run_length(int64_t taps_left) {
  return taps_left >= LONGEST_RUN ? LONGEST_RUN
         : taps_left == 4         ? 2
         : taps_left == 6         ? 3
                                  : (int)taps_left;
}

// A kernel row's runs: `x` is the first tap, and `w` its place among the row's packed taps.
static int64_t list_row_runs(const cvk_shape *s, const strip_layout *layout, tap_run *runs) {
  const int64_t kernel = s->axes[CVK_WIDTH].kernel, period = layout->tap_period;
  int64_t count = 0, place = 0;
  for (int64_t first = 0; first < cvk_min(period, kernel); first++)
    for (int64_t tap = first; tap < kernel; count++) {
      runs[count] =
          (tap_run){.x = tap, .w = place, .taps = run_length(cvk_ceil_div(kernel - tap, period))};
      place += runs[count].taps, tap += runs[count].taps * period;
    }
  return count;
}

// Points the strip at the outputs that start at `output`.
static void aim_strip(const cvk_task *task, const strip_layout *layout, const tap_run *row_runs,
                      int64_t row_run_count, const cvk_point *output, strip *out) {
  const cvk_shape *s = task->shape;
  const cvk_axis *depth = &s->axes[CVK_DEPTH], *height = &s->axes[CVK_HEIGHT],
                 *width = &s->axes[CVK_WIDTH];
  const cvk_range depths = cvk_real_taps(depth, output->at[CVK_DEPTH]);
  const cvk_range rows = cvk_real_taps(height, output->at[CVK_HEIGHT]);
  const int64_t lanes = cvk_isa_lanes(task->isa),
                input_period = layout->output_period * width->stride;
  out->rows = cvk_length(rows), out->run_count = 0, out->all_real = true;

  for (int64_t d = depths.begin; d < depths.end; d++)
    for (int64_t i = 0; i < row_run_count; i++) {
      const cvk_point input = {output->image,
                               {cvk_reads(depth, output->at[CVK_DEPTH], d),
                                cvk_reads(height, output->at[CVK_HEIGHT], rows.begin),
                                cvk_reads(width, output->at[CVK_WIDTH], row_runs[i].x)}};
      const int64_t inputs = STRIP_PIXELS + row_runs[i].taps - 1;
      const cvk_range real = cvk_inside(input.at[CVK_WIDTH], input_period, inputs, width->input);
      out->all_real &= cvk_length(real) == inputs;
      out->runs[out->run_count++] = (tap_run){
          .x = cvk_in_pixel(s, &input) * s->in_pitch,
          .w = ((d * height->kernel + rows.begin) * width->kernel + row_runs[i].w) * lanes,
          .taps = row_runs[i].taps,
          .real_inputs = (1U << real.end) - (1U << real.begin),
      };
    }
}

// Runs the forward or the gradient kernel on `strips`, for `channels`, whose weights are at `w`.
static void run_strips(const cvk_task *task, cvk_pass pass, cvk_range strips, cvk_range channels,
                       float *w) {
  const cvk_shape *s = task->shape;
  const cvk_axis *height = &s->axes[CVK_HEIGHT], *width = &s->axes[CVK_WIDTH];
  const strip_layout layout = lay_out_strips(s);
  const int64_t lanes = cvk_isa_lanes(task->isa), group = s->in_channels;
  tap_run row_runs[MOST_RUNS];
  const int64_t row_run_count = list_row_runs(s, &layout, row_runs);

  strip call;
  call.x = task->source + channels.begin, call.w = w;
  call.channels = cvk_length(channels), call.group_channels = group;
  call.input_step = layout.output_period * width->stride * width->in_step * s->in_pitch;
  call.x_row_step = height->dilation * height->in_step * s->in_pitch;
  call.w_row_step = width->kernel * lanes, call.w_turn_step = cvk_taps(s) * lanes;
  for (int64_t i = 0; i < lanes; i++)
    call.next_in_group[i] = (int32_t)(i - i % group + (i + 1) % group);
  call.store = cvk_fused_store(&task->fusion, channels.begin);
  const bool forward = pass == CVK_FORWARD;
  const float *addend = forward ? task->fusion.residual : task->operand;
  const int64_t addend_pitch = forward ? s->residual_pitch : s->out_pitch;

  cvk_point at = cvk_point_at(&layout.strips, strips.begin);
  for (int64_t i = strips.begin; i < strips.end; i++, cvk_advance(&layout.strips, &at)) {
    cvk_point output = at;
    output.at[CVK_WIDTH] =
        cvk_first_of_tile(at.at[CVK_WIDTH], STRIP_PIXELS, layout.output_period, layout.phases);
    call.pixels =
        (int)cvk_inside(output.at[CVK_WIDTH], layout.output_period, STRIP_PIXELS, width->output)
            .end;
    aim_strip(task, &layout, row_runs, row_run_count, &output, &call);
    int64_t pixel = cvk_out_pixel(s, &output);
    for (int p = 0; p < call.pixels; p++, pixel += layout.output_period * width->out_step) {
      if (forward) call.to.out[p] = task->result + pixel * s->out_pitch + channels.begin;
      if (addend) call.to.addend[p] = addend + pixel * addend_pitch + channels.begin;
    }
    (forward ? strip_kernels_by_isa[task->isa]->forward
             : strip_kernels_by_isa[task->isa]->gradient)(&call);
  }
}

static cvk_range channels_of_block(const cvk_task *task, int64_t block) {
  return cvk_block(task->shape->groups * task->shape->in_channels, task->schedule->block_channels,
                   block);
}

// Copies the weights of `channels` from the caller's layout to the packed one, or back. In turn j,
// the lane of input channel c works for the output channel j + 1 places further round its group.
static void move_weights(const cvk_task *task, cvk_range channels, bool packs, const float *from,
                         float *to) {
  const cvk_shape *s = task->shape;
  const strip_layout layout = lay_out_strips(s);
  const int64_t lanes = cvk_isa_lanes(task->isa), group = s->in_channels;
  tap_run runs[MOST_RUNS];
  const int64_t run_count = list_row_runs(s, &layout, runs);
  cvk_box rows = cvk_kernel_box(s);
  rows.along[CVK_WIDTH].end = 1;

  int64_t packed = 0;
  for (int64_t first = channels.begin; first < channels.end; first += lanes)
    for (int64_t turn = 0; turn < group; turn++) {
      const int64_t count = cvk_min(lanes, channels.end - first);
      int64_t filter[CVK_LINE_FLOATS];
      for (int64_t i = 0; i < count; i++)
        filter[i] = (first + i) / group * s->w_group + i % group * s->w_in +
                    (i + turn + 1) % group * s->w_out;
      for (cvk_point row = {0}; row.image == 0; cvk_advance(&rows, &row))
        for (int64_t r = 0; r < run_count; r++)
          for (int t = 0; t < runs[r].taps; t++, packed += lanes) {
            const int64_t tap = cvk_tap_offset(s, &row) +
                                (runs[r].x + t * layout.tap_period) * s->axes[CVK_WIDTH].w_step;
            for (int64_t i = 0; packs && i < lanes; i++)
              to[packed + i] = i < count ? from[filter[i] + tap] : 0;
            for (int64_t i = 0; !packs && i < count; i++) to[filter[i] + tap] = from[packed + i];
          }
    }
}

static void pack_depthwise(const cvk_task *task) {
  const cvk_range channels = channels_of_block(task, task->index);
  move_weights(task, channels, true, task->source,
               task->result + channels.begin * cvk_terms(task->shape));
}

static void depthwise_forward(const cvk_task *task) {
  const int64_t blocks = task->schedule->pack_tasks;
  const cvk_range channels = channels_of_block(task, task->index % blocks);
  const cvk_range strips =
      cvk_share(strip_count(task->shape), task->schedule->tasks / blocks, task->index / blocks);
  float *w = (float *)task->operand + channels.begin * cvk_terms(task->shape);  // only read
  run_strips(task, CVK_FORWARD, strips, channels, w);
}

static void depthwise_backward_weights(const cvk_task *task) {
  const cvk_range channels = channels_of_block(task, task->index);
  const cvk_range strips = cvk_share(strip_count(task->shape), task->schedule->parts, task->part);
  memset(task->scratch, 0, (size_t)task->schedule->scratch_floats * sizeof(float));
  run_strips(task, CVK_BACKWARD_WEIGHTS, strips, channels, task->scratch);
  move_weights(task, channels, false, task->scratch, task->result);
}

// Chooses the block of channels and counts the work, for either pass. Returns the blocks.
static int64_t plan_strips(const cvk_shape *s, const cvk_target *target, cvk_schedule *schedule) {
  const int64_t channels = s->groups * s->in_channels, terms = cvk_terms(s);
  // A block's weights stay in L1, but it should be wide enough to read x in long pieces.
  const int64_t widest = cvk_max(4 * CVK_LINE_FLOATS, target->l1 / 2 / terms);
  schedule->block_channels = cvk_even_block(channels, widest, CVK_LINE_FLOATS);
  const int64_t blocks = cvk_ceil_div(channels, schedule->block_channels);

  const double strips = (double)strip_count(s),
               vectors = (double)cvk_ceil_div(channels, target->lanes);
  const double fmas = strips * vectors * STRIP_PIXELS * (double)terms * cvk_real_tap_share(s);
  schedule->flops = 2 * fmas * target->lanes;
  schedule->cycles =
      0.65 * fmas + strips * (60 * (double)blocks + 16 * vectors * (double)s->in_channels);
  schedule->cycles = cvk_cycles_with_memory(schedule->cycles, s, schedule);
  return blocks;
}

static void plan_depthwise_forward(const cvk_shape *s, const cvk_target *target,
                                   cvk_schedule *schedule) {
  const int64_t blocks = plan_strips(s, target, schedule), strips = strip_count(s);
  // A task's x stays in L2 for the next block of channels.
  const int64_t fitting = (int64_t)(cvk_in_floats(s) / (double)target->l2 * 4);
  const int64_t wanted =
      target->threads > 1 ? cvk_ceil_div(4 * (int64_t)target->threads, blocks) : 1;
  schedule->tasks =
      blocks * cvk_min(strips, cvk_round_up(cvk_max(fitting, wanted), target->threads));
  schedule->pack_tasks = blocks;
  schedule->packed_floats = cvk_round_up(s->groups * s->in_channels, target->lanes) * cvk_terms(s);
  schedule->pack_cycles = 3 * (double)schedule->packed_floats;
  schedule->error = cvk_sum_error(cvk_terms(s), cvk_terms(s));
}

static void plan_depthwise_weights(const cvk_shape *s, const cvk_target *target,
                                   cvk_schedule *schedule) {
  const int64_t strips = strip_count(s);
  schedule->tasks = plan_strips(s, target, schedule);
  schedule->parts = cvk_choose_parts(target, schedule->tasks, strips, cvk_weight_count(s));
  schedule->scratch_floats = schedule->block_channels * cvk_terms(s);
  schedule->error =
      cvk_sum_error(cvk_ceil_div(strips, schedule->parts) * STRIP_PIXELS, STRIP_PIXELS);
}

static bool depthwise_accepts(const cvk_shape *s, const cvk_target *target, cvk_reason *needs) {
  enum { MOST_TERMS = 1 << 17 };  // a block's weight gradient must fit the workspace
  const int64_t group = s->in_channels;
  if (group != s->out_channels || target->lanes % group != 0 || (group > 1 && s->groups == 1))
    return cvk_decline(
        needs,
        "groups with one channel in and out, or with equally many that divide %d, not %" PRId64
        " in and %" PRId64 " out in each of %" PRId64,
        target->lanes, group, s->out_channels, s->groups);
  // The input gradient, at stride 1, may have other runs than the layer: up to 2 more than this.
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const int64_t most_runs = cvk_min(width->kernel, 2 * width->stride + width->kernel / LONGEST_RUN);
  char kernel[64];
  if (s->axes[CVK_DEPTH].kernel * most_runs > MOST_RUNS || cvk_terms(s) > MOST_TERMS)
    return cvk_decline(needs, "a smaller kernel than %s",
                       cvk_extents_text(s, offsetof(cvk_axis, kernel), kernel));
  return true;
}

const cvk_strategy cvk_depthwise = {
    .name = "depthwise",
    .accepts = depthwise_accepts,
    .forward = &(const cvk_method){plan_depthwise_forward, pack_depthwise, depthwise_forward},
    .backward_weights =
        &(const cvk_method){plan_depthwise_weights, NULL, depthwise_backward_weights},
};
