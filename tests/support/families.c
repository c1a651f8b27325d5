#include "tests/support/families.h"

#include "tests/support/harness.h"

// Often a whole number of vectors, or one off it.
static int64_t channel_count(rng *r, int64_t most) {
  if (one_in(r, 2)) return any_scale(r, most);
  const int64_t vectors = 8 * any_scale(r, most / 8);
  return one_in(r, 2) ? vectors : vectors + random_between(r, -1, 1);
}

static void draw_channels(cvk_conv_desc *desc, family kind, int64_t most, rng *r) {
  static const int64_t small_group[] = {1, 2, 2, 3, 4, 4, 5, 8, 8, 16};
  int64_t in = channel_count(r, most);
  int64_t out = channel_count(r, most);
  if (kind == DEPTHWISE) {
    desc->groups = in;
    in = 1;
    out = one_in(r, 4) ? random_between(r, 2, 9) : 1;
  } else if (kind == SMALL_GROUPS) {
    desc->groups = random_between(r, 2, 34);
    in = RANDOM_PICK(r, small_group);
    out = one_in(r, 3) ? RANDOM_PICK(r, small_group) : in;
  } else if (kind == STEM) {
    in = random_between(r, 1, 4);
  } else if (kind == FEW_OUTPUTS) {
    out = random_between(r, 1, 5);
    if (one_in(r, 2)) in = random_between(r, 1, 4);
  } else if (one_in(r, 4)) {
    desc->groups = random_between(r, 2, 5);
  }
  desc->in_channels = in * desc->groups;
  desc->out_channels = out * desc->groups;
}

static int64_t draw_kernel(family kind, rng *r) {
  static const int64_t usual[] = {1, 2, 3, 3, 3, 3, 4, 5, 5, 7, 7, 11};
  if (kind == THREE_BY_THREE) return 3;
  if (kind == POINTWISE) return 1;
  return one_in(r, 12) ? any_scale(r, 33) : RANDOM_PICK(r, usual);
}

static void draw_window(cvk_conv_desc *desc, int64_t axis, family kind, rng *r) {
  const int64_t rarity = kind == ANY_SHAPE ? 2 : kind == THREE_BY_THREE ? 8 : 4;
  desc->kernel[axis] = draw_kernel(kind, r);
  if (one_in(r, rarity)) desc->stride[axis] = one_in(r, 3) ? random_between(r, 3, 5) : 2;
  if (one_in(r, rarity + 1)) desc->dilation[axis] = 1 + any_scale(r, 12);
}

typedef enum { NO_PADDING, SAME_PADDING, LOPSIDED_PADDING, OVERWIDE_PADDING } padding_style;

static void draw_padding(cvk_conv_desc *desc, int64_t axis, padding_style style, rng *r) {
  const int64_t reach = desc->dilation[axis] * (desc->kernel[axis] - 1);
  if (style == SAME_PADDING) {
    desc->pad_before[axis] = reach / 2;
    desc->pad_after[axis] = reach - reach / 2;
  } else if (style != NO_PADDING) {
    const int64_t most = style == OVERWIDE_PADDING ? reach + 12 : reach;
    desc->pad_before[axis] = random_between(r, 0, most);
    desc->pad_after[axis] = random_between(r, 0, most);
  }
  if (desc->transposed) {
    const int64_t stride = desc->stride[axis];
    const int64_t limit = stride > desc->dilation[axis] ? stride : desc->dilation[axis];
    desc->output_padding[axis] = random_between(r, 0, limit - 1);
  }
}

static cvk_conv_desc draw_layer(family kind, bool mid_size, rng *r) {
  static const int64_t longest_axis[2][3] = {{300, 40, 12}, {20000, 200, 32}};
  static const padding_style styles[] = {NO_PADDING,   SAME_PADDING,     SAME_PADDING,
                                         SAME_PADDING, LOPSIDED_PADDING, OVERWIDE_PADDING};
  cvk_conv_desc desc = CVK_CONV_DESC_INIT;
  if (one_in(r, kind == ANY_SHAPE ? 1 : 5)) desc.rank = random_between(r, 1, 3);
  if (one_in(r, 2)) desc.batch = any_scale(r, one_in(r, 4) ? 40 : 5);
  desc.transposed = one_in(r, 3);
  draw_channels(&desc, kind, mid_size ? 1100 : 300, r);

  const bool square = kind != ANY_SHAPE && !one_in(r, 4);
  const padding_style style = RANDOM_PICK(r, styles);
  const rng window_stream = {random_bits(r)};
  for (int64_t axis = 0; axis < desc.rank; axis++) {
    rng same_window = window_stream;
    draw_window(&desc, axis, kind, square ? &same_window : r);
    draw_padding(&desc, axis, style, r);
    const int64_t longest = longest_axis[mid_size][desc.rank - 1];
    desc.input[axis] = one_in(r, 2) ? any_scale(r, longest) : random_between(r, 1, longest);
  }
  return desc;
}

static bool fits(const cvk_conv_desc *desc, layer_size size) {
  static const double most_work[] = {
      [TINY_LAYERS] = 2e5, [SMALL_LAYERS] = 3e6, [MID_SIZE_LAYERS] = 2e8};
  const bool mid_size = size == MID_SIZE_LAYERS;
  for (int64_t axis = 0; axis < desc->rank; axis++) {
    if (output_size(desc, axis) < 1) return false;
  }
  // Filling and checking an element takes as long as dozens of multiply-adds.
  const double elements = (double)(element_count(x_extent(desc)) + element_count(y_extent(desc)) +
                                   element_count(weight_extent(desc)));
  const double work = fmax(multiply_adds(desc), elements * (mid_size ? 100 : 20));
  const double most = most_work[size] / (small_run() ? 10 : 1);
  return work <= most && (!mid_size || work >= most / 5);
}

static int64_t draw_pixel_stride(int64_t channels, rng *r) {
  return one_in(r, 4) ? channels + random_between(r, 0, 19) : 0;
}

static void draw_clamp(cvk_conv_desc *desc, rng *r) {
  static const double clamps[][2] = {{0, HUGE_VAL}, {0, 6}, {-0.5, 0.75}, {-HUGE_VAL, -0.25}};
  const double *clamp = RANDOM_PICK(r, clamps);
  desc->clamp_min = clamp[0];
  desc->clamp_max = clamp[1];
}

void draw_activation(scenario *s, rng *r) {
  s->desc.activation = random_between(r, CVK_NO_ACTIVATION, CVK_PRELU);
  if (s->desc.activation == CVK_LEAKY_RELU) s->desc.negative_slope = 2 * random_unit(r) - 1;
  s->desc.residual_last = s->residual != RESIDUAL_IN_PLACE && one_in(r, 2);
}

scenario random_scenario(family kind, layer_size size, rng *r) {
  scenario s = {.bias = !one_in(r, 3)};
  cvk_conv_desc *desc = &s.desc;
  do {
    *desc = draw_layer(kind, size == MID_SIZE_LAYERS, r);
  } while (!fits(desc, size));

  desc->x_pixel_stride = draw_pixel_stride(desc->in_channels, r);
  desc->y_pixel_stride = draw_pixel_stride(desc->out_channels, r);
  if (one_in(r, 3)) draw_clamp(desc, r);
  if (one_in(r, 2)) s.residual = one_in(r, 2) ? SEPARATE_RESIDUAL : RESIDUAL_IN_PLACE;
  desc->residual_pixel_stride = s.residual == RESIDUAL_IN_PLACE
                                    ? desc->y_pixel_stride
                                    : draw_pixel_stride(desc->out_channels, r);
  if (one_in(r, 4)) draw_activation(&s, r);
  return s;
}
