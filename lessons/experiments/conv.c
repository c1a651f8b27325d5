// The convolution ladder. The group "ladder" has every step on one layer, and "map" has the
// library's strategies and oneDNN on 3x3 layers of many other sizes. Both add "channels" and
// "size", and the ladder the "choice" that the library makes by default.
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

typedef struct {
  int channels, size;
} place;

static description layer_at(place p) {
  return description_of("in=%d,out=%d,size=%d,kernel=3,pad=same", p.channels, p.channels, p.size);
}

// The ladder's layer is a cell of the map too, so it has all of the map's entries, and is timed
// once. So is the strategy that the library would choose: its entry is the default's own plan.
static bool try_layer(lab *l, trial t, place p, const char *choice) {
  static const char *const strategies[] = {"im2col",      "blocked",     "planar",
                                           "winograd-f2", "winograd-f4", "winograd-f6"};
  const bool is_ladder = equal(t.group, "ladder");
  trial_entry entries[MAX_CONTESTANTS];
  size_t count = 0;
  for (const char *const *s = strategies; s < strategies + COUNT_OF(strategies); s++)
    entries[count++] = (trial_entry){*s, .who = library_conv(equal(*s, choice) ? "default" : *s)};
  entries[count++] = (trial_entry){.who = contestant_named(PASS_FORWARD, "onednn")};
  const trial_entry steps[] = {
      {"six loops", .who = library_conv("naive")},
      {.who = {"by element", .prepare = prepare, .run = run_by_element, .release = release}},
      {.who = {"by run", .prepare = prepare, .run = run_by_run, .release = release}},
      {.who = contestant_named(PASS_FORWARD, "im2col-openblas")},
  };
  for (size_t i = 0; is_ladder && i < COUNT_OF(steps); i++) entries[count++] = steps[i];

  const description layer = layer_at(p);
  t.layer = layer.text;
  cJSON *record = run_trial(l, &t, entries, count);
  if (!record) return false;
  put_number(record, "channels", p.channels);
  put_number(record, "size", p.size);
  if (is_ladder) put_string(record, "choice", choice);
  return true;
}

static bool climb_ladder(lab *l, place p) {
  planned_layer usual;
  const bool planned = open_layer(&usual, l, layer_at(p).text, (cvk_options){0});
  const label choice = label_of("%s", planned ? cvk_plan_strategy(usual.plan) : "");
  close_layer(&usual);
  return planned && try_layer(l, (trial){"ladder", .rounds = 24}, p, choice.text);
}

bool conv_lesson(lab *l) {
  static const int channels[] = {3, 8, 32, 64, 128, 256, 512}, sizes[] = {7, 14, 28, 56, 112};
  // VGG-16's largest layers have 128 channels at 112 pixels; beyond those, networks are rare.
  const int most_product = l->quick ? 8 * 7 : 128 * 112;
  const place ladder = l->quick ? (place){5, 9} : (place){64, 56};
  if (!climb_ladder(l, ladder)) return false;
  for (size_t i = 0; i < COUNT_OF(channels); i++)
    for (size_t j = 0; j < COUNT_OF(sizes); j++) {
      const place p = {channels[i], sizes[j]};
      const bool is_timed = p.channels == ladder.channels && p.size == ladder.size;
      if (is_timed || p.channels * p.size > most_product) continue;
      if (!try_layer(l, (trial){"map", .rounds = 9}, p, "")) return false;
    }
  return true;
}
