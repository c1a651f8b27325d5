// Sums. Summing and broadcasting are each other's derivatives: dx is dy, expanded.
// The sum itself is a network of one step, from convkit_net.h.
#include "autograd/tensor.h"

typedef struct {
  cvk_dims kept;    // x's sizes, with 1 for each axis that is summed
  cvk_dims result;  // the same elements in the sizes that the caller wants
} sum_args;

// Writes to y the sums of a contiguous x, over the axes along which y is shorter.
static cvk_status run_sum(cvk_net *net, const cvk_tensor *x, const cvk_tensor *y) {
  cvk_dims axes = {0};
  for (int64_t i = 0; i < x->sizes.rank; i++) {
    if (x->sizes.at[i] != y->sizes.at[i]) axes.at[axes.rank++] = i;
  }
  const cvk_step *steps[] = {CVK_STEP(.kind = CVK_STEP_INPUT, .sizes = x->sizes),
                             CVK_STEP(.kind = CVK_STEP_SUM, .inputs = {1}, .axes = axes),
                             CVK_STEP(.kind = CVK_STEP_OUTPUT, .inputs = {2})};
  cvk_status status = CVK_OK;
  for (int i = 0; i < 3 && status == CVK_OK; i++) status = cvk_net_add(net, steps[i], NULL);
  if (status == CVK_OK) status = cvk_net_finish(net, NULL);
  if (status != CVK_OK) return status;
  // As a tensor, the workspace is a recycled block whose pages are mapped already.
  const int64_t floats = (int64_t)(cvk_net_workspace_size(net) / sizeof(float)) + 1;
  const cvk_tensor *workspace = cvk_empty(x->context, CVK_DIMS(floats));
  if (!workspace) return CVK_NO_MEMORY;
  return cvk_net_run(net, (const float *[]){cvk_floats(x)}, (float *[]){cvk_floats(y)},
                     cvk_floats(workspace));
}

static cvk_tensor *sum_forward(cvk_node *node, cvk_tensor *const *inputs) {
  const sum_args *args = cvk_args(node);
  cvk_context *context = inputs[0]->context;
  if (cvk_numel(inputs[0]) == 0) return cvk_zeros(context, args->result);
  const cvk_tensor *x = cvk_contiguous(inputs[0]);
  cvk_tensor *y = cvk_empty(context, args->kept);
  if (!y) return NULL;
  const cvk_options options = cvk_context_options(context);
  cvk_net *net = NULL;
  cvk_status status = cvk_net_create(&options, &net);
  if (status == CVK_OK) status = run_sum(net, x, y);
  if (status != CVK_OK) cvk_raise(context, status, "cvk_sum: %s", cvk_last_error());
  cvk_net_destroy(net);
  return cvk_reshape(y, args->result);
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
