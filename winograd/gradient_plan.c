// The block sizes of winograd/gradient.c, and its cost.
#include "core/threads.h"
#include "winograd/winograd.h"

// Fills in the rest of a schedule whose blocks are chosen, and returns the cycles that it takes.
static double cost_winograd_gradient(const cvk_tiling *t, const cvk_target *target,
                                     int64_t term_shares, cvk_schedule *s) {
  const cvk_shape *shape = t->shape;
  const cvk_microkernel *kernel = cvk_microkernel_for(target->isa);
  const int64_t channel_blocks = cvk_ceil_div(shape->out_channels, s->block_channels);
  const int64_t term_blocks = cvk_term_blocks(t, s->block_terms),
                part_tiles = cvk_ceil_div(t->count, s->parts);
  const int64_t chunks =
      cvk_max(channel_blocks, cvk_ceil_div(shape->out_channels, s->chunk_channels));
  s->tasks = shape->groups * channel_blocks * term_shares;
  s->scratch_floats =
      t->planes * (cvk_gradient_v_plane(s) + cvk_gradient_m_plane(s) +
                   cvk_ceil_div(s->block_channels, s->chunk_channels) * cvk_gradient_d_plane(s));
  s->error = hypot(cvk_error_growth(t->size) *
                       cvk_sum_error(cvk_min(part_tiles, s->block_pixels), s->block_pixels),
                   cvk_sum_error(cvk_ceil_div(part_tiles, s->block_pixels), part_tiles));

  const double groups = (double)shape->groups, tiles = groups * (double)t->count;
  const double tile_blocks =
      groups * (double)(s->parts * cvk_ceil_div(part_tiles, s->block_pixels));
  const double outer_taps = (double)cvk_volume(&t->outer_taps);
  const double in_vectors = outer_taps * (double)cvk_ceil_div(shape->in_channels, target->lanes);
  const double x_vectors = tiles * (double)channel_blocks * in_vectors;
  const double dy_vectors =
      tiles * (double)(term_shares * cvk_ceil_div(shape->out_channels, target->lanes));
  const double dw_vectors = tile_blocks * (double)shape->out_channels * in_vectors;
  s->transform_flops =
      target->lanes * (x_vectors * cvk_transform_flops(CVK_TRANSFORM_X, t->size) +
                       dy_vectors * cvk_transform_flops(CVK_TRANSFORM_DY, t->size) +
                       dw_vectors * cvk_transform_flops(CVK_TRANSFORM_DW, t->size));
  s->flops = s->transform_flops +
             2 * target->lanes * t->planes * tiles * (double)shape->out_channels * in_vectors;
  s->idle_share = 1 - cvk_filled_share(shape->in_channels, target->lanes) * cvk_tiles_filled(t);

  const double products =
      t->planes * outer_taps *
          (tiles * cvk_step_cycles(kernel, s->vectors, shape->out_channels, shape->in_channels) +
           tile_blocks * cvk_store_cycles(kernel, shape->out_channels, shape->in_channels)) +
      CVK_CALL_CYCLES * t->planes * tile_blocks * (double)(chunks * term_blocks);
  const double guarded_patches = (double)channel_blocks * (outer_taps + (double)term_shares);
  const double transforms =
      x_vectors * cvk_transform_cycles(CVK_TRANSFORM_X, t->size) +
      dy_vectors * cvk_transform_cycles(CVK_TRANSFORM_DY, t->size) +
      dw_vectors * cvk_transform_cycles(CVK_TRANSFORM_DW, t->size) +
      tiles * ((double)(channel_blocks * term_blocks) *
                   cvk_patch_cycles(t->size, shape->in_channels % target->lanes != 0) +
               (double)(term_shares * chunks) *
                   cvk_patch_cycles(t->size, shape->out_channels % target->lanes != 0) +
               guarded_patches * cvk_patch_cycles(t->size, false));
  const double spilled = fmax(0, 1 - 0.5 * (double)target->l2 / (double)s->scratch_floats);
  const double d_traffic = spilled * dy_vectors * target->lanes * t->planes;
  const double d_rereads = d_traffic * (double)term_blocks / (double)term_shares;
  const double dw_traffic = tile_blocks / groups * (double)cvk_weight_count(shape);
  const double waiting = (cvk_in_floats(shape) + cvk_out_floats(shape) + d_traffic + dw_traffic) /
                             CVK_L3_FLOATS_PER_CYCLE +
                         (double)cvk_weight_count(shape) / CVK_MEMORY_FLOATS_PER_CYCLE;
  s->reread_floats = d_traffic + d_rereads + dw_traffic - (double)cvk_weight_count(shape);
  s->cycles = cvk_overlapped_cycles(products, d_rereads / CVK_L3_FLOATS_PER_CYCLE) + transforms +
              waiting + cvk_sliver_cycles(shape) / 2;
  const double adding_parts =
      3 * (double)(s->parts - 1) * (double)cvk_weight_count(shape) / CVK_MEMORY_FLOATS_PER_CYCLE;
  return cvk_parallel_cycles(target, s->tasks * s->parts, s->cycles + adding_parts);
}

// Threads can split the tiles, which needs copies of dw; the output channels, which transforms x
// again; or the input channels, which transforms dy again. Every mixture in powers of two is
// costed.
void cvk_plan_winograd_gradient(const cvk_shape *shape, const cvk_target *target,
                                cvk_schedule *schedule) {
  enum { MOST_CHANNELS = 512 };  // of the output in one task, which bounds D
  const cvk_tile_form form = cvk_choose_form(shape, target, schedule->kind);
  const cvk_tiling t = cvk_tiling_of(shape, form);
  const cvk_microkernel *kernel = cvk_microkernel_for(target->isa);
  cvk_schedule s = {.form = form,
                    .promised_error = target->promised_error,
                    .vectors = cvk_best_vectors(kernel, shape->in_channels)};
  const int64_t width = (int64_t)s.vectors * kernel->lanes;
  s.block_terms = cvk_even_block(shape->in_channels, 64, width);
  const int64_t most_tiles = 128, term_blocks = cvk_term_blocks(&t, s.block_terms);
  const int64_t most_chunk = 48, chunks = cvk_ceil_div(shape->out_channels, most_chunk);

  double least = HUGE_VAL;
  for (int64_t wanted = target->threads; wanted <= cvk_tasks_wanted(target); wanted *= 2)
    for (int64_t parts = 1; parts < 2 * wanted && parts <= t.count; parts *= 2) {
      s.parts = cvk_fit_parts(target, parts, cvk_max(parts, t.count / most_tiles),
                              cvk_weight_count(shape));
      s.block_pixels = cvk_even_block(cvk_ceil_div(t.count, s.parts), most_tiles, 1);
      for (int64_t splits = 1; splits * parts < 2 * wanted && splits <= chunks; splits *= 2) {
        s.block_channels = cvk_even_block(
            shape->out_channels,
            cvk_min(MOST_CHANNELS,
                    cvk_round_up(cvk_ceil_div(shape->out_channels, splits), CVK_D_PANEL)),
            CVK_D_PANEL);
        s.chunk_channels = cvk_even_block(s.block_channels, most_chunk, CVK_D_PANEL);
        const int64_t tasks =
            shape->groups * s.parts * cvk_ceil_div(shape->out_channels, s.block_channels);
        const double cycles = cost_winograd_gradient(
            &t, target, cvk_min(term_blocks, cvk_ceil_div(wanted, tasks)), &s);
        if (cycles < least) least = cycles, *schedule = s;
      }
    }
}
