// Max and average pooling. All four loops have one form: for each output pixel, for each tap of its
// window that lies in the image, a loop over the channels, which are contiguous.
//
//   max:      y = the largest x in the window      dx[that tap] += dy
//   average:  y = sum(x) / taps                    dx[every tap] += dy / taps
#include <inttypes.h>
#include <string.h>

#include "autograd/tasks.h"
#include "autograd/tensor.h"

enum {
  LANES = 256,        // channels at a time, so that an average's sums fit on the stack
  MAX_TAPS = 1 << 24  // the winning tap's number is saved as a float
};

typedef struct {
  int64_t input, output, kernel, stride, pad_before;
} axis;

typedef struct {
  axis axes[3];  // depth, height, width; those that x lacks have size 1
  int64_t batch, channels;
  int64_t taps, input_pixels, output_pixels;
  cvk_dims y_sizes;
} layer;

// One window, cut to the image: the offset of its first pixel in x, and its extents.
typedef struct {
  int64_t corner;
  int64_t depth, height, width;
  int64_t plane_stride, row_stride, pixel_stride;
} window;

typedef struct job job;
struct job {
  const layer *layer;
  // Handles `count` channels of one window, whose output is at the offset `out`.
  void (*pixel)(const job *job, const window *w, int64_t out, int64_t count);
  float *x, *y;   // or dx and dy
  float *winner;  // laid out like y
  bool backward;
};

// Walks a window's taps in row-major order, giving each one's number and its offset in x.
typedef struct {
  int64_t number, offset;
  int64_t row, column;
} tap;

static inline tap first_tap(const window *w) { return (tap){.offset = w->corner}; }

static inline bool in_window(const window *w, tap t) {
  return t.number < w->depth * w->height * w->width;
}

static inline tap next_tap(const window *w, tap t) {
  t.number++;
  t.offset += w->pixel_stride;
  if (++t.column < w->width) return t;
  t.column = 0;
  t.offset += w->row_stride - w->width * w->pixel_stride;
  if (++t.row < w->height) return t;
  t.row = 0;
  t.offset += w->plane_stride - w->height * w->row_stride;
  return t;
}

// ---- One window ----

static void max_pixel(const job *job, const window *w, int64_t out, int64_t count) {
  float *restrict y = job->y + out;
  float *restrict winner = job->winner + out;
  for (int64_t c = 0; c < count; c++) {
    y[c] = job->x[w->corner + c];
    winner[c] = 0;
  }
  for (tap t = next_tap(w, first_tap(w)); in_window(w, t); t = next_tap(w, t)) {
    const float *restrict x = job->x + t.offset;
    const float number = (float)t.number;
    for (int64_t c = 0; c < count; c++) {
      const float value = x[c];  // with every load up front, the selects vectorise
      const float best = y[c];
      const float best_tap = winner[c];
      const bool wins = (value > best) | (value != value);  // NaN wins
      y[c] = wins ? value : best;
      winner[c] = wins ? number : best_tap;
    }
  }
}

static void max_gradient_pixel(const job *job, const window *w, int64_t out, int64_t count) {
  const float *restrict dy = job->y + out;
  const float *restrict winner = job->winner + out;
  for (tap t = first_tap(w); in_window(w, t); t = next_tap(w, t)) {
    float *restrict dx = job->x + t.offset;
    const float number = (float)t.number;
    for (int64_t c = 0; c < count; c++) {
      const float gradient = dy[c];
      dx[c] += winner[c] == number ? gradient : 0;
    }
  }
}

static void average_pixel(const job *job, const window *w, int64_t out, int64_t count) {
  double sums[LANES];
  for (int64_t c = 0; c < count; c++) sums[c] = 0;
  for (tap t = first_tap(w); in_window(w, t); t = next_tap(w, t)) {
    for (int64_t c = 0; c < count; c++) sums[c] += job->x[t.offset + c];
  }
  const double share = 1 / (double)job->layer->taps;
  for (int64_t c = 0; c < count; c++) job->y[out + c] = (float)(sums[c] * share);
}

static void average_gradient_pixel(const job *job, const window *w, int64_t out, int64_t count) {
  const float *restrict dy = job->y + out;
  const float share = 1 / (float)job->layer->taps;
  for (tap t = first_tap(w); in_window(w, t); t = next_tap(w, t)) {
    float *restrict dx = job->x + t.offset;
    for (int64_t c = 0; c < count; c++) dx[c] += dy[c] * share;
  }
}

// ---- All windows ----

// Returns how many of the window's positions along an axis lie in the image, and finds the first.
static int64_t clip(const axis *a, int64_t output, int64_t *first) {
  const int64_t begin = output * a->stride - a->pad_before;
  *first = begin > 0 ? begin : 0;
  return cvk_smaller(begin + a->kernel, a->input) - *first;
}

static void pool_row(const job *job, window w, int64_t out) {
  const layer *l = job->layer;
  const int64_t row_start = w.corner;
  for (int64_t column = 0; column < l->axes[2].output; column++, out += l->channels) {
    int64_t first = 0;
    w.width = clip(&l->axes[2], column, &first);
    for (int64_t c = 0; c < l->channels; c += LANES) {
      w.corner = row_start + first * w.pixel_stride + c;
      job->pixel(job, &w, out + c, cvk_smaller(LANES, l->channels - c));
    }
  }
}

// A task is whole images, since windows that overlap add to the same dx.
static void pool_images(int64_t begin, int64_t end, void *args) {
  const job *job = args;
  const layer *l = job->layer;
  const int64_t image_size = l->input_pixels * l->channels;
  window w = {.pixel_stride = l->channels, .row_stride = l->axes[2].input * l->channels};
  w.plane_stride = l->axes[1].input * w.row_stride;
  int64_t out = begin * l->output_pixels * l->channels;
  for (int64_t image = begin; image < end; image++) {
    if (job->backward) memset(job->x + image * image_size, 0, (size_t)image_size * sizeof(float));
    for (int64_t plane = 0; plane < l->axes[0].output; plane++) {
      for (int64_t row = 0; row < l->axes[1].output; row++) {
        int64_t first_plane = 0;
        int64_t first_row = 0;
        w.depth = clip(&l->axes[0], plane, &first_plane);
        w.height = clip(&l->axes[1], row, &first_row);
        w.corner = image * image_size + first_plane * w.plane_stride + first_row * w.row_stride;
        pool_row(job, w, out);
        out += l->axes[2].output * l->channels;
      }
    }
  }
}

// Does nothing after a failure, when the tensors may be NULL.
static void run(job job, const cvk_tensor *x, const cvk_tensor *y, const cvk_tensor *winner) {
  if (!cvk_usable(x) || !y || cvk_numel(x) == 0) return;
  job.x = cvk_floats(x);
  job.y = cvk_floats(y);
  job.winner = winner ? cvk_floats(winner) : NULL;
  const int64_t grain = cvk_grain(job.layer->input_pixels * job.layer->channels);
  cvk_for_ranges(x->context, job.layer->batch, grain, pool_images, &job);
}

// ---- The ops ----

static cvk_tensor *max_forward(cvk_node *node, cvk_tensor *const *inputs) {
  const layer *l = cvk_args(node);
  cvk_tensor *y = cvk_empty(inputs[0]->context, l->y_sizes);
  cvk_tensor *winner = cvk_empty(inputs[0]->context, l->y_sizes);
  run((job){.layer = l, .pixel = max_pixel}, cvk_contiguous(inputs[0]), y, winner);
  cvk_save(node, 0, winner);
  return y;
}

static void max_backward(cvk_node *node, cvk_tensor *dy) {
  cvk_tensor *dx = cvk_empty(dy->context, cvk_input_sizes(node, 0));
  run((job){.layer = cvk_args(node), .pixel = max_gradient_pixel, .backward = true}, dx,
      cvk_contiguous(dy), cvk_saved(node, 0));
  cvk_give_grad(node, 0, dx);
}

static cvk_tensor *average_forward(cvk_node *node, cvk_tensor *const *inputs) {
  const layer *l = cvk_args(node);
  cvk_tensor *y = cvk_empty(inputs[0]->context, l->y_sizes);
  run((job){.layer = l, .pixel = average_pixel}, cvk_contiguous(inputs[0]), y, NULL);
  return y;
}

static void average_backward(cvk_node *node, cvk_tensor *dy) {
  cvk_tensor *dx = cvk_empty(dy->context, cvk_input_sizes(node, 0));
  run((job){.layer = cvk_args(node), .pixel = average_gradient_pixel, .backward = true}, dx,
      cvk_contiguous(dy), NULL);
  cvk_give_grad(node, 0, dx);
}

// Returns what is wrong with the options for the spatial axis i, or NULL.
static const char *describe_axis(const cvk_pool_options *o, int64_t i, int64_t input, axis *a) {
  const int64_t kernel = o->kernel[i];
  if (kernel < 1 || kernel > MAX_TAPS) return "the kernel must be from 1 to 2^24";
  if (o->stride[i] < 0) return "the stride is negative";
  if (o->pad_before[i] < 0 || o->pad_before[i] >= kernel || o->pad_after[i] < 0 ||
      o->pad_after[i] >= kernel) {
    return "padding must be from 0 to one less than the kernel";
  }
  const int64_t padded = o->pad_before[i] + input + o->pad_after[i];
  if (input < 1 || padded < kernel) return "the input is empty, or smaller than the kernel";
  const int64_t stride = o->stride[i] > 0 ? o->stride[i] : kernel;
  *a = (axis){input, (padded - kernel) / stride + 1, kernel, stride, o->pad_before[i]};
  return NULL;
}

static cvk_tensor *apply_pool(const cvk_op *op, cvk_tensor *x, const cvk_pool_options *options) {
  cvk_pool_options o = CVK_POOL_OPTIONS_INIT;
  if (!cvk_usable(x) || !cvk_overlay(x->context, op->name, &o, options)) return NULL;
  const int64_t rank = x->sizes.rank - 2;
  if (rank < 1 || rank > 3) {
    return cvk_reject(x->context, "%s: x must be [batch, 1 to 3 spatial axes, channels], not %s",
                      op->name, cvk_dims_show(x->sizes).text);
  }
  layer l = {.batch = x->sizes.at[0], .channels = x->sizes.at[rank + 1], .y_sizes = x->sizes};
  l.taps = l.input_pixels = l.output_pixels = 1;
  for (int i = 0; i < 3; i++) l.axes[i] = (axis){1, 1, 1, 1, 0};
  for (int64_t i = 0; i < rank; i++) {
    axis *a = &l.axes[3 - rank + i];
    const char *problem = describe_axis(&o, i, x->sizes.at[1 + i], a);
    if (!problem && l.taps * a->kernel > MAX_TAPS) problem = "the window exceeds 2^24 taps";
    if (problem) {
      return cvk_reject(x->context,
                        "%s: %s (spatial axis %" PRId64 ": input %" PRId64 ", kernel %" PRId64
                        ", stride %" PRId64 ", pad_before %" PRId64 ", pad_after %" PRId64 ")",
                        op->name, problem, i, x->sizes.at[1 + i], o.kernel[i], o.stride[i],
                        o.pad_before[i], o.pad_after[i]);
    }
    l.y_sizes.at[1 + i] = a->output;
    l.taps *= a->kernel;
    l.input_pixels *= a->input;
  }
  if (!cvk_dims_check(x->context, op->name, l.y_sizes)) return NULL;
  for (int i = 0; i < 3; i++) l.output_pixels *= l.axes[i].output;
  return cvk_apply(op, &x, 1, &l, sizeof l);
}

cvk_tensor *cvk_max_pool(cvk_tensor *x, const cvk_pool_options *options) {
  static const cvk_op op = {sizeof op, "cvk_max_pool", max_forward, max_backward};
  return apply_pool(&op, x, options);
}

cvk_tensor *cvk_avg_pool(cvk_tensor *x, const cvk_pool_options *options) {
  static const cvk_op op = {sizeof op, "cvk_avg_pool", average_forward, average_backward};
  return apply_pool(&op, x, options);
}
