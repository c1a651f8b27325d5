// The block sizes of winograd/forward.c, and its cost.
#include "winograd/weights.h"

CVK_BEGIN_PLANNING

static cvk_division divide_winograd_forward(const cvk_tiling *t, const cvk_winograd_blocking *b) {
  const cvk_shape *s = t->shape;
  const cvk_weight_layout w = cvk_lay_out_weights(t, b, NULL);
  const int64_t each_plane = w.input_blocks * cvk_v_plane(b) + cvk_m_plane(b) +
                             (b->transforms_late ? cvk_u_plane(b) : 0) +
                             (b->kernel.format ? CVK_STAGING_PITCH : 0);
  const int64_t blocks = s->groups * w.output_blocks * w.input_blocks;
  return (cvk_division){
      .tasks = s->groups * b->tile_blocks * cvk_ceil_div(s->out_channels, b->task_channels),
      .k_splits = 1,
      .scratch_bytes = t->planes * each_plane * CVK_FLOAT_BYTES,
      .pack_tasks = blocks,
      .pack_scratch_bytes =
          b->kernel.format ? t->planes * cvk_plane_stride(b->kc * b->kernel.nr) * CVK_FLOAT_BYTES
                           : 0,
      .packed_bytes = blocks * w.block_floats * CVK_FLOAT_BYTES,
      .spare_bytes = (w.end - blocks * w.block_floats) * CVK_FLOAT_BYTES,
  };
}

static double plane_product_cycles(const cvk_tiling *t, const cvk_winograd_blocking *b) {
  const double add_to_m = 3;  // a later block of the sum fetches M back, and costs so many stores
  const cvk_shape *s = t->shape;
  const double k_blocks = (double)cvk_input_block_count(t, b->kc);
  const double steps =
      (double)t->stacked_channels * cvk_step_cycles(&b->kernel, b->mc, s->out_channels);
  const double stores =
      cvk_store_cycles(&b->kernel, b->mc, b->nc) * (1 + add_to_m * (k_blocks - 1));
  return (double)s->groups * (double)(b->tile_blocks * t->planes) *
         (steps + (double)cvk_ceil_div(s->out_channels, b->nc) *
                      (cvk_plane_start_cycles(&b->kernel) * k_blocks + stores));
}

static cvk_estimate cost_winograd_forward(const cvk_tiling *t, const cvk_target *target,
                                          const cvk_winograd_blocking *b,
                                          const cvk_division *work) {
  const cvk_shape *s = t->shape;
  const int64_t lanes = target->lanes, outer_taps = cvk_volume(&t->outer_taps);
  const int64_t x_times = cvk_ceil_div(s->out_channels, b->task_channels);  // x is transformed
  const int64_t output_blocks = cvk_ceil_div(s->out_channels, b->nc);

  // How often each transform runs, on one vector of channels.
  const double tiles = (double)s->groups * (double)t->count;
  const double out_vectors = (double)cvk_ceil_div(s->out_channels, lanes);
  const double x_vectors =
      tiles * (double)(x_times * outer_taps * cvk_ceil_div(s->in_channels, lanes));
  const double y_vectors = tiles * out_vectors;
  const double w_vectors = (double)s->groups * (double)t->stacked_channels * out_vectors;
  const double late_vectors = b->transforms_late ? w_vectors * (double)b->tile_blocks : 0;

  cvk_estimate cost = {0};
  cvk_count_transforms(&cost, target, CVK_TRANSFORM_X, t->size, x_vectors);
  cvk_count_transforms(&cost, target, CVK_TRANSFORM_Y, t->size, y_vectors);
  cvk_count_transforms(&cost, target, CVK_TRANSFORM_W, t->size, late_vectors);
  // Finding the patches of x and y, and the guard's. Its reads hide behind the transforms' stores.
  cost.cycles += tiles * ((double)(x_times * cvk_input_block_count(t, b->kc)) *
                              cvk_patch_cycles(target, t->size, s->in_channels % lanes != 0) +
                          (double)(output_blocks + x_times * outer_taps) *
                              cvk_patch_cycles(target, t->size, false));
  cost.flops =
      cost.transform_flops + (double)(2 * lanes * t->planes) * (double)t->count * w_vectors;
  cost.idle_fraction = 1 - cvk_filled_fraction(s->out_channels, lanes) * cvk_tiles_filled(t);
  cost.error =
      cvk_error_growth(t->size) * cvk_product_error(&b->kernel, t->stacked_channels, b->kc);
  // Packed rows of V scatter over the planes, which costs twice as much for 32 bits as for 16.
  const double scattering = b->kernel.element_bytes / 2.0;  // fitted
  cost.cycles +=
      scattering * cvk_pack_rows_cycles(&b->kernel, tiles * (double)(x_times * t->planes),
                                        t->stacked_channels, cvk_input_block_count(t, b->kc));
  cost.pack_cycles =
      (b->transforms_late ? 0
                          : w_vectors * cvk_transform_cycles(target, CVK_TRANSFORM_W, t->size)) +
      cvk_memory_cycles(target,
                        (double)(work->packed_bytes + work->spare_bytes + cvk_weight_bytes(s)));
  cost.pack_cycles += cvk_pack_columns_cycles(&b->kernel, w_vectors * (double)(t->planes * lanes));

  // The weights stream past every block of tiles, and are fetched during the products. V and M
  // spill from L2 in so far as they don't fit it, and a transform waits for what has spilled.
  const double spilled = cvk_spilled_fraction(target, work->scratch_bytes);
  const double v_spills =
      spilled * x_vectors * (double)(lanes * b->kernel.element_bytes) * t->planes;
  const double m_spills = spilled * y_vectors * (double)(lanes * CVK_FLOAT_BYTES) * t->planes;
  const double v_rereads = v_spills * (double)output_blocks / (double)x_times;
  const double packed = (double)work->packed_bytes;
  const bool stays_in_l2 = work->packed_bytes + work->scratch_bytes <= target->l2;
  const double u_rereads = stays_in_l2 ? 0 : packed * (double)(b->tile_blocks - 1);
  const double streaming =
      cvk_memory_cycles(target, packed) *
          (1 + target->rates->sharing * (double)(cvk_min(target->threads, b->tile_blocks) - 1)) +
      (cvk_stays_in_l3(target, packed) ? u_rereads / target->rates->ahead_bytes
                                       : cvk_memory_cycles(target, u_rereads)) +
      cvk_l3_cycles(target, v_rereads);
  const double waiting =
      cvk_l3_cycles(target, cvk_in_bytes(s) + cvk_out_bytes(s) + v_spills + m_spills);
  cost.reread_bytes = u_rereads + v_spills + v_rereads + 2 * m_spills;
  cost.cycles =
      cvk_overlapped_cycles(target->rates->planes * plane_product_cycles(t, b), streaming) +
      cost.cycles + waiting + cvk_winograd_group_cycles(s) + cvk_cold_plane_cycles(target, work);
  return cost;
}

// A block of weights that is transformed late must fit L2, beside V and M. Otherwise kc bounds the
// length of a sum, and so its rounding error.
static int64_t choose_winograd_kc(const cvk_tiling *t, const cvk_target *target,
                                  const cvk_winograd_blocking *b) {
  enum { MOST_KC = 2 * CVK_SHORT_WINOGRAD_KC };
  int64_t most = t->planes == CVK_MOST_PLANES || b->kernel.format ? CVK_SHORT_WINOGRAD_KC : MOST_KC;
  const int64_t room_for_u = target->l2 * 3 / 8 / t->planes;  // in each plane; fitted
  if (b->transforms_late) most = cvk_min(MOST_KC, room_for_u / cvk_row_bytes(&b->kernel));
  return cvk_min(t->shape->in_channels,
                 cvk_even_block(t->shape->in_channels, most, CVK_LINE_FLOATS));
}

// Small blocks of tiles stay in L2, but stream the weights more often. When the tiles are too few
// to share out, threads share the output channels and each transforms the same input. Every mixture
// in powers of two is costed. Returns the cycles of the best.
static double choose_blocks(const cvk_tiling *t, const cvk_target *target, cvk_winograd_blocking b,
                            const cvk_winograd_blocking *packed_as, cvk_schedule *best) {
  enum { MOST_PLANES_FLOATS = 4 << 20 };  // of V, and of M: a quarter of the workspace each
  const int64_t channels = t->shape->out_channels, mr = b.kernel.mr, nr = b.kernel.nr;
  b.kc = choose_winograd_kc(t, target, &b);
  const int64_t v_of_tile = t->planes * cvk_input_block_count(t, b.kc) * cvk_v_pitch(&b);

  double least = HUGE_VAL;
  for (int64_t most = mr; most <= CVK_MOST_TILES; most *= 2) {
    for (int64_t across = 1; across <= cvk_tasks_wanted(target); across *= 2) {
      const int64_t wanted = cvk_ceil_div(target->threads, across * t->shape->groups);
      const int64_t down =
          cvk_ceil_div(t->count, cvk_clamp(MOST_PLANES_FLOATS / v_of_tile, 1, most));
      b.mc = cvk_ceil_div(t->count, cvk_round_up(down, wanted));
      b.tile_blocks = cvk_clamp(wanted, cvk_ceil_div(t->count, b.mc), t->count);
      // M takes a third of L2. Weights that are transformed late come one panel at a time.
      const int64_t widest =
          b.transforms_late ? nr : target->l2 / 3 / (t->planes * b.mc * CVK_FLOAT_BYTES);
      b.nc = packed_as ? packed_as->nc : cvk_even_block(cvk_ceil_div(channels, across), widest, nr);
      b.task_channels = cvk_round_up(cvk_ceil_div(channels, across), b.nc);

      const cvk_division work = divide_winograd_forward(t, &b);
      const cvk_estimate cost = cost_winograd_forward(t, target, &b, &work);
      const double cycles = cvk_parallel_cycles(target, work.tasks, cost.cycles) +
                            (target->training ? cost.pack_cycles / target->threads : 0);
      if (cycles < least && (most == mr || t->planes * cvk_m_plane(&b) <= MOST_PLANES_FLOATS)) {
        least = cycles, best->work = work, best->cost = cost;
        CVK_KEEP_BLOCKING(best, b);
      }
      if (b.task_channels == nr) break;
    }
    if (most >= t->count) break;
  }
  return least;
}

// Whether to transform the weights late. That changes the bits, so it is decided for one thread.
static bool late_is_cheaper(const cvk_tiling *t, cvk_target alone, cvk_winograd_blocking b) {
  cvk_schedule unused;
  alone.threads = 1;
  b.transforms_late = false;
  const double early = choose_blocks(t, &alone, b, NULL, &unused);
  b.transforms_late = true;
  return choose_blocks(t, &alone, b, NULL, &unused) < early;
}

void cvk_plan_winograd_forward(const cvk_request *request, cvk_schedule *schedule) {
  const cvk_shape *s = request->shape;
  const cvk_target *target = request->target;
  const cvk_winograd_blocking *packed_as = request->packed_as;
  cvk_winograd_blocking b = {.form = packed_as ? packed_as->form : cvk_choose_form(request),
                             .promised_error = target->promised_error};
  const cvk_tiling t = cvk_tiling_of(s, b.form);
  b.kernel = cvk_choose_microkernel(
      target, (cvk_product_kind){s->out_channels, s->in_channels, request->arithmetic});
  b.transforms_late = packed_as          ? packed_as->transforms_late
                      : request->variant ? request->variant == CVK_LATE
                                         : !b.kernel.format && late_is_cheaper(&t, *target, b);
  (void)choose_blocks(&t, target, b, packed_as, schedule);
}

CVK_END_PLANNING
