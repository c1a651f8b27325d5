// Rewriting steps into cheaper ones that give the same result. A rewrite changes only its own step.
// Those that it bypasses are dropped if nothing else needs them.
#include "net/net.h"

CVK_BEGIN_PLANNING

static bool does_nothing(const cvk_net *net, cvk_net_node *node) {
  cvk_step *s = &node->step;
  const cvk_dims in_order = cvk_row_major(node->sizes.rank);
  if (!cvk_same_dims(&node->sizes, &net->nodes[cvk_inputs_of(s)[0]].sizes)) return false;
  switch (s->kind) {
    case CVK_STEP_TRANSPOSE:
      return cvk_same_dims(&s->axes, &in_order);
    case CVK_STEP_SLICE:
      return s->every == 1;
    case CVK_STEP_ACTIVATE:
      return s->activation == CVK_NO_ACTIVATION;
    case CVK_STEP_OUTPUT:
    case CVK_STEP_CONCAT:
    case CVK_STEP_PAD:
    case CVK_STEP_RESHAPE:
    case CVK_STEP_EXPAND:
      return true;
    default:
      return false;
  }
}

// x * sigmoid(x) is SiLU, and x * hard_sigmoid(x) is hard swish.
static void recognise_swish(const cvk_net *net, cvk_step *s) {
  for (int i = 0; i < 2 && s->kind == CVK_STEP_MULTIPLY; i++) {
    const cvk_step *gate = &cvk_input(net, s, i)->step;
    if (gate->kind != CVK_STEP_ACTIVATE || gate->inputs[CVK_X] != s->inputs[!i]) continue;
    if (gate->activation != CVK_SIGMOID && gate->activation != CVK_HARD_SIGMOID) continue;
    s->kind = CVK_STEP_ACTIVATE, s->inputs[CVK_X] = gate->inputs[CVK_X], s->inputs[1] = 0;
    s->activation = gate->activation == CVK_SIGMOID ? CVK_SILU : CVK_HARD_SWISH;
  }
}

static void recognise_leaky_relu(const cvk_net *net, cvk_step *s) {
  if (s->activation != CVK_PRELU || cvk_count(&cvk_input(net, s, 1)->sizes) != 1) return;
  s->activation = CVK_LEAKY_RELU, s->negative_slope = cvk_element(net, s->inputs[1], 0, 0);
  s->inputs[1] = 0;
}

// A convolution skips its own padding, where it would multiply a step's.
static void fold_zero_padding(const cvk_net *net, cvk_step *s) {
  const cvk_step *pad = &cvk_input(net, s, CVK_X)->step;
  if (pad->kind != CVK_STEP_PAD || pad->mode != CVK_BORDER_FILL || pad->fill != 0) return;
  if (pad->pad_before[0] || pad->pad_after[0] || pad->pad_before[1] || pad->pad_after[1]) return;
  const cvk_dims *x = &cvk_input(net, pad, CVK_X)->sizes;
  if (cvk_count(x) == 0) return;
  for (int64_t a = 2; a < x->rank; a++)
    s->pad_before[a - 2] += pad->pad_before[a], s->pad_after[a - 2] += pad->pad_after[a];
  s->inputs[CVK_X] = pad->inputs[CVK_X];
}

// A window that is the whole image is a reduction, which threads can share.
static void recognise_global_pool(const cvk_net *net, cvk_step *s) {
  const cvk_dims *x = &cvk_input(net, s, CVK_X)->sizes;
  for (int64_t a = 0; a < x->rank - 2; a++)
    if (s->kernel[a] != x->at[2 + a] || s->dilation[a] > 1 || s->pad_before[a] || s->pad_after[a])
      return;
  s->kind = s->kind == CVK_STEP_MAX_POOL ? CVK_STEP_LARGEST : CVK_STEP_MEAN;
  s->axes = (cvk_dims){x->rank - 2, {2, 3}};
}

// Exporters flatten x for a linear layer, and restore its axes after. Without those two steps, the
// layer can be fused with what follows.
static void skip_flattening(const cvk_net *net, cvk_net_node *node) {
  const cvk_net_node *linear = cvk_input(net, &node->step, CVK_X);
  const cvk_step *flatten = &cvk_input(net, &linear->step, CVK_X)->step;
  if (linear->step.kind != CVK_STEP_LINEAR || linear->uses > 1 || flatten->kind != CVK_STEP_RESHAPE)
    return;
  cvk_dims sizes = cvk_input(net, flatten, CVK_X)->sizes;
  const cvk_dims *w = &cvk_input(net, &linear->step, CVK_WEIGHTS)->sizes;
  if (sizes.rank == 0 || sizes.at[sizes.rank - 1] != w->at[1]) return;
  sizes.at[sizes.rank - 1] = w->at[0];
  if (!cvk_same_dims(&sizes, &node->sizes)) return;
  node->step = linear->step, node->step.inputs[CVK_X] = flatten->inputs[CVK_X];
}

static void count_uses(cvk_net *net) {
  for (cvk_value v = 1; v <= net->count; v++)
    net->nodes[v].uses = net->nodes[v].step.kind == CVK_STEP_OUTPUT, net->nodes[v].user = 0;
  for (cvk_value v = net->count; v > 0; v--) {
    cvk_step *s = &net->nodes[v].step;
    for (int64_t i = 0; net->nodes[v].uses > 0 && i < cvk_input_count(s); i++) {
      cvk_net_node *input = &net->nodes[cvk_inputs_of(s)[i]];
      if (input->uses++ == 0) input->user = v;
    }
  }
}

void cvk_simplify(cvk_net *net) {
  for (cvk_value v = 1; v <= net->count; v++) {
    cvk_step *s = &net->nodes[v].step;
    for (cvk_value *input = cvk_inputs_of(s); input < cvk_inputs_of(s) + cvk_input_count(s);
         input++)
      if (does_nothing(net, &net->nodes[*input]))
        *input = cvk_inputs_of(&net->nodes[*input].step)[0];
  }
  count_uses(net);
  for (cvk_net_node *node = net->nodes + 1; node <= net->nodes + net->count; node++) {
    cvk_step *s = &node->step;
    if (s->kind == CVK_STEP_ACTIVATE) recognise_leaky_relu(net, s);
    if (s->kind == CVK_STEP_MULTIPLY) recognise_swish(net, s);
    if (s->kind == CVK_STEP_CONV) fold_zero_padding(net, s);
    if (s->kind == CVK_STEP_MAX_POOL || s->kind == CVK_STEP_AVERAGE_POOL)
      recognise_global_pool(net, s);
    if (s->kind == CVK_STEP_RESHAPE) skip_flattening(net, node);
  }
  count_uses(net);
}

CVK_END_PLANNING
