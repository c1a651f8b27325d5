// The three Winograd strategies. Larger tiles save more multiplies, but round worse, waste more at
// the borders of small maps, and have more transformed weights to read.
#include "winograd/winograd.h"

#include <inttypes.h>

static bool winograd_accepts(const cvk_shape *s, const cvk_target *target, cvk_reason *needs) {
  enum { MOST_TERMS = 1 << 16 };  // the planes of one tile must fit the workspace
  (void)target;
  const cvk_tiling tiling = cvk_tiling_of(s, 2);
  char kernel[64], stride[64];
  if (tiling.dimensions == 0)
    return cvk_decline(needs, "a 3x3 kernel at stride 1, or one such axis, not %s at stride %s",
                       cvk_extents_text(s, offsetof(cvk_axis, kernel), kernel),
                       cvk_extents_text(s, offsetof(cvk_axis, stride), stride));
  const int64_t channels = cvk_round_up(cvk_max(s->in_channels, s->out_channels), CVK_LINE_FLOATS);
  if (cvk_volume(&tiling.outer_taps) > MOST_TERMS / channels)
    return cvk_decline(
        needs,
        "at most %d channels in a group, times the taps that it cannot tile, not %" PRId64
        " times %" PRId64,
        MOST_TERMS, channels, cvk_volume(&tiling.outer_taps));
  return true;
}

static const cvk_method winograd_forward = {cvk_plan_winograd_forward, cvk_pack_winograd_weights,
                                            cvk_winograd_forward};
static const cvk_method winograd_gradient = {cvk_plan_winograd_gradient, NULL,
                                             cvk_winograd_gradient};

const cvk_strategy cvk_winograd_f2 = {.name = "winograd-f2",
                                      .variant = 2,
                                      .accepts = winograd_accepts,
                                      .forward = &winograd_forward,
                                      .backward_weights = &winograd_gradient};
const cvk_strategy cvk_winograd_f4 = {.name = "winograd-f4",
                                      .variant = 4,
                                      .accepts = winograd_accepts,
                                      .forward = &winograd_forward,
                                      .backward_weights = &winograd_gradient};
const cvk_strategy cvk_winograd_f6 = {.name = "winograd-f6",
                                      .variant = 6,
                                      .accepts = winograd_accepts,
                                      .forward = &winograd_forward,
                                      .backward_weights = &winograd_gradient};
