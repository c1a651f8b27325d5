#include "tests/support/layer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/harness.h"

int64_t output_size(const cvk_conv_desc *desc, int64_t axis) {
  const int64_t reach = desc->dilation[axis] * (desc->kernel[axis] - 1) + 1;
  const int64_t padding = desc->pad_before[axis] + desc->pad_after[axis];
  if (desc->transposed) {
    return (desc->input[axis] - 1) * desc->stride[axis] + reach - padding +
           desc->output_padding[axis];
  }
  const int64_t slack = desc->input[axis] + padding - reach;
  return slack < 0 ? 0 : slack / desc->stride[axis] + 1;
}

static int64_t product(const int64_t *values, int64_t count) {
  int64_t result = 1;
  for (int64_t i = 0; i < count; i++) result *= values[i];
  return result;
}

static extent pixels_of(int64_t pixels, int64_t channels, int64_t pixel_stride) {
  return (extent){pixels, channels, pixel_stride ? pixel_stride : channels};
}

extent x_extent(const cvk_conv_desc *desc) {
  const int64_t pixels = desc->batch * product(desc->input, desc->rank);
  return pixels_of(pixels, desc->in_channels, desc->x_pixel_stride);
}

extent y_extent(const cvk_conv_desc *desc) {
  int64_t pixels = desc->batch;
  for (int64_t axis = 0; axis < desc->rank; axis++) pixels *= output_size(desc, axis);
  return pixels_of(pixels, desc->out_channels, desc->y_pixel_stride);
}

extent residual_extent(const cvk_conv_desc *desc) {
  return pixels_of(y_extent(desc).rows, desc->out_channels, desc->residual_pixel_stride);
}

extent weight_extent(const cvk_conv_desc *desc) {
  const int64_t filters = desc->transposed ? desc->in_channels : desc->out_channels;
  const int64_t channels = desc->transposed ? desc->out_channels : desc->in_channels;
  return dense(filters * product(desc->kernel, desc->rank), channels / desc->groups);
}

double multiply_adds(const cvk_conv_desc *desc) {
  const extent positions = desc->transposed ? x_extent(desc) : y_extent(desc);
  return (double)positions.rows * (double)element_count(weight_extent(desc));
}

typedef struct {
  const char *key;
  size_t offset;
  bool per_axis;
} field;

static const field FIELDS[] = {
    {"batch", offsetof(cvk_conv_desc, batch), false},
    {"in", offsetof(cvk_conv_desc, in_channels), false},
    {"out", offsetof(cvk_conv_desc, out_channels), false},
    {"groups", offsetof(cvk_conv_desc, groups), false},
    {"size", offsetof(cvk_conv_desc, input), true},
    {"kernel", offsetof(cvk_conv_desc, kernel), true},
    {"stride", offsetof(cvk_conv_desc, stride), true},
    {"dilation", offsetof(cvk_conv_desc, dilation), true},
    {"before", offsetof(cvk_conv_desc, pad_before), true},
    {"after", offsetof(cvk_conv_desc, pad_after), true},
    {"transposed", offsetof(cvk_conv_desc, transposed), false},
    {"output_padding", offsetof(cvk_conv_desc, output_padding), true},
};

// Stores "5" or "5x7x9" in a field, repeating the last number on the remaining axes.
static void set_field(cvk_conv_desc *desc, const char *key, const char *numbers) {
  for (const field *f = FIELDS; f < FIELDS + COUNT_OF(FIELDS); f++) {
    if (strcmp(f->key, key) != 0) continue;
    int64_t *values = (int64_t *)((char *)desc + f->offset);
    int given = 0;
    for (char *end = NULL; given < 3 && *numbers; numbers = end + (*end == 'x')) {
      values[given++] = strtoll(numbers, &end, 10);
    }
    for (int axis = given; f->per_axis && axis < 3; axis++) values[axis] = values[given - 1];
    if (values == desc->input) desc->rank = given;
    return;
  }
  fail_because("a layer has no key %s", key);
}

cvk_conv_desc parse_layer(const char *text) {
  cvk_conv_desc desc = CVK_CONV_DESC_INIT;
  while (*text) {
    char key[32];
    char numbers[64];
    int length = 0;
    if (sscanf(text, "%31[a-z_]=%63[-0-9x]%n", key, numbers, &length) != 2) {
      fail_because("cannot read the layer at \"%s\"", text);
    }
    const bool both_sides = strcmp(key, "pad") == 0;
    set_field(&desc, both_sides ? "before" : key, numbers);
    if (both_sides) set_field(&desc, "after", numbers);
    text += length + (text[length] == ',');
  }
  return desc;
}

layer_text describe_layer(const cvk_conv_desc *desc) {
  layer_text result = {""};
  FILE *out = fmemopen(result.text, sizeof result.text - 1, "w");
  assert_non_null(out);
  for (const field *f = FIELDS; f < FIELDS + COUNT_OF(FIELDS); f++) {
    const int64_t *values = (const int64_t *)((const char *)desc + f->offset);
    fprintf(out, "%s%s=%" PRId64, f == FIELDS ? "" : ",", f->key, values[0]);
    for (int axis = 1; f->per_axis && axis < desc->rank; axis++) {
      fprintf(out, "x%" PRId64, values[axis]);
    }
  }
  fprintf(out, "\n  clamp %g to %g; pixel strides: x %" PRId64 ", y %" PRId64 ", residual %" PRId64,
          desc->clamp_min, desc->clamp_max, desc->x_pixel_stride, desc->y_pixel_stride,
          desc->residual_pixel_stride);
  fprintf(out, "\n  activation %" PRId64 ", negative_slope %g, residual_last %" PRId64,
          desc->activation, desc->negative_slope, desc->residual_last);
  fclose(out);
  return result;
}

const char *pass_name(cvk_pass pass) {
  static const char *const names[] = {"forward", "backward-data", "backward-weights"};
  return names[pass];
}
