// The Winograd strategies. Larger tiles save more multiplies, but round worse, waste more at the
// borders of small maps, and have more transformed weights to read. Three have a fixed tile, for
// kernels of 3 taps. The fourth serves other kernels and strides, with a tile chosen for each.
#include "winograd/winograd.h"

#include <inttypes.h>

#include "winograd/weights.h"

static bool decline_kernel(const cvk_shape *s, const char *wanted, cvk_reason *needs) {
  char kernel[64], stride[64];
  return cvk_decline(needs, "%s, not %s at stride %s", wanted,
                     cvk_extents_text(s, offsetof(cvk_axis, kernel), kernel),
                     cvk_extents_text(s, offsetof(cvk_axis, stride), stride));
}

// The planes of one tile must fit the workspace.
static bool has_few_channels(const cvk_shape *s, int64_t outer_taps, cvk_reason *needs) {
  enum { MOST_CHANNELS = 1 << 16 };
  const int64_t channels = cvk_round_up(cvk_max(s->in_channels, s->out_channels), CVK_LINE_FLOATS);
  return outer_taps <= MOST_CHANNELS / channels ||
         cvk_decline(
             needs,
             "at most %d channels in a group, times the taps that it may not tile, not %" PRId64
             " times %" PRId64,
             MOST_CHANNELS, channels, outer_taps);
}

static bool accepts_three_taps(const cvk_shape *s, cvk_pass pass, const cvk_target *target,
                               cvk_reason *needs) {
  (void)pass, (void)target;
  const int axes = __builtin_popcount(cvk_three_tap_axes(s));
  if (axes == 0) return decline_kernel(s, "a 3x3 kernel at stride 1, or one such axis", needs);
  return has_few_channels(s, cvk_taps(s) / (axes == 2 ? 9 : 3), needs);
}

static bool accepts_other_taps(const cvk_shape *s, cvk_pass pass, const cvk_target *target,
                               cvk_reason *needs) {
  (void)target;
  enum { MOST_PHASES = 36 };  // of a strided dx: each is planned apart, in some microseconds
  double phases = 1;
  for (int a = 0; a < CVK_AXES; a++)
    phases *= (double)cvk_min(cvk_tap_period(&s->axes[a]), s->axes[a].kernel);
  if (pass == CVK_BACKWARD_DATA && phases > MOST_PHASES)
    return decline_kernel(s, "a shorter stride for this pass", needs);
  if (!cvk_has_other_taps_to_tile(s))
    return decline_kernel(s, "a kernel longer than its stride, other than 3 taps at stride 1",
                          needs);
  return has_few_channels(s, cvk_taps(s), needs);
}

static const cvk_method winograd_forward = {.plan = cvk_plan_winograd_forward,
                                            .pack = cvk_pack_winograd_weights,
                                            .finish_packing = cvk_finish_winograd_weights,
                                            .packs_oihw = cvk_winograd_packs_oihw,
                                            .run = cvk_winograd_forward,
                                            .activates = true};
static const cvk_method winograd_gradient = {.plan = cvk_plan_winograd_gradient,
                                             .run = cvk_winograd_gradient};

#define WINOGRAD_METHODS                                                                  \
  .variants = {[CVK_EARLY] = "early", [CVK_LATE] = "late"}, .forward = &winograd_forward, \
  .backward_weights = &winograd_gradient, .multiplies_matrices = true

const cvk_strategy cvk_winograd_f2 = {
    .name = "winograd-f2", .kind = 2, .accepts = accepts_three_taps, WINOGRAD_METHODS};
const cvk_strategy cvk_winograd_f4 = {
    .name = "winograd-f4", .kind = 4, .accepts = accepts_three_taps, WINOGRAD_METHODS};
const cvk_strategy cvk_winograd_f6 = {
    .name = "winograd-f6", .kind = 6, .accepts = accepts_three_taps, WINOGRAD_METHODS};
const cvk_strategy cvk_winograd_fn = {
    .name = "winograd-fn", .accepts = accepts_other_taps, WINOGRAD_METHODS};
