// What one choice makes of a layer: its subproblems, with their schedules, and their cost together.
#include "conv/phases.h"
#include "conv/plan.h"
#include "core/threads.h"
#include "gemm/microkernel.h"

CVK_BEGIN_PLANNING

// An empty batch, or a phase that a tiny image lacks, has no tasks. It packs its weights all the
// same, as for one output, since a resized plan may need them.
static void plan_without_outputs(const cvk_request *request, cvk_subproblem *sub) {
  cvk_shape *s = &sub->shape;
  const bool has_images = s->batch > 0;
  s->batch = cvk_max(1, s->batch);
  for (int a = 0; a < CVK_AXES; a++) s->axes[a].output = cvk_max(1, s->axes[a].output);
  sub->method->plan(request, &sub->schedule);
  cvk_estimate *cost = &sub->schedule.cost;
  sub->schedule.work.tasks = sub->schedule.work.scratch_bytes = 0;
  cost->flops = cost->transform_flops = cost->reread_bytes = 0;
  if (has_images) cost->cycles = 0;  // else they stay, so that the choice is that for one image
}

static void add_subproblem(cvk_plan *plan, const cvk_method *method, const cvk_shape *shape,
                           const cvk_plan *original) {
  const int64_t index = plan->subproblem_count;
  cvk_subproblem *sub = &plan->subproblems[index];
  *sub = (cvk_subproblem){.method = method, .shape = *shape, .schedule.work.k_splits = 1};
  const cvk_request request = {&sub->shape,
                               &plan->target,
                               plan->choice.strategy->kind,
                               plan->choice.variant,
                               plan->choice.arithmetic,
                               .packed_as = original && method->pack
                                                ? original->subproblems[index].schedule.blocking
                                                : NULL};
  if (cvk_out_pixels(shape) > 0)
    method->plan(&request, &sub->schedule);
  else if (method->pack)
    plan_without_outputs(&request, sub);
  if (sub->schedule.work.tasks > 0 || method->pack) plan->subproblem_count++;
}

static void list_subproblems(cvk_plan *plan, const cvk_plan *original) {
  const cvk_strategy *strategy = plan->choice.strategy;
  const cvk_shape *layer = &plan->layer.shape;
  const cvk_method *const methods[] = {strategy->forward, strategy->backward_data,
                                       strategy->backward_weights};
  const cvk_method *method = methods[cvk_plain_pass(plan)];
  plan->subproblem_count = 0;
  if (method) {
    add_subproblem(plan, method, layer, original);
    return;
  }
  if (!strategy->forward) __builtin_unreachable();  // every strategy has one
  for (int64_t i = 0, count = cvk_phase_count(layer); i < count; i++) {
    const cvk_shape phase = cvk_phase(layer, i);
    add_subproblem(plan, strategy->forward, &phase, original);
  }
  add_subproblem(plan, &cvk_fill_gaps, layer, original);
}

int64_t cvk_most_subproblems(const cvk_plan *plan) {
  return cvk_plain_pass(plan) == CVK_BACKWARD_DATA ? cvk_phase_count(&plan->layer.shape) + 1 : 1;
}

static void add_up_work(cvk_plan *plan) {
  cvk_division all = {.k_splits = 1};
  for (int64_t i = 0; i < plan->subproblem_count; i++) {
    const cvk_division *work = &plan->subproblems[i].schedule.work;
    plan->subproblems[i].packed_offset = all.packed_bytes;
    all.packed_bytes += cvk_round_up(work->packed_bytes + work->spare_bytes, CVK_LINE_BYTES);
    all.scratch_bytes =
        cvk_max(all.scratch_bytes, cvk_round_up(work->scratch_bytes, CVK_LINE_BYTES));
    all.pack_scratch_bytes =
        cvk_max(all.pack_scratch_bytes, cvk_round_up(work->pack_scratch_bytes, CVK_LINE_BYTES));
    all.tasks = cvk_max(all.tasks, work->tasks);
    all.pack_tasks = cvk_max(all.pack_tasks, work->pack_tasks);
    all.k_splits = cvk_max(all.k_splits, work->k_splits);
    // In a transposed layer the caller's dy is the plain convolution's x, which no method sums.
    all.sums_dy = work->sums_dy && !plan->layer.transposed;
  }
  plan->work = all;
}

// The bytes of x and y that the pass touches. A stride may skip some of x.
static double activation_bytes(const cvk_plan *plan) {
  const cvk_shape *s = &plan->layer.shape;
  double x = cvk_in_bytes(s);
  for (int a = 0; a < CVK_AXES && cvk_plain_pass(plan) != CVK_BACKWARD_DATA; a++)
    x *= fmin(1, (double)s->axes[a].output * (double)s->axes[a].kernel / (double)s->axes[a].input);
  return x + cvk_out_bytes(s);
}

static void add_up_costs(cvk_plan *plan) {
  const double dw_bytes = (double)cvk_weight_bytes(&plan->layer.shape);
  cvk_cost cost = {0};
  double weight_bytes = plan->pass == CVK_BACKWARD_WEIGHTS ? dw_bytes : 0, reread_bytes = 0;
  int64_t pack_tasks = 0;
  for (int64_t i = 0; i < plan->subproblem_count; i++) {
    const cvk_division *work = &plan->subproblems[i].schedule.work;
    const cvk_estimate *own = &plan->subproblems[i].schedule.cost;
    cost.tasks += work->tasks * work->k_splits, pack_tasks += work->pack_tasks;
    cost.flops += own->flops, cost.cycles += own->cycles, cost.pack_cycles += own->pack_cycles;
    cost.transform_flops += own->transform_flops;
    cost.idle_flops += own->idle_fraction * (own->flops - own->transform_flops);
    cost.error = fmax(cost.error, own->error);
    weight_bytes += (double)work->packed_bytes, reread_bytes += own->reread_bytes;
  }
  cost.cycles += cvk_l3_cycles(&plan->target, cvk_split_k_bytes(plan->work.k_splits, dw_bytes));
  cost.cycles = cvk_parallel_cycles(&plan->target, cost.tasks, cost.cycles);
  cost.pack_cycles = cvk_parallel_cycles(&plan->target, pack_tasks, cost.pack_cycles);
  cost.threads = cost.tasks > 1 ? plan->target.threads : 1;
  cost.tensor_bytes = activation_bytes(plan) + weight_bytes;
  const double copies_out_and_back = 2 * (double)(plan->work.k_splits - 1) * dw_bytes;
  cost.traffic_bytes = cost.tensor_bytes + (reread_bytes + copies_out_and_back);
  plan->cost = cost;
}

bool cvk_can_serve(const cvk_plan *plan, cvk_choice choice, cvk_reason *needs) {
  const cvk_strategy *strategy = choice.strategy;
  if (!cvk_allows(&plan->target, choice.arithmetic))
    return cvk_decline(needs, "an error_limit of at least %g",
                       cvk_arithmetics[choice.arithmetic].least_limit);
  if (choice.arithmetic != CVK_FP32 && !cvk_has_arithmetic(&plan->target, choice.arithmetic))
    return cvk_decline(needs, "a CPU on which %s is faster than fp32, and this one's %s is not",
                       cvk_arithmetics[choice.arithmetic].name, cvk_isa_label(plan->target.isa));
  if (plan->pass == CVK_BACKWARD_WEIGHTS && !strategy->backward_weights)
    return cvk_decline(needs, "a pass other than the weight gradient");
  return !strategy->accepts ||
         strategy->accepts(&plan->layer.shape, cvk_plain_pass(plan), &plan->target, needs);
}

void cvk_take_choice(cvk_plan *plan, cvk_choice choice, const cvk_plan *original) {
  plan->choice = choice, plan->choice_name = cvk_name_choice(choice);
  list_subproblems(plan, original);
  add_up_work(plan);
  add_up_costs(plan);
}

CVK_END_PLANNING
