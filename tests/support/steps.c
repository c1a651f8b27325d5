#include "tests/support/steps.h"

#include <stdlib.h>

#include "tests/support/harness.h"
#include "tests/support/reference.h"

int64_t volume_of(cvk_dims sizes) {
  int64_t volume = 1;
  for (int64_t i = 0; i < sizes.rank; i++) volume *= sizes.at[i];
  return volume;
}

static array zeros(cvk_dims sizes) {
  return (array){sizes, allocate(volume_of(sizes), sizeof(double))};
}

static int64_t or_one(int64_t field) { return field ? field : 1; }

static int64_t from_front(int64_t axis, const array *x) {
  return axis < 0 ? axis + x->sizes.rank : axis;
}

static cvk_dims point_at(const cvk_dims *sizes, int64_t index) {
  cvk_dims p = {sizes->rank, {0}};
  for (int64_t i = p.rank - 1; i >= 0; index /= sizes->at[i--]) p.at[i] = index % sizes->at[i];
  return p;
}

// The array is broadcast to the point's axes.
static double *at_point(const array *a, const cvk_dims *p) {
  const int64_t *at = p->at + p->rank - a->sizes.rank;
  int64_t index = 0;
  for (int64_t i = 0; i < a->sizes.rank; i++)
    index = index * a->sizes.at[i] + (a->sizes.at[i] == 1 ? 0 : at[i]);
  return a->at + index;
}

static double larger(double a, double b) { return isnan(a) || a > b ? a : b; }

// ---- Windows ----

static cvk_dims spatial(cvk_dims sizes) {
  cvk_dims rest = {sizes.rank - 2, {0}};
  for (int64_t i = 0; i < rest.rank; i++) rest.at[i] = sizes.at[i + 2];
  return rest;
}

static int64_t window_count(const cvk_step *s, int64_t axis, int64_t size, int64_t kernel) {
  const int64_t stride = or_one(s->stride[axis]);
  const int64_t reach = or_one(s->dilation[axis]) * (kernel - 1) + 1;
  const int64_t padding = s->pad_before[axis] + s->pad_after[axis];
  const int64_t spread = (size - 1) * stride + reach - padding + s->output_padding[axis];
  if (s->kind == CVK_STEP_CONV_TRANSPOSE) return spread < 0 ? 0 : spread;
  const int64_t slack = size + padding - reach, whole = slack / stride + 1;
  if (slack < 0) return 0;
  return whole + (s->rounds_up && slack % stride && whole * stride < s->pad_before[axis] + size);
}

static cvk_dims windowed(const cvk_step *s, cvk_dims sizes, const cvk_dims *kernel) {
  for (int64_t i = 0; i < kernel->rank; i++)
    sizes.at[i + 2] = window_count(s, i, sizes.at[i + 2], kernel->at[i]);
  return sizes;
}

enum { IN_PADDING = -1, PAST_PADDING = -2 };

// The index of the pixel of `map` that a tap of a window meets.
static int64_t pixel_met(const cvk_step *s, const cvk_dims *map, const cvk_dims *window,
                         const cvk_dims *tap) {
  int64_t pixel = 0;
  bool inside = true;
  for (int64_t i = 0; i < map->rank; i++) {
    const int64_t at = window->at[i] * or_one(s->stride[i]) + tap->at[i] * or_one(s->dilation[i]) -
                       s->pad_before[i];
    if (at >= map->at[i] + s->pad_after[i]) return PAST_PADDING;
    inside &= at >= 0 && at < map->at[i];
    pixel = pixel * map->at[i] + at;
  }
  return inside ? pixel : IN_PADDING;
}

// The windows slide over x, or over y if it is transposed. The other tensor has a pixel for each.
static array convolve(const cvk_step *s, const array *x, const array *w, const array *bias) {
  const bool transposed = s->kind == CVK_STEP_CONV_TRANSPOSE;
  const int64_t groups = or_one(s->groups), filters = w->sizes.at[0], depth = w->sizes.at[1];
  const cvk_dims kernel = spatial(w->sizes);
  cvk_dims sizes = windowed(s, x->sizes, &kernel);
  sizes.at[1] = transposed ? depth * groups : filters;
  const array y = zeros(sizes);
  const cvk_dims map = spatial(transposed ? y.sizes : x->sizes);
  const cvk_dims windows = spatial(transposed ? x->sizes : y.sizes);
  const int64_t taps = volume_of(kernel), pixels = volume_of(map), count = volume_of(windows);
  for (int64_t k = 0; k < y.sizes.at[0] * count * taps; k++) {
    const int64_t t = k % taps, v = k / taps % count, n = k / taps / count;
    const cvk_dims window = point_at(&windows, v), tap = point_at(&kernel, t);
    const int64_t pixel = pixel_met(s, &map, &window, &tap);
    for (int64_t f = 0; pixel >= 0 && f < filters; f++) {
      const int64_t first = (n * groups + f / (filters / groups)) * depth;
      for (int64_t c = 0; c < depth; c++) {
        const int64_t in_map = (first + c) * pixels + pixel, own = (n * filters + f) * count + v;
        y.at[transposed ? in_map : own] +=
            x->at[transposed ? own : in_map] * w->at[(f * depth + c) * taps + t];
      }
    }
  }
  const int64_t image = transposed ? pixels : count;
  for (int64_t i = 0; bias->at && i < volume_of(y.sizes); i++)
    y.at[i] += bias->at[i / image % y.sizes.at[1]];
  return y;
}

static array linear(const array *x, const array *w, const array *bias) {
  const int64_t out = w->sizes.at[0], in = w->sizes.at[1];
  cvk_dims sizes = x->sizes;
  sizes.at[sizes.rank - 1] = out;
  const array y = zeros(sizes);
  for (int64_t i = 0; i < volume_of(sizes); i++) {
    y.at[i] = bias->at ? bias->at[i % out] : 0;
    for (int64_t k = 0; k < in; k++) y.at[i] += x->at[i / out * in + k] * w->at[i % out * in + k];
  }
  return y;
}

static array pool(const cvk_step *s, const array *x) {
  const cvk_dims map = spatial(x->sizes), kernel = {map.rank, {s->kernel[0], s->kernel[1]}};
  const array y = zeros(windowed(s, x->sizes, &kernel));
  const cvk_dims windows = spatial(y.sizes);
  for (int64_t i = 0; i < volume_of(y.sizes); i++) {
    const double *image = x->at + i / volume_of(windows) * volume_of(map);
    const cvk_dims window = point_at(&windows, i);
    double sum = 0, largest = -HUGE_VAL, count = 0;
    for (int64_t t = 0; t < volume_of(kernel); t++) {
      const cvk_dims tap = point_at(&kernel, t);
      const int64_t pixel = pixel_met(s, &map, &window, &tap);
      count += pixel >= 0 || (pixel == IN_PADDING && s->counts_padding);
      if (pixel >= 0) sum += image[pixel], largest = larger(largest, image[pixel]);
    }
    y.at[i] = s->kind == CVK_STEP_MAX_POOL ? largest : sum / count;
  }
  return y;
}

// ---- One element at a time ----

static double arithmetic(const cvk_step *s, double a, double b) {
  switch (s->kind) {
    case CVK_STEP_ADD:
      return a + b;
    case CVK_STEP_SUBTRACT:
      return a - b;
    case CVK_STEP_MULTIPLY:
      return a * b;
    case CVK_STEP_DIVIDE:
      return a / b;
    case CVK_STEP_MAXIMUM:
      return larger(a, b);
    case CVK_STEP_SQUARE_ROOT:
      return sqrt(a);
    case CVK_STEP_CLAMP:
      return a < s->min ? s->min : a > s->max ? s->max : a;
    default:
      return reference_activation(s->activation, s->activation == CVK_PRELU ? b : s->negative_slope,
                                  a);
  }
}

static array elementwise(const cvk_step *s, const array *a, const array *b) {
  cvk_dims sizes = a->sizes.rank > b->sizes.rank ? a->sizes : b->sizes;
  const cvk_dims other = a->sizes.rank > b->sizes.rank ? b->sizes : a->sizes;
  for (int64_t i = 0; i < other.rank; i++)
    if (other.at[i] != 1) sizes.at[sizes.rank - other.rank + i] = other.at[i];
  const array y = zeros(sizes);
  for (int64_t i = 0; i < volume_of(sizes); i++) {
    const cvk_dims p = point_at(&sizes, i);
    y.at[i] = arithmetic(s, *at_point(a, &p), b->at ? *at_point(b, &p) : 0);
  }
  return y;
}

// ---- Reductions, and what is made of them ----

static array reduce(int64_t kind, const array *x, cvk_dims axes) {
  cvk_dims sizes = x->sizes;
  for (int64_t i = 0; i < axes.rank; i++) sizes.at[from_front(axes.at[i], x)] = 1;
  const array y = zeros(sizes);
  const int64_t results = volume_of(sizes), terms = volume_of(x->sizes);
  for (int64_t i = 0; kind == CVK_STEP_LARGEST && i < results; i++) y.at[i] = -HUGE_VAL;
  for (int64_t i = 0; i < terms; i++) {
    const cvk_dims p = point_at(&x->sizes, i);
    double *result = at_point(&y, &p);
    *result = kind == CVK_STEP_LARGEST ? larger(*result, x->at[i]) : *result + x->at[i];
  }
  for (int64_t i = 0; kind == CVK_STEP_MEAN && i < results; i++)
    y.at[i] /= (double)terms / (double)results;
  return y;
}

// a + b, a - b and so on. It frees b.
static array combine(int64_t kind, const array *a, array b) {
  const array y = elementwise(CVK_STEP(.kind = kind), a, &b);
  free(b.at);
  return y;
}

static array softmax(const array *x, int64_t axis) {
  const cvk_dims axes = {1, {axis}};
  const array powers = combine(CVK_STEP_SUBTRACT, x, reduce(CVK_STEP_LARGEST, x, axes));
  for (int64_t i = 0; i < volume_of(x->sizes); i++) powers.at[i] = exp(powers.at[i]);
  const array y = combine(CVK_STEP_DIVIDE, &powers, reduce(CVK_STEP_SUM, &powers, axes));
  free(powers.at);
  return y;
}

// Gives each run of `length` elements a mean of 0 and, but for epsilon, a variance of 1.
static void standardise(double *run, int64_t length, double epsilon) {
  double mean = 0, variance = 0;
  for (int64_t i = 0; i < length; i++) mean += run[i];
  mean /= (double)length;
  for (int64_t i = 0; i < length; i++) variance += pow(run[i] - mean, 2) / (double)length;
  for (int64_t i = 0; i < length; i++) run[i] = (run[i] - mean) / sqrt(variance + epsilon);
}

static array normalise(const cvk_step *s, const array *in) {
  const array *x = &in[0], *scale = &in[1], *shift = &in[2], y = zeros(x->sizes);
  const bool by_layer = s->kind == CVK_STEP_LAYER_NORM;
  const int64_t count = volume_of(y.sizes);
  int64_t length = 1;
  for (int64_t i = by_layer ? from_front(s->axis, x) : 1; i < y.sizes.rank; i++)
    length *= y.sizes.at[i];
  length /= or_one(s->groups);
  for (int64_t i = 0; i < count; i++) y.at[i] = x->at[i];
  for (int64_t i = 0; s->kind != CVK_STEP_BATCH_NORM && i < count; i += length)
    standardise(y.at + i, length, s->epsilon);
  for (int64_t i = 0; i < count; i++) {
    const cvk_dims p = point_at(&y.sizes, i);
    const int64_t c = p.at[1];
    if (s->kind == CVK_STEP_BATCH_NORM)
      y.at[i] = (y.at[i] - in[3].at[c]) / sqrt(in[4].at[c] + s->epsilon);
    if (scale->at) y.at[i] *= by_layer ? *at_point(scale, &p) : scale->at[c];
    if (shift->at) y.at[i] += by_layer ? *at_point(shift, &p) : shift->at[c];
  }
  return y;
}

// ---- Resizing ----

static double sampled_at(int64_t mode, int64_t i, int64_t n, int64_t m) {
  if (mode == CVK_SAMPLE_NEAREST) return floor((double)(i * n) / (double)m);
  if (mode == CVK_SAMPLE_LINEAR) return (double)((2 * i + 1) * n - m) / (double)(2 * m);
  return m == 1 ? 0 : (double)(i * (n - 1)) / (double)(m - 1);
}

// Beyond the first and the last pixel, those repeat.
static array resize_axis(const cvk_step *s, const array *x, int64_t axis, const array *positions) {
  cvk_dims sizes = x->sizes;
  const int64_t n = sizes.at[axis], m = sizes.at[axis] = s->sizes.at[axis];
  const array y = zeros(sizes);
  for (int64_t i = 0; i < volume_of(sizes); i++) {
    cvk_dims p = point_at(&sizes, i);
    double at = positions->at ? positions->at[p.at[axis]] : sampled_at(s->mode, p.at[axis], n, m);
    at = fmin(fmax(at, 0), (double)(n - 1));
    const double fraction = at - floor(at);
    p.at[axis] = (int64_t)at;
    y.at[i] = (1 - fraction) * *at_point(x, &p);
    p.at[axis]++;
    if (fraction > 0) y.at[i] += fraction * *at_point(x, &p);
  }
  return y;
}

static array resize(const cvk_step *s, const array *in) {
  const array first = resize_axis(s, &in[0], 2, &in[1]);
  if (first.sizes.rank == 3) return first;
  const array second = resize_axis(s, &first, 3, &in[2]);
  free(first.at);
  return second;
}

// ---- Moving elements ----

// Which of n pixels the border shows at position i, or -1 for the fill.
static int64_t bordered(int64_t mode, int64_t i, int64_t n) {
  while (i < 0 || i >= n) {
    if (mode == CVK_BORDER_FILL) return -1;
    if (mode == CVK_BORDER_REPEAT || n == 1) return i < 0 ? 0 : n - 1;
    if (mode == CVK_BORDER_WRAP) i += i < 0 ? n : -n;
    if (mode == CVK_BORDER_REFLECT) i = i < 0 ? -i : 2 * (n - 1) - i;
  }
  return i;
}

static cvk_dims moved_sizes(const cvk_step *s, const array *x) {
  cvk_dims sizes = x->sizes;
  switch (s->kind) {
    case CVK_STEP_PAD:
      for (int64_t i = 0; i < sizes.rank; i++) sizes.at[i] += s->pad_before[i] + s->pad_after[i];
      return sizes;
    case CVK_STEP_PIXEL_SHUFFLE:
      for (int64_t i = 2; i < sizes.rank; i++) sizes.at[1] /= s->factor, sizes.at[i] *= s->factor;
      return sizes;
    case CVK_STEP_CONCAT:
      for (int64_t i = 1, axis = from_front(s->axis, x); i < s->part_count; i++)
        sizes.at[axis] += x[i].sizes.at[axis];
      return sizes;
    case CVK_STEP_SLICE:
      sizes.at[from_front(s->axis, x)] = s->count;
      return sizes;
    case CVK_STEP_TRANSPOSE:
      for (int64_t i = 0; i < sizes.rank; i++)
        sizes.at[i] = x->sizes.at[from_front(s->axes.at[i], x)];
      return sizes;
    case CVK_STEP_RESHAPE:
      sizes = s->sizes;
      for (int64_t i = 0; i < sizes.rank; i++)
        if (sizes.at[i] == -1) sizes.at[i] = volume_of(x->sizes) / -volume_of(s->sizes);
      return sizes;
    case CVK_STEP_EXPAND:
      return s->sizes;
    default:
      return sizes;
  }
}

static double moved_element(const cvk_step *s, const array *x, cvk_dims p) {
  const int64_t axis = from_front(s->axis, x), f = s->factor;
  const cvk_dims to = p;
  switch (s->kind) {
    case CVK_STEP_PAD:
      for (int64_t i = 0; i < p.rank; i++) {
        p.at[i] = bordered(s->mode, to.at[i] - s->pad_before[i], x->sizes.at[i]);
        if (p.at[i] < 0) return s->fill;
      }
      break;
    case CVK_STEP_PIXEL_SHUFFLE:
      for (int64_t i = 2; i < p.rank; i++) p.at[1] = p.at[1] * f + to.at[i] % f, p.at[i] /= f;
      break;
    case CVK_STEP_CONCAT:
      for (; p.at[axis] >= x->sizes.at[axis]; x++) p.at[axis] -= x->sizes.at[axis];
      break;
    case CVK_STEP_SLICE:
      p.at[axis] = s->begin + to.at[axis] * or_one(s->every);
      break;
    case CVK_STEP_TRANSPOSE:
      for (int64_t i = 0; i < p.rank; i++) p.at[from_front(s->axes.at[i], x)] = to.at[i];
      break;
    default:
      break;
  }
  return *at_point(x, &p);
}

static array move(const cvk_step *s, const array *x) {
  const array y = zeros(moved_sizes(s, x));
  for (int64_t i = 0; i < volume_of(y.sizes); i++)
    y.at[i] = s->kind == CVK_STEP_RESHAPE ? x->at[i] : moved_element(s, x, point_at(&y.sizes, i));
  return y;
}

array reference_step(const cvk_step *step, const array *inputs) {
  const int64_t kind = step->kind;
  if (kind == CVK_STEP_INPUT || kind == CVK_STEP_CONSTANT) {
    const array y = zeros(step->sizes);
    for (int64_t i = 0; i < volume_of(y.sizes); i++) y.at[i] = ((const float *)step->data)[i];
    return y;
  }
  if (kind == CVK_STEP_CONV || kind == CVK_STEP_CONV_TRANSPOSE)
    return convolve(step, &inputs[0], &inputs[1], &inputs[2]);
  if (kind == CVK_STEP_LINEAR) return linear(&inputs[0], &inputs[1], &inputs[2]);
  if (kind == CVK_STEP_MAX_POOL || kind == CVK_STEP_AVERAGE_POOL) return pool(step, inputs);
  if (kind >= CVK_STEP_MEAN && kind <= CVK_STEP_LARGEST) return reduce(kind, inputs, step->axes);
  if (kind >= CVK_STEP_ADD && kind <= CVK_STEP_ACTIVATE)
    return elementwise(step, &inputs[0], &inputs[1]);
  if (kind >= CVK_STEP_BATCH_NORM && kind <= CVK_STEP_LAYER_NORM) return normalise(step, inputs);
  if (kind == CVK_STEP_SOFTMAX) return softmax(inputs, step->axis);
  return kind == CVK_STEP_RESIZE ? resize(step, inputs) : move(step, inputs);
}
