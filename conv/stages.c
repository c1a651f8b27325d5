// What one choice makes of a layer: its stages, with their schedules, and their cost together.
#include "conv/phases.h"
#include "conv/plan.h"
#include "core/threads.h"

// An empty batch, or a phase that a tiny image lacks, has no tasks. It packs its weights all the
// same, as for one output, since a resized plan may need them.
static void plan_idle_stage(const cvk_target *target, cvk_stage *stage) {
  cvk_shape *s = &stage->shape;
  const bool has_images = s->batch > 0;
  s->batch = cvk_max(1, s->batch);
  for (int a = 0; a < CVK_AXES; a++) s->axes[a].output = cvk_max(1, s->axes[a].output);
  stage->method->plan(s, target, &stage->schedule);
  cvk_schedule *idle = &stage->schedule;
  idle->tasks = idle->scratch_floats = 0;
  idle->flops = idle->transform_flops = idle->reread_floats = 0;
  if (has_images) idle->cycles = 0;  // else they stay, so that the choice is that for one image
}

static void add_stage(cvk_plan *plan, const cvk_method *method, const cvk_shape *shape,
                      const cvk_plan *original) {
  const int64_t index = plan->stage_count;
  cvk_stage *stage = &plan->stages[index];
  *stage = (cvk_stage){
      .method = method,
      .shape = *shape,
      .schedule = {
          .parts = 1, .kind = plan->choice.strategy->kind, .variant = plan->choice.variant}};
  if (original && method->pack) stage->schedule.packed_as = &original->stages[index].schedule;
  if (cvk_out_pixels(shape) > 0)
    method->plan(&stage->shape, &plan->target, &stage->schedule);
  else if (method->pack)
    plan_idle_stage(&plan->target, stage);
  stage->schedule.packed_as = NULL;
  if (stage->schedule.tasks > 0 || method->pack) plan->stage_count++;
}

static void list_stages(cvk_plan *plan, const cvk_plan *original) {
  const cvk_strategy *strategy = plan->choice.strategy;
  const cvk_shape *layer = &plan->layer.shape;
  const cvk_method *const methods[] = {strategy->forward, strategy->backward_data,
                                       strategy->backward_weights};
  const cvk_method *method = methods[cvk_plain_pass(plan)];
  plan->stage_count = 0;
  if (method) {
    add_stage(plan, method, layer, original);
    return;
  }
  for (int64_t i = 0, count = cvk_phase_count(layer); i < count; i++) {
    const cvk_shape phase = cvk_phase(layer, i);
    add_stage(plan, strategy->forward, &phase, original);
  }
  add_stage(plan, &cvk_fill_gaps, layer, original);
}

int64_t cvk_most_stages(const cvk_plan *plan) {
  return cvk_plain_pass(plan) == CVK_BACKWARD_DATA ? cvk_phase_count(&plan->layer.shape) + 1 : 1;
}

// The floats of x, y and the weights that the pass touches. A stride may skip some of x.
static double tensor_floats(const cvk_plan *plan) {
  const cvk_shape *s = &plan->layer.shape;
  double x = cvk_in_floats(s);
  for (int a = 0; a < CVK_AXES && cvk_plain_pass(plan) != CVK_BACKWARD_DATA; a++)
    x *= fmin(1, (double)s->axes[a].output * (double)s->axes[a].kernel / (double)s->axes[a].input);
  int64_t weights = plan->pass == CVK_BACKWARD_WEIGHTS ? cvk_weight_count(s) : 0;
  for (int64_t i = 0; i < plan->stage_count; i++) weights += plan->stages[i].schedule.packed_floats;
  return x + cvk_out_floats(s) + (double)weights;
}

// Adds up what the stages need and cost.
static void sum_stages(cvk_plan *plan) {
  cvk_cost cost = {0};
  double reread_floats = 0;
  int64_t pack_tasks = 0;
  plan->most_tasks = plan->most_pack_tasks = plan->scratch_floats = plan->packed_floats = 0;
  plan->parts = 1;
  for (int64_t i = 0; i < plan->stage_count; i++) {
    const cvk_schedule *s = &plan->stages[i].schedule;
    plan->stages[i].packed_offset = plan->packed_floats;
    plan->packed_floats += cvk_round_up(s->packed_floats + s->spare_floats, CVK_LINE_FLOATS);
    plan->scratch_floats =
        cvk_max(plan->scratch_floats, cvk_round_up(s->scratch_floats, CVK_LINE_FLOATS));
    plan->most_tasks = cvk_max(plan->most_tasks, s->tasks);
    plan->most_pack_tasks = cvk_max(plan->most_pack_tasks, s->pack_tasks);
    plan->parts = cvk_max(plan->parts, s->parts);
    cost.tasks += s->tasks * s->parts, pack_tasks += s->pack_tasks;
    cost.flops += s->flops, cost.cycles += s->cycles, cost.pack_cycles += s->pack_cycles;
    cost.transform_flops += s->transform_flops;
    cost.idle_flops += s->idle_share * (s->flops - s->transform_flops);
    cost.error = fmax(cost.error, s->error);
    reread_floats += s->reread_floats;
  }
  const double copy_floats =
      (double)(plan->parts - 1) * (double)cvk_weight_count(&plan->layer.shape);
  cost.cycles += 3 * copy_floats / CVK_L3_FLOATS_PER_CYCLE;
  cost.cycles = cvk_parallel_cycles(&plan->target, cost.tasks, cost.cycles);
  cost.pack_cycles = cvk_parallel_cycles(&plan->target, pack_tasks, cost.pack_cycles);
  cost.threads = cost.tasks > 1 ? plan->target.threads : 1;
  cost.tensor_bytes = sizeof(float) * tensor_floats(plan);
  cost.traffic_bytes = cost.tensor_bytes + sizeof(float) * (reread_floats + 2 * copy_floats);
  plan->cost = cost;
}

bool cvk_can_serve(const cvk_plan *plan, const cvk_strategy *strategy, cvk_reason *needs) {
  if (plan->pass == CVK_BACKWARD_WEIGHTS && !strategy->backward_weights)
    return cvk_decline(needs, "a pass other than the weight gradient");
  return !strategy->accepts ||
         strategy->accepts(&plan->layer.shape, cvk_plain_pass(plan), &plan->target, needs);
}

void cvk_take_choice(cvk_plan *plan, cvk_choice choice, const cvk_plan *original) {
  plan->choice = choice, plan->choice_name = cvk_name_choice(choice);
  list_stages(plan, original);
  sum_stages(plan);
}
