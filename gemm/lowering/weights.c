// Packing a convolution's weights as the B of a matrix product.
#include "gemm/lowering/weights.h"

#include "gemm/lowering/oihw.h"

// Enough for long reads when the output channels are contiguous. Floats that are to be packed again
// must stay in L2.
static int64_t panels_per_task(const cvk_weight_packing *w) { return w->kernel.format ? 2 : 8; }

cvk_weight_packing cvk_plan_weight_packing(const cvk_request *request, const cvk_shape *s,
                                           int64_t most_kc, cvk_schedule *schedule) {
  const cvk_target *target = request->target;
  cvk_weight_packing w = {.k = cvk_filter_size(s), .n = s->out_channels};
  w.kernel = cvk_choose_microkernel(target, (cvk_product_kind){w.n, w.k, request->arithmetic});
  // Whole taps where they fit, and never so many rows that one panel overflows a quarter of L2.
  most_kc = cvk_min(cvk_min(most_kc, CVK_LONGEST_CHAIN),
                    cvk_min(w.kernel.most_kc, target->l2 / 4 / cvk_row_bytes(&w.kernel)));
  w.kc = cvk_even_block(w.k, most_kc, s->in_channels <= most_kc ? s->in_channels : CVK_LINE_FLOATS);

  const int64_t panels = cvk_ceil_div(w.n, w.kernel.nr);
  cvk_division *work = &schedule->work;
  work->packed_bytes = s->groups * panels * cvk_all_blocks_bytes(&w);
  work->pack_tasks =
      s->groups * cvk_ceil_div(w.k, w.kc) * cvk_ceil_div(panels, panels_per_task(&w));
  const int64_t elements = s->groups * panels * w.kernel.nr * w.k;
  if (w.kernel.format) {
    w.to_floats = work->packed_bytes = cvk_round_up(work->packed_bytes, CVK_LINE_BYTES);
    work->spare_bytes = elements * CVK_FLOAT_BYTES;
  }
  const int64_t read_and_written =
      elements * CVK_FLOAT_BYTES + work->packed_bytes + work->spare_bytes;
  schedule->cost.pack_cycles = cvk_memory_cycles(target, (double)read_and_written) +
                               cvk_pack_columns_cycles(&w.kernel, (double)elements);
  schedule->cost.error = hypot(cvk_sum_error(w.k, w.kc), cvk_format_error(&w.kernel, w.kc));
  return w;
}

// Whether element k of a filter lies k floats after its first, as it does in OHWI.
static bool filter_is_contiguous(const cvk_shape *s) {
  int64_t expected = s->in_channels;
  for (int a = CVK_WIDTH; a >= 0; expected *= s->axes[a--].kernel)
    if (s->axes[a].kernel > 1 && s->axes[a].w_step != expected) return false;
  return s->w_in == 1;
}

// Where a block is packed as floats, which a format is then made from.
static cvk_pack_target float_block(const cvk_task *task, int64_t group, cvk_range depth,
                                   int64_t column) {
  cvk_weight_packing floats = *(const cvk_weight_packing *)task->blocking;
  floats.kernel = cvk_without_format(floats.kernel);
  return cvk_weight_block(&floats, (char *)task->packed + floats.to_floats, group, depth, column);
}

static void pack_in_format(const cvk_task *task, int64_t group, cvk_range depth,
                           cvk_range columns) {
  const cvk_weight_packing *w = task->blocking;
  cvk_pack_format(&w->kernel, cvk_panels_of(float_block(task, group, depth, columns.begin)),
                  cvk_length(depth), cvk_length(columns),
                  cvk_weight_block(w, task->packed, group, depth, columns.begin));
}

// Each tap's weights are a matrix of input by output channels. Often all taps are one matrix.
static void pack_from_ohwi(const cvk_task *task, int64_t group, cvk_range depth,
                           cvk_range columns) {
  const cvk_shape *s = task->shape;
  const cvk_weight_packing *w = task->blocking;
  const cvk_box taps = cvk_kernel_box(s);
  const bool contiguous = filter_is_contiguous(s);
  const cvk_pack_target block = float_block(task, group, depth, columns.begin);
  for (int64_t k = depth.begin, count; k < depth.end; k += count) {
    const cvk_point tap = cvk_point_at(&taps, k / s->in_channels);
    const int64_t channel = k % s->in_channels;
    count = contiguous ? depth.end - k : cvk_min(depth.end - k, s->in_channels - channel);
    const cvk_matrix of_tap = {task->source + group * s->w_group + cvk_tap_offset(s, &tap), s->w_in,
                               s->w_out};
    cvk_float_packer(task->isa)->pack(cvk_matrix_from(of_tap, channel, columns.begin), count,
                                      cvk_length(columns),
                                      cvk_panels_below(block, k - depth.begin));
  }
  if (w->kernel.format) pack_in_format(task, group, depth, columns);
}

// Packs every tap of some input channels, as many of those at a time as cross no block's border.
static void pack_from_oihw(const cvk_task *task, int64_t group, cvk_range channels,
                           cvk_range columns) {
  const cvk_shape *s = task->shape;
  const cvk_weight_packing *w = task->blocking;
  const int64_t nr = w->kernel.nr;
  const cvk_box taps = cvk_kernel_box(s);
  for (int64_t j = columns.begin; j < columns.end; j += nr)
    for (cvk_range some = channels; some.begin < channels.end;
         some = (cvk_range){some.end, channels.end}) {
      float *panels[CVK_MOST_OIHW_TAPS];
      int64_t k = some.begin;
      for (cvk_point tap = {0}; tap.image == 0; cvk_advance(&taps, &tap), k += s->in_channels) {
        const cvk_range depth = cvk_block(w->k, w->kc, k / w->kc);
        float *panel = float_block(task, group, depth, j).data;
        panels[cvk_tap_offset(s, &tap)] = panel + (k - depth.begin) * nr;
        some.end = cvk_min(some.end, some.begin + depth.end - k);
      }
      cvk_pack_oihw(task, group, some, cvk_block_at(j, nr, columns.end), panels, nr);
    }
}

// A format is made from whole blocks, and each of those has a part of every filter's taps.
static void pack_format_from_oihw(const cvk_task *task, int64_t group, cvk_range panels) {
  const cvk_weight_packing *w = task->blocking;
  for (int64_t panel = panels.begin; panel < panels.end; panel++) {
    const cvk_range columns = cvk_block(w->n, w->kernel.nr, panel);
    pack_from_oihw(task, group, (cvk_range){0, task->shape->in_channels}, columns);
    for (int64_t k = 0; k < w->k; k += w->kc)
      pack_in_format(task, group, cvk_block_at(k, w->kc, w->k), columns);
  }
}

// A task takes what lies together: a block of kc from OHWI, or a share of the I from OIHW, or
// under a format a share of its O.
void cvk_pack_weights(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_weight_packing *w = task->blocking;
  const int64_t nc = panels_per_task(w) * w->kernel.nr;
  const int64_t across = cvk_ceil_div(w->n, nc), down = cvk_ceil_div(w->k, w->kc);
  const cvk_range columns = cvk_block(w->n, nc, task->index % across);
  const int64_t block = task->index / across % down, group = task->index / across / down;
  if (cvk_has_oihw_weights(s) && w->kernel.format)
    pack_format_from_oihw(
        task, group,
        cvk_share(cvk_ceil_div(w->n, w->kernel.nr), across * down, task->index % (across * down)));
  else if (cvk_has_oihw_weights(s))
    pack_from_oihw(task, group, cvk_share(s->in_channels, down, block), columns);
  else
    pack_from_ohwi(task, group, cvk_block(w->k, w->kc, block), columns);
}
