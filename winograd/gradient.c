// The weight gradient by Winograd: the same points and the same saving, with the roles changed.
// A tile of dy is now the filter, and the 3x3 taps are the outputs, as in F(3x3, 4x4).
//
//   dw = Gt [ sum over tiles of (A dy At) * (Bt x B) ] G
//
// The sum over tiles is a GEMM for each point: M = D' V, with a row of M for each output channel
// and a column for each input channel. A block of tiles is summed in M and then transformed into
// dw, so the planes of the whole gradient, four times its size, never exist.
#include "core/threads.h"
#include "winograd/winograd.h"

enum { D_PANEL = CVK_LINE_FLOATS };  // output channels that lie side by side in D

typedef struct {
  const cvk_task *task;
  cvk_tiling tiling;
  int64_t group;
  cvk_range channels;  // of the output
  cvk_range tiles;
  bool first;  // block of its part, which overwrites dw
  float *d;    // [strip of output channels][plane][panel][tile][channel]
  float *v;    // [plane][panel][tile][channel], for one block of terms
  float *m;    // [plane][output channel of the strip][term]
} gradient_block;

// A strip has block_inner output channels, a block of terms block_terms input channels.
static int64_t d_plane(const cvk_schedule *s) {
  return cvk_plane_stride(s->block_pixels * s->block_inner);
}
static int64_t v_plane(const cvk_schedule *s) {
  return cvk_plane_stride(s->block_pixels * s->block_terms);
}
static int64_t m_plane(const cvk_schedule *s) {
  return cvk_plane_stride(s->block_inner * s->block_terms);
}

static cvk_tile_transform gradient_transform(const gradient_block *block, cvk_transform transform) {
  return (cvk_tile_transform){.transform = transform,
                              .points = block->tiling.points,
                              .dimensions = block->tiling.dimensions};
}

static void transform_dy(const gradient_block *block) {
  const cvk_task *task = block->task;
  const cvk_tiling *tiling = &block->tiling;
  const int64_t strip_channels = task->schedule->block_inner, count = cvk_length(block->tiles);
  const float *dy = task->operand + block->group * task->shape->out_channels;
  cvk_tile_transform t = gradient_transform(block, CVK_TRANSFORM_DY);
  t.pitch = task->shape->out_pitch;
  t.planes = (cvk_planes){block->d, d_plane(task->schedule), D_PANEL, D_PANEL * count};
  for (int64_t k = block->channels.begin, strip = 0; k < block->channels.end;
       k += strip_channels, strip++) {
    t.in = dy + k, t.channels = cvk_min(strip_channels, block->channels.end - k);
    t.planes.data = block->d + strip * tiling->planes * t.planes.plane_stride;
    cvk_point tile = cvk_point_at(&tiling->tiles, block->tiles.begin);
    for (int64_t i = 0; i < count;
         i++, cvk_advance(&tiling->tiles, &tile), t.planes.data += D_PANEL) {
      cvk_output_patch(tiling, &tile, &t.patch);
      cvk_transform_kernel_for(task->isa)(&t);
    }
  }
}

static void transform_x(const gradient_block *block, const cvk_term_block *terms) {
  const cvk_task *task = block->task;
  const cvk_tiling *tiling = &block->tiling;
  const int64_t width = (int64_t)task->schedule->vectors * cvk_isa_lanes(task->isa),
                count = cvk_length(block->tiles);
  cvk_tile_transform t = gradient_transform(block, CVK_TRANSFORM_X);
  t.in = task->source + block->group * task->shape->in_channels + terms->channels.begin;
  t.pitch = task->shape->in_pitch, t.channels = cvk_length(terms->channels);
  t.planes = (cvk_planes){block->v, v_plane(task->schedule), width, width * count};
  cvk_point tile = cvk_point_at(&tiling->tiles, block->tiles.begin);
  for (int64_t i = 0; i < count; i++, cvk_advance(&tiling->tiles, &tile), t.planes.data += width) {
    cvk_input_patch(tiling, &tile, &terms->outer_tap, &t.patch);
    cvk_transform_kernel_for(task->isa)(&t);
  }
}

static void sum_over_tiles(const gradient_block *block, const float *d, int64_t rows,
                           int64_t columns) {
  const cvk_schedule *schedule = block->task->schedule;
  const cvk_microkernel *kernel = cvk_microkernel_for(block->task->isa);
  const int64_t width = (int64_t)schedule->vectors * kernel->lanes,
                count = cvk_length(block->tiles);
  cvk_block_product product = {
      .kernel = kernel,
      .rows = rows,
      .columns = cvk_round_up(columns, kernel->lanes),
      .terms = count,
      .a = {.data = d,
            .row_stride = 1,
            .step = D_PANEL,
            .panel_rows = D_PANEL,
            .panel_stride = D_PANEL * count},
      .b = {block->v, schedule->vectors, width, width * count},
      .c = block->m,
      .c_pitch = schedule->block_terms,

  };
  for (int plane = 0; plane < block->tiling.planes; plane++) {
    product.next[0] = (cvk_span){product.a.data + d_plane(schedule), d_plane(schedule)};
    cvk_multiply_block(&product);
    product.a.data += d_plane(schedule), product.b.data += v_plane(schedule),
        product.c += m_plane(schedule);
  }
}

static void transform_into_dw(const gradient_block *block, cvk_range channels,
                              const cvk_term_block *terms) {
  const cvk_task *task = block->task;
  const cvk_shape *s = task->shape;
  cvk_tile_transform t = gradient_transform(block, CVK_TRANSFORM_DW);
  cvk_weight_patch(&block->tiling, &terms->outer_tap, &t.patch);
  t.channels = cvk_length(terms->channels), t.pitch = t.addend_pitch = 1;
  t.store = (cvk_store){.adds = !block->first, .addend_scale = 1};
  t.planes = (cvk_planes){.data = block->m, .plane_stride = m_plane(task->schedule)};
  for (int64_t k = channels.begin; k < channels.end;
       k++, t.planes.data += task->schedule->block_terms) {
    t.addend = t.out =
        task->result + block->group * s->w_group + k * s->w_out + terms->channels.begin;
    cvk_transform_kernel_for(task->isa)(&t);
  }
}

void cvk_winograd_gradient(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_schedule *schedule = task->schedule;
  gradient_block block = {
      .task = task, .tiling = cvk_tiling_of(s, schedule->variant), .v = task->scratch};
  const int64_t channel_blocks = cvk_ceil_div(s->out_channels, schedule->block_channels);
  const int64_t term_shares = schedule->tasks / s->groups / channel_blocks,
                planes = block.tiling.planes;
  const cvk_range term_blocks = cvk_share(cvk_term_blocks(&block.tiling, schedule->block_terms),
                                          term_shares, task->index % term_shares);
  const cvk_range part = cvk_share(block.tiling.count, schedule->parts, task->part);
  const int64_t block_tiles = cvk_even_block(cvk_length(part), schedule->block_pixels, 1);
  block.channels = cvk_block(s->out_channels, schedule->block_channels,
                             task->index / term_shares % channel_blocks);
  block.group = task->index / term_shares / channel_blocks;
  block.m = block.v + planes * v_plane(schedule);
  block.d = block.m + planes * m_plane(schedule);

  for (int64_t tile = part.begin; tile < part.end; tile += block_tiles) {
    block.tiles = (cvk_range){tile, cvk_min(part.end, tile + block_tiles)};
    block.first = tile == part.begin;
    transform_dy(&block);
    for (int64_t i = term_blocks.begin; i < term_blocks.end; i++) {
      const cvk_term_block terms = cvk_term_block_at(&block.tiling, schedule->block_terms, i);
      transform_x(&block, &terms);
      const float *d = block.d;
      for (int64_t k = block.channels.begin; k < block.channels.end; k += schedule->block_inner) {
        const cvk_range strip = {k, cvk_min(block.channels.end, k + schedule->block_inner)};
        sum_over_tiles(&block, d, cvk_length(strip), cvk_length(terms.channels));
        transform_into_dw(&block, strip, &terms);
        d += planes * d_plane(schedule);
      }
    }
  }
}

// Fills in the rest of a schedule whose blocks are chosen, and returns the cycles that it takes.
static double cost_winograd_gradient(const cvk_tiling *t, const cvk_target *target,
                                     int64_t term_shares, cvk_schedule *s) {
  const cvk_shape *shape = t->shape;
  const cvk_microkernel *kernel = cvk_microkernel_for(target->isa);
  const int64_t channel_blocks = cvk_ceil_div(shape->out_channels, s->block_channels);
  const int64_t term_blocks = cvk_term_blocks(t, s->block_terms),
                part_tiles = cvk_ceil_div(t->count, s->parts);
  const int64_t strips = cvk_ceil_div(shape->out_channels, s->block_inner);
  s->tasks = shape->groups * channel_blocks * term_shares;
  s->scratch_floats =
      t->planes * (v_plane(s) + m_plane(s) + s->block_channels / s->block_inner * d_plane(s));
  s->error =
      cvk_error_growth(t) * cvk_sum_error(cvk_min(part_tiles, s->block_pixels), s->block_pixels) +
      cvk_sum_error(cvk_ceil_div(part_tiles, s->block_pixels), part_tiles);

  const double groups = (double)shape->groups, tiles = groups * (double)t->count;
  const double tile_blocks =
      groups * (double)(s->parts * cvk_ceil_div(part_tiles, s->block_pixels));
  const double outer_taps = (double)cvk_volume(&t->outer_taps);
  const double in_vectors = outer_taps * (double)cvk_ceil_div(shape->in_channels, target->lanes);
  const double x_vectors = tiles * (double)channel_blocks * in_vectors;
  const double dy_vectors =
      tiles * (double)(term_shares * cvk_ceil_div(shape->out_channels, target->lanes));
  const double dw_vectors = tile_blocks * (double)shape->out_channels * in_vectors;
  s->flops = target->lanes *
             (2 * t->planes * tiles * (double)shape->out_channels * in_vectors +
              x_vectors * cvk_transform_flops(CVK_TRANSFORM_X, t->points, t->dimensions) +
              dy_vectors * cvk_transform_flops(CVK_TRANSFORM_DY, t->points, t->dimensions) +
              dw_vectors * cvk_transform_flops(CVK_TRANSFORM_DW, t->points, t->dimensions));

  const double products =
      t->planes * outer_taps *
          (tiles * cvk_step_cycles(kernel, s->vectors, shape->out_channels, shape->in_channels) +
           tile_blocks * cvk_store_cycles(kernel, shape->out_channels, shape->in_channels)) +
      40 * t->planes * tile_blocks * (double)(strips * term_blocks);
  const double transforms =
      x_vectors * cvk_transform_cycles(CVK_TRANSFORM_X, t->points, t->dimensions) +
      dy_vectors * cvk_transform_cycles(CVK_TRANSFORM_DY, t->points, t->dimensions) +
      dw_vectors * cvk_transform_cycles(CVK_TRANSFORM_DW, t->points, t->dimensions) +
      tiles * 3 * t->planes * (double)(channel_blocks * term_blocks + term_shares * strips);
  const double spilled = fmax(0, 1 - 0.5 * (double)target->l2 / (double)s->scratch_floats);
  const double d_traffic = spilled * dy_vectors * target->lanes * t->planes;
  const double d_rereads = d_traffic * (double)term_blocks / (double)term_shares;
  const double dw_traffic = tile_blocks / groups * (double)cvk_weight_count(shape);
  const double waiting = (cvk_in_floats(shape) + cvk_out_floats(shape) + d_traffic + dw_traffic) /
                             CVK_L3_FLOATS_PER_CYCLE +
                         (double)cvk_weight_count(shape) / CVK_MEMORY_FLOATS_PER_CYCLE;
  s->reread_floats = d_traffic + d_rereads + dw_traffic - (double)cvk_weight_count(shape);
  s->cycles =
      cvk_overlapped_cycles(products, d_rereads / CVK_L3_FLOATS_PER_CYCLE) + transforms + waiting;
  const double adding_parts =
      3 * (double)(s->parts - 1) * (double)cvk_weight_count(shape) / CVK_MEMORY_FLOATS_PER_CYCLE;
  return cvk_parallel_cycles(target->threads, s->tasks * s->parts, s->cycles + adding_parts);
}

// Threads can split the tiles, which needs copies of dw; the output channels, which transforms x
// again; or the input channels, which transforms dy again. Every mixture in powers of two is
// costed.
void cvk_plan_winograd_gradient(const cvk_shape *shape, const cvk_target *target,
                                cvk_schedule *schedule) {
  enum { MOST_CHANNELS = 512 };  // of the output in one task, which bounds D
  const cvk_tiling t = cvk_tiling_of(shape, schedule->variant);
  const cvk_microkernel *kernel = cvk_microkernel_for(target->isa);
  cvk_schedule s = {.variant = t.outputs, .vectors = cvk_best_vectors(kernel, shape->in_channels)};
  const int64_t width = (int64_t)s.vectors * kernel->lanes;
  s.block_terms = cvk_even_block(shape->in_channels, 64, width);
  s.block_inner = cvk_even_block(shape->out_channels, 48, D_PANEL);
  const int64_t most_tiles = 128, term_blocks = cvk_term_blocks(&t, s.block_terms);
  const int64_t strips = cvk_ceil_div(shape->out_channels, s.block_inner);

  double least = HUGE_VAL;
  for (int64_t parts = 1; parts < 2 * target->threads && parts <= t.count; parts *= 2) {
    s.parts =
        cvk_fit_parts(target, parts, cvk_max(parts, t.count / most_tiles), cvk_weight_count(shape));
    s.block_pixels = cvk_even_block(cvk_ceil_div(t.count, s.parts), most_tiles, 1);
    for (int64_t splits = 1; splits * parts < 2 * target->threads && splits <= strips;
         splits *= 2) {
      const int64_t most_channels =
          cvk_min(MOST_CHANNELS, cvk_ceil_div(strips, splits) * s.block_inner);
      s.block_channels = cvk_even_block(shape->out_channels, most_channels, s.block_inner);
      const int64_t tasks =
          shape->groups * s.parts * cvk_ceil_div(shape->out_channels, s.block_channels);
      const double cycles = cost_winograd_gradient(
          &t, target, cvk_min(term_blocks, cvk_ceil_div(target->threads, tasks)), &s);
      if (cycles < least) least = cycles, *schedule = s;
    }
  }
}
