// The block sizes of winograd/forward.c, and its cost.
#include "core/threads.h"
#include "winograd/weights.h"
#include "winograd/winograd.h"

// Fills in the rest of a schedule whose blocks are chosen, and returns the cycles that it takes.
static double cost_winograd_forward(const cvk_tiling *t, const cvk_target *target,
                                    int64_t tile_blocks, cvk_schedule *s) {
  const cvk_shape *shape = t->shape;
  const cvk_microkernel *kernel = cvk_microkernel_for(target->isa);
  const int64_t term_blocks = cvk_term_blocks(t, s->block_terms);
  const int64_t channel_blocks = cvk_ceil_div(shape->out_channels, s->block_channels);
  const int64_t chunks = cvk_ceil_div(shape->out_channels, s->chunk_channels);
  const int64_t v_floats = term_blocks * t->planes * cvk_v_plane_floats(s),
                m_floats = t->planes * cvk_m_plane_floats(s);
  const int64_t u_floats = s->transforms_late ? t->planes * cvk_weight_plane_floats(s) : 0;
  s->tasks = shape->groups * tile_blocks * channel_blocks;
  s->scratch_floats = v_floats + m_floats + u_floats;
  s->pack_tasks = shape->groups * chunks * term_blocks;
  const cvk_weight_layout weights = cvk_lay_out_weights(t, s, target->isa);
  s->packed_floats = s->pack_tasks * weights.block_floats;
  s->spare_floats = weights.end - s->packed_floats;
  s->error = cvk_error_growth(t->size) * cvk_sum_error(t->terms, s->block_terms);

  const double groups = (double)shape->groups, tiles = groups * (double)t->count;
  const double out_vectors = (double)cvk_ceil_div(shape->out_channels, target->lanes);
  const double x_vectors = tiles * (double)(channel_blocks * cvk_volume(&t->outer_taps) *
                                            cvk_ceil_div(shape->in_channels, target->lanes));
  const double y_vectors = tiles * out_vectors, w_vectors = groups * (double)t->terms * out_vectors;
  const double late_vectors = s->transforms_late ? w_vectors * (double)tile_blocks : 0;
  const double w_cycles = cvk_transform_cycles(CVK_TRANSFORM_W, t->size);
  s->transform_flops =
      target->lanes * (x_vectors * cvk_transform_flops(CVK_TRANSFORM_X, t->size) +
                       y_vectors * cvk_transform_flops(CVK_TRANSFORM_Y, t->size) +
                       late_vectors * cvk_transform_flops(CVK_TRANSFORM_W, t->size));
  s->flops = s->transform_flops + 2 * target->lanes * t->planes * (double)t->count * w_vectors;
  s->idle_share = 1 - cvk_filled_share(shape->out_channels, target->lanes) * cvk_tiles_filled(t);
  s->pack_cycles = (s->transforms_late ? 0 : w_vectors * w_cycles) +
                   (double)(weights.end + cvk_weight_count(shape)) / CVK_MEMORY_FLOATS_PER_CYCLE;

  const double calls = groups * (double)(tile_blocks * t->planes);
  // Later blocks of terms fetch the sums back, for two stores' time. That tells if channels are
  // few.
  const double stores = cvk_store_cycles(kernel, s->block_pixels, s->chunk_channels);
  const double products =
      calls * ((double)t->terms *
                   cvk_step_cycles(kernel, s->vectors, s->block_pixels, shape->out_channels) +
               (double)chunks * (CVK_CALL_CYCLES * (double)term_blocks +
                                 stores * (double)(3 * term_blocks - 2)));
  // The guard reads x in the shadow of the transforms' stores, but has to find it first.
  const int64_t guarded_patches = channel_blocks * cvk_volume(&t->outer_taps);
  const double transforms =
      x_vectors * cvk_transform_cycles(CVK_TRANSFORM_X, t->size) +
      y_vectors * cvk_transform_cycles(CVK_TRANSFORM_Y, t->size) + late_vectors * w_cycles +
      tiles * ((double)(channel_blocks * term_blocks) *
                   cvk_patch_cycles(t->size, shape->in_channels % target->lanes != 0) +
               (double)(chunks + guarded_patches) * cvk_patch_cycles(t->size, false));

  // The weights stream past every block of tiles, fetched in the shadow of the products. V and M
  // spill from L2 in so far as they don't fit it, and a transform waits for what has spilled.
  const double packed = (double)s->packed_floats;
  const double spilled = fmax(0, 1 - 0.5 * (double)target->l2 / (double)s->scratch_floats);
  const double v_traffic = spilled * x_vectors * target->lanes * t->planes,
               m_traffic = spilled * y_vectors * target->lanes * t->planes;
  const double v_rereads = v_traffic * (double)chunks / (double)channel_blocks;
  const double w_rereads =
      s->packed_floats + s->scratch_floats > target->l2 ? packed * (double)(tile_blocks - 1) : 0;
  const double reread_rate =
      s->packed_floats > target->l3 / 3 ? CVK_MEMORY_FLOATS_PER_CYCLE : CVK_L3_FLOATS_PER_CYCLE;
  const double streaming = packed / CVK_MEMORY_FLOATS_PER_CYCLE + w_rereads / reread_rate +
                           v_rereads / CVK_L3_FLOATS_PER_CYCLE;
  const double waiting = (cvk_in_floats(shape) + cvk_out_floats(shape) + v_traffic + m_traffic) /
                         CVK_L3_FLOATS_PER_CYCLE;
  s->reread_floats = w_rereads + v_traffic + v_rereads + 2 * m_traffic;
  s->cycles = cvk_overlapped_cycles(products, streaming) + transforms + waiting +
              cvk_sliver_cycles(shape) / 2;
  return cvk_parallel_cycles(target, s->tasks, s->cycles) +
         (target->training ? s->pack_cycles / target->threads : 0);
}

// Small blocks of tiles stay in L2, but stream the weights more often. When the tiles are too few
// to share out, threads share the output channels and each transforms the same input. Every mixture
// in powers of two is costed. Returns the cycles of the best.
static double choose_blocks(const cvk_tiling *t, const cvk_target *target, bool late,
                            cvk_schedule *best) {
  enum { MOST_PLANES_FLOATS = 4 << 20 };
  const cvk_microkernel *kernel = cvk_microkernel_for(target->isa);
  const int64_t channels = t->shape->out_channels;
  cvk_schedule s = {.parts = 1,
                    .packed_as = best->packed_as,
                    .form = best->form,
                    .transforms_late = late,
                    .promised_error = target->promised_error,
                    .vectors = cvk_best_vectors(kernel, channels)};
  const int64_t width = (int64_t)s.vectors * kernel->lanes,
                tile_rows = kernel->most_rows[s.vectors];
  // A block of weights that is transformed late must fit L2. Otherwise the block bounds the length
  // of a sum, and so its rounding error, which 8 points magnify most.
  const int64_t most_terms = late ? target->l2 * 3 / 8 / t->planes / width
                                  : (t->planes == 64 ? CVK_SHORT_WINOGRAD_SUM : 256);
  s.block_terms =
      cvk_min(t->shape->in_channels,
              cvk_even_block(t->shape->in_channels, cvk_min(most_terms, 256), CVK_LINE_FLOATS));
  const int64_t tile_floats = t->planes * cvk_term_blocks(t, s.block_terms) * cvk_v_pitch(&s);

  double least = HUGE_VAL;
  for (int64_t most = tile_rows; most <= CVK_MOST_TILES; most *= 2) {
    for (int64_t splits = 1; splits <= cvk_tasks_wanted(target); splits *= 2) {
      const int64_t wanted = cvk_ceil_div(target->threads, splits * t->shape->groups);
      const int64_t tile_blocks =
          cvk_ceil_div(t->count, cvk_clamp(MOST_PLANES_FLOATS / tile_floats, 1, most));
      s.block_pixels = cvk_ceil_div(t->count, cvk_round_up(tile_blocks, wanted));
      const int64_t widest = late ? width : target->l2 / 3 / t->planes / s.block_pixels;
      s.chunk_channels = s.packed_as
                             ? s.packed_as->chunk_channels
                             : cvk_even_block(cvk_ceil_div(channels, splits), widest, width);
      s.block_channels = cvk_round_up(cvk_ceil_div(channels, splits), s.chunk_channels);
      const int64_t dealt = cvk_clamp(wanted, cvk_ceil_div(t->count, s.block_pixels), t->count);
      const double cycles = cost_winograd_forward(t, target, dealt, &s);
      const bool fits =
          most == tile_rows || t->planes * cvk_m_plane_floats(&s) <= MOST_PLANES_FLOATS;
      if (cycles < least && fits) least = cycles, *best = s;
      if (s.block_channels == width) break;
    }
    if (most >= t->count) break;
  }
  return least;
}

// This changes the order of the sums, so it is decided as if for one thread.
static bool late_is_cheaper(const cvk_tiling *t, const cvk_target *target, cvk_schedule schedule) {
  cvk_target alone = *target;
  alone.threads = 1;
  const double late = choose_blocks(t, &alone, true, &schedule);
  return late < choose_blocks(t, &alone, false, &schedule);
}

void cvk_plan_winograd_forward(const cvk_shape *shape, const cvk_target *target,
                               cvk_schedule *schedule) {
  const cvk_schedule *packed = schedule->packed_as;
  schedule->form = packed ? packed->form : cvk_choose_form(shape, target, schedule->kind);
  const cvk_tiling tiling = cvk_tiling_of(shape, schedule->form);
  const bool late = packed              ? packed->transforms_late
                    : schedule->variant ? schedule->variant == CVK_LATE
                                        : late_is_cheaper(&tiling, target, *schedule);
  (void)choose_blocks(&tiling, target, late, schedule);
}
