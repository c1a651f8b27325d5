#include "autograd/dims.h"

#include <inttypes.h>
#include <stdio.h>

#include "autograd/context.h"

// Far beyond any memory, yet counts of bytes and sums of a few sizes still fit in 64 bits.
static const int64_t MAX_ELEMENTS = INT64_C(1) << 56;

bool cvk_dims_check(cvk_context *context, const char *who, cvk_dims sizes) {
  if (sizes.rank < 0 || sizes.rank > CVK_MAX_RANK) {
    cvk_reject(context, "%s: the rank (%" PRId64 ") must be from 0 to %d", who, sizes.rank,
               CVK_MAX_RANK);
    return false;
  }
  int64_t product = 1;  // leaves out zeros, since strides are products of the other sizes
  for (int64_t i = 0; i < sizes.rank; i++) {
    if (sizes.at[i] < 0 || sizes.at[i] > MAX_ELEMENTS / product) {
      cvk_reject(context, "%s: the sizes %s are %s", who, cvk_dims_show(sizes).text,
                 sizes.at[i] < 0 ? "negative" : "too large");
      return false;
    }
    if (sizes.at[i] > 0) product *= sizes.at[i];
  }
  return !cvk_failed(context);
}

bool cvk_dims_axis(cvk_context *context, const char *who, cvk_dims sizes, int64_t *axis) {
  if (*axis < -sizes.rank || *axis >= sizes.rank) {
    cvk_reject(context, "%s: a tensor of sizes %s has no axis %" PRId64, who,
               cvk_dims_show(sizes).text, *axis);
    return false;
  }
  if (*axis < 0) *axis += sizes.rank;
  return true;
}

int64_t cvk_dims_product(cvk_dims sizes) {
  int64_t product = 1;
  for (int64_t i = 0; i < sizes.rank; i++) product *= sizes.at[i];
  return product;
}

bool cvk_dims_equal(cvk_dims a, cvk_dims b) {
  if (a.rank != b.rank) return false;
  for (int64_t i = 0; i < a.rank; i++) {
    if (a.at[i] != b.at[i]) return false;
  }
  return true;
}

cvk_dims cvk_dims_row_major(cvk_dims sizes) {
  cvk_dims strides = {.rank = sizes.rank};
  int64_t stride = 1;
  for (int64_t i = sizes.rank - 1; i >= 0; i--) {
    strides.at[i] = stride;
    if (sizes.at[i] > 0) stride *= sizes.at[i];
  }
  return strides;
}

cvk_dims cvk_dims_with_rank(cvk_dims sizes, int64_t rank) {
  cvk_dims padded = {.rank = rank};
  const int64_t added = rank - sizes.rank;
  for (int64_t i = 0; i < rank; i++) padded.at[i] = i < added ? 1 : sizes.at[i - added];
  return padded;
}

bool cvk_dims_broadcast_to(cvk_dims from, cvk_dims to) {
  if (from.rank > to.rank) return false;
  from = cvk_dims_with_rank(from, to.rank);
  for (int64_t i = 0; i < to.rank; i++) {
    if (from.at[i] != 1 && from.at[i] != to.at[i]) return false;
  }
  return true;
}

int64_t cvk_dims_extent(cvk_dims sizes, cvk_dims strides) {
  int64_t extent = 1;
  for (int64_t i = 0; i < sizes.rank; i++) {
    const int64_t steps = sizes.at[i] > 1 ? sizes.at[i] - 1 : 0;
    if (strides.at[i] < 0 || strides.at[i] > (MAX_ELEMENTS - extent) / (steps ? steps : 1)) {
      return -1;
    }
    extent += steps * strides.at[i];
  }
  return cvk_dims_product(sizes) > 0 ? extent : 0;
}

cvk_dims_text cvk_dims_show(cvk_dims dims) {
  cvk_dims_text shown = {"["};
  size_t length = 1;
  for (int64_t i = 0; i < dims.rank && i < CVK_MAX_RANK; i++) {
    length += (size_t)snprintf(shown.text + length, sizeof shown.text - length, "%s%" PRId64,
                               i > 0 ? ", " : "", dims.at[i]);
  }
  shown.text[length] = ']';
  return shown;
}
