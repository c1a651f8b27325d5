// The three passes of a convolution, written as three matrix products, and then raced against the
// library's strategies. U is the unrolled x, with a row for each output pixel and a column for each
// element of a filter; W has a row for each output channel.
//
//   y = U W'        dU = dy W, which is rolled up into dx        dw = dy' U
#include <stdlib.h>
#include <string.h>

#include "bench/support/memory.h"
#include "conv/layer.h"
#include "im2col/unroll.h"
#include "lessons/planned_layer.h"

typedef struct {
  const problem *p;
  cvk_layer layer;
  cvk_unrolled u;  // all of it
  int64_t pixels, channels;
} products;

typedef struct {
  float *data;
  int64_t rows, columns, pitch;
  bool transposed;
} matrix;

static matrix transposed(matrix a) { return (matrix){a.data, a.columns, a.rows, a.pitch, true}; }

// c = a b
static bool multiply(const products *s, matrix a, matrix b, matrix c) {
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = s->p->threads, options.isa = s->p->isa;
  return went_well(cvk_sgemm_with(&options, a.transposed, b.transposed, a.rows, b.columns,
                                  a.columns, 1, a.data, a.pitch, b.data, b.pitch, 0, c.data,
                                  c.pitch));
}

static matrix dense(float *data, int64_t rows, int64_t columns) {
  return (matrix){data, rows, columns, columns, false};
}

static bool three_products(const products *s, bench_pass pass, float *const *t) {
  const matrix u = {s->u.data, s->pixels, s->u.columns.end, s->u.pitch, false};
  const matrix w = dense(t[W], s->channels, u.columns), dw = dense(t[DW], s->channels, u.columns);
  const matrix y = dense(t[Y], s->pixels, s->channels), dy = dense(t[DY], s->pixels, s->channels);
  if (pass != PASS_BACKWARD_DATA) cvk_unroll(&s->u, t[X]);
  if (pass == PASS_FORWARD) return multiply(s, u, transposed(w), y);
  if (pass == PASS_BACKWARD_WEIGHTS) return multiply(s, transposed(dy), u, dw);
  if (!multiply(s, dy, w, u)) return false;  // dU takes U's place
  memset(t[DX], 0, (size_t)tensor_elements(s->p, DX) * sizeof(float));
  cvk_roll_up(&s->u, t[DX]);
  return true;
}

static void add_bias(const products *s, const float *bias, float *y) {
  for (int64_t pixel = 0; pixel < s->pixels; pixel++, y += s->channels)
    for (int64_t c = 0; c < s->channels; c++) y[c] += bias[c];
}

static void sum_pixels(const products *s, const float *dy, float *dbias) {
  double *sums = allocate((size_t)s->channels, sizeof *sums);
  for (int64_t pixel = 0; pixel < s->pixels; pixel++, dy += s->channels)
    for (int64_t c = 0; c < s->channels; c++) sums[c] += dy[c];
  for (int64_t c = 0; c < s->channels; c++) dbias[c] = (float)sums[c];
  free(sums);
}

static bool run_products(void *state) {
  const products *s = state;
  float *const *t = s->p->tensors;
  if (!three_products(s, s->p->pass, t)) return false;
  if (s->p->pass == PASS_FORWARD && t[BIAS]) add_bias(s, t[BIAS], t[Y]);
  if (s->p->pass == PASS_BACKWARD_WEIGHTS && t[DBIAS]) sum_pixels(s, t[DY], t[DBIAS]);
  return true;
}

static bool prepare(const void *context, const problem *p, configuration *config, void **state) {
  (void)context;
  products *s = *state = allocate(1, sizeof *s);
  s->p = p, s->u.shape = &s->layer.shape;
  if (!went_well(cvk_layer_from(&p->conv, &s->layer)) ||
      !went_well(cvk_isa_select(p->isa, &s->u.isa)))
    return false;
  s->u.pixels.end = s->pixels = cvk_out_pixels(s->u.shape), s->channels = p->conv.out_channels;
  s->u.columns.end = cvk_filter_size(s->u.shape), s->u.pitch = cvk_unrolled_pitch(s->u.columns.end);
  config->cost.workspace_bytes = (double)(s->pixels * s->u.pitch) * sizeof(float);
  s->u.data = workspace_create(p, config->cost.workspace_bytes);
  return s->u.data != NULL;
}

static void release(void *state) {
  products *s = state;
  workspace_destroy(s->p, s->u.data);
  free(s);
}

typedef struct {
  const char *name;
  int in_channels, out_channels, size, kernel, stride;
} square_layer;

static bool race_passes(lab *l, square_layer s) {
  const trial_entry entries[] = {
      {.who = {"plain products", .prepare = prepare, .run = run_products, .release = release}},
      {.who = library_conv("im2col")},
      {.who = library_conv("blocked")},
      {.who = library_conv("planar")},
      {.who = library_conv("winograd-f2")},
      {.who = library_conv("winograd-f4")},
      {.who = library_conv("winograd-f6")},
      {.who = contestant_named(PASS_FORWARD, "onednn")},
  };
  const int batch = l->quick ? 1 : 2, side = (s.size - 1) / s.stride + 1;
  description text = {""};
  append(text.text, sizeof text.text, "batch=%d,in=%d,out=%d,size=%d,kernel=%d,stride=%d,pad=%d",
         batch, s.in_channels, s.out_channels, s.size, s.kernel, s.stride, s.kernel / 2);
  for (bench_pass pass = PASS_FORWARD; pass <= PASS_BACKWARD_WEIGHTS; pass++) {
    const trial t = {s.name, .layer = text.text, .pass = pass, .rounds = 9, .activities = true};
    cJSON *record = run_trial(l, &t, entries, COUNT_OF(entries));
    if (!record) return false;
    put_number(record, "batch", batch);
    put_number(record, "pixels", batch * side * side);
    put_number(record, "terms", s.kernel * s.kernel * s.in_channels);
    put_number(record, "channels", s.out_channels);
  }
  return true;
}

bool backward_lesson(lab *l) {
  static const square_layer resnet18[] = {
      {"first", 3, 64, 224, 7, 2}, {"early", 64, 64, 56, 3, 1}, {"last", 512, 512, 7, 3, 1}};
  static const square_layer tiny[] = {
      {"first", 3, 16, 16, 7, 2}, {"early", 16, 16, 12, 3, 1}, {"last", 32, 32, 7, 3, 1}};
  for (size_t i = 0; i < COUNT_OF(resnet18); i++)
    if (!race_passes(l, l->quick ? tiny[i] : resnet18[i])) return false;
  return true;
}
