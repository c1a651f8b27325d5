// The graph. Every recorded op leaves a node, with an edge to the node of each input that requires
// a gradient. A leaf has a node too, with no op and no edges, where its gradient collects.
//
//   tensor ──> node ──edges──> nodes of its inputs ──> ... ──> leaves' nodes
//                └──saved──> storage
//
// All these arrows are counted references. None leads from a node to a later one, so there are no
// cycles; and none leads to an input's elements unless the op saved them.
#pragma once

#include "autograd/tensor.h"

typedef struct {
  cvk_node *node;    // NULL if the input needs no gradient
  cvk_dims sizes;    // of the input, and so of its gradient
  uint64_t version;  // of the input's storage when the op began
  bool served;       // in this backward call, the op has given the gradient
} cvk_edge;

typedef struct cvk_saved_tensor cvk_saved_tensor;

struct cvk_node {
  cvk_context *context;
  int64_t references;

  cvk_op op;
  void *args;
  cvk_saved_tensor *saved;
  bool recorded;  // false when the node serves only the forward call
  bool reusable;  // a view that saved nothing: backward has nothing to free
  bool freed;

  cvk_tensor *grad;  // a leaf's gradient, or NULL
  // Where there is none, cvk_grad puts zeros, for its caller to change. While their storage keeps
  // this version they count as no gradient, or a mere look would make an optimiser step.
  uint64_t blank_version;

  // Used during one backward call. The lists are linked through the nodes, so walking a graph of
  // any depth needs neither recursion nor memory.
  cvk_tensor *incoming;  // the sum of the gradients received so far
  int64_t awaited;       // edges that have yet to bring theirs
  bool running;
  cvk_node *next_reached;
  cvk_node *next_in_stack;

  size_t edge_count;
  cvk_edge edges[];
};

static inline bool cvk_is_leaf(const cvk_tensor *tensor) {
  return tensor->node != NULL && tensor->node->edge_count == 0;
}

static inline bool cvk_has_grad(const cvk_node *leaf) {
  return leaf->grad != NULL && leaf->grad->storage->version != leaf->blank_version;
}

// Drops a reference, and frees every node that nothing needs any more. NULL is allowed.
void cvk_node_release(cvk_node *node);

// Refuses a tensor whose values are no longer those that its history computed.
bool cvk_check_history(const char *who, const cvk_tensor *tensor);

// saved.c: refuses a node whose saved tensors have changed; lets them go.
bool cvk_check_saved(const cvk_node *node);
void cvk_free_saved(cvk_node *node);

// backward.c: cvk_backward_retain, except that only these tensors' gradients change.
cvk_status cvk_backward_into(cvk_tensor *y, const cvk_tensor *dy, cvk_tensor *const *leaves,
                             size_t count);
