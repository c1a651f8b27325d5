// The weight gradient by Winograd: the same points and the same saving, with the roles changed.
// A tile of dy is now the filter, and the 3x3 taps are the outputs, as in F(3x3, 4x4).
//
//   dw = Gt [ sum over tiles of (A dy At) * (Bt x B) ] G
//
// The sum over tiles is a GEMM for each point: M = D' V, with a row of M for each output channel
// and a column for each input channel. A block of tiles is summed in M and then transformed into
// dw, so the planes of the whole gradient, four times its size, never exist.
#include "winograd/direct.h"
#include "winograd/guard.h"
#include "winograd/winograd.h"

typedef struct {
  const cvk_task *task;
  cvk_tile_list list;
  int64_t safe;  // tiles, which come first in the list
  cvk_gradient_share share;
  cvk_gradient_guard guard;
  bool first;  // block of its part, which overwrites dw
  float *d;    // [chunk of output channels][plane][panel][tile][channel]
  float *v;    // [plane][panel][tile][channel], for one block of terms
  float *m;    // [plane][output channel of the chunk][term]
  cvk_tile_transform to_d, to_v;
} gradient_block;

static void aim_transforms(gradient_block *block) {
  const cvk_task *task = block->task;
  const int64_t width = (int64_t)task->schedule->vectors * cvk_isa_lanes(task->isa);
  block->to_d = (cvk_tile_transform){.transform = CVK_TRANSFORM_DY,
                                     .size = block->list.tiling->size,
                                     .planes = {NULL, cvk_gradient_d_plane(task->schedule),
                                                CVK_D_PANEL, CVK_D_PANEL * block->list.count},
                                     .pitch = task->shape->out_pitch};
  block->to_v = (cvk_tile_transform){
      .transform = CVK_TRANSFORM_X,
      .size = block->list.tiling->size,
      .planes = {NULL, cvk_gradient_v_plane(task->schedule), width, width * block->list.count},
      .pitch = task->shape->in_pitch};
}

// Each takes the tile at `index` in the list to that row of its planes.
static void transform_dy(gradient_block *block, int64_t index) {
  const cvk_task *task = block->task;
  const cvk_range channels = block->share.out_channels;
  const int64_t chunk_channels = task->schedule->chunk_channels;
  cvk_tile_transform *t = &block->to_d;
  cvk_output_patch(block->list.tiling, &block->list.tiles[index].first, &t->patch);
  t->planes.data = block->d + index * t->planes.width;
  for (int64_t k = channels.begin; k < channels.end; k += chunk_channels) {
    t->in = task->operand + block->list.group * task->shape->out_channels + k;
    t->channels = cvk_min(chunk_channels, channels.end - k);
    cvk_transform_kernel_for(task->isa)(t);
    t->planes.data += block->list.tiling->planes * t->planes.plane_stride;
  }
}

static void transform_x(gradient_block *block, const cvk_term_block *terms, int64_t index) {
  const cvk_task *task = block->task;
  cvk_tile_transform *t = &block->to_v;
  cvk_input_patch(block->list.tiling, &block->list.tiles[index].first, &terms->outer_tap,
                  &t->patch);
  t->planes.data = block->v + index * t->planes.width;
  t->in = task->source + block->list.group * task->shape->in_channels + terms->channels.begin;
  t->channels = cvk_length(terms->channels);
  cvk_transform_kernel_for(task->isa)(t);
}

// Moves the safe tiles to the front of the list, and transforms their dy and their first `terms` of
// x while the guard has those in the cache. A tile that is refused gets a second chance at the end.
static void transform_safe_tiles(gradient_block *block, const cvk_term_block *terms) {
  double variances[CVK_MOST_TILES];
  block->safe = 0;
  for (int chance = 0; chance < 2; chance++)
    for (int64_t i = block->safe; i < block->list.count; i++) {
      if (chance == 0) variances[i] = cvk_weigh_tile(&block->guard, &block->list.tiles[i].first);
      if (!cvk_admit(&block->guard, variances[i])) continue;
      cvk_swap_tiles(&block->list, i, block->safe);
      block->list.tiles[block->safe].unsafe = 0;
      transform_dy(block, block->safe);
      transform_x(block, terms, block->safe);
      variances[i] = variances[block->safe++];
    }
}

static void sum_over_tiles(const gradient_block *block, const float *d, int64_t rows,
                           int64_t columns) {
  const cvk_schedule *schedule = block->task->schedule;
  const cvk_microkernel *kernel = cvk_microkernel_for(block->task->isa);
  const cvk_planes *v = &block->to_v.planes;
  const cvk_batch planes = {block->list.tiling->planes, cvk_gradient_d_plane(schedule),
                            cvk_gradient_v_plane(schedule), cvk_gradient_m_plane(schedule)};
  const cvk_block_product product = {
      .kernel = kernel,
      .rows = rows,
      .columns = cvk_round_up(columns, kernel->lanes),
      .terms = block->safe,
      .a = {.data = d,
            .row_stride = 1,
            .step = CVK_D_PANEL,
            .panel_rows = CVK_D_PANEL,
            .panel_stride = block->to_d.planes.panel_stride},
      .b = {block->v, schedule->vectors, v->width, v->panel_stride},
      .c = block->m,
      .c_pitch = schedule->block_terms,
      .next = {{.data = d + planes.a, .floats = planes.a}},
  };
  cvk_turn_to(block->task->watch, CVK_PRODUCTS);
  cvk_multiply_blocks(&product, planes);
  cvk_turn_to(block->task->watch, CVK_TRANSFORMS);
}

static void transform_into_dw(const gradient_block *block, cvk_range channels,
                              const cvk_term_block *terms) {
  const cvk_task *task = block->task;
  const cvk_shape *s = task->shape;
  cvk_tile_transform t = {.transform = CVK_TRANSFORM_DW, .size = block->list.tiling->size};
  cvk_weight_patch(block->list.tiling, &terms->outer_tap, &t.patch);
  t.channels = cvk_length(terms->channels), t.pitch = t.addend_pitch = 1;
  t.store = (cvk_store){.adds = !block->first, .addend_scale = 1};
  t.planes = (cvk_planes){.data = block->m, .plane_stride = cvk_gradient_m_plane(task->schedule)};
  for (int64_t k = channels.begin; k < channels.end;
       k++, t.planes.data += task->schedule->block_terms) {
    t.addend = t.out =
        task->result + block->list.group * s->w_group + k * s->w_out + terms->channels.begin;
    cvk_transform_kernel_for(task->isa)(&t);
  }
}

static void add_safe_tiles(gradient_block *block) {
  const cvk_schedule *schedule = block->task->schedule;
  const cvk_range channels = block->share.out_channels, term_blocks = block->share.term_blocks;
  cvk_turn_to(block->task->watch, CVK_TRANSFORMS);
  aim_transforms(block);
  for (int64_t i = term_blocks.begin; i < term_blocks.end; i++) {
    const cvk_term_block terms = cvk_term_block_at(block->list.tiling, schedule->block_terms, i);
    if (i == term_blocks.begin)
      transform_safe_tiles(block, &terms);
    else
      for (int64_t j = 0; j < block->safe; j++) transform_x(block, &terms, j);
    if (block->safe == 0) return;
    const float *d = block->d;
    for (int64_t k = channels.begin; k < channels.end; k += schedule->chunk_channels) {
      const cvk_range chunk = {k, cvk_min(channels.end, k + schedule->chunk_channels)};
      sum_over_tiles(block, d, cvk_length(chunk), cvk_length(terms.channels));
      transform_into_dw(block, chunk, &terms);
      d += block->list.tiling->planes * cvk_gradient_d_plane(schedule);
    }
  }
}

void cvk_winograd_gradient(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_schedule *schedule = task->schedule;
  const cvk_tiling tiling = cvk_tiling_of(s, schedule->form);
  const int64_t channel_blocks = cvk_ceil_div(s->out_channels, schedule->block_channels);
  const int64_t term_shares = schedule->tasks / s->groups / channel_blocks;
  const cvk_range part = cvk_share(tiling.count, schedule->parts, task->part);
  const int64_t block_tiles = cvk_even_block(cvk_length(part), schedule->block_pixels, 1);
  gradient_block block = {.task = task, .v = task->scratch};
  block.share.group = task->index / term_shares / channel_blocks;
  block.share.out_channels = cvk_block(s->out_channels, schedule->block_channels,
                                       task->index / term_shares % channel_blocks);
  block.share.term_blocks = cvk_share(cvk_term_blocks(&tiling, schedule->block_terms), term_shares,
                                      task->index % term_shares);
  block.m = block.v + tiling.planes * cvk_gradient_v_plane(schedule);
  block.d = block.m + tiling.planes * cvk_gradient_m_plane(schedule);

  cvk_start_gradient_guard(&block.guard, task, &tiling, &block.share);
  cvk_tile room[CVK_MOST_TILES];
  for (int64_t tile = part.begin; tile < part.end; tile += block_tiles) {
    const cvk_range numbers = {tile, cvk_min(part.end, tile + block_tiles)};
    block.list = cvk_list_tiles(&tiling, block.share.group, numbers, room);
    block.first = tile == part.begin;
    add_safe_tiles(&block);
    cvk_direct_gradient(task, block.list, &block.share, block.first && block.safe == 0);
  }
}
