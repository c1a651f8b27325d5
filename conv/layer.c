// From the caller's description to a checked shape. Everything that can be wrong with a layer is
// found here, overflow included, so that the strategies may multiply sizes without a thought.
#include "conv/layer.h"

#include <inttypes.h>

#include "core/error.h"
#include "core/strategy.h"

CVK_BEGIN_PLANNING

// a * b, for a and b >= 0, or some number above CVK_MOST_FLOATS.
static int64_t saturating_product(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? CVK_MOST_FLOATS + 1
                                                : cvk_min(product, CVK_MOST_FLOATS + 1);
}

// `axis` is the index into an array field, or -1.
static cvk_status check_field(const char *name, int axis, int64_t value, int64_t least) {
  if (value >= least && value <= CVK_MOST_FLOATS) return CVK_OK;
  const char *const index[] = {"", "[0]", "[1]", "[2]"};
  if (value < least)
    return cvk_fail(CVK_INVALID, "%s%s (%" PRId64 ") must be at least %" PRId64, name,
                    index[axis + 1], value, least);
  return cvk_fail(CVK_INVALID, "%s%s (%" PRId64 ") is too large: sizes would overflow", name,
                  index[axis + 1], value);
}

// Two fields of axis `i` whose product is too large.
static cvk_status refuse_pair(int i, const char *name, int64_t value, const char *other_name,
                              int64_t other) {
  return cvk_fail(CVK_INVALID,
                  "%s[%d] (%" PRId64 ") with %s[%d] (%" PRId64
                  ") is too large: sizes would overflow",
                  name, i, value, other_name, i, other);
}

static cvk_status check_channels(const char *name, int64_t channels, int64_t groups) {
  CVK_TRY(check_field(name, -1, channels, 1));
  if (channels % groups == 0) return CVK_OK;
  return cvk_fail(CVK_INVALID, "groups (%" PRId64 ") must divide %s (%" PRId64 ")", groups, name,
                  channels);
}

static cvk_status resolve_pitch(const char *name, int64_t channels, int64_t *pixel_stride) {
  if (*pixel_stride == 0) *pixel_stride = channels;
  return check_field(name, -1, *pixel_stride, channels);
}

// Checks the fields that have no axis, and replaces pixel strides of 0 by their meaning.
static cvk_status check_scalars(cvk_conv_desc *d) {
  if (d->rank < 1 || d->rank > CVK_AXES)
    return cvk_fail(CVK_INVALID, "rank (%" PRId64 ") must be 1, 2 or 3", d->rank);
  CVK_TRY(check_field("batch", -1, d->batch, 0));
  CVK_TRY(check_field("groups", -1, d->groups, 1));
  CVK_TRY(check_channels("in_channels", d->in_channels, d->groups));
  CVK_TRY(check_channels("out_channels", d->out_channels, d->groups));
  CVK_TRY(resolve_pitch("x_pixel_stride", d->in_channels, &d->x_pixel_stride));
  CVK_TRY(resolve_pitch("y_pixel_stride", d->out_channels, &d->y_pixel_stride));
  CVK_TRY(resolve_pitch("residual_pixel_stride", d->out_channels, &d->residual_pixel_stride));
  if (!(d->clamp_min <= d->clamp_max))
    return cvk_fail(CVK_INVALID, "clamp_min (%g) must not exceed clamp_max (%g), nor either be NaN",
                    d->clamp_min, d->clamp_max);
  return cvk_check_activation(d->activation, d->negative_slope);
}

// Checks axis `i` of the description, and finds y's extent along it.
static cvk_status output_extent(const cvk_conv_desc *d, int i, int64_t *output) {
  CVK_TRY(check_field("input", i, d->input[i], 1));
  CVK_TRY(check_field("kernel", i, d->kernel[i], 1));
  CVK_TRY(check_field("stride", i, d->stride[i], 1));
  CVK_TRY(check_field("dilation", i, d->dilation[i], 1));
  CVK_TRY(check_field("pad_before", i, d->pad_before[i], 0));
  CVK_TRY(check_field("pad_after", i, d->pad_after[i], 0));
  CVK_TRY(check_field("output_padding", i, d->output_padding[i], 0));
  const int64_t span = saturating_product(d->dilation[i], d->kernel[i] - 1) + 1;
  const int64_t padding = d->pad_before[i] + d->pad_after[i];
  if (span > CVK_MOST_FLOATS)
    return refuse_pair(i, "kernel", d->kernel[i], "dilation", d->dilation[i]);

  if (!d->transposed) {
    if (d->output_padding[i] != 0)
      return cvk_fail(CVK_INVALID, "output_padding[%d] (%" PRId64 ") needs a transposed layer", i,
                      d->output_padding[i]);
    if (span > d->input[i] + padding)
      return cvk_fail(CVK_INVALID,
                      "kernel[%d] (%" PRId64 ") with dilation[%d] (%" PRId64 ") spans %" PRId64
                      ", more than input[%d] (%" PRId64 ") with its padding (%" PRId64 ")",
                      i, d->kernel[i], i, d->dilation[i], span, i, d->input[i], padding);
    *output = (d->input[i] + padding - span) / d->stride[i] + 1;
    return CVK_OK;
  }
  if (d->output_padding[i] >= cvk_max(d->stride[i], d->dilation[i]))
    return cvk_fail(CVK_INVALID,
                    "output_padding[%d] (%" PRId64 ") must be less than stride[%d] (%" PRId64
                    ") or dilation[%d] (%" PRId64 ")",
                    i, d->output_padding[i], i, d->stride[i], i, d->dilation[i]);
  const int64_t spread = saturating_product(d->input[i] - 1, d->stride[i]);
  if (spread > CVK_MOST_FLOATS) return refuse_pair(i, "input", d->input[i], "stride", d->stride[i]);
  *output = spread + span + d->output_padding[i] - padding;
  if (*output < 1)
    return cvk_fail(CVK_INVALID,
                    "pad_before[%d] (%" PRId64 ") and pad_after[%d] (%" PRId64
                    ") leave nothing of the transposed layer's output",
                    i, d->pad_before[i], i, d->pad_after[i]);
  return CVK_OK;
}

// Gives the axes their steps through dense tensors, and checks that every distance can be counted.
static cvk_status lay_out(cvk_shape *s, const cvk_conv_desc *d) {
  int64_t in_step = 1, out_step = 1, w_step = s->in_channels, reach = 0;
  const int64_t pitch = cvk_max(cvk_max(s->in_pitch, s->out_pitch), d->residual_pixel_stride);
  for (int a = CVK_WIDTH; a >= 0; a--) {
    cvk_axis *axis = &s->axes[a];
    axis->in_step = in_step, axis->out_step = out_step, axis->w_step = w_step;
    const int64_t padded = axis->pad + axis->output * axis->stride + axis->kernel * axis->dilation;
    reach = cvk_max(reach, saturating_product(padded, cvk_max(in_step, out_step)));
    in_step = saturating_product(in_step, axis->input);
    out_step = saturating_product(out_step, axis->output);
    w_step = saturating_product(w_step, axis->kernel);
  }
  s->in_image = in_step, s->out_image = out_step;
  s->w_in = 1, s->w_out = w_step, s->w_group = saturating_product(w_step, s->out_channels);

  const int64_t pixels = saturating_product(cvk_max(1, s->batch), cvk_max(in_step, out_step));
  const bool weights_fit = saturating_product(s->w_group, s->groups) <= CVK_MOST_FLOATS;
  if (weights_fit && saturating_product(cvk_max(pixels, reach), pitch) <= CVK_MOST_FLOATS)
    return CVK_OK;
  char input[64], kernel[64], stride[64], pad[64];
  const size_t extent = d->transposed ? offsetof(cvk_axis, output) : offsetof(cvk_axis, input);
  return cvk_fail(CVK_INVALID,
                  "the %s would overflow: batch (%" PRId64 "), input (%s), in_channels (%" PRId64
                  "), out_channels (%" PRId64
                  "), kernel (%s), stride (%s), pad_before (%s), "
                  "largest pixel_stride (%" PRId64 ")",
                  weights_fit ? "size of x or y" : "size of the weights", d->batch,
                  cvk_extents_text(s, extent, input), d->in_channels, d->out_channels,
                  cvk_extents_text(s, offsetof(cvk_axis, kernel), kernel),
                  cvk_extents_text(s, offsetof(cvk_axis, stride), stride),
                  cvk_extents_text(s, offsetof(cvk_axis, pad), pad), pitch);
}

cvk_status cvk_read_desc(const cvk_conv_desc *theirs, cvk_conv_desc *ours) {
  *ours = (cvk_conv_desc)CVK_CONV_DESC_INIT;
  if (!theirs) return cvk_fail(CVK_INVALID, "desc is NULL");
  CVK_TRY(cvk_read_struct("cvk_conv_desc", theirs, ours, sizeof *ours,
                          offsetof(cvk_conv_desc, transposed)));
  ours->struct_size = sizeof *ours;
  return CVK_OK;
}

cvk_status cvk_layer_from(const cvk_conv_desc *desc, cvk_layer *layer) {
  cvk_conv_desc d;
  CVK_TRY(cvk_read_desc(desc, &d));
  CVK_TRY(check_scalars(&d));

  const bool swap = d.transposed != 0;
  cvk_shape shape = {
      .rank = (int)d.rank,
      .batch = d.batch,
      .groups = d.groups,
      .in_channels = (swap ? d.out_channels : d.in_channels) / d.groups,
      .out_channels = (swap ? d.in_channels : d.out_channels) / d.groups,
      .in_pitch = swap ? d.y_pixel_stride : d.x_pixel_stride,
      .out_pitch = swap ? d.x_pixel_stride : d.y_pixel_stride,
  };
  for (int a = 0; a < CVK_AXES; a++) {
    const int i = a - (CVK_AXES - shape.rank);
    shape.axes[a] = (cvk_axis){.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
    if (i < 0) continue;
    int64_t output = 0;
    CVK_TRY(output_extent(&d, i, &output));
    shape.axes[a] = (cvk_axis){
        .input = swap ? output : d.input[i],
        .output = swap ? d.input[i] : output,
        .kernel = d.kernel[i],
        .stride = d.stride[i],
        .dilation = d.kernel[i] > 1 ? d.dilation[i] : 1,
        .pad = d.pad_before[i],
    };
  }
  CVK_TRY(lay_out(&shape, &d));
  *layer = (cvk_layer){shape,
                       swap,
                       (float)d.clamp_min,
                       (float)d.clamp_max,
                       d.residual_pixel_stride,
                       (cvk_activation)d.activation,
                       (float)d.negative_slope,
                       d.residual_last != 0};
  return CVK_OK;
}

cvk_status cvk_conv_output_size(const cvk_conv_desc *desc, int64_t output[3]) {
  if (!output) return cvk_fail(CVK_INVALID, "output is NULL");
  cvk_layer layer = {0};
  CVK_TRY(cvk_layer_from(desc, &layer));
  const cvk_axis *axes = layer.shape.axes + CVK_AXES - layer.shape.rank;
  for (int i = 0; i < layer.shape.rank; i++)
    output[i] = layer.transposed ? axes[i].input : axes[i].output;
  return CVK_OK;
}

CVK_END_PLANNING
