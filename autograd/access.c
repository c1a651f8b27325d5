// Reading a tensor's elements, and changing them in place. Every change renews the version of the
// storage, which all views share: that is how the graph notices, whichever view was used.
#include <inttypes.h>
#include <string.h>

#include "autograd/map.h"
#include "autograd/tensor.h"

static void copy_span(cvk_span span, void *args) {
  (void)args;
  memmove(span.y, span.a, (size_t)span.count * sizeof(float));
}

static void fill_span(cvk_span span, void *args) {
  const float value = *(const float *)args;
  for (int64_t i = 0; i < span.count; i++) span.y[i] = value;
}

void cvk_assign(cvk_tensor *to, const cvk_tensor *from) {
  cvk_map(copy_span, NULL, to, from, NULL);
}

float cvk_item(const cvk_tensor *tensor) {
  if (!cvk_usable(tensor)) return NAN;
  if (cvk_numel(tensor) != 1) {
    cvk_reject(tensor->context, "cvk_item: the tensor has the sizes %s, not one element",
               cvk_dims_show(tensor->sizes).text);
    return NAN;
  }
  return *cvk_floats(tensor);
}

cvk_status cvk_read(const cvk_tensor *tensor, float *values, int64_t count) {
  if (!cvk_usable(tensor)) return cvk_outcome(tensor);
  cvk_context *context = tensor->context;
  if (count != cvk_numel(tensor)) {
    return cvk_raise(context, CVK_INVALID, "cvk_read: count is %" PRId64 ", but the sizes are %s",
                     count, cvk_dims_show(tensor->sizes).text);
  }
  if (!values && count > 0) return cvk_raise(context, CVK_INVALID, "cvk_read: values is NULL");
  const cvk_frame frame = cvk_frame_begin_no_grad(context);
  cvk_copy(cvk_wrap(context, tensor->sizes, values), tensor);
  return cvk_frame_end(frame);
}

bool cvk_check_writable(const char *who, const cvk_tensor *tensor) {
  if (cvk_usable(tensor) && cvk_overlaps_itself(tensor)) {
    cvk_reject(tensor->context,
               "%s: cannot change a tensor whose elements overlap (sizes %s, strides %s); "
               "use cvk_clone first",
               who, cvk_dims_show(tensor->sizes).text, cvk_dims_show(tensor->strides).text);
  }
  return cvk_usable(tensor);
}

cvk_status cvk_fill(cvk_tensor *tensor, float value) {
  if (!cvk_check_writable("cvk_fill", tensor)) return cvk_outcome(tensor);
  cvk_storage_touch(tensor->context, tensor->storage);
  cvk_map(fill_span, &value, tensor, NULL, NULL);
  return CVK_OK;
}

// Two wrapped tensors have separate storage records, yet may lie in the same memory.
static bool may_share_memory(const cvk_tensor *a, const cvk_tensor *b) {
  return a->storage == b->storage || (a->storage->exposed && b->storage->exposed);
}

cvk_status cvk_copy(cvk_tensor *to, const cvk_tensor *from) {
  cvk_context *context = cvk_common_context("cvk_copy", (const cvk_tensor *[]){to, from}, 2);
  if (!context || !cvk_check_writable("cvk_copy", to)) return cvk_outcome(to ? to : from);
  if (!cvk_dims_broadcast_to(from->sizes, to->sizes)) {
    return cvk_raise(context, CVK_INVALID, "cvk_copy: cannot broadcast the sizes %s to %s",
                     cvk_dims_show(from->sizes).text, cvk_dims_show(to->sizes).text);
  }
  if (from->node && context->no_grad_depth == 0) {
    return cvk_raise(context, CVK_INVALID,
                     "cvk_copy: the source requires a gradient, and a copy in place would lose "
                     "it; use cvk_clone, or cvk_detach if that is meant");
  }
  const cvk_frame frame = cvk_frame_begin_no_grad(context);
  cvk_tensor *source = cvk_detach(from);
  if (may_share_memory(to, from)) source = cvk_clone(source);
  if (source) {
    cvk_storage_touch(context, to->storage);
    cvk_assign(to, source);
  }
  return cvk_frame_end(frame);
}

float *cvk_mutable_data(cvk_tensor *tensor) {
  if (!cvk_check_writable("cvk_mutable_data", tensor)) return NULL;
  cvk_storage_touch(tensor->context, tensor->storage);
  tensor->storage->exposed = true;
  return cvk_floats(tensor);
}
