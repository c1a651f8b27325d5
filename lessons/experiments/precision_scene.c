#include "lessons/experiments/precision_scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/memory.h"
#include "bench/support/messages.h"
#include "bench/support/threads.h"

bool is_odd(const scene *s, int64_t pixel) {
  return s->odd.is_at && s->odd.is_at(pixel / s->side, pixel % s->side);
}

bool is_bystander(const scene *s, int64_t pixel) {
  const int64_t row = pixel / s->side, column = pixel % s->side;
  for (int64_t i = row - 1; i <= row + 1; i++)
    for (int64_t j = column - 1; j <= column + 1; j++)
      if (i >= 0 && i < s->side && j >= 0 && j < s->side && is_odd(s, i * s->side + j))
        return false;
  return true;
}

// Bystanders take their exact values from the ordinary scene, if there is one yet.
static bool open_scene(scene *s, const problem *p, const scene *ordinary, oddity odd) {
  *s = (scene){*p, odd, .side = p->conv.input[0], .channels = p->conv.out_channels};
  memset(s->problem.tensors, 0, sizeof s->problem.tensors);
  const int64_t pixels = s->side * s->side, inputs = p->conv.in_channels;
  s->exact = buffer_create((double)(pixels * s->channels) * sizeof *s->exact);
  if (!s->exact || !create_tensors(&s->problem)) return false;
  float *x = s->problem.tensors[X];
  for (int64_t pixel = 0; pixel < pixels; pixel++)
    if (is_odd(s, pixel))
      for (int64_t i = pixel * inputs; i < (pixel + 1) * inputs; i++)
        x[i] = x[i] * odd.factor + odd.offset;

  const product sum = product_for(&s->problem, Y);
  OMP(omp parallel for)
  for (int64_t pixel = 0; pixel < pixels; pixel++) {
    const bool is_known = ordinary && is_bystander(s, pixel);
    for (int64_t i = pixel * s->channels; i < (pixel + 1) * s->channels; i++)
      s->exact[i] = is_known ? ordinary->exact[i] : reference_element(&sum, i);
  }
  return true;
}

bool open_ordinary_scene(scene *s, const problem *p) { return open_scene(s, p, NULL, (oddity){0}); }

bool open_odd_scene(scene *s, const scene *ordinary, oddity odd) {
  return open_scene(s, &ordinary->problem, ordinary, odd);
}

void close_scene(scene *s) {
  destroy_tensors(&s->problem);
  free(s->exact);
  s->exact = NULL;
}

double error_of(const scene *s, int64_t first_pixel, int64_t pixels) {
  const float *y = s->problem.tensors[Y];
  double errors = 0, values = 0;
  for (int64_t i = first_pixel * s->channels; i < (first_pixel + pixels) * s->channels; i++) {
    errors += (y[i] - s->exact[i].value) * (y[i] - s->exact[i].value);
    values += s->exact[i].value * s->exact[i].value;
  }
  return isnan(errors) ? INFINITY : sqrt(errors / values);
}

// The promise is a fraction of s, the sum of the sizes of an output's n products. By the
// Cauchy-Schwarz inequality, s^2 is at most n times the sum of their squares.
bool keeps_promise(const scene *s, double limit) {
  const product sum = product_for(&s->problem, Y);
  const float *y = s->problem.tensors[Y];
  for (int64_t pixel = 0; pixel < s->side * s->side; pixel++) {
    double errors = 0, squares = 0;
    for (int64_t i = pixel * s->channels; i < (pixel + 1) * s->channels; i++) {
      if (isnan(y[i]) && isnan(s->exact[i].value)) continue;
      errors += (y[i] - s->exact[i].value) * (y[i] - s->exact[i].value);
      squares += s->exact[i].squares;
    }
    if (!(errors <= limit * limit * (double)terms_per_element(&sum) * squares))
      return FAIL("pixel %lld of y errs by %.1e", (long long)pixel, error_of(s, pixel, 1));
  }
  return true;
}
