// Packing the weights for Winograd convolution.
#include "winograd/weights.h"

#include <string.h>

#include "gemm/pack.h"
#include "gemm/sum.h"
#include "gemm/weights.h"
#include "winograd/profile.h"

cvk_weight_layout cvk_lay_out_weights(const cvk_tiling *t, const cvk_schedule *s, cvk_isa isa) {
  const cvk_shape *shape = t->shape;
  cvk_weight_layout w = {.width = (int64_t)s->vectors * cvk_isa_lanes(isa),
                         .chunk_channels = s->chunk_channels,
                         .chunks = cvk_ceil_div(shape->out_channels, s->chunk_channels),
                         .term_blocks = cvk_term_blocks(t, s->block_terms)};
  w.panels = cvk_ceil_div(shape->out_channels, w.width);
  // Whole rows of a panel, so that one call of the microkernel can step from tap to tap; and an odd
  // number, for the reason that planes have.
  w.tap_floats = (s->block_terms * (s->chunk_channels / w.width) | 1) * w.width;
  w.tap_block_floats = cvk_round_up(t->piece_taps * w.tap_floats, CVK_LINE_FLOATS);
  w.block_floats = s->transforms_late ? w.tap_block_floats : t->planes * cvk_weight_plane_floats(s);
  w.totals_floats = cvk_totals_floats(t, w.term_blocks);
  w.profile_floats = cvk_profile_floats(t);

  const int64_t blocks = shape->groups * w.chunks * w.term_blocks;
  w.taps = s->transforms_late ? 0 : blocks * w.block_floats;
  w.totals = w.taps + blocks * w.tap_block_floats;
  w.profiles = w.totals + shape->groups * w.panels * w.totals_floats;
  w.end = cvk_profile_offset(&w, shape->groups);
  return w;
}

void cvk_transform_taps(const cvk_tiling *tiling, cvk_isa isa, const float *taps,
                        int64_t tap_stride, int64_t floats, float *planes, int64_t plane_stride) {
  cvk_tile_transform t = {
      .transform = CVK_TRANSFORM_W,
      .size = tiling->size,
      .channels = floats,  // no tap is absent, so there is no limit on them
      .patch = {0, (uint64_t)tiling->size.taps, 1, {0, tiling->size.taps}, {0, tiling->size.taps}},
      .planes = {.plane_stride = plane_stride},
      .in = taps,
      .pitch = tap_stride,
  };
  t.planes.data = planes;
  cvk_transform_kernel_for(isa)(&t);
}

bool cvk_winograd_takes_oihw(const cvk_shape *shape, const cvk_schedule *schedule) {
  const cvk_tiling tiling = cvk_tiling_of(shape, schedule->form);
  return cvk_volume(&tiling.outer_taps) == 1;
}

// Fills a panel for each tap of a piece. Taps past the kernel's end are zeros.
static void pack_taps(const cvk_task *task, const cvk_tiling *tiling, const cvk_weight_layout *w,
                      int64_t group, const cvk_term_block *terms, cvk_range columns, float *panel) {
  const cvk_shape *s = task->shape;
  const int64_t rows = cvk_length(terms->channels);
  float *oihw_panels[CVK_MOST_OIHW_TAPS];
  for (int i = 0; i < tiling->piece_taps; i++, panel += w->tap_floats) {
    cvk_point tap;
    const bool exists = cvk_tap_of_piece(tiling, &terms->outer_tap, i, &tap);
    if (!exists || cvk_length(columns) < w->width)
      memset(panel, 0, (size_t)(rows * w->width) * sizeof(float));
    if (!exists) continue;
    const int64_t offset = cvk_tap_offset(s, &tap);
    const cvk_matrix source = {task->source + group * s->w_group + offset, s->w_in, s->w_out};
    if (cvk_has_oihw_weights(s))
      oihw_panels[offset] = panel;
    else
      cvk_packer_for(task->isa)->pack(cvk_matrix_from(source, terms->channels.begin, columns.begin),
                                      rows, cvk_length(columns),
                                      (cvk_pack_target){panel, w->width, 0});
  }
  if (cvk_has_oihw_weights(s)) cvk_pack_oihw(task, group, terms->channels, columns, oihw_panels);
}

// A task packs one block of terms of one chunk, a panel at a time.
void cvk_pack_winograd_weights(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_schedule *schedule = task->schedule;
  const cvk_tiling tiling = cvk_tiling_of(s, schedule->form);
  const cvk_weight_layout w = cvk_lay_out_weights(&tiling, schedule, task->isa);
  const int64_t group = task->index / w.term_blocks / w.chunks, block = task->index % w.term_blocks;
  const cvk_range chunk =
      cvk_block(s->out_channels, w.chunk_channels, task->index / w.term_blocks % w.chunks);
  const cvk_term_block terms = cvk_term_block_at(&tiling, schedule->block_terms, block);
  const int64_t rows = cvk_length(terms.channels), floats = rows * w.width;

  float *taps = task->result + w.taps + task->index * w.tap_block_floats;
  float *planes = task->result + task->index * w.block_floats;
  for (int64_t k = chunk.begin; k < chunk.end; k += w.width, taps += floats, planes += floats) {
    const int64_t columns = cvk_min(w.width, chunk.end - k);
    float *totals = task->result + w.totals + (group * w.panels + k / w.width) * w.totals_floats;
    pack_taps(task, &tiling, &w, group, &terms, (cvk_range){k, k + columns}, taps);
    for (int i = 0; i < tiling.piece_taps; i++)
      cvk_add_to_totals(
          &tiling, task->isa,
          &(cvk_tap_panel){taps + i * w.tap_floats, schedule->vectors, i, block, &terms}, totals);
    if (!schedule->transforms_late)
      cvk_transform_taps(&tiling, task->isa, taps, w.tap_floats, floats, planes,
                         cvk_weight_plane_floats(schedule));
  }
}

// Panels are the same for any number of threads, and so is the sum of their totals.
void cvk_finish_winograd_weights(const cvk_task *task) {
  const cvk_tiling tiling = cvk_tiling_of(task->shape, task->schedule->form);
  const cvk_weight_layout w = cvk_lay_out_weights(&tiling, task->schedule, task->isa);
  for (int64_t group = 0; group < task->shape->groups; group++) {
    float *totals = task->result + w.totals + group * w.panels * w.totals_floats;
    const cvk_summands others = {.data = totals + w.totals_floats,
                                 .rows = w.panels - 1,
                                 .columns = w.totals_floats,
                                 .pitch = w.totals_floats};
    cvk_add_rows_for(task->isa)(&others, true, totals);
    cvk_make_profile(task, &tiling, totals, task->result + cvk_profile_offset(&w, group));
  }
}
