// What an output should hold: exact values for all of its elements, or for an even sample of them.
#pragma once

#include "tests/support/reference.h"
#include "tests/support/tensor.h"

// The promised bounds on the relative L2 error.
#define DEFAULT_TOLERANCE 1e-5
#define NAMED_TOLERANCE 1e-4

// That of an activation, which is absolute up to 1 and relative above.
#define ACTIVATION_TOLERANCE 1e-6

// What a call promises. Under a limit above the default, a pixel's error is relative to the norms
// of its factors, and not to the size of its terms.
typedef struct {
  double tolerance;
  bool by_norms;
} promise;

promise promise_of(const cvk_options *options);

// How far a real error may exceed the cost model's. The accuracy suite holds the model to this, and
// the planner suite checks that the default leaves this much room, on layers too large to run.
#define ERROR_MODEL_MARGIN 1.6

typedef struct {
  int64_t index;
  exact_sum sum;
  double norms;       // those of its window and its weights, or of its row and column, multiplied
  double added;       // the size of its bias and residual
  bool is_only_bias;  // all its products are zero, and there is no residual
  double slope;       // of the activation's negative side, from -1 to 1
  double added_last;  // a residual that follows the activation
} sample;

// Some rows and columns of a tensor.
typedef struct {
  int64_t row, rows, column, columns;
} area;

typedef struct {
  sample *samples;
  int64_t count;
  double low, high;    // the clamp; errors are relative to the sums before it
  int64_t activation;  // which follows the clamp
  bool sums_cancel;    // then they are relative to the magnitudes
  bool is_uneven;      // then under a limit they are relative to the norms
  bool is_local;  // the bound holds for each row and each column too, relative to the magnitudes
  area reach;     // of a NaN or an infinity among the inputs; all else must be finite
  bool spreads;   // whether an element in reach may be NaN, though its exact value is not
} expected;

// Picks as many elements as the reference can afford, given the terms in each. They are spread
// evenly, so that no block or tile escapes. The caller fills in their sums.
expected expected_create(int64_t elements, double terms_each, rng *r);
void expected_destroy(expected *e);

// Fails unless `got` is finite where it must be, its surroundings are untouched, and the samples
// are within the tolerance. Returns the relative L2 error.
double expect_close(const char *name, const tensor *got, const expected *e, promise promised);

// Of all the results so far that had a limit: the largest error, over what the limit allows it.
typedef struct {
  double of_a_pixel, of_a_tensor;
} closest_calls;

extern closest_calls closest_under_a_limit;
