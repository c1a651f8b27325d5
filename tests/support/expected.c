#include "tests/support/expected.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "tests/support/harness.h"

enum {
  FEWEST_SAMPLES = 32,  // the norm of fewer sums can be small by chance
  TERMS_PER_SETUP = 30  // what finding an element's place costs the reference
};

// No single element may be further off than this many tolerances of the largest one.
static const double WORST_ELEMENT = 10;

// No activation magnifies the error of a sum by more than GELU's steepest slope.
static const double STEEPEST_SLOPE = 1.13;

closest_calls closest_under_a_limit;

// An infinite limit would pass any finite result, so it is held to 1.
promise promise_of(const cvk_options *o) {
  if (o->error_limit > DEFAULT_TOLERANCE) return (promise){fmin(o->error_limit, 1), true};
  return (promise){o->strategy && o->error_limit == 0 ? NAMED_TOLERANCE : DEFAULT_TOLERANCE, false};
}

expected expected_create(int64_t elements, double terms_each, rng *r) {
  const double budget = small_run() ? 3e5 : 4e6;
  const int64_t affordable = FEWEST_SAMPLES + (int64_t)(budget / (terms_each + TERMS_PER_SETUP));
  const int64_t count = elements < affordable ? elements : affordable;
  const expected e = {.samples = allocate(count, sizeof(sample)),
                      .count = count,
                      .low = -HUGE_VAL,
                      .high = HUGE_VAL};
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

static double activated(const expected *e, const sample *s) {
  const double sum = s->sum.value, clamped = sum < e->low ? e->low : sum > e->high ? e->high : sum;
  return reference_activation(e->activation, s->slope, clamped);
}

static double wanted(const expected *e, const sample *s) { return activated(e, s) + s->added_last; }

// The error of the sum: what the activation and the last addition cannot account for.
static double error_of(const tensor *got, const expected *e, const sample *s) {
  double excused = s->added_last != 0 ? FLT_EPSILON * fabs(wanted(e, s)) + FLT_TRUE_MIN : 0;
  if (e->activation) excused += ACTIVATION_TOLERANCE * fmax(1, fabs(activated(e, s)));
  const double error = fabs(*element(got, s->index) - wanted(e, s));
  return error <= excused ? 0 : (error - excused) / (e->activation ? STEEPEST_SLOPE : 1);
}

static bool in_reach(const expected *e, const tensor *got, int64_t index) {
  const int64_t row = index / got->shape.columns - e->reach.row;
  const int64_t column = index % got->shape.columns - e->reach.column;
  return row >= 0 && row < e->reach.rows && column >= 0 && column < e->reach.columns;
}

static void expect_written_exactly(const char *name, const tensor *got, const expected *e) {
  if (!tensor_surroundings_intact(got)) fail_because("%s: wrote outside its elements", name);
  for (int64_t i = tensor_next_non_finite(got, 0); i >= 0; i = tensor_next_non_finite(got, i + 1)) {
    if (in_reach(e, got, i)) continue;
    fail_because("%s[%" PRId64 "][%" PRId64 "] is %g: never written, or made from stray memory",
                 name, i / got->shape.columns, i % got->shape.columns, *element(got, i));
  }
}

// Whether there is an error to measure. Otherwise a NaN or an infinity must be matched exactly.
static bool is_measurable(const char *name, const tensor *got, const expected *e, const sample *s) {
  const float value = *element(got, s->index);
  if (isfinite(value) && isfinite(s->sum.value + s->added_last)) return true;
  const bool may_be_nan = isnan(wanted(e, s)) || (e->spreads && in_reach(e, got, s->index));
  if (isnan(value) ? may_be_nan : value == wanted(e, s)) return false;
  if (isfinite(wanted(e, s)) && error_of(got, e, s) == 0) return false;
  fail_because("%s[%" PRId64 "][%" PRId64 "] is %g, not %g", name, s->index / got->shape.columns,
               s->index % got->shape.columns, value, wanted(e, s));
}

typedef struct {
  double squares, largest;
} norms;

static void add_to_norms(norms *n, double value) {
  n->squares += value * value;
  if (fabs(value) > n->largest) n->largest = fabs(value);
}

// One row or column of the samples.
typedef struct {
  const char *kind;
  int64_t number, spacing;  // of the lines
  int64_t count, step;      // of its elements
} sample_line;

// What an element's error is relative to, on any data. A bias and a residual are added in fp32.
static double size_of_terms(const sample *s, promise promised) {
  if (!promised.by_norms) return s->sum.magnitude;
  return s->norms + s->added * DEFAULT_TOLERANCE / promised.tolerance;
}

// Results this near to underflow may lose digits.
static void expect_close_line(const char *name, const tensor *got, const expected *e,
                              sample_line line, promise promised) {
  const double underflow = 0x1p-120;
  norms errors = {0, 0}, sizes = {0, 0};
  bool only_bias = true;
  for (int64_t i = 0; i < line.count; i++) {
    const sample *s = &e->samples[line.number * line.spacing + i * line.step];
    only_bias &= s->is_only_bias && (s->norms == 0 || !promised.by_norms);
    if (!is_measurable(name, got, e, s)) continue;
    add_to_norms(&errors, error_of(got, e, s));
    add_to_norms(&sizes, size_of_terms(s, promised) + underflow);
  }
  if (errors.squares == 0) return;
  const double error = sqrt(errors.squares / sizes.squares);
  const double tolerance = only_bias ? 0 : promised.tolerance;
  if (!(error <= tolerance)) {
    fail_because("%s: %s %" PRId64 " errs by %.3g of its %s, allowed %g", name, line.kind,
                 line.number, error, promised.by_norms ? "norms" : "terms' size", tolerance);
  }
  if (promised.by_norms)
    closest_under_a_limit.of_a_pixel = fmax(closest_under_a_limit.of_a_pixel, error / tolerance);
}

static void expect_close_locally(const char *name, const tensor *got, const expected *e,
                                 promise promised) {
  promised.tolerance = fmax(promised.tolerance, DEFAULT_TOLERANCE);
  const int64_t rows = got->shape.rows, columns = got->shape.columns;
  for (int64_t i = 0; i < rows; i++)
    expect_close_line(name, got, e, (sample_line){"pixel", i, columns, columns, 1}, promised);
  for (int64_t i = 0; i < columns && !promised.by_norms; i++)
    expect_close_line(name, got, e, (sample_line){"channel", i, 1, rows, columns}, promised);
}

double expect_close(const char *name, const tensor *got, const expected *e, promise promised) {
  const double tolerance = promised.tolerance;
  expect_written_exactly(name, got, e);
  norms errors = {0, 0}, values = {0, 0}, magnitudes = {0, 0};
  int64_t non_zero = 0;
  const sample *worst = e->samples;
  for (const sample *s = e->samples; s < e->samples + e->count; s++) {
    if (!is_measurable(name, got, e, s)) continue;
    const double error = error_of(got, e, s);
    if (error > errors.largest) worst = s;
    add_to_norms(&errors, error);
    add_to_norms(&values, s->sum.value);
    add_to_norms(&magnitudes, size_of_terms(s, promised));
    non_zero += s->sum.magnitude > 0;
  }
  const bool is_ordinary = promised.by_norms ? !e->is_uneven : !e->sums_cancel;
  const norms sizes = !is_ordinary || non_zero < FEWEST_SAMPLES ? magnitudes : values;
  const double relative = errors.squares == 0 ? 0 : sqrt(errors.squares / sizes.squares);
  if (!(relative <= tolerance && errors.largest <= WORST_ELEMENT * tolerance * sizes.largest)) {
    fail_because("%s: relative error %.3g, allowed %g; [%" PRId64 "][%" PRId64
                 "] is %.9g, not %.9g",
                 name, relative, tolerance, worst->index / got->shape.columns,
                 worst->index % got->shape.columns, *element(got, worst->index), wanted(e, worst));
  }
  if (promised.by_norms)
    closest_under_a_limit.of_a_tensor =
        fmax(closest_under_a_limit.of_a_tensor, relative / tolerance);
  if (e->is_local && e->count == element_count(got->shape))
    expect_close_locally(name, got, e, promised);
  return relative;
}
