// A tensor is a way of looking at a storage. Element (i, j, ...) is
//
//   storage->data[offset + i * strides.at[0] + j * strides.at[1] + ...]
//
// so a view is a second record with other numbers, and costs no copy. A tensor that requires a
// gradient also points to its place in the graph.
#pragma once

#include "autograd/context.h"
#include "autograd/dims.h"

struct cvk_tensor {
  cvk_owned owned;
  cvk_context *context;

  cvk_storage *storage;
  int64_t offset;
  cvk_dims sizes;
  cvk_dims strides;

  cvk_node *node;  // the op that made it, or a leaf's collector; NULL if no gradient is required
  // The version of the storage that this tensor relies on, or 0 for any. An op's result relies on
  // the one that the op left: after a change, its history no longer explains its values.
  uint64_t valid_version;
};

// The engine's own access to the elements. Whoever changes old ones calls cvk_storage_touch.
static inline float *cvk_floats(const cvk_tensor *tensor) {
  return tensor->storage->data + tensor->offset;
}

static inline bool cvk_is_stale(const cvk_tensor *tensor) {
  return tensor->valid_version != 0 && tensor->valid_version != tensor->storage->version;
}

// Whether work can go ahead: the tensor exists and its context has not failed.
static inline bool cvk_usable(const cvk_tensor *tensor) {
  return tensor != NULL && !cvk_failed(tensor->context);
}

// The status to return from a call on this tensor.
static inline cvk_status cvk_outcome(const cvk_tensor *tensor) {
  return cvk_context_status(cvk_context_of(tensor));
}

// The one context of these tensors; or NULL, if one is missing or foreign or the context failed.
cvk_context *cvk_common_context(const char *who, const cvk_tensor *const *tensors, size_t count);

// Tensors whose elements are not initialised.
cvk_tensor *cvk_empty(cvk_context *context, cvk_dims sizes);
cvk_tensor *cvk_empty_strided(cvk_context *context, cvk_dims sizes, cvk_dims strides);

// cvk_detach for the engine's own records: the view belongs to no scope, and lives until cvk_drop.
cvk_tensor *cvk_hold(const cvk_tensor *tensor);
void cvk_drop(cvk_tensor *held);

// Whether two of the tensor's elements may share an address.
bool cvk_overlaps_itself(const cvk_tensor *tensor);

// Refuses a tensor that cannot be changed in place.
bool cvk_check_writable(const char *who, const cvk_tensor *tensor);

// Copies the elements between tensors of equal sizes, with no checks and no new version.
void cvk_assign(cvk_tensor *to, const cvk_tensor *from);
