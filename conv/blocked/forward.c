// Blocked direct convolution, or implicit GEMM: a matrix product whose A is never written down.
//
//   y[pixel, co] = sum over k = (tap, ci) of  x[the pixel's corner + where k lies] * w[k, co]
//
// A pixel's corner is the first input that it reads. Channels lie innermost (NHWC), so the inputs
// under one row of the kernel are one contiguous segment of x. The microkernel reads the segments
// in place, and its sums stay in registers across all of them.
//
// These are the loops of gemm/loops.h. A task is a step of loop 5, the weights are packed already,
// and loop 3 steps through regions (core/regions.h), so that no tile meets the padding. A tile is
// any few pixels of one region, across the ends of rows and of images. A pointwise layer has one
// region and one segment, and is plain GEMM.
#include "conv/blocked/blocked.h"
#include "conv/strategies.h"
#include "core/regions.h"
#include "gemm/loops.h"
#include "gemm/lowering/segments.h"

// One block of weights, which stays in L2 while the task's pixels pass by it.
typedef struct {
  const cvk_task *task;
  const cvk_microkernel *kernel;
  cvk_task_share share;
  cvk_range depth;  // its rows
  cvk_panels weights;
  cvk_output y;  // from the share's first channel on
  int64_t strip_tiles;
  cvk_prefetch prefetch;
  cvk_segment segments[CVK_MOST_SEGMENTS];
  cvk_microtile tile;
} weight_block;

// Walks through the pixels of a region. Along a row, both of its pixels move by fixed steps.
typedef struct {
  int64_t in, out;  // the first pixel that it reads, and its own
  int64_t left;     // in the row
} pixel_walk;

// Starts at `output`, and moves that on to the start of the region's next row.
CVK_INLINE pixel_walk start_row(const cvk_shape *s, const cvk_region *region, cvk_point *output) {
  const int64_t end = region->outputs.along[CVK_WIDTH].end;
  const pixel_walk walk = {cvk_first_pixel_read(s, output, &region->taps), cvk_out_pixel(s, output),
                           end - output->at[CVK_WIDTH]};
  output->at[CVK_WIDTH] = end - 1;
  cvk_advance(&region->outputs, output);
  return walk;
}

// Loop 1, once for each of the block's groups: usually just one. Their weights lie end to end.
CVK_INLINE void multiply_groups(weight_block *block, int64_t group_bytes) {
  const cvk_shape *s = block->task->shape;
  cvk_microtile *tile = &block->tile;
  cvk_epilogue *epilogue = &block->y.epilogue;
  const void *weights = block->weights.data;
  const float *bias = epilogue->bias;
  for (int64_t left = cvk_length(block->share.groups) - 1;; left--) {
    cvk_multiply_tile_row(block->kernel, tile, &block->weights, cvk_length(block->share.channels));
    if (left == 0) break;
    for (int r = 0; r < tile->rows; r++) {
      tile->a[r] += s->in_channels, tile->c.out[r] += s->out_channels;
      if (epilogue->addend) tile->c.addend[r] += s->out_channels;
    }
    if (bias) epilogue->bias += s->out_channels;
    block->weights.data = (const char *)block->weights.data + group_bytes;
  }
  block->weights.data = weights, epilogue->bias = bias;
}

static int64_t panels_of_share(const weight_block *block) {
  return cvk_ceil_div(cvk_length(block->share.channels), block->kernel->nr);
}

// Loops 1 and 2 for so many whole tiles of one row of pixels, whose x is at `a`.
static void multiply_strip_of_groups(weight_block *block, const float *a, int64_t pixel,
                                     int64_t tiles, int64_t group_bytes) {
  const cvk_shape *s = block->task->shape;
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  cvk_output y = cvk_output_from(block->y, pixel, 0);
  y.pitch *= width->out_step, y.epilogue.addend_pitch *= width->out_step;
  cvk_strip strip = {.tiles = tiles,
                     .a = a,
                     .a_pitch = width->stride * width->in_step * s->in_pitch,
                     .segments = block->segments,
                     .segment_count = block->tile.segment_count,
                     .c = &y,
                     .ahead = &block->prefetch.cursor};
  cvk_panels weights = block->weights;
  for (int64_t left = cvk_length(block->share.groups) - 1;; left--) {
    cvk_multiply_strips(block->kernel, &strip, &weights, cvk_length(block->share.channels));
    if (left == 0) break;
    strip.a += s->in_channels, y = cvk_output_from(y, 0, s->out_channels);
    weights.data = (const char *)weights.data + group_bytes;
  }
}

// Loop 2, over the share's pixels in one region.
static void convolve_region(weight_block *block, const cvk_region *region) {
  const cvk_shape *s = block->task->shape;
  const cvk_range pixels = cvk_overlap(block->share.pixels, region->pixels);
  cvk_microtile *tile = &block->tile;
  cvk_segment *segments = block->segments;
  const int64_t count = cvk_list_segments(s, &region->taps, block->depth, segments);
  const bool is_last = block->y.epilogue.clamps || block->y.epilogue.activator;
  if (count == 0 && block->depth.begin > 0 && !is_last) return;  // nothing to add
  tile->segments = segments, tile->segment_count = count;
  const float *x = block->task->source + block->share.groups.begin * s->in_channels;
  const int64_t in_pitch = count > 0 ? s->in_pitch : 0;  // a pixel that reads nothing has no corner
  // Only the last segment is worth prefetching: the row of pixels above has read the others.
  const int64_t newest = count > 0 ? segments[count - 1].a : 0;
  const int64_t group_bytes = panels_of_share(block) * block->weights.panel_bytes;
  const int64_t mr = block->kernel->mr, strip_rows = count > 0 ? block->strip_tiles * mr : 0;

  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const int64_t in_step = width->stride * width->in_step, out_step = width->out_step;
  cvk_point next_row = cvk_point_at(&region->outputs, pixels.begin - region->pixels.begin);
  pixel_walk pixel = start_row(s, region, &next_row);
  if (cvk_is_pointwise(s)) pixel.left = cvk_length(pixels) + 1;  // all its rows are one
  for (int64_t ir = pixels.begin, rows; ir < pixels.end; ir += rows) {
    const int64_t left = pixels.end - ir, in_line = cvk_min(strip_rows, cvk_min(pixel.left, left));
    if (in_line >= mr) {
      const pixel_walk first = pixel;
      rows = in_line / mr * mr;
      pixel.in += rows * in_step, pixel.out += rows * out_step;
      if ((pixel.left -= rows) == 0) pixel = start_row(s, region, &next_row);
      cvk_prefetch_for_row(&block->prefetch, ir, cvk_address_of(x, pixel.in * in_pitch + newest));
      multiply_strip_of_groups(block, x + first.in * in_pitch, first.out, rows / mr, group_bytes);
      continue;
    }
    rows = tile->rows = cvk_first_height(left, mr);
    for (int r = 0; r < rows; r++) {
      tile->a[r] = x + pixel.in * in_pitch;
      cvk_point_row_at(&tile->c, r, &block->y, pixel.out);
      pixel.in += in_step, pixel.out += out_step;
      if (--pixel.left == 0) pixel = start_row(s, region, &next_row);
    }
    cvk_prefetch_for_row(&block->prefetch, ir, cvk_address_of(x, pixel.in * in_pitch + newest));
    multiply_groups(block, group_bytes);
  }
}

// The block of weights that this thread will probably need after this one.
static cvk_pack_target following_weights(const weight_block *block) {
  const cvk_task *task = block->task;
  const cvk_weight_packing *w = task->blocking;
  const cvk_range groups = block->share.groups, channels = block->share.channels;
  if (block->depth.end < w->k)
    return cvk_weight_block(w, task->packed, groups.begin,
                            cvk_block_at(block->depth.end, w->kc, w->k), channels.begin);
  const cvk_range top = cvk_block(w->k, w->kc, 0);
  if (channels.end < w->n)
    return cvk_weight_block(w, task->packed, groups.begin, top, channels.end);
  return cvk_weight_block(w, task->packed, groups.end % task->shape->groups, top, 0);
}

// Each row of tiles prefetches the x of the next. If the weights come from beyond L2, the last few
// rows prefetch their next block instead; but not a lone row, which reads as fast as they can come.
static cvk_prefetch plan_blocked_prefetch(const weight_block *block, bool streams_weights) {
  enum { FETCHING_ROWS = 12 };  // 4 could ask for a whole block, but memory is not that fast
  const cvk_shape *s = block->task->shape;
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const int64_t mr = block->kernel->mr, kc = cvk_length(block->depth);
  const int64_t groups = cvk_length(block->share.groups), across = groups * panels_of_share(block);
  const int64_t pixels = cvk_length(block->share.pixels);
  cvk_prefetch p = {
      .cursor = cvk_cursor_over_rows(mr, width->stride * s->in_pitch, groups * kc, across, kc),
      .c_ahead = mr * width->out_step * s->out_pitch};
  if (streams_weights && pixels > mr) {
    const int64_t fetching = cvk_min(pixels, FETCHING_ROWS * mr);
    const cvk_pack_target next = following_weights(block);
    cvk_add_jump(&p, block->share.pixels.end - fetching,
                 cvk_cursor_over(next.data, across * next.panel_bytes,
                                 cvk_ceil_div(fetching, mr) * across, kc));
  }
  return p;
}

static void blocked_forward(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_blocked_blocking *b = task->blocking;
  const cvk_weight_packing *w = &b->weights;
  const cvk_task_share share = cvk_share_of_task(s, &w->kernel, b->shares, task->index);
  const cvk_output y =
      cvk_output_from(task->result, 0, share.groups.begin * s->out_channels + share.channels.begin);
  const cvk_region first_region = cvk_region_of(s, share.pixels.begin);
  weight_block block;
  block.task = task, block.kernel = &w->kernel, block.share = share;
  block.tile.a_step = 1, block.tile.epilogue = &block.y.epilogue;
  block.tile.prefetch = &block.prefetch;
  block.strip_tiles = cvk_blocked_strip_tiles(b, share);

  for (int64_t pc = 0; pc < w->k; pc += w->kc) {  // 4: the weights stay in L2
    block.depth = cvk_block_at(pc, w->kc, w->k);
    block.weights = cvk_panels_of(
        cvk_weight_block(w, task->packed, share.groups.begin, block.depth, share.channels.begin));
    block.y = cvk_output_for_block(y, pc == 0, block.depth.end == w->k);
    block.prefetch = plan_blocked_prefetch(&block, b->streams_weights);
    for (cvk_region region = first_region;; cvk_next_region(s, &region)) {  // 3: so does x
      convolve_region(&block, &region);
      if (region.pixels.end >= share.pixels.end) break;
    }
  }
}

const cvk_strategy cvk_blocked = {
    .name = "blocked",
    .multiplies_matrices = true,
    .forward = &(const cvk_method){.plan = cvk_plan_blocked,
                                   .pack = cvk_pack_weights,
                                   .packs_oihw = cvk_weights_may_be_oihw,
                                   .run = blocked_forward,
                                   .activates = true},
    .backward_weights = &cvk_blocked_weight_gradient,
};
