// Elementwise ops. Their Jacobians are diagonal, so each derivative is an elementwise product,
// which is then summed over whatever broadcasting repeated.
#include "autograd/map.h"
#include "autograd/tensor.h"

enum { A, B };

// A new tensor of the sizes that a and b broadcast to, filled by a kernel. b may be NULL.
static cvk_tensor *map_to_new(const char *who, cvk_span_kernel *kernel, const cvk_tensor *a,
                              const cvk_tensor *b) {
  if (!cvk_usable(a)) return NULL;
  cvk_dims sizes = a->sizes;
  if (b) {
    const int64_t rank = sizes.rank > b->sizes.rank ? sizes.rank : b->sizes.rank;
    const cvk_dims other = cvk_dims_with_rank(b->sizes, rank);
    sizes = cvk_dims_with_rank(sizes, rank);
    for (int64_t i = 0; i < rank; i++) {
      if (sizes.at[i] == 1) sizes.at[i] = other.at[i];
    }
    if (!cvk_dims_broadcast_to(other, sizes)) {
      return cvk_reject(a->context, "%s: the sizes %s and %s don't broadcast together", who,
                        cvk_dims_show(a->sizes).text, cvk_dims_show(b->sizes).text);
    }
  }
  cvk_tensor *y = cvk_empty(a->context, sizes);
  if (y) cvk_map(kernel, NULL, y, a, b);
  return y;
}

static void give_summed(cvk_node *node, size_t input, cvk_tensor *gradient) {
  cvk_give_grad(node, input, cvk_sum_to(gradient, cvk_input_sizes(node, input)));
}

// ---- y = x;  dx = dy ----

static cvk_tensor *clone_forward(cvk_node *node, cvk_tensor *const *inputs) {
  (void)node;
  cvk_tensor *y = cvk_empty(inputs[0]->context, inputs[0]->sizes);
  if (y) cvk_assign(y, inputs[0]);
  return y;
}

static void clone_backward(cvk_node *node, cvk_tensor *dy) { cvk_give_grad(node, 0, dy); }

cvk_tensor *cvk_clone(cvk_tensor *x) {
  static const cvk_op op = {sizeof op, "cvk_clone", clone_forward, clone_backward};
  return cvk_apply(&op, &x, 1, NULL, 0);
}

cvk_tensor *cvk_contiguous(cvk_tensor *x) {
  if (!cvk_usable(x)) return NULL;
  if (cvk_is_contiguous(x)) return x;
  x->context->stats.layout_copies++;
  return cvk_clone(x);
}

// ---- y = a + b;  da = dy,  db = dy ----

static cvk_tensor *add_forward(cvk_node *node, cvk_tensor *const *inputs) {
  (void)node;
  return map_to_new("cvk_add", cvk_add_span, inputs[A], inputs[B]);
}

static void add_backward(cvk_node *node, cvk_tensor *dy) {
  if (cvk_needs_grad(node, A)) give_summed(node, A, dy);
  if (cvk_needs_grad(node, B)) give_summed(node, B, dy);
}

cvk_tensor *cvk_add(cvk_tensor *a, cvk_tensor *b) {
  static const cvk_op op = {sizeof op, "cvk_add", add_forward, add_backward};
  return cvk_apply(&op, (cvk_tensor *[]){a, b}, 2, NULL, 0);
}

// ---- y = a * b;  da = dy * b,  db = dy * a ----

static void mul_span(cvk_span span, void *args) {
  (void)args;
  for (int64_t i = 0; i < span.count; i++) span.y[i] = span.a[i] * span.b[i];
}

static cvk_tensor *mul_forward(cvk_node *node, cvk_tensor *const *inputs) {
  if (cvk_needs_grad(node, A)) cvk_save(node, B, inputs[B]);
  if (cvk_needs_grad(node, B)) cvk_save(node, A, inputs[A]);
  return map_to_new("cvk_mul", mul_span, inputs[A], inputs[B]);
}

static void mul_backward(cvk_node *node, cvk_tensor *dy) {
  if (cvk_needs_grad(node, A)) give_summed(node, A, cvk_mul(dy, cvk_saved(node, B)));
  if (cvk_needs_grad(node, B)) give_summed(node, B, cvk_mul(dy, cvk_saved(node, A)));
}

cvk_tensor *cvk_mul(cvk_tensor *a, cvk_tensor *b) {
  static const cvk_op op = {sizeof op, "cvk_mul", mul_forward, mul_backward};
  return cvk_apply(&op, (cvk_tensor *[]){a, b}, 2, NULL, 0);
}

// ---- y = max(x, 0), and NaN stays;  dx = dy where y > 0 ----

static void relu_span(cvk_span span, void *args) {
  (void)args;
  for (int64_t i = 0; i < span.count; i++) span.y[i] = span.a[i] < 0 ? 0 : span.a[i];
}

static void relu_gradient_span(cvk_span span, void *args) {
  (void)args;
  for (int64_t i = 0; i < span.count; i++) {
    const float dy = span.a[i];
    const float y = span.b[i];
    span.y[i] = y <= 0 ? 0 : dy;
  }
}

static cvk_tensor *relu_forward(cvk_node *node, cvk_tensor *const *inputs) {
  cvk_tensor *y = map_to_new("cvk_relu", relu_span, inputs[0], NULL);
  cvk_save(node, 0, y);  // x would serve too, but the next layer saves y anyway
  return y;
}

static void relu_backward(cvk_node *node, cvk_tensor *dy) {
  cvk_give_grad(node, 0, map_to_new("cvk_relu", relu_gradient_span, dy, cvk_saved(node, 0)));
}

cvk_tensor *cvk_relu(cvk_tensor *x) {
  static const cvk_op op = {sizeof op, "cvk_relu", relu_forward, relu_backward};
  return cvk_apply(&op, &x, 1, NULL, 0);
}
