// Winograd convolution. F(4x4, 3x3) takes 36 multiplies for 16 outputs, where direct convolution
// needs 144; F(2x2) takes 16 for 4, and F(6x6) 64 for 36.
//
//   Y = At [ (G g Gt) * (Bt d B) ] A
//
// Summed over input channels, the elementwise product is an independent GEMM for each point:
// M = V U, with a row of V for each tile. A task takes a block of tiles through all three steps
// while they are in its own cache, and shares nothing that it writes with another. The few outputs
// that Winograd would get wrong are summed directly; winograd/guard.h tells which.
#include "winograd/direct.h"
#include "winograd/guard.h"
#include "winograd/weights.h"
#include "winograd/winograd.h"

typedef struct {
  const cvk_task *task;
  cvk_tile_list list;
  cvk_weight_layout weights;
  float *v;  // [block of terms][plane][tile][term]
  float *m;  // [plane][tile][channel of the chunk]
  float *u;  // one block of weights, if they are transformed late
} tile_block;

// Transforms the tiles that have safe outputs, moves them to the front of the list, and returns
// their number. The guard reads a tile just before its transform does, and while the last one's
// planes are still being written.
static int64_t transform_safe_inputs(const tile_block *block) {
  const cvk_task *task = block->task;
  const cvk_tile_list *list = &block->list;
  const cvk_tiling *tiling = list->tiling;
  cvk_transform_kernel *transform = cvk_transform_kernel_for(task->isa);
  cvk_tile_transform t = {.transform = CVK_TRANSFORM_X,
                          .size = tiling->size,
                          .planes = {.plane_stride = cvk_v_plane_floats(task->schedule)},
                          .pitch = task->shape->in_pitch};
  cvk_forward_guard guard;
  cvk_start_guard(&guard, task, list,
                  task->operand + cvk_profile_offset(&block->weights, list->group));
  int64_t safe = 0;
  for (int64_t j = 0; j < list->count; j++) {
    list->tiles[j].unsafe = cvk_unsafe_outputs(&guard, &list->tiles[j].first);
    if (list->tiles[j].unsafe == UINT64_MAX) continue;
    t.planes.data = block->v + safe * cvk_v_pitch(task->schedule);
    for (int64_t i = 0; i < block->weights.term_blocks; i++) {
      const cvk_term_block terms = cvk_term_block_at(tiling, task->schedule->block_terms, i);
      t.in = guard.x + terms.channels.begin, t.channels = cvk_length(terms.channels);
      cvk_input_patch(tiling, &list->tiles[j].first, &terms.outer_tap, &t.patch);
      transform(&t);
      t.planes.data += tiling->planes * t.planes.plane_stride;
    }
    cvk_swap_tiles(list, j, safe++);
  }
  return safe;
}

static void multiply_planes(const tile_block *block, cvk_range chunk) {
  const cvk_task *task = block->task;
  const cvk_schedule *schedule = task->schedule;
  const cvk_tiling *tiling = block->list.tiling;
  const int64_t width = block->weights.width, block_floats = block->weights.block_floats;
  const int64_t u_plane = cvk_weight_plane_floats(schedule);
  const float *packed =
      task->operand +
      cvk_first_block(&block->weights, block->list.group, chunk.begin) * block_floats;
  const cvk_batch planes = {tiling->planes, cvk_v_plane_floats(schedule), u_plane,
                            cvk_m_plane_floats(schedule)};
  cvk_block_product product = {
      .kernel = cvk_microkernel_for(task->isa),
      .rows = block->list.count,
      .columns = cvk_round_up(cvk_length(chunk), cvk_isa_lanes(task->isa)),
      .a = {.data = block->v, .row_stride = cvk_v_pitch(schedule), .step = 1},
      .c = block->m,
      .c_pitch = schedule->chunk_channels,
  };
  for (int64_t i = 0; i < block->weights.term_blocks; i++, packed += block_floats) {
    product.terms = cvk_length(cvk_term_block_at(tiling, schedule->block_terms, i).channels);
    product.b = (cvk_panels){packed, schedule->vectors, width, width * product.terms};
    product.next[0] = (cvk_span){.data = packed + u_plane, .floats = block_floats / tiling->planes};
    if (schedule->transforms_late) {
      const int64_t floats = cvk_round_up(cvk_length(chunk), width) * product.terms;
      cvk_turn_to(task->watch, CVK_TRANSFORMS);
      cvk_transform_taps(tiling, task->isa, packed, block->weights.tap_floats, floats, block->u,
                         u_plane);
      product.b.data = block->u, product.next[0].data = packed + block_floats;
    }
    cvk_turn_to(task->watch, CVK_PRODUCTS);
    if (i > 0) cvk_add_to_c(&product);
    cvk_multiply_blocks(&product, planes);
    product.a.data += planes.count * planes.a;
  }
}

static void transform_output(const tile_block *block, cvk_range chunk) {
  const cvk_task *task = block->task;
  const cvk_tiling *tiling = block->list.tiling;
  const cvk_shape *s = tiling->shape;
  const int64_t channel = block->list.group * s->out_channels + chunk.begin;
  cvk_transform_kernel *transform = cvk_transform_kernel_for(task->isa);
  cvk_tile_transform t = {
      .transform = CVK_TRANSFORM_Y,
      .size = tiling->size,
      .channels = cvk_length(chunk),
      .planes = {.data = block->m, .plane_stride = cvk_m_plane_floats(task->schedule)},
      .out = task->result + channel,
      .pitch = s->out_pitch,
      .store = cvk_fused_store(&task->fusion, channel),
      .addend = task->fusion.residual ? task->fusion.residual + channel : NULL,
      .addend_pitch = s->residual_pitch,
  };
  cvk_turn_to(task->watch, CVK_TRANSFORMS);
  for (int64_t j = 0; j < block->list.count; j++) {
    cvk_output_patch(tiling, &block->list.tiles[j].first, &t.patch);
    t.skipped = block->list.tiles[j].unsafe;
    transform(&t);
    t.planes.data += task->schedule->chunk_channels;
  }
}

void cvk_winograd_forward(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_schedule *schedule = task->schedule;
  const cvk_tiling tiling = cvk_tiling_of(s, schedule->form);
  const int64_t channel_blocks = cvk_ceil_div(s->out_channels, schedule->block_channels);
  const int64_t tile_blocks = schedule->tasks / s->groups / channel_blocks;
  const cvk_range channels = cvk_block(s->out_channels, schedule->block_channels,
                                       task->index / tile_blocks % channel_blocks);
  cvk_tile room[CVK_MOST_TILES];
  const cvk_tile_list all =
      cvk_list_tiles(&tiling, task->index / tile_blocks / channel_blocks,
                     cvk_share(tiling.count, tile_blocks, task->index % tile_blocks), room);
  tile_block block = {task, all, cvk_lay_out_weights(&tiling, schedule, task->isa),
                      .v = task->scratch};
  block.m = block.v + block.weights.term_blocks * tiling.planes * cvk_v_plane_floats(schedule);
  block.u = block.m + tiling.planes * cvk_m_plane_floats(schedule);

  cvk_turn_to(task->watch, CVK_TRANSFORMS);
  block.list.count = transform_safe_inputs(&block);
  for (int64_t k = channels.begin; k < channels.end && block.list.count > 0;
       k += schedule->chunk_channels) {
    const cvk_range chunk = {k, cvk_min(channels.end, k + schedule->chunk_channels)};
    multiply_planes(&block, chunk);
    transform_output(&block, chunk);
  }
  cvk_direct_forward(task, all, &block.weights, channels);
}
