// Running a network: each stage in turn, on the caller's tensors and one workspace. That holds the
// arena, and then the scratch memory that the stages share.
#include <inttypes.h>
#include <string.h>

#include "conv/inspect.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/model.h"
#include "core/threads.h"
#include "net/stages/stages.h"

typedef struct {
  const cvk_stage_call *call;
  cvk_share_function *function;
  int64_t count, tasks;
} shared_loop;

static void run_share(const void *context, int64_t task, int worker) {
  (void)worker;
  const shared_loop *loop = context;
  loop->function(loop->call, cvk_share(loop->count, loop->tasks, task));
}

int cvk_threads_of_stage(const cvk_target *target, const cvk_stage_record *stage) {
  if (stage->plan) return cvk_plan_cost(stage->plan).threads;
  return cvk_threads_worthwhile(target->threads, cvk_l3_cycles(target, stage->facts.bytes));
}

void cvk_share_out_stage(const cvk_stage_call *call, int64_t count, cvk_share_function *function) {
  const cvk_target *target = call->target;
  const int threads = cvk_threads_of_stage(target, call->stage);
  const int64_t tasks = cvk_min(count, threads > 1 ? CVK_TASKS_PER_THREAD * threads : 1);
  cvk_parallel_for(&target->host, threads, tasks, run_share,
                   &(shared_loop){call, function, count, tasks});
}

static bool is_finished(const cvk_net *net) { return net && net->state == CVK_NET_FINISHED; }

static cvk_status check_finished(const cvk_net *net) {
  if (is_finished(net)) return CVK_OK;
  return cvk_fail(CVK_INVALID,
                  net ? "the network is not finished; call cvk_net_finish first" : "net is NULL");
}

size_t cvk_net_workspace_size(const cvk_net *net) {
  const int64_t bytes = is_finished(net) ? net->arena_bytes + net->scratch_bytes : 0;
  return bytes > 0 ? (size_t)bytes + CVK_LINE_BYTES : 0;
}

typedef struct {
  const cvk_net *net;
  const float *const *inputs;
  float *const *outputs;
  double *seconds;  // or NULL
  float *arena;
} net_call;

static const float *address_of_view(const net_call *m, const cvk_view *v) {
  const cvk_buffer *b = v->buffer;
  if (!b) return NULL;
  return v->offset + (b->place == CVK_IN_ARENA    ? m->arena + b->at
                      : b->place == CVK_IN_INPUT  ? m->inputs[b->at]
                      : b->place == CVK_IN_OUTPUT ? m->outputs[b->at]
                                                  : b->data);
}

static const char *list_name(const cvk_buffer *b) {
  return b->place == CVK_IN_INPUT ? "inputs" : "outputs";
}

// Where the caller has put an input or an output, or 0.
static uintptr_t start_of(const net_call *m, const cvk_buffer *b) {
  const float *const *list =
      b->place == CVK_IN_INPUT ? m->inputs : (const float *const *)m->outputs;
  return list ? (uintptr_t)list[b->at] : 0;
}

static bool starts_within(const net_call *m, const cvk_buffer *a, const cvk_buffer *b) {
  return a->floats > 0 && start_of(m, a) - start_of(m, b) < (uintptr_t)b->floats * sizeof(float);
}

static cvk_status check_tensors(const cvk_net *net, const net_call *m) {
  for (const cvk_buffer *a = net->callers_tensors; a; a = a->next) {
    if (a->floats > 0 && !start_of(m, a))
      return cvk_fail(CVK_INVALID, "%s[%" PRId64 "] is NULL", list_name(a), a->at);
    for (const cvk_buffer *b = net->callers_tensors; b && a->place == CVK_IN_OUTPUT; b = b->next)
      if (b != a && (starts_within(m, a, b) || starts_within(m, b, a)))
        return cvk_fail(CVK_INVALID, "outputs[%" PRId64 "] overlaps %s[%" PRId64 "]", a->at,
                        list_name(b), b->at);
  }
  return CVK_OK;
}

static void run_each_stage(const void *context) {
  const net_call *m = context;
  const cvk_net *net = m->net;
  double *seconds = m->seconds;
  cvk_stage_call call = {.target = &net->target};
  if (m->arena) call.scratch = (char *)m->arena + net->arena_bytes;
  for (call.stage = net->stages; call.stage; call.stage = call.stage->next) {
    const double start = seconds ? cvk_seconds() : 0;
    for (int i = 0; i < CVK_STAGE_INPUTS; i++) call.in[i] = address_of_view(m, &call.stage->in[i]);
    call.out = (float *)address_of_view(m, &call.stage->out);
    call.stage->run(&call);
    if (seconds) *seconds++ = cvk_seconds() - start;
  }
}

static cvk_status run_stages(net_call m, void *workspace) {
  const cvk_net *net = m.net;
  CVK_TRY(check_finished(net));
  CVK_TRY(check_tensors(net, &m));
  const size_t bytes = cvk_net_workspace_size(net);
  void *own = NULL;
  if (!workspace && bytes > 0) {
    workspace = own = cvk_allocate(&net->target.host, bytes);
    if (!own) return cvk_fail(CVK_NO_MEMORY, "no memory for a workspace of %zu bytes", bytes);
  }
  if (bytes > 0) m.arena = cvk_align(workspace);
  if (net->threaded_stages > 1)
    cvk_keep_team(&net->target.host, run_each_stage, &m);
  else
    run_each_stage(&m);
  cvk_free(&net->target.host, own);
  return CVK_OK;
}

cvk_status cvk_net_run(const cvk_net *net, const float *const *inputs, float *const *outputs,
                       void *workspace) {
  return run_stages((net_call){net, inputs, outputs, NULL, NULL}, workspace);
}

cvk_status cvk_net_time(const cvk_net *net, const float *const *inputs, float *const *outputs,
                        void *workspace, double *seconds) {
  if (!seconds && cvk_net_stage_count(net) > 0) return cvk_fail(CVK_INVALID, "seconds is NULL");
  return run_stages((net_call){net, inputs, outputs, seconds, NULL}, workspace);
}

int64_t cvk_net_stage_count(const cvk_net *net) { return is_finished(net) ? net->stage_count : 0; }

cvk_status cvk_net_stage(const cvk_net *net, int64_t index, cvk_stage *stage) {
  CVK_TRY(check_finished(net));
  if (!stage) return cvk_fail(CVK_INVALID, "stage is NULL");
  if (index < 0 || index >= net->stage_count)
    return cvk_fail(CVK_INVALID, "index (%" PRId64 ") must be below the %" PRId64 " stages", index,
                    net->stage_count);
  cvk_stage facts;
  CVK_TRY(cvk_read_struct("cvk_stage", stage, &facts, sizeof facts,
                          offsetof(cvk_stage, bytes) + sizeof(double)));
  const cvk_stage_record *found = net->stages;
  while (index-- > 0) found = found->next;
  facts = found->facts, facts.struct_size = stage->struct_size;
  *stage = facts;
  return CVK_OK;
}

size_t cvk_net_weight_bytes(const cvk_net *net) { return net ? (size_t)net->weight_bytes : 0; }
