// The planar strategy: its packing and its tasks. conv/planar/planar.h has the idea.
#include <inttypes.h>

#include "conv/planar/maps.h"
#include "conv/planar/products.h"
#include "conv/strategies.h"
#include "gemm/sum.h"

// Copies the weights of `groups` from the caller's layout to the packed one, or back. That is
// [group][tile of outputs][input channel][tap][output].
static void move_planar_weights(const cvk_shape *s, cvk_range groups, bool packs, const float *from,
                                float *to) {
  const cvk_even_tiles tiles = cvk_cut_evenly(s->out_channels, CVK_PLANAR_OUTPUTS);
  const cvk_box taps = cvk_kernel_box(s);
  int64_t packed = 0;
  for (int64_t g = groups.begin; g < groups.end; g++)
    for (int64_t i = 0, first = 0; i < tiles.count; first += cvk_height_of(tiles, i++))
      for (int64_t ci = 0; ci < s->in_channels; ci++)
        for (cvk_point tap = {0}; tap.image == 0; cvk_advance(&taps, &tap))
          for (int64_t co = first; co < first + cvk_height_of(tiles, i); co++, packed++) {
            const int64_t own =
                g * s->w_group + co * s->w_out + ci * s->w_in + cvk_tap_offset(s, &tap);
            to[packs ? packed : own] = from[packs ? own : packed];
          }
}

static void pack_planar(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_range groups = cvk_share(s->groups, task->work->pack_tasks, task->index);
  float *packed = (float *)task->packed + groups.begin * s->out_channels * cvk_filter_size(s);
  move_planar_weights(s, groups, true, task->source, packed);
}

// A task on its way through its bands.
typedef struct {
  const cvk_task *task;
  const cvk_planar_blocking *blocking;
  const cvk_map_kernels *maps;
  cvk_range groups;
  cvk_map_order x_order, y_order;
  float *x_maps, *y_maps, *gradient;  // in the scratch, followed by the offsets
  int32_t *offsets;
  int64_t row_floats;  // of a map of x

  cvk_point first;  // output of the present band
  int64_t rows, columns, y_row_floats;
} band_walk;

// Where each term of a sum finds its input, from the place of its output in the group's first map.
static void list_offsets(const band_walk *walk) {
  const cvk_shape *s = walk->task->shape;
  const cvk_planar_blocking *b = walk->blocking;
  const cvk_axis *height = &s->axes[CVK_HEIGHT], *width = &s->axes[CVK_WIDTH];
  const int64_t period = cvk_output_period(width), taps = cvk_taps(s);
  int32_t *next = walk->offsets;
  for (int64_t d = 0; d < s->axes[CVK_DEPTH].kernel; d++)
    for (int64_t i = 0; i < height->kernel; i++) {
      int64_t at = (d * b->x_rows + i * height->dilation / b->row_period) * walk->row_floats;
      for (int64_t j = 0, strand = 0; j < width->kernel; j++) {
        *next++ = (int32_t)(at + strand * b->strand_floats);
        if (++strand == b->strands) strand = 0, at += period;
      }
    }
  for (int64_t k = taps; k < taps * s->in_channels; k++)
    walk->offsets[k] = walk->offsets[k - taps] + (int32_t)b->x_map_floats;
}

static void start_walk(const cvk_task *task, int64_t block_of_groups, band_walk *walk) {
  const cvk_shape *s = task->shape;
  const cvk_planar_blocking *b = task->blocking;
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  walk->task = task, walk->blocking = b, walk->maps = cvk_map_kernels_for(task->isa);
  walk->groups = cvk_block(s->groups, b->groups, block_of_groups);
  walk->x_order.channels = cvk_length(walk->groups) * s->in_channels;
  walk->x_order.step = width->stride * width->in_step, walk->x_order.map_floats = b->x_map_floats;
  walk->y_order.channels = cvk_length(walk->groups) * s->out_channels;
  walk->y_order.step = width->out_step, walk->y_order.map_floats = b->y_map_floats;
  walk->x_maps = task->scratch;
  walk->y_maps = walk->x_maps + walk->x_order.channels * b->x_map_floats;
  walk->gradient = walk->y_maps + walk->y_order.channels * b->y_map_floats;
  walk->offsets =
      (int32_t *)(walk->gradient + (task->dy ? walk->y_order.channels * cvk_filter_size(s) : 0));
  walk->row_floats = b->strands * b->strand_floats;
  cvk_prepare_to_sort(&walk->x_order, s->in_pitch, cvk_isa_lanes(task->isa));
  list_offsets(walk);
}

static void enter_band(band_walk *walk, int64_t index) {
  const cvk_shape *s = walk->task->shape;
  const cvk_planar_blocking *b = walk->blocking;
  const cvk_box bands = cvk_planar_bands(s, b);
  cvk_point *first = &walk->first;
  *first = cvk_point_at(&bands, index);
  first->at[CVK_HEIGHT] *= b->rows, first->at[CVK_WIDTH] *= b->columns;
  walk->rows = cvk_min(b->rows, s->axes[CVK_HEIGHT].output - first->at[CVK_HEIGHT]);
  walk->columns = cvk_min(b->columns, s->axes[CVK_WIDTH].output - first->at[CVK_WIDTH]);
  walk->y_row_floats = cvk_round_up(walk->columns, cvk_isa_lanes(walk->task->isa));
}

// Strand t starts with the input of tap t. Maps are written in order, since each strand's last
// vector may spill into the next strand.
static void sort_inputs(const band_walk *walk) {
  const cvk_shape *s = walk->task->shape;
  const cvk_planar_blocking *b = walk->blocking;
  const cvk_axis *depth = &s->axes[CVK_DEPTH], *height = &s->axes[CVK_HEIGHT],
                 *width = &s->axes[CVK_WIDTH];
  const float *x = walk->task->source + walk->groups.begin * s->in_channels;
  const int64_t rows = b->x_rows - (b->rows - walk->rows) * height->stride / b->row_period;
  const int64_t pixels = walk->y_row_floats + cvk_strand_halo(width);
  cvk_point in = {.image = walk->first.image};
  for (int64_t d = 0; d < depth->kernel; d++)
    for (int64_t row = 0; row < rows; row++)
      for (int64_t t = 0; t < b->strands; t++) {
        in.at[CVK_DEPTH] = cvk_reads(depth, walk->first.at[CVK_DEPTH], d);
        in.at[CVK_HEIGHT] = cvk_reads(height, walk->first.at[CVK_HEIGHT], 0) + row * b->row_period;
        in.at[CVK_WIDTH] = cvk_reads(width, walk->first.at[CVK_WIDTH], t);
        const cvk_range real = cvk_inside(in.at[CVK_WIDTH], width->stride, pixels, width->input);
        in.at[CVK_WIDTH] += real.begin * width->stride;
        const cvk_box inputs = cvk_input_box(s);
        const bool exists = cvk_box_holds(&inputs, &in);
        walk->maps->sort(
            &walk->x_order, exists ? x + cvk_in_pixel(s, &in) * s->in_pitch : NULL, s->in_pitch,
            exists ? real : (cvk_range){0, 0}, pixels,
            walk->x_maps + (d * b->x_rows + row) * walk->row_floats + t * b->strand_floats);
      }
}

// Runs the kernel on each tile of outputs in each group. Long sums are added up in blocks.
static void multiply_maps(const band_walk *walk, float *w) {
  const cvk_shape *s = walk->task->shape;
  const cvk_planar_blocking *b = walk->blocking;
  const cvk_even_tiles tiles = cvk_cut_evenly(s->out_channels, CVK_PLANAR_OUTPUTS);
  const int64_t terms = cvk_filter_size(s);
  cvk_planar_product p = {
      .rows = walk->rows,
      .columns = walk->columns,
      .x_row_floats = s->axes[CVK_HEIGHT].stride / b->row_period * walk->row_floats,
      .y = walk->y_maps,
      .y_map_floats = b->y_map_floats};
  p.w = w;
  for (int64_t g = 0; g < cvk_length(walk->groups); g++)
    for (int64_t i = 0; i < tiles.count; i++, p.y += p.outputs * b->y_map_floats)
      for (int64_t k = 0; k < terms; k += p.terms, p.w += p.terms * p.outputs) {
        p.x = walk->x_maps + g * s->in_channels * b->x_map_floats;
        p.outputs = cvk_height_of(tiles, i), p.adds = k > 0;
        p.offsets = walk->offsets + k, p.terms = cvk_min(CVK_LONGEST_CHAIN, terms - k);
        b->kernel(&p);
      }
}

// The first pixel of y in a row of the band.
static int64_t pixel_of_row(const band_walk *walk, int64_t row) {
  const cvk_shape *s = walk->task->shape;
  return cvk_out_pixel(s, &walk->first) + row * s->axes[CVK_HEIGHT].out_step;
}

static void planar_forward(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_planar_blocking *b = task->blocking;
  const int64_t blocks = cvk_ceil_div(s->groups, b->groups);
  const cvk_range bands =
      cvk_share(cvk_planar_band_count(s, b), task->work->tasks / blocks, task->index / blocks);
  band_walk walk;
  start_walk(task, task->index % blocks, &walk);
  const int64_t channel = walk.groups.begin * s->out_channels;
  const cvk_output y = cvk_output_from(task->result, 0, channel);
  cvk_prepare_to_interleave(&walk.y_order, &y, cvk_isa_lanes(task->isa));

  for (int64_t i = bands.begin; i < bands.end; i++) {
    enter_band(&walk, i);
    cvk_switch_activity(task->watch, CVK_PACKING);
    sort_inputs(&walk);
    cvk_switch_activity(task->watch, CVK_PRODUCTS);
    multiply_maps(&walk, (float *)task->packed + channel * cvk_filter_size(s));
    cvk_switch_activity(task->watch, CVK_PACKING);
    for (int64_t row = 0; row < walk.rows; row++) {
      const cvk_output pixels = cvk_output_from(y, pixel_of_row(&walk, row), 0);
      walk.maps->interleave(&walk.y_order, walk.y_maps + row * walk.y_row_floats, walk.columns,
                            &pixels);
    }
  }
}

// Adds up each map of dy: its vectors first, and then their lanes.
static void add_to_dbias(const band_walk *walk, float *dbias) {
  const int64_t lanes = cvk_isa_lanes(walk->task->isa);
  for (int64_t c = 0; c < walk->y_order.channels; c++) {
    float sums[CVK_LINE_FLOATS], total = 0;
    const cvk_summands vectors = {walk->y_maps + c * walk->blocking->y_map_floats,
                                  walk->rows * walk->y_row_floats / lanes, lanes, .pitch = lanes};
    cvk_add_rows_for(walk->task->isa)(&vectors, false, sums);
    for (int64_t i = 0; i < lanes; i++) total += sums[i];
    dbias[c] += total;
  }
}

// The gradient is summed in the scratch, in the packed order, and then unpacked.
static void planar_backward_weights(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_range bands =
      cvk_share(cvk_planar_band_count(s, task->blocking), task->work->k_splits, task->k_split);
  band_walk walk;
  start_walk(task, task->index, &walk);
  cvk_prepare_to_sort(&walk.y_order, s->out_pitch, cvk_isa_lanes(task->isa));
  const int64_t channel = walk.groups.begin * s->out_channels, channels = walk.y_order.channels;
  memset(walk.gradient, 0, (size_t)(channels * cvk_filter_size(s)) * sizeof(float));
  if (task->dbias) memset(task->dbias + channel, 0, (size_t)channels * sizeof(float));

  for (int64_t i = bands.begin; i < bands.end; i++) {
    enter_band(&walk, i);
    cvk_switch_activity(task->watch, CVK_PACKING);
    sort_inputs(&walk);
    for (int64_t row = 0; row < walk.rows; row++)
      walk.maps->sort(&walk.y_order, task->dy + pixel_of_row(&walk, row) * s->out_pitch + channel,
                      s->out_pitch, (cvk_range){0, walk.columns}, walk.columns,
                      walk.y_maps + row * walk.y_row_floats);
    cvk_switch_activity(task->watch, CVK_PRODUCTS);
    multiply_maps(&walk, walk.gradient);
    if (task->dbias) add_to_dbias(&walk, task->dbias + channel);
  }
  move_planar_weights(s, walk.groups, false, walk.gradient, task->result.data);
}

static bool planar_accepts(const cvk_shape *layer, cvk_pass pass, const cvk_target *target,
                           cvk_reason *needs) {
  (void)target;
  cvk_shape s = *layer;  // with the channels that the pass reads and writes
  if (pass == CVK_BACKWARD_DATA)
    s.in_channels = layer->out_channels, s.out_channels = layer->in_channels;
  if (s.out_channels >= CVK_LINE_FLOATS)
    return cvk_decline(needs, "groups that write fewer than %d channels, not %" PRId64,
                       CVK_LINE_FLOATS, s.out_channels);
  return cvk_planar_band_fits(&s) ||
         cvk_decline(needs, "fewer channels, or a kernel that reaches less far");
}

const cvk_strategy cvk_planar = {
    .name = "planar",
    .accepts = planar_accepts,
    .forward = &(const cvk_method){cvk_plan_planar_forward, pack_planar, .run = planar_forward},
    .backward_weights =
        &(const cvk_method){cvk_plan_planar_gradient, .run = planar_backward_weights},
};
