// Reverse-mode differentiation. Each node turns the gradient of its result into those of its inputs
// (a vector-Jacobian product; no Jacobian is ever formed). By the chain rule, a result that was
// used several times has the sum of their gradients, so its node must wait for them all:
//
// 1. Walk the graph from y, and count the edges into each node.
// 2. Run the nodes that await nothing, starting with y's. Each makes others ready.
// 3. If all went well, store what has arrived at the leaves.
#include "autograd/graph.h"
#include "autograd/map.h"

// ---- Sums of gradients ----

// Whether a gradient can be added to in place, or kept by a leaf. Often it cannot: add gives one
// tensor to both of its inputs, and sum gives an expanded view.
static bool is_private(const cvk_tensor *held) {
  return held->storage->references == 1 && !held->storage->exposed && cvk_is_contiguous(held);
}

static void set_incoming(cvk_node *node, const cvk_tensor *gradient) {
  cvk_tensor *held = cvk_hold(gradient);
  if (held) held->valid_version = held->storage->version;
  cvk_drop(node->incoming);
  node->incoming = held;
}

static bool check_incoming(const cvk_node *node) {
  if (node->incoming && cvk_is_stale(node->incoming)) {
    cvk_reject(node->context,
               "cvk_backward: an op's backward function changed a gradient in place that is "
               "needed elsewhere; change a clone");
  }
  return !cvk_failed(node->context);
}

static void receive(cvk_node *node, const cvk_tensor *gradient) {
  if (!gradient || !check_incoming(node)) return;
  if (!node->incoming) {
    set_incoming(node, gradient);
    return;
  }
  cvk_tensor *earlier = node->incoming;
  cvk_tensor *sum = is_private(earlier) ? earlier : cvk_empty(node->context, earlier->sizes);
  if (!sum) return;
  cvk_storage_touch(node->context, sum->storage);
  cvk_map(cvk_add_span, NULL, sum, earlier, gradient);
  set_incoming(node, sum);
}

cvk_status cvk_give_grad(cvk_node *node, size_t input, const cvk_tensor *gradient) {
  if (!node) return CVK_INVALID;
  cvk_context *context = node->context;
  if (!node->running || input >= node->edge_count) {
    return cvk_raise(context, CVK_INVALID,
                     "%s: cvk_give_grad is for backward, and for inputs 0 to %zu", node->op.name,
                     node->edge_count - 1);
  }
  cvk_edge *edge = &node->edges[input];
  if (!edge->node) return context->status;
  if (cvk_context_of(gradient) != context) {
    cvk_reject(context, "%s: the gradient of input %zu is no tensor of this context", node->op.name,
               input);
  } else if (!cvk_dims_equal(gradient->sizes, edge->sizes)) {
    cvk_reject(context, "%s: the gradient of input %zu has the sizes %s, not %s", node->op.name,
               input, cvk_dims_show(gradient->sizes).text, cvk_dims_show(edge->sizes).text);
  } else {
    // The op might go on to reuse memory that it can write to.
    receive(edge->node, gradient->storage->exposed ? cvk_clone(cvk_detach(gradient)) : gradient);
    edge->served = true;
  }
  return context->status;
}

// ---- The three steps ----

// Links every node that the root depends on into its list `next_reached`.
static void count_edges(cvk_node *root) {
  cvk_node *last = root;
  for (const cvk_node *node = root; node; node = node->next_reached) {
    if (node->freed) {
      cvk_reject(root->context,
                 "cvk_backward: an earlier backward call freed the graph at %s; make that one "
                 "cvk_backward_retain, or compute the result again",
                 node->op.name);
      return;
    }
    for (size_t i = 0; i < node->edge_count; i++) {
      cvk_node *input = node->edges[i].node;
      if (input && input->awaited++ == 0) last = last->next_reached = input;
    }
  }
}

static void run_op(cvk_node *node, bool retain) {
  if (!cvk_check_saved(node)) return;
  cvk_tensor *dy = cvk_detach(node->incoming);
  if (!dy) return;
  for (size_t i = 0; i < node->edge_count; i++) node->edges[i].served = false;
  node->running = true;
  node->op.backward(node, dy);
  node->running = false;
  for (size_t i = 0; i < node->edge_count; i++) {
    if (node->edges[i].node && !node->edges[i].served) {
      cvk_reject(node->context, "%s: backward gave no gradient for input %zu", node->op.name, i);
    }
  }
  set_incoming(node, NULL);
  if (retain || node->reusable || cvk_failed(node->context)) return;
  cvk_free_saved(node);  // so memory falls as backward proceeds
  node->freed = true;
}

// Makes `incoming` the leaf's next gradient: all that can fail happens here, before step 3.
static void prepare_leaf(cvk_node *leaf) {
  if (cvk_has_grad(leaf)) {
    receive(leaf, leaf->grad);
  } else if (!is_private(leaf->incoming)) {
    set_incoming(leaf, cvk_clone(leaf->incoming));
  }
}

static void run_nodes(cvk_node *root, bool retain) {
  cvk_node *ready = root;
  root->next_in_stack = NULL;
  while (ready && check_incoming(ready)) {
    cvk_node *node = ready;
    ready = node->next_in_stack;

    const cvk_frame frame = cvk_frame_begin_no_grad(node->context);
    if (node->edge_count > 0) {
      run_op(node, retain);
    } else {
      prepare_leaf(node);
    }
    cvk_frame_end(frame);

    for (size_t i = 0; i < node->edge_count; i++) {
      cvk_node *input = node->edges[i].node;
      if (!input || --input->awaited > 0) continue;
      input->next_in_stack = ready;
      ready = input;
    }
  }
}

typedef struct {
  bool retain;
  cvk_tensor *const *only;  // the leaves whose gradients change; NULL for all
  size_t only_count;
} request;

static bool is_wanted(const request *request, const cvk_node *leaf) {
  for (size_t i = 0; i < request->only_count; i++) {
    if (request->only[i]->node == leaf) return true;
  }
  return request->only == NULL;
}

static void store_and_reset(cvk_node *root, const request *request) {
  for (cvk_node *node = root, *next = NULL; node; node = next) {
    if (node->edge_count == 0 && !cvk_failed(node->context) && is_wanted(request, node)) {
      cvk_drop(node->grad);
      node->grad = node->incoming;
      node->incoming = NULL;
    }
    set_incoming(node, NULL);
    node->awaited = 0;
    next = node->next_reached;
    node->next_reached = NULL;
  }
}

// ---- Entry points ----

static bool check_call(const cvk_tensor *y, const cvk_tensor *dy) {
  cvk_context *context =
      cvk_common_context("cvk_backward", (const cvk_tensor *[]){y, dy}, dy ? 2 : 1);
  if (!context) return false;
  if (context->in_backward) {
    cvk_reject(context, "cvk_backward: cannot be called from an op's backward function");
  } else if (!y->node) {
    cvk_reject(context,
               "cvk_backward: y has no history; it was computed in a no-grad scope, or from "
               "nothing that cvk_require_grad marked");
  } else if (!dy && cvk_numel(y) != 1) {
    cvk_reject(context, "cvk_backward: y has the sizes %s, so it needs a dy of those sizes",
               cvk_dims_show(y->sizes).text);
  } else if (dy && !cvk_dims_equal(dy->sizes, y->sizes)) {
    cvk_reject(context, "cvk_backward: dy has the sizes %s, but y has %s",
               cvk_dims_show(dy->sizes).text, cvk_dims_show(y->sizes).text);
  }
  return cvk_check_history("cvk_backward", y);
}

static cvk_status backward(cvk_tensor *y, const cvk_tensor *dy, request request) {
  if (!check_call(y, dy)) return cvk_outcome(y ? y : dy);
  cvk_context *context = y->context;
  const cvk_frame frame = cvk_frame_begin_no_grad(context);
  context->in_backward = true;

  count_edges(y->node);
  receive(y->node, dy ? dy : cvk_full(context, y->sizes, 1));
  run_nodes(y->node, request.retain);
  store_and_reset(y->node, &request);

  context->in_backward = false;
  return cvk_frame_end(frame);
}

cvk_status cvk_backward(cvk_tensor *y, const cvk_tensor *dy) {
  return backward(y, dy, (request){.retain = false});
}

cvk_status cvk_backward_retain(cvk_tensor *y, const cvk_tensor *dy) {
  return backward(y, dy, (request){.retain = true});
}

cvk_status cvk_backward_into(cvk_tensor *y, const cvk_tensor *dy, cvk_tensor *const *leaves,
                             size_t count) {
  return backward(y, dy, (request){.retain = true, .only = leaves, .only_count = count});
}
