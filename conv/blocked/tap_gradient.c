// The weight gradient of a narrow layer, where packing x and dy would cost as much as multiplying
// them. Each tap is a matrix product of its own, which reads both where they lie:
//
//   dw[co, tap, ci] = sum over the pixels at which the tap is real of  dy[pixel, co] * x[.., ci]
//
// The microkernel's k is the pixels, and a segment is those of one row. Its B is read in vectors of
// channels, and is whichever of x and dy fills them better. If that is dy, the product is dw
// transposed, and is summed in the scratch.
#include "conv/blocked/tap_gradient.h"

#include "conv/blocked/blocked.h"
#include "core/memory.h"
#include "gemm/loops.h"
#include "gemm/sum.h"

// A task, and the block of pixels that it has come to.
typedef struct {
  const cvk_task *task;
  const cvk_tap_blocking *blocking;
  cvk_range groups, pixels;
  cvk_tap_rows *lists;  // these three are in the scratch
  float *packed_dy, *transposed;
  cvk_prefetch prefetch;
} tap_walk;

static void add_segment(const tap_walk *walk, cvk_tap_rows *list, int64_t x_pixel, int64_t dy_pixel,
                        int64_t length) {
  const cvk_shape *s = walk->task->shape;
  const int64_t stride = s->axes[CVK_WIDTH].stride;
  if (list->count == 0) list->first_x = x_pixel;
  x_pixel -= list->first_x;
  list->rows[list->count++] =
      walk->blocking->transposes
          ? (cvk_segment){x_pixel * s->in_pitch, dy_pixel, length}
          : (cvk_segment){dy_pixel * s->out_pitch, stride > 1 ? x_pixel / stride : x_pixel, length};
}

static void list_rows(const tap_walk *walk) {
  const cvk_shape *s = walk->task->shape;
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const cvk_box outputs = cvk_output_box(s), taps = cvk_kernel_box(s);
  const int64_t pixels = cvk_length(walk->pixels);
  for (int64_t t = 0; t < cvk_taps(s); t++) walk->lists[t].count = walk->lists[t].first_x = 0;
  if (cvk_is_pointwise(s)) {
    add_segment(walk, walk->lists, walk->pixels.begin, 0, pixels);
    return;
  }
  cvk_point row = cvk_point_at(&outputs, walk->pixels.begin);
  for (int64_t done = 0, length; done < pixels; done += length) {
    length = cvk_min(pixels - done, width->output - row.at[CVK_WIDTH]);
    cvk_tap_rows *list = walk->lists;
    for (cvk_point tap = {0}; tap.image == 0; cvk_advance(&taps, &tap), list++) {
      const cvk_range real = cvk_inside(cvk_reads(width, row.at[CVK_WIDTH], tap.at[CVK_WIDTH]),
                                        width->stride, length, width->input);
      cvk_point first = row;
      first.at[CVK_WIDTH] += real.begin;
      const int64_t read = cvk_length(real) > 0 ? cvk_pixel_read(s, &first, &tap) : -1;
      if (read >= 0) add_segment(walk, list, read, done + real.begin, cvk_length(real));
    }
    row.at[CVK_WIDTH] = width->output - 1;
    cvk_advance(&outputs, &row);
  }
}

// Loop 2: adds the product of `rows` channels at `a` and of `b` to `c`.
static void multiply_tap(tap_walk *walk, cvk_microtile *tile, const float *a, int64_t rows,
                         const cvk_panels *b, int64_t columns, cvk_output c) {
  const cvk_microkernel *kernel = &walk->blocking->kernel;
  c = cvk_output_for_block(c, false, false);
  tile->epilogue = &c.epilogue;
  for (int64_t ir = 0; ir < rows; ir += tile->rows) {
    tile->rows = cvk_first_height(rows - ir, kernel->mr);
    for (int r = 0; r < tile->rows; r++)
      tile->a[r] = a + ir + r, cvk_point_row_at(&tile->c, r, &c, ir + r);
    cvk_prefetch *p = &walk->prefetch;
    if (p->taken < p->count && p->cursor.at >= (uintptr_t)p->jumps[p->taken].row)
      p->cursor = p->jumps[p->taken++].to;
    cvk_multiply_tile_row(kernel, tile, b, columns);
  }
  tile->epilogue = NULL;
}

static void multiply_group(tap_walk *walk, int64_t group) {
  const cvk_task *task = walk->task;
  const cvk_shape *s = task->shape;
  const cvk_microkernel *kernel = &walk->blocking->kernel;
  const int64_t in = s->in_channels, out = s->out_channels;
  const int64_t x_step = s->axes[CVK_WIDTH].stride * s->in_pitch;
  const float *dy = task->dy + walk->pixels.begin * s->out_pitch + group * out;
  cvk_panels of_dy = cvk_panels_in_place(dy, s->out_pitch, kernel->nr);
  if (walk->blocking->transposes && out % kernel->lanes != 0) {
    const cvk_pack_target to = cvk_float_panels(walk->packed_dy, kernel->nr, CVK_TAP_PIXELS);
    cvk_float_packer(task->isa)->pack((cvk_matrix){dy, s->out_pitch, 1}, cvk_length(walk->pixels),
                                      out, to);
    of_dy = cvk_panels_of(to);
  }
  cvk_microtile tile;
  tile.a_step = walk->blocking->transposes ? x_step : s->out_pitch, tile.prefetch = &walk->prefetch;
  for (int64_t t = 0; t < cvk_taps(s); t++) {
    tile.segments = walk->lists[t].rows, tile.segment_count = walk->lists[t].count;
    if (tile.segment_count == 0) continue;
    const float *x = task->source + walk->lists[t].first_x * s->in_pitch + group * in;
    const cvk_panels of_x = cvk_panels_in_place(x, x_step, kernel->nr);
    const int64_t row = (group - walk->groups.begin) * cvk_filter_size(s) + t * in;
    if (walk->blocking->transposes)
      multiply_tap(walk, &tile, x, in, &of_dy, out,
                   (cvk_output){walk->transposed + row * out, .pitch = out});
    else
      multiply_tap(
          walk, &tile, dy, out, &of_x, in,
          (cvk_output){task->result.data + group * s->w_group + t * in, .pitch = s->w_out});
  }
}

// The tiles of a block fetch the x of the next, and then its dy. A jump's `row` is here the address
// at which it is taken.
static void plan_tap_prefetch(tap_walk *walk) {
  const cvk_task *task = walk->task;
  const cvk_shape *s = task->shape;
  const cvk_axis *height = &s->axes[CVK_HEIGHT];
  const int64_t per_output = cvk_ceil_div(s->in_image, s->out_image);
  const int64_t x_bytes = CVK_TAP_PIXELS * per_output * s->in_pitch * CVK_FLOAT_BYTES;
  const int64_t dy_bytes = CVK_TAP_PIXELS * s->out_pitch * CVK_FLOAT_BYTES;
  const int64_t next_x =
      (int64_t)((double)walk->pixels.end * (double)s->in_image / (double)s->out_image) +
      (cvk_reads(height, 0, height->kernel) - height->stride) * height->in_step;
  cvk_cursor cursor =
      cvk_cursor_over(NULL, x_bytes + dy_bytes,
                      cvk_length(walk->groups) * walk->blocking->group_tiles, CVK_TAP_PIXELS);
  cvk_prefetch *p = &walk->prefetch;
  p->c_ahead = p->taken = p->count = 0;
  cursor.at = cvk_address_of(task->source, next_x * s->in_pitch), p->cursor = cursor;
  cursor.at = cvk_address_of(task->dy, walk->pixels.end * s->out_pitch);
  cvk_add_jump(p, (int64_t)(p->cursor.at + (uintptr_t)x_bytes), cursor);
}

void cvk_run_tap_gradient(const cvk_task *task, const cvk_tap_blocking *b) {
  const cvk_shape *s = task->shape;
  const cvk_range pixels = cvk_share(cvk_out_pixels(s), task->work->k_splits, task->k_split);
  tap_walk walk = {task, b, .groups = cvk_share(s->groups, task->work->tasks, task->index)};
  const int64_t out = s->out_channels, filter = cvk_filter_size(s);
  const int64_t channel = walk.groups.begin * out, channels = cvk_length(walk.groups) * out;
  walk.packed_dy = task->scratch;
  walk.lists = (cvk_tap_rows *)(walk.packed_dy + CVK_TAP_PIXELS * cvk_round_up(out, b->kernel.nr));
  walk.transposed = cvk_align(walk.lists + cvk_taps(s));
  float *dw = task->result.data + channel * filter;
  memset(b->transposes ? walk.transposed : dw, 0, (size_t)(channels * filter) * sizeof(float));

  const int64_t kc = cvk_even_block(cvk_length(pixels), CVK_TAP_PIXELS, 1);
  for (int64_t pc = pixels.begin; pc < pixels.end; pc += kc) {
    walk.pixels = cvk_block_at(pc, kc, pixels.end);
    list_rows(&walk);
    plan_tap_prefetch(&walk);
    const cvk_summands dy = {task->dy + pc * s->out_pitch + channel, cvk_length(walk.pixels),
                             channels, .pitch = s->out_pitch};
    if (task->dbias) cvk_add_rows_for(task->isa)(&dy, pc > pixels.begin, task->dbias + channel);
    for (int64_t g = walk.groups.begin; g < walk.groups.end; g++) multiply_group(&walk, g);
  }
  for (int64_t c = 0; c < channels && b->transposes; c++) {
    const float *column = walk.transposed + c / out * filter * out + c % out;
    for (int64_t k = 0; k < filter; k++) dw[c * filter + k] = column[k * out];
  }
}
