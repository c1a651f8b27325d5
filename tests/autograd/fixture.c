#include "tests/autograd/fixture.h"

#include <inttypes.h>
#include <string.h>

cvk_context *context;

int open_context(void **state) {
  (void)state;
  context = cvk_context_create();
  return context == NULL;
}

int close_context(void **state) {
  (void)state;
  const bool failed = cvk_context_status(context) != CVK_OK;
  if (failed) print_error("the test left an error: %s\n", cvk_context_error(context));
  cvk_context_destroy(context);
  context = NULL;
  return failed;
}

cvk_tensor *counting(cvk_dims sizes) {
  cvk_tensor *x = cvk_zeros(context, sizes);
  float *values = cvk_mutable_data(x);
  for (int64_t i = 0; i < cvk_numel(x); i++) values[i] = (float)i;
  return cvk_clone(x);  // whose storage, like most, the user cannot write to
}

cvk_tensor *noise(cvk_dims sizes) { return cvk_randn(context, sizes, 1); }
cvk_tensor *noisy_leaf(cvk_dims sizes) { return cvk_require_grad(noise(sizes)); }

cvk_tensor *scattered(cvk_tensor *x, rng *r) {
  const cvk_dims sizes = cvk_sizes(x);
  cvk_dims order = {.rank = sizes.rank};
  for (int64_t i = 0; i < sizes.rank; i++) {
    const int64_t j = one_in(r, 2) ? i : random_between(r, 0, i);
    order.at[i] = order.at[j];
    order.at[j] = i;
  }
  cvk_dims stored = order;
  cvk_dims steps = order;
  for (int64_t i = 0; i < sizes.rank; i++) {
    steps.at[i] = one_in(r, 4) ? 2 : 1;
    stored.at[order.at[i]] = sizes.at[i] * steps.at[i] + one_in(r, 3);
  }
  cvk_tensor *view = cvk_permute(cvk_full(context, stored, NAN), order);
  for (int64_t i = 0; i < sizes.rank; i++) {
    const int64_t end = cvk_sizes(view).at[i];
    view = cvk_slice(view, i, end - sizes.at[i] * steps.at[i], end, steps.at[i]);
  }
  cvk_copy(view, cvk_detach(x));
  return cvk_requires_grad(x) ? cvk_require_grad(view) : view;
}

float at(const cvk_tensor *x, int64_t position) {
  expect_no_error();
  assert_in_range(position, 0, cvk_numel(x) - 1);
  const cvk_dims sizes = cvk_sizes(x);
  const cvk_dims strides = cvk_strides(x);
  int64_t offset = 0;
  for (int64_t i = sizes.rank - 1; i >= 0; i--) {
    offset += position % sizes.at[i] * strides.at[i];
    position /= sizes.at[i];
  }
  return cvk_data(x)[offset];
}

double dot(const cvk_tensor *a, const cvk_tensor *b) {
  expect_dims(cvk_sizes(a), cvk_sizes(b));
  double sum = 0;
  for (int64_t i = 0; i < cvk_numel(a); i++) sum += (double)at(a, i) * at(b, i);
  return sum;
}

cvk_stats stats(void) {
  cvk_stats current = CVK_STATS_INIT;
  assert_int_equal(cvk_context_stats(context, &current), CVK_OK);
  return current;
}

void expect_no_error(void) {
  if (cvk_context_status(context) != CVK_OK) fail_because("%s", cvk_context_error(context));
}

void expect_dims(cvk_dims actual, cvk_dims expected) {
  expect_no_error();
  assert_int_equal(actual.rank, expected.rank);
  for (int64_t i = 0; i < actual.rank; i++) assert_int_equal(actual.at[i], expected.at[i]);
}

void expect_near(double actual, double expected, double tolerance) {
  expect_no_error();
  if (!(fabs(actual - expected) <= tolerance)) {
    fail_because("got %.9g, expected %.9g within %g", actual, expected, tolerance);
  }
}

void expect_equal(const cvk_tensor *actual, const cvk_tensor *expected) {
  assert_non_null(actual);
  expect_dims(cvk_sizes(actual), cvk_sizes(expected));
  for (int64_t i = 0; i < cvk_numel(actual); i++) {
    if (at(actual, i) != at(expected, i) && !(isnan(at(actual, i)) && isnan(at(expected, i)))) {
      fail_because("element %" PRId64 " is %.9g, not %.9g", i, at(actual, i), at(expected, i));
    }
  }
}

void expect_values(const cvk_tensor *actual, cvk_tensor *vector) {
  expect_equal(actual, cvk_reshape(vector, cvk_sizes(actual)));
}

void expect_similar(const cvk_tensor *actual, const cvk_tensor *expected, double tolerance) {
  assert_non_null(actual);
  expect_dims(cvk_sizes(actual), cvk_sizes(expected));
  double squares = 0;
  for (int64_t i = 0; i < cvk_numel(actual); i++) {
    squares += pow((double)at(actual, i) - at(expected, i), 2);
  }
  expect_near(sqrt(squares), 0, tolerance * sqrt(dot(expected, expected)));
}

void expect_error(cvk_status status, const char *words) {
  if (cvk_context_status(context) != status || !strstr(cvk_context_error(context), words)) {
    fail_because("expected status %d and \"%s\", got %d and \"%s\"", status, words,
                 cvk_context_status(context), cvk_context_error(context));
  }
  cvk_context_clear_error(context);
}

void expect_rejected(const void *result, const char *words) {
  expect_error(CVK_INVALID, words);
  assert_null(result);
}

void expect_invalid(cvk_status status, const char *words) {
  expect_error(CVK_INVALID, words);
  assert_int_equal(status, CVK_INVALID);
}
