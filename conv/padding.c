// SAME and VALID padding.
#include <string.h>

#include "conv/layer.h"
#include "core/error.h"

CVK_BEGIN_PLANNING

// The padding of one axis that is known to be valid, in all. It is negative if y falls short.
static int64_t same_padding(const cvk_conv_desc *d, int i) {
  const int64_t span = d->dilation[i] * (d->kernel[i] - 1) + 1;
  if (d->transposed) return span + d->output_padding[i] - d->stride[i];
  return (cvk_ceil_div(d->input[i], d->stride[i]) - 1) * d->stride[i] + span - d->input[i];
}

// Without its padding a kernel may be larger than the input, so the checks see the same axes as a
// transposed layer, to which that does not matter.
static cvk_status check_unpadded(cvk_conv_desc d) {
  int64_t output[3];
  d.transposed = 1;
  return cvk_conv_output_size(&d, output);
}

cvk_status cvk_conv_set_padding(cvk_conv_desc *desc, cvk_padding padding) {
  if (padding != CVK_PAD_VALID && padding != CVK_PAD_SAME && padding != CVK_PAD_SAME_LOWER)
    return cvk_fail(CVK_INVALID,
                    "padding (%d) must be CVK_PAD_VALID, CVK_PAD_SAME or CVK_PAD_SAME_LOWER",
                    (int)padding);
  cvk_conv_desc d;
  CVK_TRY(cvk_read_desc(desc, &d));
  const int64_t axes = cvk_clamp(d.rank, 0, CVK_AXES);
  for (int i = 0; i < axes; i++) d.pad_before[i] = d.pad_after[i] = 0;
  if (padding != CVK_PAD_VALID) CVK_TRY(check_unpadded(d));
  for (int i = 0; i < axes && padding != CVK_PAD_VALID; i++) {
    const int64_t total = same_padding(&d, i);
    if (total < 0 && d.transposed) d.output_padding[i] -= total;
    if (total <= 0) continue;
    d.pad_before[i] = (total + (padding == CVK_PAD_SAME_LOWER)) / 2;
    d.pad_after[i] = total - d.pad_before[i];
  }
  int64_t output[3];
  CVK_TRY(cvk_conv_output_size(&d, output));
  d.struct_size = desc->struct_size;
  memcpy(desc, &d, d.struct_size < sizeof d ? d.struct_size : sizeof d);
  return CVK_OK;
}

CVK_END_PLANNING
