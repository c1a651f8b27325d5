#include "tests/support/reference.h"

#include "tests/support/layer.h"

typedef struct {
  int64_t at[3];
} point;

typedef struct {
  const float *data;
  point size;
  int64_t group_channels, pixel_stride;
} side;

// A layer as a plain 3-D convolution; a lower rank gets leading axes of size 1.
typedef struct {
  side source, target;
  const float *w;
  point kernel, stride, dilation, pad;
  int64_t batch, taps;
} geometry;

static int64_t volume(point size) { return size.at[0] * size.at[1] * size.at[2]; }

static point widen(const int64_t *values, int64_t rank, int64_t filler) {
  point p = {{filler, filler, filler}};
  for (int64_t axis = 0; axis < rank; axis++) p.at[3 - rank + axis] = values[axis];
  return p;
}

static point unflatten(int64_t index, point size) {
  return (point){{index / size.at[2] / size.at[1] % size.at[0], index / size.at[2] % size.at[1],
                  index % size.at[2]}};
}

// Steps through a box in memory order; false after its last point.
static bool advance(point *p, point size) {
  for (int axis = 2; axis >= 0; axis--) {
    if (++p->at[axis] < size.at[axis]) return true;
    p->at[axis] = 0;
  }
  return false;
}

static geometry geometry_of(const cvk_conv_desc *desc, operands data) {
  const int64_t rank = desc->rank;
  int64_t output[3] = {0};
  for (int64_t axis = 0; axis < rank; axis++) output[axis] = output_size(desc, axis);
  const side x = {data.x, widen(desc->input, rank, 1), desc->in_channels / desc->groups,
                  x_extent(desc).stride};
  const side y = {data.y, widen(output, rank, 1), desc->out_channels / desc->groups,
                  y_extent(desc).stride};
  const point kernel = widen(desc->kernel, rank, 1);
  return (geometry){.source = desc->transposed ? y : x,
                    .target = desc->transposed ? x : y,
                    .w = data.w,
                    .kernel = kernel,
                    .stride = widen(desc->stride, rank, 1),
                    .dilation = widen(desc->dilation, rank, 1),
                    .pad = widen(desc->pad_before, rank, 0),
                    .batch = desc->batch,
                    .taps = volume(kernel)};
}

// The channels of one pixel, or NULL outside the map.
static const float *pixel_at(const side *s, int64_t image, point p) {
  int64_t pixel = image;
  for (int axis = 0; axis < 3; axis++) {
    if (p.at[axis] < 0 || p.at[axis] >= s->size.at[axis]) return NULL;
    pixel = pixel * s->size.at[axis] + p.at[axis];
  }
  return s->data + pixel * s->pixel_stride;
}

// The source pixel that a tap reads for target position p, or NULL for padding.
static const float *source_pixel(const geometry *g, int64_t image, point p, point tap) {
  for (int axis = 0; axis < 3; axis++) {
    p.at[axis] =
        p.at[axis] * g->stride.at[axis] + tap.at[axis] * g->dilation.at[axis] - g->pad.at[axis];
  }
  return pixel_at(&g->source, image, p);
}

// The target pixel for which a tap reads source position p, or NULL if there is none.
static const float *target_pixel(const geometry *g, int64_t image, point p, point tap) {
  for (int axis = 0; axis < 3; axis++) {
    const int64_t start = p.at[axis] + g->pad.at[axis] - tap.at[axis] * g->dilation.at[axis];
    if (start % g->stride.at[axis] != 0) return NULL;
    p.at[axis] = start / g->stride.at[axis];
  }
  return pixel_at(&g->target, image, p);
}

void add_products(exact_sum *sum, int64_t count, const float *a, int64_t a_step, const float *b,
                  int64_t b_step) {
  for (int64_t i = 0; i < count; i++) {
    const double first = a[i * a_step], second = b[i * b_step];
    sum->value += first * second;
    sum->magnitude += fabs(first * second);
    sum->a_squares += first * first, sum->b_squares += second * second;
  }
}

static exact_sum target_element(const geometry *g, int64_t pixel, int64_t channel) {
  const int64_t inputs = g->source.group_channels;
  const int64_t first_input = channel / g->target.group_channels * inputs;
  const int64_t image = pixel / volume(g->target.size);
  const point position = unflatten(pixel, g->target.size);
  exact_sum sum = {0};
  point tap = {{0}};
  for (int64_t t = 0; t < g->taps; t++, advance(&tap, g->kernel)) {
    const float *source = source_pixel(g, image, position, tap);
    const float *w = g->w + (channel * g->taps + t) * inputs;
    if (source) add_products(&sum, inputs, source + first_input, 1, w, 1);
  }
  return sum;
}

static exact_sum source_element(const geometry *g, int64_t pixel, int64_t channel) {
  const int64_t inputs = g->source.group_channels;
  const int64_t filters = g->target.group_channels;
  const int64_t first_filter = channel / inputs * filters;
  const int64_t image = pixel / volume(g->source.size);
  const point position = unflatten(pixel, g->source.size);
  exact_sum sum = {0};
  point tap = {{0}};
  for (int64_t t = 0; t < g->taps; t++, advance(&tap, g->kernel)) {
    const float *target = target_pixel(g, image, position, tap);
    const float *w = g->w + (first_filter * g->taps + t) * inputs + channel % inputs;
    if (target) add_products(&sum, filters, target + first_filter, 1, w, g->taps * inputs);
  }
  return sum;
}

static exact_sum weight_element(const geometry *g, int64_t index) {
  const int64_t inputs = g->source.group_channels;
  const int64_t filter = index / inputs / g->taps;
  const int64_t channel = filter / g->target.group_channels * inputs + index % inputs;
  const point tap = unflatten(index / inputs, g->kernel);
  exact_sum sum = {0};
  for (int64_t image = 0; image < g->batch; image++) {
    point position = {{0}};
    do {
      const float *source = source_pixel(g, image, position, tap);
      const float *target = pixel_at(&g->target, image, position);
      if (source) add_products(&sum, 1, source + channel, 0, target + filter, 0);
      if (!source && isfinite(target[filter])) sum.b_squares += pow(target[filter], 2);
    } while (advance(&position, g->target.size));
  }
  return sum;
}

static bool computes_target(const cvk_conv_desc *desc, cvk_pass pass) {
  return (pass == CVK_FORWARD) == !desc->transposed;
}

exact_sum reference_element(const cvk_conv_desc *desc, cvk_pass pass, operands data,
                            int64_t index) {
  const geometry g = geometry_of(desc, data);
  if (pass == CVK_BACKWARD_WEIGHTS) return weight_element(&g, index);
  const int64_t channels = pass == CVK_FORWARD ? desc->out_channels : desc->in_channels;
  return computes_target(desc, pass) ? target_element(&g, index / channels, index % channels)
                                     : source_element(&g, index / channels, index % channels);
}

void add_weight_squares(const cvk_conv_desc *desc, cvk_pass pass, const float *w, double *squares) {
  const geometry g = geometry_of(desc, (operands){.w = w});
  const int64_t inputs = g.source.group_channels, filters = g.target.group_channels;
  for (int64_t row = 0; row < desc->groups * filters * g.taps; row++) {
    const int64_t filter = row / g.taps, first_input = filter / filters * inputs;
    for (int64_t i = 0; i < inputs; i++, w++)
      if (isfinite(*w))
        squares[computes_target(desc, pass) ? filter : first_input + i] += pow(*w, 2);
  }
}

exact_sum reference_dbias(const cvk_conv_desc *desc, const float *dy, int64_t channel) {
  const extent y = y_extent(desc);
  const float one = 1;
  exact_sum sum = {0};
  if (y.rows > 0) add_products(&sum, y.rows, dy + channel, y.stride, &one, 0);
  return sum;
}

// A factor of 0 falls faster than x grows.
static double times(double x, double factor) { return factor == 0 && isinf(x) ? 0 : x * factor; }

double reference_activation(int64_t activation, double slope, double x) {
  switch (activation) {
    case CVK_SILU:
      return times(x, 1 / (1 + exp(-x)));
    case CVK_GELU:
      return times(x, (1 + erf(x / sqrt(2))) / 2);
    case CVK_GELU_TANH:
      return times(x, (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2);
    case CVK_HARD_SWISH:
      return times(x, reference_activation(CVK_HARD_SIGMOID, 0, x));
    case CVK_HARD_SIGMOID:
      return x < -3 ? 0 : x > 3 ? 1 : x / 6 + 0.5;
    case CVK_SIGMOID:
      return 1 / (1 + exp(-x));
    case CVK_TANH:
      return tanh(x);
    case CVK_LEAKY_RELU:
    case CVK_PRELU:
      return x < 0 ? times(x, slope) : x;
    default:
      return x;
  }
}
