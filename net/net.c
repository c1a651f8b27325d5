// The life of a network, from its first step to its finish.
#include "net/net.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/memory.h"
#include "core/text.h"
#include "net/place.h"

CVK_BEGIN_PLANNING

// The line before each kept block points to the block that was kept before it.
static void *try_to_keep(cvk_net *net, const void *contents, size_t bytes) {
  void **line = cvk_allocate(&net->target.host, CVK_LINE_BYTES + bytes);
  if (!line) return NULL;
  *line = net->kept, net->kept = line;
  char *block = (char *)line + CVK_LINE_BYTES;
  return contents ? memcpy(block, contents, bytes) : memset(block, 0, bytes);
}

void cvk_require(cvk_net *net, cvk_status status) {
  net->failure = status;
  if (status != CVK_OK) longjmp(net->on_failure, 1);
}

void *cvk_keep_zeros(cvk_net *net, size_t bytes) {
  void *block = try_to_keep(net, NULL, bytes);
  if (!block) cvk_require(net, cvk_fail(CVK_NO_MEMORY, "no memory for %zu bytes", bytes));
  return block;
}

cvk_status cvk_blame_step(cvk_value value, const cvk_step *step, cvk_status status) {
  char cause[400];
  cvk_text text = cvk_text_in(cause, sizeof cause);
  cvk_append(&text, "%s", cvk_last_error());
  const bool named = step->name && step->name[0];
  return cvk_fail(status, "step %" PRId64 " (%s%s%.80s): %s", value, cvk_kind_name(step),
                  named ? " " : "", named ? step->name : "", cause);
}

cvk_status cvk_net_create(const cvk_options *options, cvk_net **net) {
  if (!net) return cvk_fail(CVK_INVALID, "net is NULL");
  cvk_net draft = {0};
  CVK_TRY(cvk_read_options(options, &draft.options));
  CVK_TRY(cvk_target_from(&draft.options, &draft.target));
  // Its plans must agree with it, even if the defaults change meanwhile.
  draft.options.threads = draft.target.threads, draft.options.isa = cvk_isa_label(draft.target.isa);
  cvk_net *made = cvk_allocate(&draft.target.host, sizeof draft);
  if (!made) return cvk_fail(CVK_NO_MEMORY, "no memory for a network");
  *net = memcpy(made, &draft, sizeof draft);
  return CVK_OK;
}

static cvk_status check_open(const cvk_net *net) {
  if (!net) return cvk_fail(CVK_INVALID, "net is NULL");
  return net->state == CVK_NET_OPEN ? CVK_OK
                                    : cvk_fail(CVK_INVALID, "cvk_net_finish was called already");
}

static bool make_room_for_a_node(cvk_net *net) {
  if (net->count + 1 < net->room) return true;
  const int64_t room = 2 * net->room + 16;
  cvk_net_node *nodes = cvk_allocate(&net->target.host, (size_t)room * sizeof *nodes);
  if (!nodes) return false;
  nodes[0] = (cvk_net_node){0};
  if (net->nodes) memcpy(nodes, net->nodes, (size_t)net->room * sizeof *nodes);
  cvk_free(&net->target.host, net->nodes);
  net->nodes = nodes, net->room = room;
  return true;
}

static bool keep_string(cvk_net *net, const char **string) {
  return !*string || (*string = try_to_keep(net, *string, strlen(*string) + 1));
}

static bool keep_what_it_points_to(cvk_net *net, cvk_step *s) {
  if (s->kind == CVK_STEP_CONCAT)
    s->parts = try_to_keep(net, s->parts, (size_t)s->part_count * sizeof(cvk_value));
  return (s->kind != CVK_STEP_CONCAT || s->parts) && keep_string(net, &s->name) &&
         keep_string(net, &s->strategy);
}

// A reshape that no view can express, as of a transpose, is of a row-major copy.
static bool view_constant(cvk_net *net, cvk_net_node *node) {
  const cvk_view *x = &cvk_input(net, &node->step, CVK_X)->view;
  node->is_constant = true;
  if (cvk_view_by_step(x, node, &node->view)) return true;
  const int64_t floats = cvk_count(&x->sizes);
  cvk_buffer *buffer = try_to_keep(net, NULL, sizeof *buffer + (size_t)floats * sizeof(float));
  if (!buffer) return false;
  float *data = (float *)(buffer + 1);
  *buffer = (cvk_buffer){CVK_IN_CONSTANT, floats, .data = data};
  net->weight_bytes += floats * CVK_FLOAT_BYTES;
  for (int64_t i = 0; i < floats; i++)
    data[i] = (float)cvk_element(net, node->step.inputs[CVK_X], i, 0);
  const cvk_dims order = cvk_row_major(node->sizes.rank);
  node->view = cvk_dense_view(buffer, &node->sizes, &order);
  return true;
}

// Inputs, outputs and constants lie in the caller's memory, and so do the views of a constant.
static bool find_callers_memory(cvk_net *net, cvk_net_node *node) {
  const cvk_step *s = &node->step;
  if (cvk_is_view(s) && cvk_input(net, s, CVK_X)->is_constant) return view_constant(net, node);
  if (s->kind > CVK_STEP_OUTPUT) return true;
  cvk_buffer *buffer = try_to_keep(net, NULL, sizeof *buffer);
  if (!buffer) return false;
  *buffer = (cvk_buffer){CVK_IN_CONSTANT, cvk_count(&node->sizes), .data = s->data};
  if (s->kind == CVK_STEP_INPUT) buffer->place = CVK_IN_INPUT, buffer->at = net->inputs++;
  if (s->kind == CVK_STEP_OUTPUT) buffer->place = CVK_IN_OUTPUT, buffer->at = net->outputs++;
  node->is_constant = buffer->is_callers = s->kind == CVK_STEP_CONSTANT;
  cvk_buffer **list = node->is_constant ? &net->buffers : &net->callers_tensors;
  buffer->next = *list, *list = buffer;
  const cvk_dims order = cvk_row_major(node->sizes.rank);
  node->view = cvk_dense_view(buffer, &node->sizes, &order);
  return true;
}

cvk_status cvk_net_add(cvk_net *net, const cvk_step *step, cvk_value *value) {
  CVK_TRY(check_open(net));
  if (!step) return cvk_fail(CVK_INVALID, "step is NULL");
  cvk_net_node node = {0};
  CVK_TRY(cvk_read_struct("cvk_step", step, &node.step, sizeof node.step,
                          offsetof(cvk_step, error_limit) + sizeof(double)));
  if (!make_room_for_a_node(net)) return cvk_fail(CVK_NO_MEMORY, "no memory for a step");
  const cvk_status status = cvk_check_step(net, &node);
  if (status != CVK_OK) return cvk_blame_step(net->count + 1, &node.step, status);
  if (!keep_what_it_points_to(net, &node.step) || !find_callers_memory(net, &node))
    return cvk_fail(CVK_NO_MEMORY, "no memory for a step");
  net->nodes[++net->count] = node;
  if (value) *value = net->count;
  return CVK_OK;
}

cvk_status cvk_net_sizes(const cvk_net *net, cvk_value value, cvk_dims *sizes) {
  if (!net || !sizes) return cvk_fail(CVK_INVALID, "%s is NULL", net ? "sizes" : "net");
  if (value < 1 || value > net->count)
    return cvk_fail(CVK_INVALID, "value (%" PRId64 ") must be from 1 to %" PRId64, value,
                    net->count);
  *sizes = net->nodes[value].sizes;
  return CVK_OK;
}

static void run_passes(cvk_net *net) {
  if (setjmp(net->on_failure)) return;
  cvk_simplify(net);
  cvk_fuse(net);
  cvk_find_homes(net);
  cvk_lower(net);
  cvk_own_constants(net);
  cvk_fill_arena(net);
}

cvk_status cvk_net_finish(cvk_net *net, const cvk_net *like) {
  CVK_TRY(check_open(net));
  if (like && like->state != CVK_NET_FINISHED)
    return cvk_fail(CVK_INVALID, "like must be a finished network");
  if (net->outputs == 0) return cvk_fail(CVK_INVALID, "the network has no CVK_STEP_OUTPUT");
  net->like = like;
  run_passes(net);
  cvk_free(&net->target.host, net->staging);
  net->state = net->failure == CVK_OK ? CVK_NET_FINISHED : CVK_NET_FAILED;
  if (net->failure == CVK_OK || !net->lowering) return net->failure;
  return cvk_blame_step(net->lowering, &net->nodes[net->lowering].step, net->failure);
}

void cvk_net_destroy(cvk_net *net) {
  if (!net) return;
  const cvk_host host = net->target.host;
  for (const cvk_stage_record *stage = net->stages; stage; stage = stage->next)
    cvk_plan_destroy(stage->plan);
  for (void **line = net->kept, **earlier; line; line = earlier) {
    earlier = *line;
    cvk_free(&host, line);
  }
  cvk_free(&host, net->nodes);
  cvk_free(&host, net);
}

CVK_END_PLANNING
