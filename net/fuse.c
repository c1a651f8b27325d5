// Fusion. Where a result has one use, and its user only looks at one element at a time, the two can
// be one stage, and the value between them never goes to memory. Such steps form a *chain*.
//
// A convolution or a linear layer takes, in this order: any number of constants that scale and
// shift its channels, which are folded into its weights; a residual; a clamp; an activation; or
// else the residual last. Arithmetic and norms take a clamp and an activation.
#include "net/net.h"

CVK_BEGIN_PLANNING

// A chain, and the step that might come next in it.
typedef struct {
  cvk_net *net;
  cvk_net_node *head;
  const cvk_net_node *next;
  int64_t channel_axis, channels;  // of the chain's last result, if the head has weights
} chain;

// The other input of an arithmetic step.
static cvk_value other_operand(const chain *c) {
  return c->next->step.inputs[c->next->step.inputs[0] == c->head->last];
}

static bool varies_by_channel(const chain *c, cvk_value constant) {
  const cvk_net_node *node = &c->net->nodes[constant];
  const int64_t axis = cvk_varying_axis(&node->sizes, c->next->sizes.rank);
  return node->is_constant && (axis == CVK_NO_AXIS || axis == c->channel_axis);
}

typedef struct {
  double scale, shift;
} scale_and_shift;

// What the next step does to a channel; NaN if that is more than scaling and shifting it.
static scale_and_shift effect_on(const chain *c, int64_t channel) {
  const cvk_step *s = &c->next->step;
  const scale_and_shift more = {NAN, NAN};
  if (s->kind == CVK_STEP_BATCH_NORM && c->channel_axis == 1) {
    const double scale = cvk_norm_scale(c->net, s, channel);
    return (scale_and_shift){scale,
                             cvk_element(c->net, s->inputs[CVK_SHIFT], channel, 0) -
                                 scale * cvk_element(c->net, s->inputs[CVK_MEAN], channel, 0)};
  }
  if (!cvk_is_arithmetic(s) || !varies_by_channel(c, other_operand(c))) return more;
  const double constant = cvk_element(c->net, other_operand(c), channel, 0);
  const bool is_first = s->inputs[0] == c->head->last;
  switch (s->kind) {
    case CVK_STEP_ADD:
      return (scale_and_shift){1, constant};
    case CVK_STEP_SUBTRACT:
      return is_first ? (scale_and_shift){1, -constant} : (scale_and_shift){-1, constant};
    case CVK_STEP_MULTIPLY:
      return (scale_and_shift){constant, 0};
    default:
      return s->kind == CVK_STEP_DIVIDE && is_first ? (scale_and_shift){1 / constant, 0} : more;
  }
}

static bool fold_into_weights(const chain *c) {
  cvk_fused *f = &c->head->fused;
  if (f->residual || f->clamps || f->activate) return false;
  for (int64_t i = 0; i < c->channels; i++) {
    const scale_and_shift effect = effect_on(c, i);
    if (!isfinite(effect.scale + effect.shift)) return false;
  }
  if (!f->scale) {
    f->scale = cvk_keep_zeros(c->net, 2 * (size_t)c->channels * sizeof(double));
    f->shift = f->scale + c->channels;
    for (int64_t i = 0; i < c->channels; i++) f->scale[i] = 1;
  }
  for (int64_t i = 0; i < c->channels; i++) {
    const scale_and_shift effect = effect_on(c, i);
    f->scale[i] *= effect.scale, f->shift[i] = f->shift[i] * effect.scale + effect.shift;
  }
  return true;
}

static bool take_residual(const chain *c) {
  cvk_fused *f = &c->head->fused;
  if (c->next->step.kind != CVK_STEP_ADD || f->residual ||
      !cvk_same_dims(&c->net->nodes[other_operand(c)].sizes, &c->next->sizes))
    return false;
  f->residual = other_operand(c), f->residual_last = f->clamps || f->activate;
  f->residual_axes = c->head->axes;
  return true;
}

static bool take_function(const chain *c) {
  cvk_fused *f = &c->head->fused;
  const cvk_step *s = &c->next->step;
  if (f->activate || f->residual_last) return false;
  if (s->kind == CVK_STEP_CLAMP && !f->clamps) {
    f->clamps = true, f->min = (float)s->min, f->max = (float)s->max;
    return true;
  }
  if (s->kind != CVK_STEP_ACTIVATE) return false;
  if (s->activation == CVK_PRELU && !varies_by_channel(c, s->inputs[1])) return false;
  f->activate = s;
  return true;
}

// A transpose in the chain only renames the axes, as round ConvNeXt's linear layers.
static bool follow_transpose(chain *c) {
  const cvk_dims *order = &c->next->step.axes, before = c->head->axes;
  for (int64_t i = 0; i < order->rank; i++) c->head->axes.at[i] = before.at[order->at[i]];
  c->channel_axis = cvk_inverse_order(order).at[c->channel_axis];
  return true;
}

static bool take_next(chain *c) {
  if (!cvk_has_weights(&c->head->step)) return take_function(c);
  if (c->next->step.kind == CVK_STEP_TRANSPOSE) return follow_transpose(c);
  return fold_into_weights(c) || take_residual(c) || take_function(c);
}

static void grow_chain(cvk_net *net, cvk_value first) {
  cvk_net_node *head = &net->nodes[first];
  const cvk_step *s = &head->step;
  chain c = {net, head, .next = head, .channel_axis = CVK_NO_AXIS};
  if (cvk_has_weights(s)) {
    c.channel_axis = s->kind == CVK_STEP_LINEAR ? head->sizes.rank - 1 : 1;
    c.channels = head->sizes.at[c.channel_axis];
  } else if (s->kind == CVK_STEP_CLAMP) {
    (void)take_function(&c);
  } else if (s->kind == CVK_STEP_ACTIVATE) {
    head->fused.activate = s;
  } else if (!cvk_is_arithmetic(s) && s->kind != CVK_STEP_BATCH_NORM &&
             s->kind != CVK_STEP_GROUP_NORM) {
    return;
  }
  for (const cvk_net_node *last = head; last->uses == 1; last = c.next) {
    c.next = &net->nodes[last->user];
    const bool keeps_sizes =
        c.next->step.kind == CVK_STEP_TRANSPOSE || cvk_same_dims(&c.next->sizes, &last->sizes);
    if (c.next->head || !keeps_sizes || !take_next(&c)) return;
    head->last = last->user, net->nodes[last->user].head = first;
  }
}

void cvk_fuse(cvk_net *net) {
  for (cvk_value v = 1; v <= net->count; v++) {
    cvk_net_node *node = &net->nodes[v];
    if (node->head) continue;
    node->head = node->last = v, node->axes = cvk_row_major(node->sizes.rank);
    if (node->uses > 0 && cvk_count(&node->sizes) > 0) grow_chain(net, v);
  }
}

CVK_END_PLANNING
