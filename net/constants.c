// Reading the caller's constants while a network is finished, and keeping those that its stages
// need.
#include <string.h>

#include "net/place.h"

CVK_BEGIN_PLANNING

double cvk_element(const cvk_net *net, cvk_value constant, int64_t index, double absent) {
  if (!constant) return absent;
  const cvk_view *v = &net->nodes[constant].view;
  int64_t at = v->offset;
  for (int64_t a = v->sizes.rank - 1; a >= 0; index /= v->sizes.at[a--])
    at += index % v->sizes.at[a] * v->strides[a];
  return v->buffer->data[at];
}

double cvk_norm_scale(const cvk_net *net, const cvk_step *norm, int64_t channel) {
  return cvk_element(net, norm->inputs[CVK_SCALE], channel, 1) /
         sqrt(cvk_element(net, norm->inputs[CVK_VARIANCE], channel, 1) + norm->epsilon);
}

int64_t cvk_varying_axis(const cvk_dims *sizes, int64_t rank) {
  int64_t axis = CVK_NO_AXIS;
  for (int64_t a = 0; a < sizes->rank; a++)
    if (sizes->at[a] != 1) axis = axis == CVK_NO_AXIS ? a + rank - sizes->rank : CVK_MANY_AXES;
  return axis;
}

static float *keep_floats(cvk_net *net, cvk_buffer *buffer) {
  float *data = cvk_keep_zeros(net, (size_t)buffer->floats * sizeof(float));
  buffer->place = CVK_IN_CONSTANT, buffer->data = data;
  net->weight_bytes += buffer->floats * CVK_FLOAT_BYTES;
  return data;
}

float *cvk_new_constant(cvk_net *net, const cvk_dims *sizes, cvk_view *view) {
  const cvk_dims order = cvk_row_major(sizes->rank);
  *view = cvk_new_buffer(net, sizes, &order);
  return keep_floats(net, view->buffer);
}

void cvk_own_constants(cvk_net *net) {
  for (cvk_buffer *b = net->buffers; b; b = b->next) {
    const float *callers = b->data;
    if (b->is_callers && b->last_use)
      memcpy(keep_floats(net, b), callers, (size_t)b->floats * sizeof(float));
  }
}

CVK_END_PLANNING
