// Deciding where values lie; net/place.h has the idea.
#include "net/place.h"

#include "net/stages/stages.h"

CVK_BEGIN_PLANNING

// How many of a concatenation's parts, from the first given on, are the slices of one whole value
// in order. A block that splits a tensor and joins both halves again can then make it in place.
static int64_t slices_of_a_whole(const cvk_net *net, const cvk_step *concat, int64_t first) {
  const cvk_value whole = net->nodes[concat->parts[first]].step.inputs[CVK_X];
  for (int64_t i = first, at = 0; i < concat->part_count; i++) {
    const cvk_step *s = &net->nodes[concat->parts[i]].step;
    if (s->kind != CVK_STEP_SLICE || s->inputs[CVK_X] != whole || s->axis != concat->axis ||
        s->begin != at || s->every != 1)
      break;
    if ((at += s->count) == net->nodes[whole].sizes.at[s->axis]) return i + 1 - first;
  }
  return 0;
}

static void offer_home(cvk_net_node *node, cvk_value home, int64_t at) {
  if (!node->home) node->home = home, node->home_at = at;
}

static void offer_homes_to_parts(cvk_net *net, cvk_value concat) {
  const cvk_step *s = &net->nodes[concat].step;
  for (int64_t i = 0, at = 0; i < s->part_count; i++) {
    cvk_net_node *part = &net->nodes[s->parts[i]];
    offer_home(slices_of_a_whole(net, s, i) ? cvk_input(net, &part->step, CVK_X) : part, concat,
               at);
    at += part->sizes.at[s->axis];
  }
}

static bool needs_channels_last(const cvk_net_node *node) {
  const int64_t kind = node->step.kind;
  if (kind == CVK_STEP_CONV || kind == CVK_STEP_CONV_TRANSPOSE || kind == CVK_STEP_MAX_POOL ||
      kind == CVK_STEP_AVERAGE_POOL || kind == CVK_STEP_GROUP_NORM || kind == CVK_STEP_RESIZE)
    return true;
  return node->wants_channels_last && kind != CVK_STEP_RESHAPE && kind != CVK_STEP_TRANSPOSE;
}

// Later users come first. So DenseNet's features all go to the last and longest of its
// concatenations, and each earlier one is a slice of that.
void cvk_find_homes(cvk_net *net) {
  for (cvk_value v = net->count; v > 0; v--) {
    cvk_net_node *node = &net->nodes[v];
    cvk_step *s = &node->step;
    if (node->uses == 0) continue;
    const bool renames = s->kind == CVK_STEP_RESHAPE || s->kind == CVK_STEP_TRANSPOSE;
    if (s->kind == CVK_STEP_CONCAT) offer_homes_to_parts(net, v);
    if (s->kind == CVK_STEP_OUTPUT || (renames && node->home))
      offer_home(cvk_input(net, s, CVK_X), v, 0);
    for (int64_t i = 0; i < cvk_input_count(s); i++)
      net->nodes[cvk_inputs_of(s)[i]].wants_channels_last |= needs_channels_last(node);
  }
}

cvk_dims cvk_wanted_order(const cvk_net_node *node) {
  return (node->wants_channels_last ? cvk_channels_last : cvk_row_major)(node->sizes.rank);
}

cvk_view cvk_new_buffer(cvk_net *net, const cvk_dims *sizes, const cvk_dims *order) {
  cvk_buffer *buffer = cvk_keep_zeros(net, sizeof *buffer);
  buffer->floats = cvk_count(sizes), buffer->next = net->buffers, net->buffers = buffer;
  return cvk_dense_view(buffer, sizes, order);
}

bool cvk_view_by_step(const cvk_view *x, const cvk_net_node *node, cvk_view *view) {
  const cvk_step *s = &node->step;
  if (s->kind == CVK_STEP_RESHAPE) return cvk_reshape_view(x, &node->sizes, view);
  if (s->kind == CVK_STEP_SLICE) *view = cvk_sliced(x, s->axis, s->begin, s->count, s->every);
  if (s->kind == CVK_STEP_TRANSPOSE) *view = cvk_permuted(x, &s->axes);
  if (s->kind == CVK_STEP_EXPAND) *view = cvk_broadcast(x, &node->sizes);
  return true;
}

enum { DEEPEST_HOME = 64 };  // homes within homes, which take the stack

static void place_value(cvk_net *net, cvk_net_node *node, const cvk_layout *layout, int depth);

// The first part that reaches a concatenation places it, in the part's own `order`; if that is NULL
// it only looks.
static bool find_home(cvk_net *net, const cvk_net_node *node, const cvk_dims *order, int depth,
                      cvk_view *view) {
  if (!node->home || depth > DEEPEST_HOME) return false;
  cvk_net_node *home = &net->nodes[node->home];
  const cvk_step *s = &home->step;
  if (s->kind == CVK_STEP_OUTPUT) {
    *view = home->view;
  } else if (s->kind == CVK_STEP_CONCAT) {
    if (!home->view.buffer && order) place_value(net, home, &(cvk_layout){*order, 0}, depth + 1);
    *view = cvk_sliced(&home->view, s->axis, node->home_at, node->sizes.at[s->axis], 1);
  } else if (!find_home(net, home, NULL, depth + 1, view)) {
    return false;
  } else if (s->kind == CVK_STEP_TRANSPOSE) {
    const cvk_dims back = cvk_inverse_order(&s->axes);
    *view = cvk_permuted(view, &back);
  } else {
    return cvk_reshape_view(view, &node->sizes, view);
  }
  return view->buffer != NULL;
}

// A layout without inner axes is only a preference. It yields to a home, unless other users would
// then need a copy.
static void place_value(cvk_net *net, cvk_net_node *node, const cvk_layout *layout, int depth) {
  const cvk_layout wanted = {layout->order, cvk_max(1, layout->inner)};
  cvk_view matrix;
  if (!find_home(net, node, &layout->order, depth, &node->view) ||
      !((layout->inner == 0 && node->uses == 1) || cvk_as_matrix(&node->view, &wanted, &matrix)))
    node->view = cvk_new_buffer(net, &node->sizes, &layout->order);
}

cvk_view cvk_place(cvk_net *net, const cvk_net_node *head, const cvk_layout *layout) {
  cvk_net_node *last = &net->nodes[head->last];
  const cvk_dims back = cvk_inverse_order(&head->axes);
  const cvk_layout of_last = cvk_layout_after(layout, &head->axes);
  place_value(net, last, &of_last, 0);
  return cvk_permuted(&last->view, &back);
}

cvk_view cvk_place_matrix(cvk_net *net, const cvk_net_node *head, const cvk_layout *layout) {
  cvk_view y = cvk_place(net, head, layout);
  (void)cvk_as_matrix(&y, layout, &y);
  return y;
}

cvk_view cvk_place_copy(cvk_net *net, cvk_value value, const cvk_dims *order) {
  place_value(net, &net->nodes[value], &(cvk_layout){*order, 0}, 0);
  return net->nodes[value].view;
}

static void copy_into_order(cvk_net *net, cvk_net_node *node, const cvk_dims *order) {
  node->copy = cvk_new_buffer(net, &node->sizes, order);
  cvk_add_copy(net, &node->view, &node->copy);
}

cvk_view cvk_matrix_of(cvk_net *net, cvk_value value, const cvk_layout *layout) {
  cvk_net_node *node = &net->nodes[value];
  cvk_view matrix;
  if (cvk_as_matrix(&node->view, layout, &matrix)) return matrix;
  if (node->copy.buffer && cvk_as_matrix(&node->copy, layout, &matrix)) return matrix;
  copy_into_order(net, node, &layout->order);
  (void)cvk_as_matrix(&node->copy, layout, &matrix);
  return matrix;
}

static bool has_lines(const cvk_view *v, const cvk_dims *sizes, const cvk_dims *order,
                      cvk_view *wide) {
  *wide = cvk_broadcast(v, sizes);
  for (int64_t i = order->rank - 1; i >= 0; i--)
    if (sizes->at[order->at[i]] > 1) return (uint64_t)wide->strides[order->at[i]] <= 1;
  return true;
}

cvk_view cvk_lines_of(cvk_net *net, cvk_value value, const cvk_dims *sizes, const cvk_dims *order) {
  cvk_net_node *node = &net->nodes[value];
  cvk_view wide;
  if (has_lines(&node->view, sizes, order, &wide)) return wide;
  if (node->copy.buffer && has_lines(&node->copy, sizes, order, &wide)) return wide;
  cvk_dims own = {0};
  for (int64_t i = 0, added = sizes->rank - node->sizes.rank; i < order->rank; i++)
    if (order->at[i] >= added) own.at[own.rank++] = order->at[i] - added;
  copy_into_order(net, node, &own);
  return cvk_broadcast(&node->copy, sizes);
}

CVK_END_PLANNING
