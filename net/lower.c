// From steps to stages. A chain becomes a stage where its last step stood, since a residual may be
// made after the convolution that takes it.
#include <string.h>

#include "core/text.h"
#include "net/stages/stages.h"

CVK_BEGIN_PLANNING

static const char *work_of_chain(cvk_net *net, const cvk_net_node *head) {
  char buffer[160];
  cvk_text text = cvk_text_in(buffer, sizeof buffer);
  for (const cvk_net_node *node = head;; node = &net->nodes[node->user]) {
    const cvk_step *s = &node->step;
    if (s->kind != CVK_STEP_TRANSPOSE)
      cvk_append(&text, "%s%s", node == head ? "" : " + ",
                 s->kind == CVK_STEP_ACTIVATE ? cvk_activation_name((cvk_activation)s->activation)
                                              : cvk_kind_name(s));
    if (node == &net->nodes[head->last]) break;
  }
  return memcpy(cvk_keep_zeros(net, strlen(buffer) + 1), buffer, strlen(buffer) + 1);
}

static void note_use(cvk_stage_record *stage, const cvk_view *v, int64_t number) {
  if (!v->buffer) return;
  if (!v->buffer->first_use) v->buffer->first_use = number;
  v->buffer->last_use = number;
  double bytes = sizeof(float);
  for (int64_t a = 0; a < v->sizes.rank; a++) bytes *= v->strides[a] ? (double)v->sizes.at[a] : 1;
  stage->facts.bytes += bytes;
}

cvk_stage_record *cvk_add_stage(cvk_net *net, const cvk_stage_record *draft,
                                size_t settings_bytes) {
  const cvk_net_node *head = &net->nodes[net->lowering];
  cvk_stage_record *stage = cvk_keep_zeros(net, sizeof *stage + settings_bytes);
  *stage = *draft;
  if (settings_bytes > 0) stage->settings = memcpy(stage + 1, draft->settings, settings_bytes);
  stage->facts =
      (cvk_stage){sizeof(cvk_stage), net->lowering, head->step.name ? head->step.name : "",
                  draft->facts.work ? draft->facts.work : work_of_chain(net, head), .choice = ""};
  *(net->last_stage ? &net->last_stage->next : &net->stages) = stage;
  net->last_stage = stage, net->stage_count++;
  for (int i = 0; i < CVK_STAGE_INPUTS; i++) note_use(stage, &stage->in[i], net->stage_count);
  note_use(stage, &stage->out, net->stage_count);
  return stage;
}

static void lower_step(cvk_net *net, cvk_net_node *head) {
  switch (head->step.kind) {
    case CVK_STEP_CONV:
    case CVK_STEP_CONV_TRANSPOSE:
    case CVK_STEP_LINEAR:
      cvk_lower_layer(net, head);
      break;
    case CVK_STEP_MAX_POOL:
    case CVK_STEP_AVERAGE_POOL:
    case CVK_STEP_RESIZE:
      cvk_lower_windows(net, head);
      break;
    case CVK_STEP_MEAN:
    case CVK_STEP_SUM:
    case CVK_STEP_LARGEST:
      cvk_lower_reduction(net, head);
      break;
    case CVK_STEP_GROUP_NORM:
      cvk_lower_group_norm(net, head);
      break;
    case CVK_STEP_LAYER_NORM:
    case CVK_STEP_SOFTMAX:
      cvk_lower_row_norm(net, head);
      break;
    default:
      if (head->step.kind == CVK_STEP_OUTPUT || head->step.kind >= CVK_STEP_PAD)
        cvk_lower_move(net, head);
      else
        cvk_lower_elementwise(net, head);
  }
}

void cvk_lower(cvk_net *net) {
  for (cvk_value v = 1; v <= net->count; v++) {
    cvk_net_node *node = &net->nodes[v], *head = &net->nodes[node->head];
    if (node->uses == 0 || node->is_constant || node->step.kind == CVK_STEP_INPUT) continue;
    net->lowering = node->head;
    if (cvk_count(&node->sizes) == 0)
      node->view.sizes = node->sizes;
    else if (head->last == v)
      lower_step(net, head);
  }
  net->lowering = 0;
  for (const cvk_stage_record *stage = net->stages; stage; stage = stage->next)
    net->threaded_stages += cvk_threads_of_stage(&net->target, stage) > 1;
}

CVK_END_PLANNING
