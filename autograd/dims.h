// Arithmetic on sizes and strides.
#pragma once

#include "convkit_autograd.h"

// Refuses a bad rank, a negative size, and sizes whose product could overflow.
bool cvk_dims_check(cvk_context *context, const char *who, cvk_dims sizes);

// Turns an axis that may count from the end into one from 0 to rank - 1, or refuses it.
bool cvk_dims_axis(cvk_context *context, const char *who, cvk_dims sizes, int64_t *axis);

int64_t cvk_dims_product(cvk_dims sizes);
bool cvk_dims_equal(cvk_dims a, cvk_dims b);
cvk_dims cvk_dims_row_major(cvk_dims sizes);

// Adds leading sizes of 1 to reach `rank`, as broadcasting does.
cvk_dims cvk_dims_with_rank(cvk_dims sizes, int64_t rank);

// Whether `from` can be broadcast to exactly `to`.
bool cvk_dims_broadcast_to(cvk_dims from, cvk_dims to);

// The floats from the first element to just past the last; -1 for negative or enormous strides.
int64_t cvk_dims_extent(cvk_dims sizes, cvk_dims strides);

// For messages: cvk_dims_show(sizes).text is "[8, 28, 28]".
typedef struct {
  char text[CVK_MAX_RANK * 22 + 3];
} cvk_dims_text;

cvk_dims_text cvk_dims_show(cvk_dims dims);
