// Winograd convolution. F(4x4, 3x3) takes 36 multiplies for a tile of 16 outputs, where direct
// convolution needs 144; F(2x2) takes 16 for 4, and F(6x6) 64 for 36.
//
//   y = At [ (G w Gt) * (Bt x B) ] A        where * multiplies element by element
//              `- U -'    `- V -'
//
// Here w is the 3x3 weights, x the 6x6 inputs under the tile, and y its 4x4 outputs. A, G and B are
// small constant matrices (winograd/matrices.h), not GEMM's operands, and At is A transposed. U and
// V are both 6x6. The transforms are linear, so the sum over input channels can come before the
// last one. Each of the 36 elements is then a GEMM of its own, which we call a plane:
//
//   M[tile, co] = sum over ci of V[tile, ci] * U[ci, co]
//
// A task takes a block of tiles from x to V, M and y while they are in its cache: convolve_tiles.
// A guard (winograd/guard/guard.h) finds the few "unsafe" outputs that this would round badly, and
// those are summed directly.
#include "winograd/guard/direct.h"
#include "winograd/guard/guard.h"
#include "winograd/weights.h"

typedef struct {
  const cvk_task *task;
  const cvk_winograd_blocking *blocking;
  cvk_tile_list list;
  cvk_weight_layout weights;
  float *v;  // [block of input channels][plane][tile][input channel]
  float *m;  // [plane][tile][output channel]
  float *u;  // a block of weights that are transformed late, or under a format one tile's V
} tile_block;

// One tile's row in each plane of V, in the microkernel's format.
static void transform_and_pack(const tile_block *block, cvk_tile_transform *t) {
  const cvk_planes v = t->planes;
  const int planes = block->list.tiling->planes;
  t->planes = (cvk_planes){.data = block->u, .plane_stride = CVK_STAGING_PITCH};
  cvk_transform_kernel_for(block->task->isa)(t);
  t->planes = v;
  const float *rows[CVK_MOST_PLANES];
  for (int64_t p = 0; p < planes; p++) rows[p] = block->u + p * CVK_STAGING_PITCH;
  const cvk_a_rows from = {rows, planes, &(cvk_segment){.length = t->channels}, 1};
  (void)block->blocking->kernel.format->pack_rows(&from, v.data, v.plane_stride);
}

// V = Bt x B, for the tiles that have safe outputs. Moves those to the front of the list, and
// returns their number. The guard looks at each tile just before its transform, which then finds
// the pixels in the cache.
static int64_t transform_input(const tile_block *block) {
  const cvk_winograd_blocking *b = block->blocking;
  const cvk_tile_list *list = &block->list;
  const cvk_tiling *tiling = list->tiling;
  cvk_transform_kernel *transform = cvk_transform_kernel_for(block->task->isa);
  cvk_tile_transform t = {.transform = CVK_TRANSFORM_X,
                          .size = tiling->size,
                          .planes = {.plane_stride = cvk_v_plane(b)},
                          .in_pitch = tiling->shape->in_pitch};
  cvk_forward_guard guard;
  cvk_start_guard(&guard, block->task, list, cvk_profile_of_group(&block->weights, list->group));
  cvk_switch_activity(block->task->watch, CVK_TRANSFORMS);
  int64_t safe = 0;
  for (int64_t j = 0; j < list->count; j++) {
    list->tiles[j].unsafe = cvk_unsafe_outputs(&guard, &list->tiles[j].first);
    if (list->tiles[j].unsafe == CVK_ALL_UNSAFE) continue;
    t.planes.data = block->v + safe * cvk_v_pitch(b);
    for (int64_t i = 0; i < block->weights.input_blocks; i++) {
      const cvk_input_block inputs = cvk_input_block_at(tiling, b->kc, i);
      t.in = guard.x + inputs.channels.begin, t.channels = cvk_length(inputs.channels);
      cvk_input_patch(tiling, &list->tiles[j].first, &inputs.outer_tap, &t.patch);
      if (b->kernel.format)
        transform_and_pack(block, &t);
      else
        transform(&t);
      t.planes.data += tiling->planes * t.planes.plane_stride;
    }
    cvk_swap_tiles(list, j, safe++);
  }
  return safe;
}

// M = V U, for the output channels `columns`.
static void multiply_planes(const tile_block *block, cvk_range columns) {
  const cvk_task *task = block->task;
  const cvk_winograd_blocking *b = block->blocking;
  const cvk_tiling *tiling = block->list.tiling;
  const cvk_weight_layout *w = &block->weights;
  const cvk_output m = {.data = block->m, .pitch = b->nc};
  const int64_t v_plane = cvk_v_plane(b), u_plane = cvk_u_plane(b), m_plane = cvk_m_plane(b);
  const cvk_microkernel kernel = cvk_for_packed_planes(b->kernel);
  cvk_gemm_block plane = {.kernel = &kernel,
                          .mc = block->list.count,
                          .nc = cvk_round_up(cvk_length(columns), b->kernel.lanes),
                          .a = {.data = block->v, .row_stride = cvk_v_pitch(b), .step = 1}};

  const float *packed =
      w->data + cvk_first_block(w, block->list.group, columns.begin) * w->block_floats;
  for (int64_t i = 0; i < w->input_blocks; i++, packed += w->block_floats) {
    plane.kc = cvk_length(cvk_input_block_at(tiling, b->kc, i).channels);
    const float *u = packed;
    if (b->transforms_late) {
      const int64_t floats = cvk_round_up(cvk_length(columns), b->kernel.nr) * plane.kc;
      cvk_switch_activity(task->watch, CVK_TRANSFORMS);
      cvk_transform_taps(tiling, task->isa, packed, w->tap_floats, floats, block->u, u_plane);
      u = block->u;
    }
    plane.b = (cvk_panels){u, b->kernel.nr,
                           cvk_packed_words(&b->kernel, plane.kc) * kernel.nr * CVK_FLOAT_BYTES};
    plane.c = cvk_output_for_block(m, i == 0, false);

    // Each plane prefetches the next one's U or, if U is made late, its share of the next taps.
    const cvk_upcoming next = {packed + (b->transforms_late ? w->block_floats : u_plane),
                               .bytes = w->block_floats / tiling->planes * CVK_FLOAT_BYTES};
    cvk_prefetch prefetch = cvk_plan_prefetch(&plane, next, CVK_NOTHING);
    cvk_switch_activity(task->watch, CVK_PRODUCTS);
    for (int p = 0; p < tiling->planes; p++, plane.a.data += v_plane) {
      plane.b.data = u + p * u_plane;
      plane.c.data = block->m + p * m_plane;
      if (i > 0) plane.c.epilogue.addend = plane.c.data;
      cvk_macrokernel(&plane, &prefetch);
    }
  }
}

static void activate_safe_outputs(const cvk_tile_transform *t) {
  const int64_t columns = t->patch.columns.end, at_once = t->skipped ? 1 : columns;
  for (int64_t i = 0; i < t->patch.rows.end; i++)
    for (int64_t j = 0; j < columns; j += at_once)
      if (!(t->skipped >> (i * columns + j) & 1))
        cvk_activate_part(t->out.epilogue.activator,
                          t->out.data + cvk_patch_pixel(&t->patch, i, j) * t->out.pitch, at_once,
                          at_once > 1 ? (int64_t)t->patch.column_step * t->out.pitch : 0,
                          t->channels);
}

// y = At M A, through the epilogue.
static void transform_output(const tile_block *block, cvk_range columns) {
  const cvk_task *task = block->task;
  const cvk_tiling *tiling = block->list.tiling;
  const int64_t channel = block->list.group * tiling->shape->out_channels + columns.begin;
  cvk_transform_kernel *transform = cvk_transform_kernel_for(task->isa);
  cvk_tile_transform t = {
      .transform = CVK_TRANSFORM_Y,
      .size = tiling->size,
      .channels = cvk_length(columns),
      .planes = {.data = block->m, .plane_stride = cvk_m_plane(block->blocking)},
      .out = cvk_output_from(task->result, 0, channel),
  };
  cvk_switch_activity(task->watch, CVK_TRANSFORMS);
  for (int64_t j = 0; j < block->list.count; j++, t.planes.data += block->blocking->nc) {
    cvk_output_patch(tiling, &block->list.tiles[j].first, &t.patch);
    t.out_ahead = (int64_t)(t.patch.column_step *
                            (uint64_t)(2 * t.out.pitch * tiling->outputs));  // two tiles on
    t.skipped = block->list.tiles[j].unsafe;
    transform(&t);
    if (t.out.epilogue.activator) activate_safe_outputs(&t);
  }
}

static void convolve_tiles(tile_block *block, cvk_range channels) {
  const cvk_tile_list all = block->list;
  block->list.count = transform_input(block);
  for (int64_t jc = channels.begin; jc < channels.end && block->list.count > 0;
       jc += block->blocking->nc) {
    const cvk_range columns = cvk_block_at(jc, block->blocking->nc, channels.end);  // M stays in L2
    multiply_planes(block, columns);
    transform_output(block, columns);
  }
  cvk_direct_forward(block->task, all, &block->weights, channels);
}

// Tasks are numbered by group, then by output channels, and then by tiles.
void cvk_winograd_forward(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_winograd_blocking *b = task->blocking;
  const cvk_tiling tiling = cvk_tiling_of(s, b->form);
  const int64_t across = cvk_ceil_div(s->out_channels, b->task_channels);
  const int64_t group = task->index / b->tile_blocks / across;
  const cvk_range tiles = cvk_share(tiling.count, b->tile_blocks, task->index % b->tile_blocks);
  cvk_tile room[CVK_MOST_TILES];
  tile_block block = {task, b, cvk_list_tiles(&tiling, group, tiles, room),
                      cvk_lay_out_weights(&tiling, b, task->packed), .v = task->scratch};
  block.m = block.v + block.weights.input_blocks * tiling.planes * cvk_v_plane(b);
  block.u = block.m + tiling.planes * cvk_m_plane(b);
  convolve_tiles(
      &block, cvk_block(s->out_channels, b->task_channels, task->index / b->tile_blocks % across));
}
