// Running a plan: check the arguments, lay out the workspace, and hand the tasks to the threads.
#include <inttypes.h>
#include <string.h>

#include "conv/plan.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/threads.h"
#include "gemm/sum.h"

// The workspace, in floats from its first cache line: each thread's scratch, then, for a weight
// gradient, a copy of dw for every part but the first, and the partial sums of dbias.
typedef struct {
  int64_t copies, bias_sums, end;
} workspace_layout;

// In a transposed layer the caller's dy is the plain convolution's x, which no strategy sums.
static bool tasks_sum_dy(const cvk_plan *plan) {
  return plan->stage_count > 0 && plan->stages[0].schedule.sums_dy && !plan->layer.transposed;
}

static workspace_layout lay_out_workspace(const cvk_plan *plan) {
  workspace_layout layout;
  layout.copies = layout.bias_sums = layout.end = plan->cost.threads * plan->scratch_floats;
  if (plan->pass == CVK_BACKWARD_WEIGHTS) {
    layout.bias_sums += (plan->parts - 1) * cvk_weight_count(&plan->layer.shape);
    const cvk_y_matrix dy = cvk_y_of(&plan->layer);
    layout.end =
        layout.bias_sums +
        (tasks_sum_dy(plan) ? (plan->parts - 1) * dy.channels
                            : cvk_sum_rows_scratch_floats(&plan->target, dy.pixels, dy.channels));
  }
  return layout;
}

// With room to start on a cache line.
static size_t workspace_bytes(workspace_layout layout) {
  return layout.end ? (size_t)layout.end * sizeof(float) + CVK_LINE_BYTES : 0;
}

size_t cvk_plan_workspace_size(const cvk_plan *plan) {
  return plan ? workspace_bytes(lay_out_workspace(plan)) : 0;
}

typedef struct {
  const cvk_plan *plan;
  cvk_task task;  // the fields that all tasks share
  float *workspace, *copies, *bias_sums;
} plan_call;

// The stages take turns, so that the phases of a gradient pass over a region of dy together.
static cvk_task task_of_stage(const plan_call *call, int64_t index, int worker,
                              const cvk_stage **stage) {
  const cvk_plan *plan = call->plan;
  *stage = &plan->stages[index % plan->stage_count];
  cvk_task task = call->task;
  task.shape = &(*stage)->shape;
  task.schedule = &(*stage)->schedule;
  task.isa = plan->target.isa;
  task.index = index / plan->stage_count;
  task.watch = plan->watches ? plan->watches + worker : NULL;
  return task;
}

static void run_watched(void (*function)(const cvk_task *), cvk_activity activity, cvk_task *task) {
  cvk_start_watch(task->watch, activity);
  function(task);
  cvk_turn_to(task->watch, activity);
}

static void run_pack_task(const void *context, int64_t index, int worker) {
  const cvk_stage *stage;
  cvk_task task = task_of_stage(context, index, worker, &stage);
  task.result += stage->packed_offset;
  if (task.index < stage->schedule.pack_tasks) run_watched(stage->method->pack, CVK_PACKING, &task);
}

static void finish_packing(const plan_call *call, int64_t index) {
  const cvk_stage *stage;
  cvk_task task = task_of_stage(call, index, 0, &stage);
  task.result += stage->packed_offset;
  void (*finish)(const cvk_task *) = call->plan->choice.strategy->finish_packing;
  if (finish && stage->method->pack) run_watched(finish, CVK_PACKING, &task);
}

static void run_plan_task(const void *context, int64_t index, int worker) {
  const plan_call *call = context;
  const cvk_plan *plan = call->plan;
  const cvk_stage *stage;
  cvk_task task = task_of_stage(call, index, worker, &stage);
  task.part = task.index / plan->most_tasks;
  task.index %= plan->most_tasks;
  task.operand += stage->packed_offset;
  if (task.part > 0) task.result = call->copies + (task.part - 1) * cvk_weight_count(task.shape);
  if (task.part > 0 && task.dbias)
    task.dbias = call->bias_sums + (task.part - 1) * cvk_y_of(&plan->layer).channels;
  if (plan->scratch_floats > 0) task.scratch = call->workspace + worker * plan->scratch_floats;
  if (task.index < stage->schedule.tasks) run_watched(stage->method->run, CVK_PRODUCTS, &task);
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
    call.workspace = cvk_align(workspace);
    call.copies = call.workspace + layout.copies;
    call.bias_sums = call.workspace + layout.bias_sums;
  }
  if (tasks_sum_dy(plan)) call.task.dbias = dbias;

  const int64_t tasks = plan->stage_count * plan->most_tasks * plan->parts;
  const int64_t copies = plan->parts - 1;
  cvk_parallel_for(&plan->target.host, plan->cost.threads, tasks, run_plan_task, &call);
  if (copies > 0)
    cvk_add_copies(&plan->target, call.copies, copies, 1, cvk_weight_count(&plan->layer.shape),
                   task.result, 0);
  if (copies > 0 && call.task.dbias)
    cvk_add_copies(&plan->target, call.bias_sums, copies, 1, cvk_y_of(&plan->layer).channels, dbias,
                   0);
  if (dbias && !call.task.dbias) {
    const cvk_y_matrix y = cvk_y_of(&plan->layer);
    const cvk_summands dy = {.data = plan->layer.transposed ? task.source : task.operand,
                             .rows = y.pixels,
                             .columns = y.channels,
                             .pitch = y.pitch};
    cvk_sum_rows(&plan->target, &dy, dbias, call.bias_sums);
  }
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

// The stages' weights, the bias, and a line of zeros that a last vector may read.
size_t cvk_packed_bytes(const cvk_plan *plan) {
  const int64_t floats = plan->packed_floats + cvk_y_of(&plan->layer).channels + CVK_LINE_FLOATS;
  return (size_t)floats * sizeof(float);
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
  memset(weights->packed + plan->packed_floats + channels, 0, CVK_LINE_BYTES);
  weights->has_bias = bias && plan->pass == CVK_FORWARD;
  if (weights->has_bias)
    memcpy(weights->packed + plan->packed_floats, bias, (size_t)channels * sizeof(float));

  const plan_call call = {.plan = plan, .task = {.source = w, .result = weights->packed}};
  const bool worth_threads =
      cvk_threads_worthwhile(2, (double)plan->packed_floats / CVK_L3_FLOATS_PER_CYCLE) > 1;
  cvk_parallel_for(&plan->target.host, worth_threads ? plan->cost.threads : 1,
                   plan->stage_count * plan->most_pack_tasks, run_pack_task, &call);
  for (int64_t i = 0; i < plan->stage_count; i++) finish_packing(&call, i);
  return CVK_OK;
}

static cvk_status run_forward(const cvk_plan *plan, const void *x, const void *residual, void *y,
                              void *workspace) {
  CVK_TRY(check_activations(plan, "x", x));
  CVK_TRY(check_activations(plan, "y", y));
  const cvk_layer *layer = &plan->layer;
  const cvk_fusion fusion = {
      .bias = plan->weights->has_bias ? plan->weights->packed + plan->packed_floats : NULL,
      .residual = residual,
      .clamps = layer->clamp_min > -HUGE_VALF || layer->clamp_max < HUGE_VALF,
      .min = layer->clamp_min,
      .max = layer->clamp_max,
  };
  const cvk_task task = {
      .source = x, .operand = plan->weights->packed, .result = y, .fusion = fusion};
  return run_plan(plan, task, NULL, workspace);
}

cvk_status cvk_conv_forward(const cvk_plan *plan, const void *x, void *y, void *workspace) {
  CVK_TRY(check_plan(plan, CVK_FORWARD));
  return run_forward(plan, x, NULL, y, workspace);
}

cvk_status cvk_conv_forward_residual(const cvk_plan *plan, const void *x, const void *residual,
                                     void *y, void *workspace) {
  CVK_TRY(check_plan(plan, CVK_FORWARD));
  CVK_TRY(check_activations(plan, "residual", residual));
  const int64_t residual_pitch = plan->layer.shape.residual_pitch;
  const int64_t y_pitch = cvk_y_of(&plan->layer).pitch;
  if (residual && residual == y && residual_pitch != y_pitch)
    return cvk_fail(CVK_INVALID,
                    "the residual is y itself, so residual_pixel_stride (%" PRId64
                    ") "
                    "must equal y_pixel_stride (%" PRId64 ")",
                    residual_pitch, y_pitch);
  return run_forward(plan, x, residual, y, workspace);
}

cvk_status cvk_conv_backward_data(const cvk_plan *plan, const void *dy, void *dx, void *workspace) {
  CVK_TRY(check_plan(plan, CVK_BACKWARD_DATA));
  CVK_TRY(check_activations(plan, "dy", dy));
  CVK_TRY(check_activations(plan, "dx", dx));
  const cvk_fusion none = {.min = -HUGE_VALF, .max = HUGE_VALF};
  const cvk_task task = {
      .source = dy, .operand = plan->weights->packed, .result = dx, .fusion = none};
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
    memset(dw, 0, (size_t)cvk_weight_count(&layer->shape) * sizeof(float));
    if (dbias) memset(dbias, 0, (size_t)cvk_y_of(layer).channels * sizeof(float));
    return CVK_OK;
  }
  const bool swap = layer->transposed;
  const cvk_task task = {.source = swap ? dy : x, .operand = swap ? x : dy, .result = dw};
  return run_plan(plan, task, dbias, workspace);
}
