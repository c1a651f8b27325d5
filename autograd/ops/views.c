// Views: new sizes, strides and offset over the same storage. A view only selects or repeats
// elements, so its derivative puts each element of dy back where it came from.
#include <inttypes.h>

#include "autograd/tensor.h"

typedef struct {
  cvk_dims sizes, strides;
  int64_t shift;  // of the offset
} geometry;

// Every view op has this forward. Its arguments begin with the geometry that it has worked out.
static cvk_tensor *view_forward(cvk_node *node, cvk_tensor *const *inputs) {
  const geometry *view = cvk_args(node);
  cvk_tensor *y = cvk_detach(inputs[0]);
  if (!y) return NULL;
  y->sizes = view->sizes;
  y->strides = view->strides;
  if (cvk_numel(y) > 0) y->offset += view->shift;  // an empty view must not point past the storage
  return y;
}

// ---- permute ----

typedef struct {
  geometry view;
  cvk_dims inverse;
} permute_args;

static void permute_backward(cvk_node *node, cvk_tensor *dy) {
  const permute_args *args = cvk_args(node);
  cvk_give_grad(node, 0, cvk_permute(dy, args->inverse));
}

cvk_tensor *cvk_permute(cvk_tensor *x, cvk_dims order) {
  static const cvk_op op = {sizeof op, "cvk_permute", view_forward, permute_backward};
  if (!cvk_usable(x)) return NULL;
  permute_args args = {.view = {x->sizes, x->strides, 0}, .inverse = {.rank = x->sizes.rank}};
  bool seen[CVK_MAX_RANK] = {false};
  bool valid = order.rank == x->sizes.rank;
  for (int64_t i = 0; valid && i < order.rank; i++) {
    int64_t axis = order.at[i];
    if (!cvk_dims_axis(x->context, op.name, x->sizes, &axis)) return NULL;
    valid = !seen[axis];
    seen[axis] = true;
    args.view.sizes.at[i] = x->sizes.at[axis];
    args.view.strides.at[i] = x->strides.at[axis];
    args.inverse.at[axis] = i;
  }
  if (!valid) {
    return cvk_reject(x->context, "cvk_permute: the order %s must name each axis of %s once",
                      cvk_dims_show(order).text, cvk_dims_show(x->sizes).text);
  }
  return cvk_apply(&op, &x, 1, &args, sizeof args);
}

// ---- slice ----

typedef struct {
  geometry view;
  int64_t axis, begin, end, step;
} slice_args;

static void slice_backward(cvk_node *node, cvk_tensor *dy) {
  const slice_args *args = cvk_args(node);
  cvk_tensor *dx = cvk_zeros(dy->context, cvk_input_sizes(node, 0));
  cvk_copy(cvk_slice(dx, args->axis, args->begin, args->end, args->step), dy);
  cvk_give_grad(node, 0, dx);
}

cvk_tensor *cvk_slice(cvk_tensor *x, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  static const cvk_op op = {sizeof op, "cvk_slice", view_forward, slice_backward};
  if (!cvk_usable(x) || !cvk_dims_axis(x->context, op.name, x->sizes, &axis)) return NULL;
  if (begin < 0 || begin > end || end > x->sizes.at[axis] || step < 1) {
    return cvk_reject(x->context,
                      "cvk_slice: needs 0 <= begin (%" PRId64 ") <= end (%" PRId64
                      ") <= size (%" PRId64 "), and a step (%" PRId64 ") >= 1",
                      begin, end, x->sizes.at[axis], step);
  }
  slice_args args = {{x->sizes, x->strides, begin * x->strides.at[axis]}, axis, begin, end, step};
  const int64_t count = end > begin ? (end - begin - 1) / step + 1 : 0;
  args.view.sizes.at[axis] = count;
  if (count > 1) args.view.strides.at[axis] *= step;
  return cvk_apply(&op, &x, 1, &args, sizeof args);
}

// ---- expand ----

static void expand_backward(cvk_node *node, cvk_tensor *dy) {
  cvk_give_grad(node, 0, cvk_sum_to(dy, cvk_input_sizes(node, 0)));
}

cvk_tensor *cvk_expand(cvk_tensor *x, cvk_dims sizes) {
  static const cvk_op op = {sizeof op, "cvk_expand", view_forward, expand_backward};
  if (!cvk_usable(x) || !cvk_dims_check(x->context, op.name, sizes)) return NULL;
  if (!cvk_dims_broadcast_to(x->sizes, sizes)) {
    return cvk_reject(x->context, "cvk_expand: cannot broadcast the sizes %s to %s",
                      cvk_dims_show(x->sizes).text, cvk_dims_show(sizes).text);
  }
  geometry view = {.sizes = sizes, .strides = {.rank = sizes.rank}};
  const int64_t added = sizes.rank - x->sizes.rank;
  for (int64_t i = 0; i < x->sizes.rank; i++) {
    if (x->sizes.at[i] == sizes.at[added + i]) view.strides.at[added + i] = x->strides.at[i];
  }
  return cvk_apply(&op, &x, 1, &view, sizeof view);
}

// ---- reshape ----

// Works outwards from the last axis. A run of x's axes that continue one another in memory is as
// good as one long axis, and can be cut up anew; a new axis cannot span two runs.
static bool find_strides(const cvk_tensor *x, cvk_dims sizes, cvk_dims *strides) {
  *strides = cvk_dims_row_major(sizes);
  if (cvk_is_contiguous(x)) return true;
  int64_t axis = x->sizes.rank;  // x's axes from this one on have been taken
  int64_t left = 1;              // positions in the current run that no new axis covers yet
  int64_t stride = 1;            // between those positions
  for (int64_t i = sizes.rank - 1; i >= 0; i--) {
    while (left % sizes.at[i] != 0) {
      if (x->sizes.at[--axis] == 1) continue;
      if (left == 1) stride = x->strides.at[axis];
      if (x->strides.at[axis] != stride * left) return false;
      left *= x->sizes.at[axis];
    }
    strides->at[i] = stride;
    stride *= sizes.at[i];
    left /= sizes.at[i];
  }
  return true;
}

// Replaces a size of -1 by the one that gives x's number of elements, and checks that number.
static bool infer_sizes(const cvk_tensor *x, cvk_dims *sizes) {
  const cvk_dims asked = *sizes;
  int64_t unknown = -1;
  for (int64_t i = 0; i < sizes->rank && i < CVK_MAX_RANK; i++) {
    if (sizes->at[i] == -1) unknown = i;
  }
  if (unknown >= 0) sizes->at[unknown] = 1;
  if (!cvk_dims_check(x->context, "cvk_reshape", *sizes)) return false;
  const int64_t known = cvk_dims_product(*sizes);
  if (unknown >= 0 && known > 0) sizes->at[unknown] = cvk_numel(x) / known;
  if (cvk_dims_product(*sizes) == cvk_numel(x) && (unknown < 0 || known > 0)) return true;
  cvk_reject(x->context, "cvk_reshape: cannot reshape the sizes %s to %s",
             cvk_dims_show(x->sizes).text, cvk_dims_show(asked).text);
  return false;
}

static void reshape_backward(cvk_node *node, cvk_tensor *dy) {
  cvk_give_grad(node, 0, cvk_reshape(dy, cvk_input_sizes(node, 0)));
}

cvk_tensor *cvk_reshape(cvk_tensor *x, cvk_dims sizes) {
  static const cvk_op op = {sizeof op, "cvk_reshape", view_forward, reshape_backward};
  if (!cvk_usable(x) || !infer_sizes(x, &sizes)) return NULL;
  geometry view = {.sizes = sizes};
  if (!find_strides(x, sizes, &view.strides)) {
    x = cvk_contiguous(x);
    view.strides = cvk_dims_row_major(sizes);
  }
  return cvk_apply(&op, &x, 1, &view, sizeof view);
}
