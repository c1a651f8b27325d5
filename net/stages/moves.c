// Steps that only move data. Each is a view if it can be, and otherwise some copies between views.
#include "net/stages/stages.h"

CVK_BEGIN_PLANNING

// Whether the parts already lie one after the other, in a longer concatenation.
static bool parts_adjoin(const cvk_net *net, const cvk_net_node *node, cvk_view *whole) {
  const cvk_step *s = &node->step;
  *whole = net->nodes[s->parts[0]].view, whole->sizes = node->sizes;
  for (int64_t i = 0, at = 0; i < s->part_count; i++) {
    const cvk_view *part = &net->nodes[s->parts[i]].view;
    const cvk_view place = cvk_sliced(whole, s->axis, at, part->sizes.at[s->axis], 1);
    if (part->buffer != whole->buffer || !cvk_same_geometry(part, &place)) return false;
    at += part->sizes.at[s->axis];
  }
  return true;
}

// A part that was made in place needs no copy.
static void lower_concat(cvk_net *net, cvk_net_node *node) {
  const cvk_step *s = &node->step;
  cvk_view whole;
  if (!node->view.buffer && parts_adjoin(net, node, &whole)) {
    node->view = whole;
    return;
  }
  if (!node->view.buffer) {
    const cvk_dims order = node->wants_channels_last ? cvk_wanted_order(node)
                                                     : cvk_order_of(&net->nodes[s->parts[0]].view);
    (void)cvk_place_copy(net, net->lowering, &order);
  }
  for (int64_t i = 0, at = 0; i < s->part_count; i++) {
    const cvk_view *part = &net->nodes[s->parts[i]].view;
    const cvk_view place = cvk_sliced(&node->view, s->axis, at, part->sizes.at[s->axis], 1);
    cvk_add_copy(net, part, &place);
    at += part->sizes.at[s->axis];
  }
}

// The copy sees the result with x's sizes. Row-major order always allows that.
static void lower_reshape(cvk_net *net, cvk_net_node *node, const cvk_view *x) {
  cvk_dims order = cvk_wanted_order(node);
  cvk_view y = cvk_dense_view(NULL, &node->sizes, &order);
  if (!cvk_reshape_view(&y, &x->sizes, &y)) order = cvk_row_major(order.rank);
  y = cvk_place_copy(net, net->lowering, &order);
  if (!cvk_reshape_view(&y, &x->sizes, &y)) {
    node->view = cvk_new_buffer(net, &node->sizes, &order);
    (void)cvk_reshape_view(&node->view, &x->sizes, &y);
  }
  cvk_add_copy(net, x, &y);
}

// Both are seen as [batch, channel, factor..., pixel...]. Splitting an axis never fails.
static void lower_pixel_shuffle(cvk_net *net, const cvk_net_node *node, const cvk_view *x) {
  const int64_t spatial = x->sizes.rank - 2;
  cvk_dims of_x = {2 + 2 * spatial, {node->sizes.at[0], node->sizes.at[1]}}, of_y = of_x;
  cvk_dims axes = cvk_row_major(of_x.rank);
  for (int64_t a = 0; a < spatial; a++) {
    of_x.at[2 + a] = of_y.at[3 + 2 * a] = node->step.factor;
    of_x.at[2 + spatial + a] = of_y.at[2 + 2 * a] = x->sizes.at[2 + a];
    axes.at[2 + a] = 3 + 2 * a, axes.at[2 + spatial + a] = 2 + 2 * a;
  }
  const cvk_dims order = cvk_channels_last(x->sizes.rank);
  cvk_view from, to = cvk_place_copy(net, net->lowering, &order);
  (void)cvk_reshape_view(x, &of_x, &from);
  (void)cvk_reshape_view(&to, &of_y, &to);
  to = cvk_permuted(&to, &axes);
  cvk_add_copy(net, &from, &to);
}

// Fills `width` positions of y along an axis, from beside `edge` outwards, in a direction of 1 or
// -1. Where a border is wider than the `size` of x, it goes on from what it has copied.
static void fill_border(cvk_net *net, const cvk_step *s, const cvk_view *y, int64_t axis,
                        int64_t size, int64_t edge, int64_t direction) {
  const int64_t mode = size == 1 && s->mode != CVK_BORDER_FILL ? CVK_BORDER_REPEAT : s->mode;
  for (int64_t left = (direction < 0 ? s->pad_before : s->pad_after)[axis], count; left > 0;
       left -= count, edge += direction * count) {
    count = cvk_min(left, mode == CVK_BORDER_REFLECT ? size - 1
                          : mode == CVK_BORDER_WRAP  ? size
                                                     : left);
    const int64_t first = direction < 0 ? edge - count : edge + 1;
    const cvk_view to = cvk_sliced(y, axis, first, count, 1);
    cvk_view from;
    if (mode == CVK_BORDER_REFLECT)
      from = cvk_sliced(y, axis, 2 * edge - first, count, -1);
    else if (mode == CVK_BORDER_REPEAT)
      from = cvk_sliced(y, axis, edge, count, 0);
    else if (mode == CVK_BORDER_WRAP)
      from = cvk_sliced(y, axis, first - direction * size, count, 1);
    else {
      *cvk_new_constant(net, &(cvk_dims){0}, &from) = (float)s->fill;
      from = cvk_broadcast(&from, &to.sizes);
    }
    cvk_add_copy(net, &from, &to);
  }
}

// x goes in the middle, and then grows one axis at a time, which fills the corners too.
static void lower_pad(cvk_net *net, const cvk_net_node *node, const cvk_view *x) {
  const cvk_step *s = &node->step;
  const cvk_dims order = node->wants_channels_last ? cvk_wanted_order(node) : cvk_order_of(x);
  const cvk_view y = cvk_place_copy(net, net->lowering, &order);
  for (int64_t axis = x->sizes.rank; axis >= 0; axis--) {
    cvk_view grown = y;
    for (int64_t a = 0; a < axis; a++)
      grown = cvk_sliced(&grown, a, s->pad_before[a], x->sizes.at[a], 1);
    if (axis == x->sizes.rank) {
      cvk_add_copy(net, x, &grown);
      continue;
    }
    const int64_t size = x->sizes.at[axis];
    fill_border(net, s, &grown, axis, size, s->pad_before[axis], -1);
    fill_border(net, s, &grown, axis, size, s->pad_before[axis] + size - 1, 1);
  }
}

void cvk_lower_move(cvk_net *net, cvk_net_node *node) {
  const cvk_view *x = &cvk_input(net, &node->step, CVK_X)->view;
  const int64_t kind = node->step.kind;
  if (kind == CVK_STEP_OUTPUT)
    cvk_add_copy(net, x, &node->view);
  else if (kind == CVK_STEP_CONCAT)
    lower_concat(net, node);
  else if (kind == CVK_STEP_PIXEL_SHUFFLE)
    lower_pixel_shuffle(net, node, x);
  else if (kind == CVK_STEP_PAD)
    lower_pad(net, node, x);
  else if (!cvk_view_by_step(x, node, &node->view))
    lower_reshape(net, node, x);
}

CVK_END_PLANNING
