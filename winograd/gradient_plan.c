// The block sizes of winograd/gradient.c, and its cost.
#include "winograd/winograd.h"

CVK_BEGIN_PLANNING

static cvk_estimate cost_winograd_gradient(const cvk_tiling *t, const cvk_target *target,
                                           const cvk_gradient_blocking *b,
                                           const cvk_division *work) {
  const cvk_shape *s = t->shape;
  const int64_t lanes = target->lanes, split_tiles = cvk_ceil_div(t->count, work->k_splits);
  // How many tasks transform the same x, and the same dy.
  const int64_t x_times = cvk_ceil_div(s->out_channels, b->task_channels);
  const int64_t dy_times = b->input_shares, input_blocks = cvk_input_block_count(t, b->nc);
  const int64_t output_blocks = cvk_max(x_times, cvk_ceil_div(s->out_channels, b->mc));

  // How often each transform runs, on one vector of channels.
  const double groups = (double)s->groups, tiles = groups * (double)t->count;
  const double tile_blocks = groups * (double)(work->k_splits * cvk_ceil_div(split_tiles, b->kc));
  const double outer_taps = (double)cvk_volume(&t->outer_taps);
  const double in_vectors = outer_taps * (double)cvk_ceil_div(s->in_channels, lanes);
  const double x_vectors = tiles * (double)x_times * in_vectors;
  const double dy_vectors = tiles * (double)(dy_times * cvk_ceil_div(s->out_channels, lanes));
  const double dw_vectors = tile_blocks * (double)s->out_channels * in_vectors;

  cvk_estimate cost = {0};
  cvk_count_transforms(&cost, target, CVK_TRANSFORM_X, t->size, x_vectors);
  cvk_count_transforms(&cost, target, CVK_TRANSFORM_DY, t->size, dy_vectors);
  cvk_count_transforms(&cost, target, CVK_TRANSFORM_DW, t->size, dw_vectors);
  const double guarded_patches = (double)x_times * (outer_taps + (double)dy_times);
  cost.cycles += tiles * ((double)(x_times * input_blocks) *
                              cvk_patch_cycles(target, t->size, s->in_channels % lanes != 0) +
                          (double)(dy_times * output_blocks) *
                              cvk_patch_cycles(target, t->size, s->out_channels % lanes != 0) +
                          guarded_patches * cvk_patch_cycles(target, t->size, false));
  cost.flops = cost.transform_flops +
               (double)(2 * lanes * t->planes) * tiles * (double)s->out_channels * in_vectors;
  cost.cycles +=
      cvk_pack_columns_cycles(&b->kernel, (x_vectors + dy_vectors) * (double)(lanes * t->planes));
  cost.idle_fraction = 1 - cvk_filled_fraction(s->in_channels, lanes) * cvk_tiles_filled(t);
  cost.error = hypot(
      cvk_error_growth(t->size) * cvk_product_error(&b->kernel, cvk_min(split_tiles, b->kc), b->kc),
      cvk_sum_error(cvk_ceil_div(split_tiles, b->kc), split_tiles));

  const double products =
      t->planes * outer_taps *
          (tiles * cvk_step_cycles(&b->kernel, s->out_channels, s->in_channels) +
           tile_blocks * cvk_store_cycles(&b->kernel, s->out_channels, s->in_channels)) +
      cvk_plane_start_cycles(&b->kernel) * t->planes * tile_blocks *
          (double)(output_blocks * input_blocks);
  // D spills from L2 in so far as it doesn't fit. Each block of tiles also visits all of dw.
  const double d_spills = cvk_spilled_fraction(target, work->scratch_bytes) * dy_vectors *
                          (double)(lanes * CVK_FLOAT_BYTES) * t->planes;
  const double d_rereads = d_spills * (double)input_blocks / (double)dy_times *
                           (b->kernel.element_bytes / (double)sizeof(float));
  const double dw_bytes = (double)cvk_weight_bytes(s), dw_visits = tile_blocks / groups * dw_bytes;
  const double waiting =
      cvk_l3_cycles(target, cvk_in_bytes(s) + cvk_out_bytes(s) + d_spills + dw_visits) +
      cvk_memory_cycles(target, dw_bytes);
  cost.reread_bytes = d_spills + d_rereads + dw_visits - dw_bytes;
  cost.cycles =
      cvk_overlapped_cycles(target->rates->planes * products, cvk_l3_cycles(target, d_rereads)) +
      cost.cycles + waiting + cvk_winograd_group_cycles(s) + cvk_cold_plane_cycles(target, work);
  return cost;
}

// Threads can divide the tiles, which needs copies of dw; the output channels, which transforms x
// again; or the input channels, which transforms dy again. Each mixture in powers of two is costed.
void cvk_plan_winograd_gradient(const cvk_request *request, cvk_schedule *schedule) {
  enum {
    MOST_MC = 48,  // whole panels of D, and whole tiles of 4, 6 or 8 rows
    MOST_NC = 64,  // so that the planes of M stay in L2
    MOST_KC = CVK_SHORT_WINOGRAD_KC,
    MOST_TASK_CHANNELS = 512,  // which bounds D
  };
  const cvk_shape *s = request->shape;
  const cvk_target *target = request->target;
  cvk_gradient_blocking b = {.form = cvk_choose_form(request),
                             .promised_error = target->promised_error};
  const cvk_tiling t = cvk_tiling_of(s, b.form);
  b.kernel = cvk_choose_microkernel(
      target, (cvk_product_kind){s->in_channels, t.count, request->arithmetic});
  b.nc = cvk_even_block(s->in_channels, MOST_NC, b.kernel.nr);

  double least = HUGE_VAL;
  for (int64_t wanted = target->threads; wanted <= cvk_tasks_wanted(target); wanted *= 2)
    for (int64_t splits = 1; splits < 2 * wanted && splits <= t.count; splits *= 2) {
      cvk_division work = {.k_splits =
                               cvk_fit_k_splits(target, splits, cvk_max(splits, t.count / MOST_KC),
                                                cvk_weight_bytes(s))};
      b.kc = cvk_even_block(cvk_ceil_div(t.count, work.k_splits), MOST_KC, 1);
      for (int64_t down = 1;
           down * splits < 2 * wanted && down <= cvk_ceil_div(s->out_channels, MOST_MC);
           down *= 2) {
        const int64_t share = cvk_round_up(cvk_ceil_div(s->out_channels, down), CVK_D_PANEL);
        b.task_channels =
            cvk_even_block(s->out_channels, cvk_min(MOST_TASK_CHANNELS, share), CVK_D_PANEL);
        b.mc = cvk_even_block(b.task_channels, MOST_MC, CVK_D_PANEL);
        work.tasks = s->groups * cvk_ceil_div(s->out_channels, b.task_channels);
        b.input_shares = cvk_min(cvk_input_block_count(&t, b.nc),
                                 cvk_ceil_div(wanted, work.tasks * work.k_splits));
        work.tasks *= b.input_shares;
        work.scratch_bytes =
            t.planes * CVK_FLOAT_BYTES *
            (cvk_gradient_v_plane(&b) + cvk_packed_plane(&b, b.nc) + cvk_gradient_m_plane(&b) +
             cvk_ceil_div(b.task_channels, b.mc) *
                 (cvk_gradient_d_plane(&b) + cvk_packed_plane(&b, b.mc)));

        const cvk_estimate cost = cost_winograd_gradient(&t, target, &b, &work);
        const double copies = cvk_split_k_bytes(work.k_splits, (double)cvk_weight_bytes(s));
        const double cycles = cvk_parallel_cycles(target, work.tasks * work.k_splits,
                                                  cost.cycles + cvk_memory_cycles(target, copies));
        if (cycles < least) {
          least = cycles, schedule->work = work, schedule->cost = cost;
          CVK_KEEP_BLOCKING(schedule, b);
        }
      }
    }
}

CVK_END_PLANNING
