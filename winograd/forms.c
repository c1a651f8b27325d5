// Which axes Winograd convolution tiles, and with what size of tile.
#include "winograd/winograd.h"

CVK_BEGIN_PLANNING

static bool has_three_taps(const cvk_axis *axis) { return axis->kernel == 3 && axis->stride == 1; }

unsigned cvk_three_tap_axes(const cvk_shape *s) {
  unsigned axes = 0;
  for (int a = CVK_WIDTH; a >= 0 && __builtin_popcount(axes) < 2; a--)
    if (has_three_taps(&s->axes[a])) axes |= 1U << a;
  return axes;
}

// A tile saves multiplies where a piece of the kernel has two taps or more.
static bool gains_by_tiling(const cvk_axis *axis) { return axis->kernel > cvk_tap_period(axis); }

bool cvk_has_other_taps_to_tile(const cvk_shape *s) {
  for (int a = 0; a < CVK_AXES; a++)
    if (gains_by_tiling(&s->axes[a]) && !has_three_taps(&s->axes[a])) return true;
  return false;
}

// The cycles of one group's convolution: roughly, but well enough to rank the forms in any pass.
static double rough_cycles(const cvk_tiling *t, const cvk_target *target, double speed) {
  const double fma_cycles = 0.55;  // the microkernel at nine tenths of its peak
  const cvk_shape *s = t->shape;
  const double out_vectors = (double)cvk_ceil_div(s->out_channels, target->lanes);
  const double in_vectors =
      (double)(cvk_volume(&t->outer_taps) * cvk_ceil_div(s->in_channels, target->lanes));
  const double w_vectors = (double)t->stacked_channels * out_vectors;
  const double tile =
      fma_cycles / speed * t->planes * w_vectors +
      in_vectors * cvk_transform_cycles(target, CVK_TRANSFORM_X, t->size) +
      out_vectors * cvk_transform_cycles(target, CVK_TRANSFORM_Y, t->size) +
      (double)(cvk_volume(&t->outer_taps) + 1) * cvk_patch_cycles(target, t->size, false);
  // The weights come from memory, as planes or as taps that are transformed late.
  const double fetch = cvk_memory_cycles(target, (double)(target->lanes * CVK_FLOAT_BYTES));
  const double late =
      t->piece_taps * fetch + cvk_transform_cycles(target, CVK_TRANSFORM_W, t->size);
  return (double)t->count * tile + w_vectors * fmin(t->planes * fetch, late);
}

static cvk_tile_form cheapest_form(const cvk_shape *s, const cvk_target *target,
                                   cvk_arithmetic arithmetic) {
  const cvk_microkernel kernel = cvk_choose_microkernel(
      target, (cvk_product_kind){s->out_channels, s->in_channels, arithmetic});
  const double limit = arithmetic == CVK_FP32 ? CVK_PROMISED_ERROR : target->error_limit;
  unsigned gaining = 0;
  for (int a = 0; a < CVK_AXES; a++) gaining |= (unsigned)gains_by_tiling(&s->axes[a]) << a;
  if (gaining == 0) gaining = 1U << CVK_WIDTH;  // one phase of a gradient may have a single tap

  cvk_tile_form best = {.points = 4, .taps = 2, .axes = gaining & -gaining};  // one axis
  double least = HUGE_VAL;
  for (unsigned axes = gaining; axes > 0; axes = (axes - 1) & gaining)  // each subset
    for (int i = 0; i < CVK_AXIS_FORMS && __builtin_popcount(axes) <= 2; i++) {
      const cvk_tile_form form = {cvk_axis_forms[i].points, cvk_axis_forms[i].taps, axes};
      const cvk_tiling tiling = cvk_tiling_of(s, form);
      const double cycles = rough_cycles(&tiling, target, kernel.speed);
      const double error = cvk_error_growth(tiling.size) *
                           hypot(cvk_sum_error(tiling.stacked_channels, CVK_SHORT_WINOGRAD_KC),
                                 cvk_format_error(&kernel, CVK_SHORT_WINOGRAD_KC));
      if (cycles < least && error <= CVK_ERROR_MARGIN * limit) least = cycles, best = form;
    }
  return best;
}

cvk_tile_form cvk_choose_form(const cvk_request *r) {
  if (r->kind == 0) return cheapest_form(r->shape, r->target, r->arithmetic);
  return (cvk_tile_form){.points = r->kind + 2, .taps = 3, .axes = cvk_three_tap_axes(r->shape)};
}

CVK_END_PLANNING
