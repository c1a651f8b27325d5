// Direct convolution of some of Winograd's tiles.
#include "winograd/direct.h"

#include <string.h>

#include "gemm/pack.h"
#include "gemm/segments.h"
#include "gemm/weights.h"

// The outputs of a few tiles: enough to pay for fetching the weights, or for visiting dw.
enum { BATCH_PIXELS = 288 };

typedef struct {
  cvk_box taps;     // those that read real input
  int64_t in, out;  // the pixel that the first of them reads, and its own
} direct_pixel;

typedef struct {
  direct_pixel pixels[BATCH_PIXELS];
  int64_t count;
  int64_t kinds[BATCH_PIXELS + 1];  // once they are sorted by their taps, where each kind starts
} pixel_batch;

// Takes the unsafe outputs of as many tiles off the list as fit. Returns whether there were any.
static bool take_batch(cvk_tile_list *list, pixel_batch *batch) {
  const cvk_tiling *t = list->tiling;
  const cvk_shape *s = t->shape;
  const int most = BATCH_PIXELS - cvk_patch_rows(t, t->outputs) * t->outputs;
  for (batch->count = 0; list->count > 0 && batch->count <= most; list->tiles++, list->count--) {
    const uint64_t unsafe = list->tiles->unsafe;
    cvk_point outputs[CVK_MOST_PLANES];
    const int count = unsafe ? cvk_outputs_of_tile(t, &list->tiles->first, outputs) : 0;
    for (const cvk_point *output = outputs; output < outputs + count; output++) {
      if (!(unsafe >> (output - outputs) & 1)) continue;
      direct_pixel *pixel = &batch->pixels[batch->count++];
      CVK_UNROLL
      for (int a = 0; a < CVK_AXES; a++)
        pixel->taps.along[a] = cvk_real_taps(&s->axes[a], output->at[a]);
      pixel->in = cvk_first_pixel_read(s, output, &pixel->taps);
      pixel->out = cvk_out_pixel(s, output);
    }
  }
  return batch->count > 0;
}

// Pixels that read the same taps can share a call of the microkernel, and multiply no padding. This
// moves all that are like the one at `first` up to it, and returns where they end.
static int64_t gather_alike(pixel_batch *batch, int64_t first) {
  direct_pixel *pixels = batch->pixels;
  int64_t end = first + 1;
  for (int64_t i = end; i < batch->count; i++) {
    if (memcmp(&pixels[i].taps, &pixels[first].taps, sizeof(cvk_box)) != 0) continue;
    if (i != end) {
      const direct_pixel other = pixels[end];
      pixels[end] = pixels[i], pixels[i] = other;
    }
    end++;
  }
  return end;
}

// A few taps of one block of terms of one panel, which stay in L2 while a batch passes by them.
typedef struct {
  const cvk_task *task;
  const float *x;  // at the block's first channel
  float *y;        // at the panel's
  cvk_point taps[CVK_MOST_TAPS * CVK_MOST_TAPS];
  cvk_range tap_range;
  int64_t terms, tap_rows;  // of the panel, for one tap; and from one tap to the next
  cvk_block_store store;
  cvk_strip strip;
} tap_panel;

static void multiply_alike(tap_panel *panel, const direct_pixel *pixels, int64_t count) {
  const cvk_shape *s = panel->task->shape;
  const cvk_microkernel *kernel = cvk_microkernel_for(panel->task->isa);
  cvk_strip strip = panel->strip;
  cvk_segment segments[CVK_MOST_TAPS * CVK_MOST_TAPS];
  strip.segments = segments, strip.store = panel->store.store;
  for (int64_t i = panel->tap_range.begin; i < panel->tap_range.end; i++)
    if (cvk_box_holds(&pixels->taps, &panel->taps[i]))
      segments[strip.segment_count++] =
          (cvk_segment){cvk_pixels_to_tap(s, &pixels->taps, &panel->taps[i]) * s->in_pitch,
                        i * panel->tap_rows, panel->terms};
  const int64_t in_pitch = strip.segment_count > 0 ? s->in_pitch : 0;  // else it points nowhere

  for (int64_t tiles = cvk_ceil_div(count, kernel->most_rows[strip.b.vectors]); tiles > 0;
       tiles--) {
    strip.rows = (int)cvk_ceil_div(count, tiles);
    for (int r = 0; r < strip.rows; r++, pixels++, count--) {
      strip.a[r] = panel->x + pixels->in * in_pitch;
      strip.to.out[r] = panel->y + pixels->out * s->out_pitch;
      if (strip.store.adds)
        strip.to.addend[r] = panel->store.addend + pixels->out * panel->store.addend_pitch;
    }
    kernel->multiply(&strip);
  }
}

// Adds one block of terms to the batch's outputs, in the panel that starts at channel `k`.
static void add_block_to_y(const cvk_task *task, const cvk_tile_list *list,
                           const pixel_batch *batch, const cvk_weight_layout *w, int64_t block,
                           int64_t k) {
  const cvk_shape *s = task->shape;
  const cvk_term_block terms = cvk_term_block_at(list->tiling, task->schedule->block_terms, block);
  const int64_t channel = list->group * s->out_channels + k, taps = list->tiling->piece_taps;
  tap_panel panel;
  panel.task = task, panel.y = task->result + channel;
  panel.x = task->source + list->group * s->in_channels + terms.channels.begin;
  panel.terms = cvk_length(terms.channels), panel.tap_rows = w->tap_floats / w->width;
  for (int i = 0; i < taps; i++)
    (void)cvk_tap_of_piece(list->tiling, &terms.outer_tap, i, &panel.taps[i]);
  const float *b = task->operand + w->taps +
                   (cvk_first_block(w, list->group, k) + block) * w->tap_block_floats +
                   k % w->chunk_channels * panel.terms;
  panel.strip = (cvk_strip){.a_step = 1,
                            .b = {b, task->schedule->vectors, w->width, 0},
                            .columns = cvk_min(w->width, s->out_channels - k),
                            .prefetch.first = (uintptr_t)b};  // nothing new

  const int64_t taps_at_once = cvk_even_block(taps, CVK_LONGEST_CHAIN / panel.terms, 1);
  for (int64_t i = 0; i * taps_at_once < taps; i++) {
    panel.tap_range = cvk_block(taps, taps_at_once, i);
    panel.store =
        cvk_store_for_block(task, block == 0 && i == 0,
                            block == w->term_blocks - 1 && panel.tap_range.end == taps, channel);
    for (const int64_t *start = batch->kinds; *start < batch->count; start++)
      multiply_alike(&panel, batch->pixels + start[0], start[1] - start[0]);
  }
}

void cvk_direct_forward(const cvk_task *task, cvk_tile_list list, const cvk_weight_layout *weights,
                        cvk_range channels) {
  pixel_batch batch;
  cvk_turn_to(task->watch, CVK_PRODUCTS);
  while (take_batch(&list, &batch)) {
    batch.kinds[0] = 0;
    for (int64_t *start = batch.kinds; *start < batch.count; start++)
      start[1] = gather_alike(&batch, *start);
    for (int64_t k = channels.begin; k < channels.end; k += weights->width)
      for (int64_t block = 0; block < weights->term_blocks; block++)
        add_block_to_y(task, &list, &batch, weights, block, k);
  }
}

static void gather_dy(const cvk_task *task, const pixel_batch *batch, const float *dy,
                      int64_t channels, cvk_pack_target to) {
  const float *rows[BATCH_PIXELS];
  for (int64_t i = 0; i < batch->count; i++)
    rows[i] = dy + batch->pixels[i].out * task->shape->out_pitch;
  cvk_packer_for(task->isa)->gather(rows, batch->count, (cvk_range){0, channels}, to);
}

// Packs what one tap of each pixel reads, or zeros in the padding.
static void gather_tap(const cvk_task *task, const pixel_batch *batch, const cvk_point *tap,
                       const float *x, int64_t channels, cvk_pack_target to) {
  const cvk_shape *s = task->shape;
  const float *rows[BATCH_PIXELS];
  for (int64_t i = 0; i < batch->count; i++) {
    const direct_pixel *p = &batch->pixels[i];
    rows[i] = cvk_box_holds(&p->taps, tap)
                  ? x + (p->in + cvk_pixels_to_tap(s, &p->taps, tap)) * s->in_pitch
                  : NULL;
  }
  cvk_packer_for(task->isa)->gather(rows, batch->count, (cvk_range){0, channels}, to);
}

// For each tap, dw[k, c] is the sum over pixels of dy[pixel, k] * x[what the tap reads, c]. A tile
// has more points than outputs, so its pixels fit the scratch that its planes would have taken.
static void add_batch_to_dw(const cvk_task *task, const cvk_tiling *tiling,
                            const pixel_batch *batch, const cvk_gradient_share *share, bool first) {
  const cvk_shape *s = task->shape;
  const cvk_schedule *schedule = task->schedule;
  const int64_t width = (int64_t)schedule->vectors * cvk_isa_lanes(task->isa);
  const cvk_pack_target x = {task->scratch, width, width * batch->count};
  const cvk_pack_target dy = {
      x.data + cvk_round_up(schedule->block_terms * batch->count, CVK_LINE_FLOATS), CVK_D_PANEL,
      CVK_D_PANEL * batch->count};
  const int64_t k = share->out_channels.begin;
  cvk_block_product product = {
      .kernel = cvk_microkernel_for(task->isa),
      .rows = cvk_length(share->out_channels),
      .terms = batch->count,
      .a = {dy.data, 1, CVK_D_PANEL, CVK_D_PANEL, dy.panel_stride},
      .b = {x.data, schedule->vectors, width, x.panel_stride},
      .c_pitch = s->w_out,
  };
  gather_dy(task, batch, task->operand + share->group * s->out_channels + k, product.rows, dy);
  for (int64_t block = share->term_blocks.begin; block < share->term_blocks.end; block++) {
    const cvk_term_block terms = cvk_term_block_at(tiling, schedule->block_terms, block);
    const int64_t c = terms.channels.begin;
    product.columns = cvk_length(terms.channels);
    for (int i = 0; i < tiling->piece_taps; i++) {
      cvk_point tap;
      if (!cvk_tap_of_piece(tiling, &terms.outer_tap, i, &tap)) continue;
      gather_tap(task, batch, &tap, task->source + share->group * s->in_channels + c,
                 product.columns, x);
      product.c =
          task->result + share->group * s->w_group + k * s->w_out + cvk_tap_offset(s, &tap) + c;
      if (!first) cvk_add_to_c(&product);
      cvk_multiply_block(&product);
    }
  }
}

void cvk_direct_gradient(const cvk_task *task, cvk_tile_list list, const cvk_gradient_share *share,
                         bool first) {
  pixel_batch batch;
  cvk_turn_to(task->watch, CVK_PRODUCTS);
  for (; take_batch(&list, &batch); first = false)
    add_batch_to_dw(task, list.tiling, &batch, share, first);
}
