// Sums. Summing and broadcasting are each other's derivatives: dx is dy, expanded.
// The sums run in double, since a float stops counting at 2^24.
#include "autograd/tasks.h"
#include "autograd/tensor.h"

enum { LANES = 128 };  // sums kept side by side, for the compiler to vectorise

// y[outer][inner] = the sum of x[outer][rows][inner] over its rows.
typedef struct {
  const float *x;
  float *y;
  int64_t rows, inner;
  int64_t blocks;  // of LANES columns, per outer index
} reduction;

static double sum_contiguous(const float *x, int64_t count) {
  enum { WIDTH = 8 };
  double lanes[WIDTH] = {0};
  int64_t i = 0;
  for (; i + WIDTH <= count; i += WIDTH) {
    for (int lane = 0; lane < WIDTH; lane++) lanes[lane] += x[i + lane];
  }
  double sum = 0;
  for (; i < count; i++) sum += x[i];
  for (int lane = 0; lane < WIDTH; lane++) sum += lanes[lane];
  return sum;
}

static void sum_blocks(int64_t begin, int64_t end, void *args) {
  const reduction *r = args;
  for (int64_t block = begin; block < end; block++) {
    const int64_t outer = block / r->blocks;
    const int64_t first = block % r->blocks * LANES;
    const float *x = r->x + outer * r->rows * r->inner + first;
    float *y = r->y + outer * r->inner + first;
    if (r->inner == 1) {
      *y = (float)sum_contiguous(x, r->rows);
      continue;
    }
    const int64_t width = cvk_smaller(LANES, r->inner - first);
    double sums[LANES] = {0};
    for (int64_t row = 0; row < r->rows; row++) {
      for (int64_t i = 0; i < width; i++) sums[i] += x[row * r->inner + i];
    }
    for (int64_t i = 0; i < width; i++) y[i] = (float)sums[i];
  }
}

// Sums a contiguous x over the neighbouring axes [begin, end), leaving their sizes 1.
static cvk_tensor *sum_axes(const cvk_tensor *x, int64_t begin, int64_t end) {
  cvk_dims sizes = x->sizes;
  reduction r = {.x = cvk_floats(x), .rows = 1, .inner = 1};
  int64_t outer = 1;
  for (int64_t i = 0; i < sizes.rank; i++) {
    if (i < begin) {
      outer *= sizes.at[i];
    } else if (i < end) {
      r.rows *= sizes.at[i];
      sizes.at[i] = 1;
    } else {
      r.inner *= sizes.at[i];
    }
  }
  if (r.rows == 0) return cvk_zeros(x->context, sizes);
  cvk_tensor *y = cvk_empty(x->context, sizes);
  if (!y) return NULL;
  r.y = cvk_floats(y);
  r.blocks = (r.inner + LANES - 1) / LANES;
  const int64_t grain = cvk_grain(r.rows * cvk_smaller(r.inner, LANES));
  cvk_for_ranges(x->context, outer * r.blocks, grain, sum_blocks, &r);
  return y;
}

typedef struct {
  cvk_dims kept;    // x's sizes, with 1 for each axis that is summed
  cvk_dims result;  // the same elements in the sizes that the caller wants
} sum_args;

static cvk_tensor *sum_forward(cvk_node *node, cvk_tensor *const *inputs) {
  const sum_args *args = cvk_args(node);
  cvk_tensor *y = cvk_contiguous(inputs[0]);
  for (int64_t begin = 0; y && begin < args->kept.rank; begin++) {
    if (y->sizes.at[begin] == args->kept.at[begin]) continue;
    int64_t end = begin;
    while (end < args->kept.rank && args->kept.at[end] == 1) end++;
    y = sum_axes(y, begin, end);
  }
  return cvk_reshape(y == inputs[0] ? cvk_clone(y) : y, args->result);
}

static void sum_backward(cvk_node *node, cvk_tensor *dy) {
  const sum_args *args = cvk_args(node);
  cvk_give_grad(node, 0, cvk_expand(cvk_reshape(dy, args->kept), cvk_input_sizes(node, 0)));
}

static cvk_tensor *apply_sum(cvk_tensor *x, cvk_dims kept, cvk_dims result) {
  static const cvk_op op = {sizeof op, "cvk_sum", sum_forward, sum_backward};
  const sum_args args = {cvk_dims_with_rank(kept, cvk_sizes(x).rank), result};
  return cvk_apply(&op, &x, 1, &args, sizeof args);
}

cvk_tensor *cvk_sum(cvk_tensor *x) {
  const cvk_dims scalar = {.rank = 0};
  return apply_sum(x, scalar, scalar);
}

cvk_tensor *cvk_sum_axis(cvk_tensor *x, int64_t axis) {
  if (!cvk_usable(x) || !cvk_dims_axis(x->context, "cvk_sum_axis", x->sizes, &axis)) return NULL;
  cvk_dims kept = x->sizes;
  kept.at[axis] = 1;
  cvk_dims result = {.rank = kept.rank - 1};
  for (int64_t i = 0; i < result.rank; i++) result.at[i] = kept.at[i < axis ? i : i + 1];
  return apply_sum(x, kept, result);
}

cvk_tensor *cvk_sum_to(cvk_tensor *x, cvk_dims sizes) {
  if (!cvk_usable(x) || !cvk_dims_check(x->context, "cvk_sum_to", sizes)) return NULL;
  if (!cvk_dims_broadcast_to(sizes, x->sizes)) {
    return cvk_reject(x->context, "cvk_sum_to: the sizes %s don't broadcast to x's, %s",
                      cvk_dims_show(sizes).text, cvk_dims_show(x->sizes).text);
  }
  return cvk_dims_equal(sizes, x->sizes) ? x : apply_sum(x, sizes, sizes);
}
