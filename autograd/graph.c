// Recording: cvk_apply runs an op and ties its result to its inputs.
#include "autograd/graph.h"

#include <stdlib.h>
#include <string.h>

// ---- Nodes ----

static cvk_node *create_node(cvk_context *context, size_t edge_count) {
  cvk_node *node = cvk_record_alloc(context, 1, sizeof *node + edge_count * sizeof(cvk_edge));
  if (!node) return NULL;
  node->context = context;
  node->references = 1;
  node->edge_count = edge_count;
  context->stats.nodes++;
  return node;
}

// Freeing a node releases its inputs' nodes, and so on down the chain. Recursion would overflow the
// stack on a long one, so the nodes to be freed wait in a list.
void cvk_node_release(cvk_node *node) {
  if (!node || --node->references > 0) return;
  node->next_in_stack = NULL;
  while (node) {
    cvk_node *rest = node->next_in_stack;
    for (size_t i = 0; i < node->edge_count; i++) {
      cvk_node *input = node->edges[i].node;
      if (!input || --input->references > 0) continue;
      input->next_in_stack = rest;
      rest = input;
    }
    node->context->stats.nodes--;
    cvk_free_saved(node);
    cvk_drop(node->grad);
    free(node->args);
    free(node);
    node = rest;
  }
}

const void *cvk_args(const cvk_node *node) { return node ? node->args : NULL; }

cvk_dims cvk_input_sizes(const cvk_node *node, size_t input) {
  return node && input < node->edge_count ? node->edges[input].sizes : (cvk_dims){0};
}

bool cvk_needs_grad(const cvk_node *node, size_t input) {
  return node && input < node->edge_count && node->edges[input].node;
}

// ---- Leaves ----

cvk_tensor *cvk_require_grad(cvk_tensor *tensor) {
  if (!cvk_usable(tensor)) return NULL;
  if (tensor->node && !cvk_is_leaf(tensor)) {
    return cvk_reject(tensor->context,
                      "cvk_require_grad: the result of %s is not a leaf; use cvk_detach first",
                      tensor->node->op.name);
  }
  if (!tensor->node) tensor->node = create_node(tensor->context, 0);
  return tensor->node ? tensor : NULL;
}

static bool check_leaf(const char *who, const cvk_tensor *tensor) {
  if (cvk_usable(tensor) && !cvk_is_leaf(tensor)) {
    cvk_reject(tensor->context, "%s: only a leaf, made by cvk_require_grad, has a gradient", who);
  }
  return cvk_usable(tensor);
}

cvk_tensor *cvk_grad(const cvk_tensor *leaf) {
  if (!check_leaf("cvk_grad", leaf)) return NULL;
  cvk_node *node = leaf->node;
  if (node->grad) return cvk_detach(node->grad);
  cvk_tensor *zeros = cvk_zeros(leaf->context, leaf->sizes);
  node->grad = cvk_hold(zeros);
  if (!node->grad) return NULL;
  node->blank_version = zeros->storage->version;
  return zeros;
}

cvk_status cvk_zero_grad(cvk_tensor *leaf) {
  if (!check_leaf("cvk_zero_grad", leaf)) return cvk_outcome(leaf);
  cvk_drop(leaf->node->grad);
  leaf->node->grad = NULL;
  return CVK_OK;
}

// ---- Applying an op ----

bool cvk_check_history(const char *who, const cvk_tensor *tensor) {
  if (cvk_is_stale(tensor)) {
    cvk_reject(tensor->context,
               "%s: the result of %s was changed in place, so its history no longer applies; "
               "change a clone, or use cvk_detach",
               who, tensor->node->op.name);
  }
  return cvk_usable(tensor);
}

static bool connect_inputs(cvk_node *node, cvk_tensor *const *inputs) {
  for (size_t i = 0; i < node->edge_count; i++) {
    const cvk_tensor *input = inputs[i];
    node->edges[i] = (cvk_edge){.sizes = input->sizes, .version = input->storage->version};
    if (!input->node || node->context->no_grad_depth > 0) continue;
    if (!cvk_check_history(node->op.name, input)) return false;
    node->edges[i].node = input->node;
    input->node->references++;
    node->recorded = true;
  }
  return true;
}

static bool copy_args(cvk_node *node, const void *args, size_t size) {
  if (size == 0) return true;
  if (!args) return cvk_reject(node->context, "%s: args is NULL, with a size", node->op.name);
  node->args = cvk_record_alloc(node->context, 1, size);
  if (node->args) memcpy(node->args, args, size);
  return node->args != NULL;
}

static cvk_tensor *run_forward(cvk_node *node, cvk_tensor *const *inputs) {
  cvk_context *context = node->context;
  cvk_tensor *y = node->op.forward(node, inputs);
  if (cvk_context_of(y) != context) {
    return cvk_reject(context, "%s: forward returned no tensor of this context", node->op.name);
  }
  for (size_t i = 0; i < node->edge_count; i++) {
    if (inputs[i]->storage->version != node->edges[i].version) {
      return cvk_reject(context, "%s: forward changed input %zu in place", node->op.name, i);
    }
  }
  return y;
}

// Returns a new tensor for the result y, with the node as its history.
static cvk_tensor *with_history(cvk_node *node, cvk_tensor *const *inputs, cvk_tensor *y) {
  const cvk_tensor *base = NULL;  // the input that y is a view of
  for (size_t i = 0; i < node->edge_count; i++) {
    if (node->edges[i].node && inputs[i]->storage == y->storage) base = inputs[i];
  }
  // Computed values must not change unnoticed, so they leave memory that the user can write to.
  cvk_tensor *result = !base && y->storage->exposed ? cvk_clone(y) : cvk_detach(y);
  if (!result) return NULL;
  // A view is as valid as its base: a slice of a leaf is still that after an optimiser's step.
  result->valid_version = base ? base->valid_version : result->storage->version;
  result->node = node;
  node->references++;
  node->reusable = base && !node->saved;
  return result;
}

cvk_tensor *cvk_apply(const cvk_op *op, cvk_tensor *const *inputs, size_t count, const void *args,
                      size_t args_size) {
  const char *who = op && op->struct_size > 0 && op->name ? op->name : "cvk_apply";
  cvk_context *context = cvk_common_context(who, (const cvk_tensor *const *)inputs, count);
  cvk_op checked = {.struct_size = sizeof checked};
  if (!cvk_overlay(context, who, &checked, op)) return NULL;
  if (!checked.name || !checked.forward || !checked.backward) {
    return cvk_reject(context, "%s: an op needs a name, a forward and a backward function", who);
  }
  cvk_node *node = create_node(context, count);
  if (!node) return NULL;
  node->op = checked;

  cvk_tensor *y = NULL;
  if (connect_inputs(node, inputs) && copy_args(node, args, args_size)) {
    const cvk_frame frame = cvk_frame_begin_no_grad(context);  // the op's temporaries end with it
    y = run_forward(node, inputs);
    if (y) y = cvk_keep(node->recorded ? with_history(node, inputs, y) : cvk_detach(y));
    if (cvk_frame_end(frame) != CVK_OK) y = NULL;
  }
  cvk_node_release(node);
  return y;
}
