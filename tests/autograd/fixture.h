// What the autograd tests share: a context per test, and ways to make and compare tensors that
// rest on the definition of a strided tensor alone.
#pragma once

#include "convkit_autograd.h"
#include "tests/support/harness.h"

extern cvk_context *context;

// A test that starts with a fresh context, and must leave it without an error.
#define WITH_CONTEXT(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)
int open_context(void **state);
int close_context(void **state);

#define VALUES(...) ((const float[]){__VA_ARGS__})
#define VECTOR(...)                                                              \
  cvk_from_values(context, CVK_DIMS(sizeof VALUES(__VA_ARGS__) / sizeof(float)), \
                  VALUES(__VA_ARGS__))

cvk_tensor *counting(cvk_dims sizes);  // 0, 1, 2, ...
cvk_tensor *noise(cvk_dims sizes);
cvk_tensor *noisy_leaf(cvk_dims sizes);

// The same values in another layout, chosen at random: permuted, with gaps and an offset.
cvk_tensor *scattered(cvk_tensor *x, rng *r);

// The element at a row-major position.
float at(const cvk_tensor *x, int64_t position);

double dot(const cvk_tensor *a, const cvk_tensor *b);
cvk_stats stats(void);

void expect_no_error(void);
void expect_dims(cvk_dims actual, cvk_dims expected);
void expect_near(double actual, double expected, double tolerance);

// The same sizes and elements; expect_similar allows a relative error in the L2 norm.
void expect_equal(const cvk_tensor *actual, const cvk_tensor *expected);
void expect_similar(const cvk_tensor *actual, const cvk_tensor *expected, double tolerance);

// The same elements in row-major order.
#define EXPECT_VALUES(x, ...) expect_values(x, VECTOR(__VA_ARGS__))
void expect_values(const cvk_tensor *actual, cvk_tensor *vector);

// The context has failed with this status and a message that holds `words`. Clears the error.
void expect_error(cvk_status status, const char *words);

// The call returned NULL, with CVK_INVALID and such a message.
void expect_rejected(const void *result, const char *words);

// The call returned CVK_INVALID, with such a message.
void expect_invalid(cvk_status status, const char *words);
