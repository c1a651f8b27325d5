// The arithmetic of views; net/view.h has the idea.
#include "net/view.h"

#include <stdlib.h>
#include <string.h>

CVK_BEGIN_PLANNING

int64_t cvk_count_between(const cvk_dims *sizes, int64_t begin, int64_t end) {
  int64_t count = 1;
  for (int64_t a = begin; a < end; a++) count *= sizes->at[a];
  return count;
}

int64_t cvk_count(const cvk_dims *sizes) { return cvk_count_between(sizes, 0, sizes->rank); }

bool cvk_same_dims(const cvk_dims *a, const cvk_dims *b) {
  return a->rank == b->rank && memcmp(a->at, b->at, (size_t)a->rank * sizeof(int64_t)) == 0;
}

cvk_dims cvk_row_major(int64_t rank) {
  cvk_dims order = {.rank = rank};
  for (int64_t a = 0; a < rank; a++) order.at[a] = a;
  return order;
}

cvk_dims cvk_with_innermost(const cvk_dims *order, int64_t axis) {
  cvk_dims moved = {0};
  for (int64_t i = 0; i < order->rank; i++)
    if (order->at[i] != axis) moved.at[moved.rank++] = order->at[i];
  if (moved.rank < order->rank) moved.at[moved.rank++] = axis;
  return moved;
}

cvk_dims cvk_channels_last(int64_t rank) {
  const cvk_dims order = cvk_row_major(rank);
  return cvk_with_innermost(&order, 1);
}

cvk_dims cvk_inverse_order(const cvk_dims *order) {
  cvk_dims inverse = {.rank = order->rank};
  for (int64_t i = 0; i < order->rank; i++) inverse.at[order->at[i]] = i;
  return inverse;
}

static int64_t outwardness(const cvk_view *v, int64_t axis) {
  return v->sizes.at[axis] == 1 || v->strides[axis] == 0 ? INT64_MAX : llabs(v->strides[axis]);
}

cvk_dims cvk_order_of(const cvk_view *v) {
  cvk_dims order = {.rank = v->sizes.rank};
  for (int64_t a = 0, i; a < order.rank; a++) {
    for (i = a; i > 0 && outwardness(v, order.at[i - 1]) < outwardness(v, a); i--)
      order.at[i] = order.at[i - 1];
    order.at[i] = a;
  }
  return order;
}

cvk_view cvk_dense_view(cvk_buffer *buffer, const cvk_dims *sizes, const cvk_dims *order) {
  cvk_view v = {buffer, .sizes = *sizes};
  for (int64_t i = sizes->rank - 1, stride = 1; i >= 0; stride *= sizes->at[order->at[i--]])
    v.strides[order->at[i]] = stride;
  return v;
}

cvk_view cvk_permuted(const cvk_view *v, const cvk_dims *axes) {
  cvk_view t = *v;
  for (int64_t i = 0; i < axes->rank; i++)
    t.sizes.at[i] = v->sizes.at[axes->at[i]], t.strides[i] = v->strides[axes->at[i]];
  return t;
}

cvk_view cvk_sliced(const cvk_view *v, int64_t axis, int64_t begin, int64_t count, int64_t every) {
  cvk_view part = *v;
  part.sizes.at[axis] = count;
  if (count > 0) part.offset += begin * v->strides[axis];
  if (count > 1) part.strides[axis] *= every;
  return part;
}

cvk_view cvk_broadcast(const cvk_view *v, const cvk_dims *sizes) {
  cvk_view wide = {v->buffer, v->offset, .sizes = *sizes};
  for (int64_t a = 0, added = sizes->rank - v->sizes.rank; a < v->sizes.rank; a++)
    if (v->sizes.at[a] != 1) wide.strides[added + a] = v->strides[a];
  return wide;
}

// From the innermost axis outwards, this keeps a run of `left` elements that lie `stride` apart. A
// new axis takes its size out of the run, and an old one joins the run when that is too short.
bool cvk_reshape_view(const cvk_view *v, const cvk_dims *sizes, cvk_view *reshaped) {
  cvk_view r = {v->buffer, v->offset, .sizes = *sizes};
  int64_t old = v->sizes.rank, left = 1, stride = 1;
  for (int64_t a = cvk_count(sizes) > 0 ? sizes->rank - 1 : -1; a >= 0; a--) {
    while (left % sizes->at[a] != 0) {
      if (v->sizes.at[--old] == 1) continue;
      if (left > 1 && v->strides[old] != stride * left) return false;
      if (left == 1) stride = v->strides[old];
      left *= v->sizes.at[old];
    }
    r.strides[a] = stride;
    stride *= sizes->at[a], left /= sizes->at[a];
  }
  *reshaped = r;
  return true;
}

bool cvk_same_geometry(const cvk_view *a, const cvk_view *b) {
  if (a->offset != b->offset || !cvk_same_dims(&a->sizes, &b->sizes)) return false;
  for (int64_t i = 0; i < a->sizes.rank; i++)
    if (a->sizes.at[i] > 1 && a->strides[i] != b->strides[i]) return false;
  return true;
}

cvk_layout cvk_pixel_layout(int64_t rank) { return (cvk_layout){cvk_channels_last(rank), 1}; }

cvk_layout cvk_layout_after(const cvk_layout *layout, const cvk_dims *axes) {
  const cvk_dims back = cvk_inverse_order(axes);
  cvk_layout after = *layout;
  for (int64_t i = 0; i < back.rank; i++) after.order.at[i] = back.at[layout->order.at[i]];
  return after;
}

bool cvk_as_matrix(const cvk_view *v, const cvk_layout *layout, cvk_view *matrix) {
  cvk_view m = cvk_permuted(v, &layout->order);
  const int64_t rank = m.sizes.rank, outer = cvk_max(0, rank - layout->inner);
  const int64_t rows = cvk_count_between(&m.sizes, 0, outer);
  const int64_t columns = cvk_count_between(&m.sizes, outer, rank);
  if (!cvk_reshape_view(&m, &(cvk_dims){2, {rows, columns}}, &m)) return false;
  if (rows == 1) m.strides[0] = columns;
  if (columns == 1) m.strides[1] = 1;
  *matrix = m;
  return m.strides[1] == 1 && m.strides[0] >= columns;
}

CVK_END_PLANNING
