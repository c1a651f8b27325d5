// The convolution ladder. The group "ladder" has every step on one layer, and "map" has the
// library's strategies and oneDNN on 3x3 layers of many sizes, with "channels" and "size" added.
#include <stdlib.h>

#include "bench/support/memory.h"
#include "bench/support/threads.h"
#include "conv/layer.h"
#include "im2col/unroll.h"
#include "lessons/planned_layer.h"

// Two steps unroll the whole of one square image, at stride 1 and padded to keep its size.
typedef struct {
  const problem *p;
  cvk_options options;
  cvk_layer layer;
  cvk_isa isa;
  int64_t size, kernel, in, out;
  float *u;  // a row for each pixel, with the kernel x kernel x in floats of its window
  int64_t pitch;
} unrolling;

static void unroll_by_element(const unrolling *c, const float *x) {
  const int64_t size = c->size, kernel = c->kernel, in = c->in;
  OMP(omp parallel for)
  for (int64_t pixel = 0; pixel < size * size; pixel++)
    for (int64_t k = 0; k < kernel * kernel * in; k++) {
      const int64_t tap = k / in, channel = k % in;
      const int64_t i = pixel / size + tap / kernel - kernel / 2;
      const int64_t j = pixel % size + tap % kernel - kernel / 2;
      const bool inside = i >= 0 && i < size && j >= 0 && j < size;
      c->u[pixel * c->pitch + k] = inside ? x[(i * size + j) * in + channel] : 0;
    }
}

static void unroll_by_run(const unrolling *c, const float *x) {
  const cvk_shape *s = &c->layer.shape;
  OMP(omp parallel for)
  for (int64_t row = 0; row < c->size; row++) {
    const cvk_range pixels = {row * c->size, (row + 1) * c->size}, all = {0, cvk_filter_size(s)};
    cvk_unroll(&(cvk_unrolled){s, c->isa, pixels, all, c->u + pixels.begin * c->pitch, c->pitch},
               x);
  }
}

// y = bias + U W'
static bool multiply_unrolled(const unrolling *c, const float *w, const float *bias, float *y) {
  const int64_t pixels = c->size * c->size, k = c->kernel * c->kernel * c->in;
  for (int64_t pixel = 0; pixel < pixels; pixel++)
    memcpy(y + pixel * c->out, bias, (size_t)c->out * sizeof(float));
  return went_well(cvk_sgemm_with(&c->options, false, true, pixels, c->out, k, 1, c->u, c->pitch, w,
                                  k, 1, y, c->out));
}

static bool run_by_element(void *state) {
  const unrolling *c = state;
  float *const *t = c->p->tensors;
  unroll_by_element(c, t[X]);
  return multiply_unrolled(c, t[W], t[BIAS], t[Y]);
}

static bool run_by_run(void *state) {
  const unrolling *c = state;
  float *const *t = c->p->tensors;
  unroll_by_run(c, t[X]);
  return multiply_unrolled(c, t[W], t[BIAS], t[Y]);
}

static bool prepare(const void *context, const problem *p, configuration *config, void **state) {
  (void)context;
  const cvk_conv_desc *d = &p->conv;
  unrolling *c = *state = allocate(1, sizeof *c);
  *c = (unrolling){
      p, CVK_OPTIONS_INIT, .size = d->input[0], d->kernel[0], d->in_channels, d->out_channels};
  c->options.threads = p->threads, c->options.isa = p->isa;
  if (!went_well(cvk_layer_from(d, &c->layer)) || !went_well(cvk_isa_select(p->isa, &c->isa)))
    return false;
  c->pitch = cvk_unrolled_pitch(cvk_filter_size(&c->layer.shape));
  config->cost.workspace_bytes = (double)(c->size * c->size * c->pitch) * sizeof(float);
  c->u = workspace_create(p, config->cost.workspace_bytes);
  return c->u != NULL;
}

static void release(void *state) {
  unrolling *c = state;
  workspace_destroy(c->p, c->u);
  free(c);
}

static bool try_layer(lab *l, trial t, int channels, int size, const trial_entry *entries,
                      size_t count) {
  char *layer = format_new("in=%d,out=%d,size=%d,kernel=3,pad=same", channels, channels, size);
  t.layer = layer;
  cJSON *record = run_trial(l, &t, entries, count);
  free(layer);
  if (!record) return false;
  put_number(record, "channels", channels);
  put_number(record, "size", size);
  return true;
}

static bool climb_ladder(lab *l) {
  const trial_entry entries[] = {
      {"six loops", .who = library_conv("naive")},
      {.who = {"by element", .prepare = prepare, .run = run_by_element, .release = release}},
      {.who = {"by run", .prepare = prepare, .run = run_by_run, .release = release}},
      {.who = library_conv("im2col")},
      {.who = library_conv("blocked")},
      {.who = library_conv("winograd-f2")},
      {.who = library_conv("winograd-f4")},
      {.who = library_conv("default")},
      {.who = contestant_named(PASS_FORWARD, "im2col-openblas")},
      {.who = contestant_named(PASS_FORWARD, "onednn")},
  };
  const trial t = {"ladder", .rounds = 24};
  return try_layer(l, t, l->quick ? 5 : 64, l->quick ? 9 : 56, entries, COUNT_OF(entries));
}

static bool map_cell(lab *l, int channels, int size) {
  const trial_entry entries[] = {
      {.who = library_conv("im2col")},      {.who = library_conv("blocked")},
      {.who = library_conv("winograd-f2")}, {.who = library_conv("winograd-f4")},
      {.who = library_conv("winograd-f6")}, {.who = contestant_named(PASS_FORWARD, "onednn")},
      {.who = library_conv("planar")},
  };
  return try_layer(l, (trial){"map", .rounds = 9}, channels, size, entries, COUNT_OF(entries));
}

bool conv_lesson(lab *l) {
  static const int channels[] = {3, 8, 32, 64, 128, 256, 512}, sizes[] = {7, 14, 28, 56, 112};
  // VGG-16's largest layers have 128 channels at 112 pixels; beyond those, networks are rare.
  const int most_product = l->quick ? 8 * 7 : 128 * 112;
  if (!climb_ladder(l)) return false;
  for (size_t i = 0; i < COUNT_OF(channels); i++)
    for (size_t j = 0; j < COUNT_OF(sizes); j++)
      if (channels[i] * sizes[j] <= most_product && !map_cell(l, channels[i], sizes[j]))
        return false;
  return true;
}
