// A convolution or a linear layer, with its chain, is one plan: what scales and shifts the channels
// goes into the weights and the bias, and the rest is the epilogue.
#include <string.h>

#include "conv/plan.h"
#include "core/error.h"
#include "core/memory.h"
#include "net/stages/stages.h"

// It cannot fail, since it has weights and a workspace.
static void run_layer(const cvk_stage_call *call) {
  const cvk_plan *plan = call->stage->plan;
  if (call->in[1])
    (void)cvk_conv_forward_residual(plan, call->in[0], call->in[1], call->out, call->scratch);
  else
    (void)cvk_conv_forward(plan, call->in[0], call->out, call->scratch);
}

CVK_BEGIN_PLANNING

// What a plan is given.
typedef struct {
  cvk_conv_desc desc;
  cvk_options options;
  const cvk_view *weights;
  const double *scale;   // of each channel's weights, or NULL
  float *bias, *slopes;  // or NULL
} layer_parts;

static void find_bias_and_slopes(cvk_net *net, const cvk_net_node *head, layer_parts *p) {
  const cvk_fused *f = &head->fused;
  const size_t bytes = (size_t)p->desc.out_channels * sizeof(float);
  if (head->step.inputs[CVK_BIAS] || f->scale) p->bias = cvk_keep_zeros(net, bytes);
  if (p->desc.activation == CVK_PRELU) p->slopes = cvk_keep_zeros(net, bytes);
  for (int64_t c = 0; c < p->desc.out_channels; c++) {
    const double bias = cvk_element(net, head->step.inputs[CVK_BIAS], c, 0);
    if (p->bias) p->bias[c] = (float)(f->scale ? bias * f->scale[c] + f->shift[c] : bias);
    if (p->slopes && f->activate)
      p->slopes[c] = (float)cvk_element(net, f->activate->inputs[1], c, 0);
  }
}

// Of all the floats from a constant's first to its last.
static uint64_t checksum_of_view(const cvk_view *v) {
  int64_t first = v->offset, last = v->offset;
  for (int64_t a = 0; a < v->sizes.rank; a++)
    *(v->strides[a] < 0 ? &first : &last) += (v->sizes.at[a] - 1) * v->strides[a];
  return cvk_checksum(v->buffer->data + first, (size_t)(last + 1 - first) * sizeof(float));
}

// Layers with one key can share packed weights. It stands for their contents, so that a caller need
// not say which weights are which, and cannot be wrong about it.
static uint64_t key_of(const layer_parts *p) {
  const cvk_conv_desc *d = &p->desc;
  const cvk_options *o = &p->options;
  const size_t channels = (size_t)d->out_channels;
  const uint64_t parts[] = {
      checksum_of_view(p->weights),
      cvk_checksum(p->weights->sizes.at, (size_t)p->weights->sizes.rank * sizeof(int64_t)),
      cvk_checksum(p->weights->strides, sizeof p->weights->strides),
      cvk_checksum(p->scale, p->scale ? channels * sizeof(double) : 0),
      cvk_checksum(p->bias, p->bias ? channels * sizeof(float) : 0),
      cvk_checksum(p->slopes, p->slopes ? channels * sizeof(float) : 0),
      cvk_checksum(d->stride, sizeof d->stride),
      cvk_checksum(d->dilation, sizeof d->dilation),
      (uint64_t)(2 * d->groups + d->transposed),
      cvk_checksum(o->strategy, o->strategy ? strlen(o->strategy) : 0),
      cvk_checksum(&o->threads,
                   sizeof *o - offsetof(cvk_options, threads)),  // and all that follows
  };
  return cvk_checksum(parts, sizeof parts);
}

// Where several are equal, the one that stands nearest in order.
static const cvk_plan *plan_with_key(const cvk_net *like, uint64_t key, int64_t number) {
  const cvk_plan *found = NULL;
  for (const cvk_stage_record *s = like ? like->stages : NULL; s; s = s->next, number--)
    if (s->plan && s->key == key && (!found || number > 0)) found = s->plan;
  return found;
}

static float *staging_for(cvk_net *net, size_t bytes) {
  if (bytes > net->staging_bytes) {
    cvk_free(&net->target.host, net->staging);
    net->staging = cvk_allocate(&net->target.host, net->staging_bytes = bytes);
    if (!net->staging)
      cvk_require(net, cvk_fail(CVK_NO_MEMORY, "no memory for %zu bytes of weights", bytes));
  }
  return net->staging;
}

// A plan takes its weights with the channels last.
static void set_weights(cvk_net *net, const layer_parts *p, cvk_plan *plan) {
  const cvk_view *w = p->weights;
  const cvk_dims order = cvk_channels_last(w->sizes.rank);
  cvk_view dense = cvk_dense_view(NULL, &w->sizes, &order);
  const float *ready = w->buffer->data;
  if (p->scale || !cvk_same_geometry(w, &dense)) {
    float *staged = staging_for(net, (size_t)cvk_count(&w->sizes) * sizeof(float));
    cvk_copy_constant(net, w, &dense, staged);
    for (int64_t c = 0; p->scale && c < p->desc.out_channels; c++)
      cvk_scale_weights(&plan->layer, c, p->scale[c], staged, staged);
    ready = staged;
  }
  cvk_require(net, cvk_plan_set_weights(plan, ready, p->bias));
  if (p->slopes) cvk_require(net, cvk_plan_set_slopes(plan, p->slopes));
}

// A detector's head has the same weights on several maps. Those that choose alike share one copy.
static bool share_within(const cvk_net *net, const layer_parts *p, cvk_stage_record *stage) {
  for (const cvk_stage_record *s = net->stages; s != stage; s = s->next) {
    cvk_plan *shared = NULL;
    if (!s->plan || s->key != stage->key ||
        strcmp(cvk_plan_choice(s->plan), cvk_plan_choice(stage->plan)) != 0 ||
        cvk_plan_resize(s->plan, &p->desc, &shared) != CVK_OK)
      continue;
    cvk_plan_destroy(stage->plan);
    stage->plan = shared;
    return true;
  }
  return false;
}

// Whether an earlier stage has the same packed weights.
static bool is_counted(const cvk_net *net, const cvk_stage_record *stage) {
  for (const cvk_stage_record *s = net->stages; s != stage; s = s->next)
    if (s->plan && s->plan->weights == stage->plan->weights) return true;
  return false;
}

static void make_plan(cvk_net *net, const layer_parts *p, cvk_stage_record *stage) {
  stage->key = key_of(p);
  const cvk_plan *same = plan_with_key(net->like, stage->key, net->stage_count);
  if (!same || cvk_plan_resize(same, &p->desc, &stage->plan) != CVK_OK) {
    cvk_require(net, cvk_plan_create(&p->desc, CVK_FORWARD, &p->options, &stage->plan));
    if (!share_within(net, p, stage)) set_weights(net, p, stage->plan);
  }
  const cvk_plan *plan = stage->plan;
  stage->facts.choice = cvk_plan_choice(plan);
  stage->facts.flops = 2 * cvk_direct_products(&plan->layer.shape);
  stage->facts.bytes += (double)cvk_weight_bytes(&plan->layer.shape);
  if (!is_counted(net, stage)) net->weight_bytes += (int64_t)cvk_packed_bytes(plan);
}

static cvk_view residual_of(cvk_net *net, const cvk_fused *f, const cvk_layout *layout) {
  const cvk_layout its_own = cvk_layout_after(layout, &f->residual_axes);
  return cvk_matrix_of(net, f->residual, &its_own);
}

void cvk_lower_layer(cvk_net *net, const cvk_net_node *head) {
  const cvk_step *s = &head->step;
  const cvk_fused *f = &head->fused;
  const int64_t rank = head->sizes.rank;
  cvk_layout layout = cvk_pixel_layout(rank);
  if (s->kind == CVK_STEP_LINEAR) {  // its rows may come in any order
    const cvk_dims order = cvk_order_of(&cvk_input(net, s, CVK_X)->view);
    layout.order = cvk_with_innermost(&order, rank - 1);
  }
  cvk_stage_record draft = {.run = run_layer, .may_overwrite = f->residual_last ? 0 : 2};
  draft.in[0] = cvk_matrix_of(net, s->inputs[CVK_X], &layout);
  if (f->residual) draft.in[1] = residual_of(net, f, &layout);
  draft.out = cvk_place_matrix(net, head, &layout);

  layer_parts p = {cvk_desc_of_step(net, s), net->options, &cvk_input(net, s, CVK_WEIGHTS)->view,
                   .scale = f->scale};
  cvk_conv_desc *d = &p.desc;
  d->x_pixel_stride = draft.in[0].strides[0], d->y_pixel_stride = draft.out.strides[0];
  d->residual_pixel_stride = draft.in[1].strides[0], d->residual_last = f->residual_last;
  if (f->clamps) d->clamp_min = f->min, d->clamp_max = f->max;
  if (f->activate)
    d->activation = f->activate->activation, d->negative_slope = f->activate->negative_slope;
  if (s->strategy) p.options.strategy = s->strategy;
  if (s->error_limit > 0) p.options.error_limit = s->error_limit;
  find_bias_and_slopes(net, head, &p);
  make_plan(net, &p, cvk_add_stage(net, &draft, 0));
}

CVK_END_PLANNING
