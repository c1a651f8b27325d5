// Folding a batch norm into the convolution before it. With f = scale / sqrt(variance + epsilon),
//
//   f * (conv(x, w) + bias - mean) + shift  =  conv(x, f * w) + (f * (bias - mean) + shift)
#include <inttypes.h>

#include "conv/plan.h"
#include "core/error.h"

static double float_or(const void *array, int64_t index, double absent) {
  return array ? ((const float *)array)[index] : absent;
}

static double norm_factor(const cvk_frozen_norm *norm, int64_t channel) {
  return float_or(norm->scale, channel, 1) /
         sqrt(float_or(norm->variance, channel, 1) + norm->epsilon);
}

cvk_status cvk_check_variance(int64_t channel, double variance, double epsilon) {
  if (variance + epsilon > 0) return CVK_OK;
  return cvk_fail(CVK_INVALID, "variance[%" PRId64 "] (%g) plus epsilon (%g) must be positive",
                  channel, variance, epsilon);
}

static cvk_status check_norm(const cvk_frozen_norm *norm, int64_t channels) {
  if (!norm->mean || !norm->variance)
    return cvk_fail(CVK_INVALID, "%s is NULL", norm->mean ? "variance" : "mean");
  for (int64_t c = 0; c < channels; c++)
    CVK_TRY(cvk_check_variance(c, float_or(norm->variance, c, 1), norm->epsilon));
  return CVK_OK;
}

// An output channel's weights are a whole filter; in a transposed layer they are one channel of
// every tap of its group's filters.
void cvk_scale_weights(const cvk_layer *layer, int64_t channel, double factor, const float *w,
                       float *folded) {
  const cvk_shape *s = &layer->shape;
  const bool swap = layer->transposed;
  const int64_t first =
      swap ? channel / s->in_channels * s->w_group + channel % s->in_channels : channel * s->w_out;
  const int64_t count = swap ? s->out_channels * cvk_taps(s) : s->w_out,
                step = swap ? s->in_channels : 1;
  for (int64_t i = first; i < first + count * step; i += step) folded[i] = (float)(factor * w[i]);
}

cvk_status cvk_fold_batch_norm(const cvk_conv_desc *desc, const cvk_frozen_norm *norm,
                               const void *w, const void *bias, void *folded_w, void *folded_bias) {
  cvk_layer layer = {0};
  CVK_TRY(cvk_layer_from(desc, &layer));
  if (!norm || !w) return cvk_fail(CVK_INVALID, "%s is NULL", norm ? "w" : "norm");
  if (!folded_w || !folded_bias)
    return cvk_fail(CVK_INVALID, "%s is NULL", folded_w ? "folded_bias" : "folded_w");
  cvk_frozen_norm n = CVK_FROZEN_NORM_INIT;
  CVK_TRY(cvk_read_struct("cvk_frozen_norm", norm, &n, sizeof n,
                          offsetof(cvk_frozen_norm, epsilon) + sizeof n.epsilon));
  const int64_t channels = cvk_y_of(&layer).channels;
  CVK_TRY(check_norm(&n, channels));

  for (int64_t c = 0; c < channels; c++) {
    const double factor = norm_factor(&n, c);
    cvk_scale_weights(&layer, c, factor, w, folded_w);
    ((float *)folded_bias)[c] =
        (float)(factor * (float_or(bias, c, 0) - float_or(n.mean, c, 0)) + float_or(n.shift, c, 0));
  }
  return CVK_OK;
}
