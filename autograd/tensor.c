// Making tensors, describing them and letting them go.
#include "autograd/tensor.h"

#include <stdlib.h>
#include <string.h>

#include "autograd/graph.h"
#include "autograd/random.h"

// ---- Lifetime ----

static void destroy_tensor(cvk_owned *owned) { cvk_drop((cvk_tensor *)owned); }

static cvk_tensor *into_scope(cvk_tensor *tensor) {
  if (tensor) cvk_scope_adopt(tensor->context, &tensor->owned, destroy_tensor);
  return tensor;
}

cvk_tensor *cvk_hold(const cvk_tensor *tensor) {
  if (!cvk_usable(tensor)) return NULL;
  cvk_tensor *view = cvk_record_alloc(tensor->context, 1, sizeof *view);
  if (!view) return NULL;
  view->context = tensor->context;
  view->storage = tensor->storage;
  view->offset = tensor->offset;
  view->sizes = tensor->sizes;
  view->strides = tensor->strides;
  view->storage->references++;
  return view;
}

void cvk_drop(cvk_tensor *held) {
  if (!held) return;
  cvk_storage_release(held->context, held->storage);
  cvk_node_release(held->node);
  free(held);
}

cvk_tensor *cvk_detach(const cvk_tensor *tensor) { return into_scope(cvk_hold(tensor)); }

cvk_tensor *cvk_keep(cvk_tensor *tensor) {
  if (tensor && tensor->owned.depth == tensor->context->depth) tensor->owned.kept = true;
  return tensor;
}

// ---- Constructors ----

// Takes over the caller's reference to the storage.
static cvk_tensor *over_storage(cvk_context *context, cvk_storage *storage, cvk_dims sizes,
                                cvk_dims strides) {
  if (!storage) return NULL;
  cvk_tensor *tensor = cvk_detach(
      &(cvk_tensor){.context = context, .storage = storage, .sizes = sizes, .strides = strides});
  cvk_storage_release(context, storage);
  return tensor;
}

cvk_tensor *cvk_empty_strided(cvk_context *context, cvk_dims sizes, cvk_dims strides) {
  if (cvk_failed(context)) return NULL;
  cvk_storage *storage = cvk_storage_create(context, cvk_dims_extent(sizes, strides));
  return over_storage(context, storage, sizes, strides);
}

cvk_tensor *cvk_empty(cvk_context *context, cvk_dims sizes) {
  if (!cvk_dims_check(context, "a new tensor", sizes)) return NULL;
  cvk_storage *storage = cvk_storage_create(context, cvk_dims_product(sizes));
  return over_storage(context, storage, sizes, cvk_dims_row_major(sizes));
}

cvk_tensor *cvk_full(cvk_context *context, cvk_dims sizes, float value) {
  cvk_tensor *tensor = cvk_empty(context, sizes);
  return cvk_fill(tensor, value) == CVK_OK ? tensor : NULL;
}

cvk_tensor *cvk_zeros(cvk_context *context, cvk_dims sizes) { return cvk_full(context, sizes, 0); }

cvk_tensor *cvk_scalar(cvk_context *context, float value) {
  return cvk_full(context, (cvk_dims){.rank = 0}, value);
}

cvk_tensor *cvk_randn(cvk_context *context, cvk_dims sizes, double deviation) {
  if (!isfinite(deviation) || deviation < 0) {
    return cvk_reject(context, "cvk_randn: deviation (%g) must be finite and >= 0", deviation);
  }
  cvk_tensor *tensor = cvk_empty(context, sizes);
  for (int64_t i = 0, count = cvk_numel(tensor); i < count; i++) {
    cvk_floats(tensor)[i] = (float)(deviation * cvk_random_normal(&context->random_state));
  }
  return tensor;
}

cvk_tensor *cvk_from_values(cvk_context *context, cvk_dims sizes, const float *values) {
  cvk_tensor *tensor = cvk_empty(context, sizes);
  if (cvk_numel(tensor) == 0) return tensor;
  if (!values) return cvk_reject(context, "cvk_from_values: values is NULL");
  memcpy(cvk_floats(tensor), values, (size_t)cvk_numel(tensor) * sizeof(float));
  return tensor;
}

cvk_tensor *cvk_wrap_strided(cvk_context *context, cvk_dims sizes, cvk_dims strides, float *data) {
  if (!cvk_dims_check(context, "cvk_wrap", sizes)) return NULL;
  if (strides.rank != sizes.rank || cvk_dims_extent(sizes, strides) < 0) {
    return cvk_reject(context,
                      "cvk_wrap: the strides %s don't suit the sizes %s; each axis needs one, "
                      "neither negative nor enormous",
                      cvk_dims_show(strides).text, cvk_dims_show(sizes).text);
  }
  if (!data && cvk_dims_product(sizes) > 0) return cvk_reject(context, "cvk_wrap: data is NULL");
  return over_storage(context, cvk_storage_wrap(context, data), sizes, strides);
}

cvk_tensor *cvk_wrap(cvk_context *context, cvk_dims sizes, float *data) {
  if (!cvk_dims_check(context, "cvk_wrap", sizes)) return NULL;
  return cvk_wrap_strided(context, sizes, cvk_dims_row_major(sizes), data);
}

// ---- Questions ----

cvk_context *cvk_context_of(const cvk_tensor *tensor) { return tensor ? tensor->context : NULL; }
cvk_dims cvk_sizes(const cvk_tensor *tensor) { return tensor ? tensor->sizes : (cvk_dims){0}; }
cvk_dims cvk_strides(const cvk_tensor *tensor) { return tensor ? tensor->strides : (cvk_dims){0}; }
int64_t cvk_offset(const cvk_tensor *tensor) { return tensor ? tensor->offset : 0; }
int64_t cvk_numel(const cvk_tensor *tensor) { return tensor ? cvk_dims_product(tensor->sizes) : 0; }
bool cvk_requires_grad(const cvk_tensor *tensor) { return tensor && tensor->node; }
const float *cvk_data(const cvk_tensor *tensor) { return tensor ? cvk_floats(tensor) : NULL; }

bool cvk_is_contiguous(const cvk_tensor *tensor) {
  if (!tensor) return false;
  if (cvk_numel(tensor) == 0) return true;
  const cvk_dims dense = cvk_dims_row_major(tensor->sizes);
  for (int64_t i = 0; i < dense.rank; i++) {
    // The stride of an axis of size 1 is only ever multiplied by 0.
    if (tensor->sizes.at[i] > 1 && tensor->strides.at[i] != dense.at[i]) return false;
  }
  return true;
}

// Elements are certainly distinct if each axis steps over all that the finer axes reach.
bool cvk_overlaps_itself(const cvk_tensor *tensor) {
  if (cvk_numel(tensor) == 0) return false;
  const int64_t *size = tensor->sizes.at;
  const int64_t *stride = tensor->strides.at;
  for (int64_t i = 0; i < tensor->sizes.rank; i++) {
    int64_t reach = 0;
    for (int64_t j = 0; j < tensor->sizes.rank; j++) {
      if (j != i && stride[j] <= stride[i]) reach += (size[j] - 1) * stride[j];
    }
    if (size[i] > 1 && stride[i] <= reach) return true;
  }
  return false;
}

cvk_context *cvk_common_context(const char *who, const cvk_tensor *const *tensors, size_t count) {
  if (!tensors) return NULL;
  cvk_context *context = NULL;
  for (size_t i = 0; i < count && !context; i++) context = cvk_context_of(tensors[i]);
  for (size_t i = 0; i < count; i++) {
    if (!tensors[i]) return cvk_reject(context, "%s: input %zu is NULL", who, i);
    if (tensors[i]->context != context) {
      return cvk_reject(context, "%s: input %zu belongs to another context", who, i);
    }
  }
  return cvk_failed(context) ? NULL : context;
}
