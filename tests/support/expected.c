#include "tests/support/expected.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tests/support/harness.h"

enum {
  FEWEST_SAMPLES = 32,  // the norm of fewer sums can be small by chance
  TERMS_PER_SETUP = 30  // what finding an element's place costs the reference
};

// No single element may be further off than this many tolerances of the largest one.
static const double WORST_ELEMENT = 10;

expected expected_create(int64_t elements, double terms_each, rng *r) {
  const double budget = small_run() ? 3e5 : 4e6;
  const int64_t affordable = FEWEST_SAMPLES + (int64_t)(budget / (terms_each + TERMS_PER_SETUP));
  const int64_t count = elements < affordable ? elements : affordable;
  const expected e = {allocate(count, sizeof(sample)), count, -HUGE_VAL, HUGE_VAL, false};
  for (int64_t i = 0; i < count; i++) {
    e.samples[i].index = random_between(r, i * elements / count, (i + 1) * elements / count - 1);
  }
  if (count > 0) {
    e.samples[0].index = 0;
    e.samples[count - 1].index = elements - 1;
  }
  return e;
}

void expected_destroy(expected *e) {
  free(e->samples);
  *e = (expected){.samples = NULL};
}

static double clamped(const expected *e, const sample *s) {
  return s->sum.value < e->low ? e->low : s->sum.value > e->high ? e->high : s->sum.value;
}

static bool relative_to_magnitudes(const expected *e) {
  int64_t non_zero = 0;
  for (int64_t i = 0; i < e->count; i++) non_zero += e->samples[i].sum.magnitude > 0;
  return e->sums_cancel || non_zero < FEWEST_SAMPLES;
}

static void expect_written_exactly(const char *name, const tensor *got) {
  if (!tensor_surroundings_intact(got)) fail_because("%s: wrote outside its elements", name);
  const int64_t bad = tensor_first_non_finite(got);
  if (bad < 0) return;
  fail_because("%s[%" PRId64 "][%" PRId64 "] is %g: never written, or made from stray memory", name,
               bad / got->shape.columns, bad % got->shape.columns, *element(got, bad));
}

double expect_close(const char *name, const tensor *got, const expected *e, double tolerance) {
  expect_written_exactly(name, got);
  const bool use_magnitudes = relative_to_magnitudes(e);
  double error_squares = 0;
  double size_squares = 0;
  double largest_size = 0;
  double largest_error = 0;
  const sample *worst = e->samples;
  for (const sample *s = e->samples; s < e->samples + e->count; s++) {
    const double error = fabs(*element(got, s->index) - clamped(e, s));
    const double size = use_magnitudes ? s->sum.magnitude : fabs(s->sum.value);
    error_squares += error * error;
    size_squares += size * size;
    if (size > largest_size) largest_size = size;
    if (error > largest_error) {
      largest_error = error;
      worst = s;
    }
  }
  const double relative = error_squares == 0 ? 0 : sqrt(error_squares / size_squares);
  if (!(relative <= tolerance && largest_error <= WORST_ELEMENT * tolerance * largest_size)) {
    fail_because("%s: relative error %.3g, allowed %g; [%" PRId64 "][%" PRId64
                 "] is %.9g, not %.9g",
                 name, relative, tolerance, worst->index / got->shape.columns,
                 worst->index % got->shape.columns, *element(got, worst->index), clamped(e, worst));
  }
  return relative;
}
