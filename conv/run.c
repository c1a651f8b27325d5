// Running a plan: check the arguments, lay out the workspace, and hand the tasks to the threads.
// cvk_conv_forward leads through run_plan to run_plan_task, which calls the strategy's `run`.
#include <inttypes.h>
#include <string.h>

#include "conv/plan.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/threads.h"
#include "gemm/sum.h"

// The workspace, in bytes from its first cache line: each thread's scratch, then, for a weight
// gradient, a copy of dw for every split but the first, and the partial sums of dbias.
typedef struct {
  int64_t copies, bias_sums, end;
} workspace_layout;

// For a bias gradient that no task sums. The workspace must stay in proportion to the plan's
// threads.
static cvk_target target_for_bias(const cvk_plan *plan) {
  cvk_target target = plan->target;
  target.threads = plan->cost.threads;
  return target;
}

static workspace_layout lay_out_workspace(const cvk_plan *plan) {
  workspace_layout at;
  at.copies = at.bias_sums = at.end = plan->cost.threads * plan->work.scratch_bytes;
  if (plan->pass == CVK_BACKWARD_WEIGHTS) {
    const int64_t copies = plan->work.k_splits - 1;
    const cvk_y_matrix dy = cvk_y_of(&plan->layer);
    const cvk_target target = target_for_bias(plan);
    const int64_t apart = cvk_sum_rows_scratch_bytes(&target, dy.pixels, dy.channels);
    at.bias_sums += copies * cvk_weight_bytes(&plan->layer.shape);
    at.end = at.bias_sums + (plan->work.sums_dy ? copies * dy.channels * CVK_FLOAT_BYTES : apart);
  }
  return at;
}

// With room to start on a cache line.
static size_t workspace_bytes(workspace_layout layout) {
  return layout.end ? (size_t)layout.end + CVK_LINE_BYTES : 0;
}

size_t cvk_plan_workspace_size(const cvk_plan *plan) {
  return plan ? workspace_bytes(lay_out_workspace(plan)) : 0;
}

typedef struct {
  const cvk_plan *plan;
  cvk_task task;  // the fields that all tasks share
  char *scratch;
  float *copies, *bias_sums;
} plan_call;

// Fills in task `index` of the whole plan, and returns its method. Most plans have one subproblem.
// Several take alternate tasks, so that the phases of dx read the same pixels of dy together.
static const cvk_method *fill_in_task(const cvk_plan *plan, int64_t index, int worker,
                                      cvk_task *task) {
  const cvk_subproblem *sub = &plan->subproblems[index % plan->subproblem_count];
  task->shape = &sub->shape;
  task->work = &sub->schedule.work;
  task->blocking = sub->schedule.blocking;
  task->isa = plan->target.isa;
  task->index = index / plan->subproblem_count;
  task->packed = plan->weights->packed ? plan->weights->packed + sub->packed_offset : NULL;
  task->watch = plan->watches ? plan->watches + worker : NULL;
  return sub->method;
}

static void run_watched(void (*function)(const cvk_task *), cvk_activity activity, cvk_task *task) {
  cvk_start_watch(task->watch, activity);
  function(task);
  cvk_switch_activity(task->watch, activity);
}

static void run_pack_task(const void *context, int64_t index, int worker) {
  const plan_call *call = context;
  cvk_task task = call->task;
  const cvk_method *method = fill_in_task(call->plan, index, worker, &task);
  task.scratch = call->scratch + worker * call->plan->work.pack_scratch_bytes;
  if (task.index < task.work->pack_tasks) run_watched(method->pack, CVK_PACKING, &task);
}

static void finish_packing(const plan_call *call, int64_t subproblem) {
  cvk_task task = call->task;
  const cvk_method *method = fill_in_task(call->plan, subproblem, 0, &task);
  if (method->finish_packing) run_watched(method->finish_packing, CVK_PACKING, &task);
}

static void run_plan_task(const void *context, int64_t index, int worker) {
  const plan_call *call = context;
  const cvk_plan *plan = call->plan;
  cvk_task task = call->task;
  const cvk_method *method = fill_in_task(plan, index, worker, &task);
  task.k_split = task.index / plan->work.tasks;
  task.index %= plan->work.tasks;
  if (task.k_split > 0) {
    const int64_t copy = task.k_split - 1;
    task.result.data = call->copies + copy * cvk_weight_count(task.shape);
    if (task.dbias) task.dbias = call->bias_sums + copy * cvk_y_of(&plan->layer).channels;
  }
  if (call->scratch) task.scratch = call->scratch + worker * plan->work.scratch_bytes;
  if (task.index < task.work->tasks) run_watched(method->run, CVK_PRODUCTS, &task);
}

// Adds up the copies of split-k, and sums dy into dbias if that is wanted and the tasks have not.
static void finish_gradient(const plan_call *call, float *dbias) {
  const cvk_plan *plan = call->plan;
  const cvk_task *task = &call->task;
  const cvk_y_matrix y = cvk_y_of(&plan->layer);
  const int64_t copies = plan->work.k_splits - 1, weights = cvk_weight_count(&plan->layer.shape);
  if (copies > 0)
    cvk_add_copies(&plan->target, call->copies, copies, 1, weights, task->result.data, 0);
  if (copies > 0 && task->dbias)
    cvk_add_copies(&plan->target, call->bias_sums, copies, 1, y.channels, dbias, 0);
  if (dbias && !task->dbias) {
    const float *dy = plan->layer.transposed ? task->source : task->dy;
    const cvk_target target = target_for_bias(plan);
    cvk_sum_rows(&target, &(cvk_summands){dy, y.pixels, y.channels, .pitch = y.pitch}, dbias,
                 call->bias_sums);
  }
}

// `dbias` is for a weight gradient, and may be NULL.
static cvk_status run_plan(const cvk_plan *plan, cvk_task task, float *dbias, void *workspace) {
  const workspace_layout layout = lay_out_workspace(plan);
  const size_t bytes = workspace_bytes(layout);
  void *own = NULL;
  if (!workspace && bytes > 0) {
    workspace = own = cvk_allocate(&plan->target.host, bytes);
    if (!own) return cvk_fail(CVK_NO_MEMORY, "no memory for a workspace of %zu bytes", bytes);
  }
  plan_call call = {.plan = plan, .task = task};
  if (bytes > 0) {
    call.scratch = cvk_align(workspace);
    call.copies = (float *)(call.scratch + layout.copies);
    call.bias_sums = (float *)(call.scratch + layout.bias_sums);
  }
  if (plan->work.sums_dy) call.task.dbias = dbias;

  const int64_t tasks = plan->subproblem_count * plan->work.tasks * plan->work.k_splits;
  cvk_parallel_for(&plan->target.host, plan->cost.threads, tasks, run_plan_task, &call);
  if (plan->pass == CVK_BACKWARD_WEIGHTS) finish_gradient(&call, dbias);
  cvk_free(&plan->target.host, own);
  return CVK_OK;
}

static const char *const pass_names[] = {"CVK_FORWARD", "CVK_BACKWARD_DATA",
                                         "CVK_BACKWARD_WEIGHTS"};

static cvk_status check_plan(const cvk_plan *plan, cvk_pass pass) {
  if (!plan) return cvk_fail(CVK_INVALID, "plan is NULL");
  if (plan->pass != pass)
    return cvk_fail(CVK_INVALID, "the plan's pass is %s, and this call needs %s",
                    pass_names[plan->pass], pass_names[pass]);
  if (pass != CVK_BACKWARD_WEIGHTS && !plan->weights->packed)
    return cvk_fail(CVK_INVALID, "the plan has no weights yet; call cvk_plan_set_weights first");
  return CVK_OK;
}

static cvk_status check_activations(const cvk_plan *plan, const char *name, const void *data) {
  if (data || plan->layer.shape.batch == 0) return CVK_OK;
  return cvk_fail(CVK_INVALID, "%s is NULL", name);
}

// The most threads that pack. Their scratch stays with the weights, so where those are set only
// once, one thread will do.
static int64_t most_packers(const cvk_plan *plan) {
  if (plan->work.pack_scratch_bytes > 0 && !plan->target.training) return 1;
  return cvk_clamp(plan->subproblem_count * plan->work.pack_tasks, 1, plan->target.host.threads);
}

// The packed weights, the bias, a line of zeros that a last vector may read, and that scratch.
static int64_t pack_scratch_offset(const cvk_plan *plan) {
  const int64_t bias_bytes = cvk_y_of(&plan->layer).channels * CVK_FLOAT_BYTES;
  return plan->work.packed_bytes + cvk_round_up(bias_bytes, CVK_LINE_BYTES) + CVK_LINE_BYTES;
}

size_t cvk_packed_bytes(const cvk_plan *plan) {
  return (size_t)(pack_scratch_offset(plan) + most_packers(plan) * plan->work.pack_scratch_bytes);
}

static float *packed_bias(const cvk_plan *plan) {
  return (float *)(plan->weights->packed + plan->work.packed_bytes);
}

// The tensor that a forward or backward-data pass writes.
static cvk_output output_of_pass(const cvk_plan *plan, void *data) {
  const cvk_shape *s = &plan->layer.shape;
  return (cvk_output){data,
                      .pitch = cvk_plain_pass(plan) == CVK_FORWARD ? s->out_pitch : s->in_pitch};
}

cvk_status cvk_plan_set_weights(cvk_plan *plan, const void *w, const void *bias) {
  if (!plan) return cvk_fail(CVK_INVALID, "plan is NULL");
  if (plan->pass == CVK_BACKWARD_WEIGHTS)
    return cvk_fail(CVK_INVALID, "the plan's pass is CVK_BACKWARD_WEIGHTS, which takes no weights");
  if (!w) return cvk_fail(CVK_INVALID, "w is NULL");

  const int64_t channels = cvk_y_of(&plan->layer).channels;
  cvk_weights *weights = plan->weights;
  if (!weights->packed) weights->packed = cvk_allocate(&plan->target.host, cvk_packed_bytes(plan));
  if (!weights->packed)
    return cvk_fail(CVK_NO_MEMORY, "no memory for %zu bytes of weights", cvk_packed_bytes(plan));
  memset(packed_bias(plan) + channels, 0, CVK_LINE_BYTES);
  weights->has_bias = bias && plan->pass == CVK_FORWARD;
  if (weights->has_bias) memcpy(packed_bias(plan), bias, (size_t)channels * sizeof(float));

  const plan_call call = {
      .plan = plan, .task = {.source = w}, .scratch = weights->packed + pack_scratch_offset(plan)};
  const bool worth_threads =
      cvk_threads_worthwhile(2, cvk_l3_cycles(&plan->target, (double)plan->work.packed_bytes)) > 1;
  cvk_parallel_for(&plan->target.host,
                   worth_threads ? (int)cvk_min(plan->cost.threads, most_packers(plan)) : 1,
                   plan->subproblem_count * plan->work.pack_tasks, run_pack_task, &call);
  for (int64_t i = 0; i < plan->subproblem_count; i++) finish_packing(&call, i);
  return CVK_OK;
}

cvk_status cvk_plan_set_slopes(cvk_plan *plan, const void *slopes) {
  if (!plan || !slopes) return cvk_fail(CVK_INVALID, "%s is NULL", plan ? "slopes" : "plan");
  if (plan->pass != CVK_FORWARD || plan->layer.activation != CVK_PRELU)
    return cvk_fail(CVK_INVALID, "only a forward plan whose activation is CVK_PRELU takes slopes");
  const size_t bytes = (size_t)cvk_y_of(&plan->layer).channels * sizeof(float);
  cvk_weights *weights = plan->weights;
  if (!weights->slopes) weights->slopes = cvk_allocate(&plan->target.host, bytes);
  if (!weights->slopes) return cvk_fail(CVK_NO_MEMORY, "no memory for %zu bytes of slopes", bytes);
  memcpy(weights->slopes, slopes, bytes);
  return CVK_OK;
}

static bool tasks_activate(const cvk_plan *plan) {
  for (int64_t i = 0; i < plan->subproblem_count; i++)
    if (!plan->subproblems[i].method->activates) return false;
  return true;
}

enum { ACTIVATED_AT_ONCE = 1024 };  // pixels

static void run_activation_task(const void *context, int64_t index, int worker) {
  (void)worker;
  const cvk_activator *a = context;
  const cvk_activation_block *y = &a->whole;
  const cvk_range pixels = cvk_block(y->rows, ACTIVATED_AT_ONCE, index);
  cvk_activate_part(a, y->out + pixels.begin * y->out_pitch, cvk_length(pixels), y->out_pitch,
                    y->columns);
}

static cvk_status run_forward(const cvk_plan *plan, const void *x, const void *residual, void *y,
                              void *workspace) {
  CVK_TRY(check_activations(plan, "x", x));
  CVK_TRY(check_activations(plan, "y", y));
  const cvk_layer *layer = &plan->layer;
  const bool has_slopes = layer->activation == CVK_PRELU;
  if (has_slopes && !plan->weights->slopes)
    return cvk_fail(CVK_INVALID, "the plan has no slopes yet; call cvk_plan_set_slopes first");
  const cvk_y_matrix all = cvk_y_of(layer);
  const cvk_activator activator = {plan->target.isa,
                                   {.function = layer->activation,
                                    .negative_slope = layer->negative_slope,
                                    .slopes = has_slopes ? plan->weights->slopes : NULL,
                                    .rows = all.pixels,
                                    .columns = all.channels,
                                    .addend = layer->residual_last ? residual : NULL,
                                    .addend_pitch = layer->residual_pitch,
                                    .out = y,
                                    .out_pitch = all.pitch}};
  const bool activates = layer->activation != CVK_NO_ACTIVATION || activator.whole.addend;
  cvk_task task = {.source = x, .result = output_of_pass(plan, y)};
  task.result.epilogue = (cvk_epilogue){
      .bias = plan->weights->has_bias ? packed_bias(plan) : NULL,
      .addend = layer->residual_last ? NULL : residual,
      .addend_pitch = layer->residual_pitch,
      .addend_scale = 1,
      .clamps = layer->clamp_min > -HUGE_VALF || layer->clamp_max < HUGE_VALF,
      .min = layer->clamp_min,
      .max = layer->clamp_max,
      .activator = activates && tasks_activate(plan) ? &activator : NULL,
  };
  CVK_TRY(run_plan(plan, task, NULL, workspace));
  if (activates && !task.result.epilogue.activator)
    cvk_parallel_for(&plan->target.host, plan->cost.threads,
                     cvk_ceil_div(all.pixels, ACTIVATED_AT_ONCE), run_activation_task, &activator);
  return CVK_OK;
}

cvk_status cvk_conv_forward(const cvk_plan *plan, const void *x, void *y, void *workspace) {
  CVK_TRY(check_plan(plan, CVK_FORWARD));
  return run_forward(plan, x, NULL, y, workspace);
}

cvk_status cvk_conv_forward_residual(const cvk_plan *plan, const void *x, const void *residual,
                                     void *y, void *workspace) {
  CVK_TRY(check_plan(plan, CVK_FORWARD));
  CVK_TRY(check_activations(plan, "residual", residual));
  const int64_t residual_pitch = plan->layer.residual_pitch;
  const int64_t y_pitch = cvk_y_of(&plan->layer).pitch;
  if (residual && residual == y && plan->layer.residual_last)
    return cvk_fail(CVK_INVALID,
                    "under residual_last the residual may not be y, which holds the sums");
  if (residual && residual == y && residual_pitch != y_pitch)
    return cvk_fail(CVK_INVALID,
                    "the residual is y itself, so residual_pixel_stride (%" PRId64
                    ") must equal y_pixel_stride (%" PRId64 ")",
                    residual_pitch, y_pitch);
  return run_forward(plan, x, residual, y, workspace);
}

cvk_status cvk_conv_backward_data(const cvk_plan *plan, const void *dy, void *dx, void *workspace) {
  CVK_TRY(check_plan(plan, CVK_BACKWARD_DATA));
  CVK_TRY(check_activations(plan, "dy", dy));
  CVK_TRY(check_activations(plan, "dx", dx));
  const cvk_task task = {.source = dy, .result = output_of_pass(plan, dx)};
  return run_plan(plan, task, NULL, workspace);
}

cvk_status cvk_conv_backward_weights(const cvk_plan *plan, const void *x, const void *dy, void *dw,
                                     void *dbias, void *workspace) {
  CVK_TRY(check_plan(plan, CVK_BACKWARD_WEIGHTS));
  CVK_TRY(check_activations(plan, "x", x));
  CVK_TRY(check_activations(plan, "dy", dy));
  if (!dw) return cvk_fail(CVK_INVALID, "dw is NULL");
  const cvk_layer *layer = &plan->layer;
  if (layer->shape.batch == 0) {
    memset(dw, 0, (size_t)cvk_weight_bytes(&layer->shape));
    if (dbias) memset(dbias, 0, (size_t)cvk_y_of(layer).channels * sizeof(float));
    return CVK_OK;
  }
  const bool swap = layer->transposed;
  const cvk_task task = {.source = swap ? dy : x, .dy = swap ? x : dy, .result.data = dw};
  return run_plan(plan, task, dbias, workspace);
}
