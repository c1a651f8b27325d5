// The inside of a plan: conv/plan.c owns it, conv/planner/choose.c and conv/subproblems.c fill it
// in, and conv/run.c runs it.
#pragma once

#include "conv/inspect.h"
#include "conv/layer.h"
#include "core/strategy.h"

// One method applied to one shape. Most passes are a single subproblem, but a strided dx has one
// for each phase (conv/phases.h). They write different pixels, so all their tasks run in one loop.
typedef struct {
  const cvk_method *method;
  cvk_shape shape;
  cvk_schedule schedule;
  int64_t packed_offset;  // of its weights among the plan's, in bytes
} cvk_subproblem;

// Resized plans share one of these, and the last to go frees it.
typedef struct {
  _Atomic int64_t owners;
  char *packed;  // the weights of all subproblems, then room for the bias; NULL until they are set
  bool has_bias;
  float *slopes;  // of a PReLU, or NULL
} cvk_weights;

struct cvk_plan {
  cvk_layer layer;
  cvk_pass pass;  // as the caller named it
  cvk_target target;
  int64_t workspace_limit;

  cvk_choice choice;
  cvk_choice_name choice_name;
  cvk_decision decision;
  cvk_cost cost;

  cvk_subproblem *subproblems;
  int64_t subproblem_count;
  cvk_division work;  // the packed bytes of them all, spare ones too; and the most of the rest
  cvk_weights *weights;

  cvk_stopwatch *watches;  // one for each thread, or NULL
};

// The pass of the plain convolution that does the plan's job. Transposing a layer swaps x with y,
// and so the forward pass with backward-data.
static inline cvk_pass cvk_plain_pass(const cvk_plan *plan) {
  if (!plan->layer.transposed || plan->pass == CVK_BACKWARD_WEIGHTS) return plan->pass;
  return plan->pass == CVK_FORWARD ? CVK_BACKWARD_DATA : CVK_FORWARD;
}

// What choices are ranked by: one call, with the packing if the weights change for each.
static inline double cvk_ranked_cycles(const cvk_plan *plan) {
  const double cycles = plan->cost.cycles + (plan->target.training ? plan->cost.pack_cycles : 0);
  return plan->choice.arithmetic == CVK_FP32 ? cycles : CVK_LEAST_GAIN * cycles;
}

// The caller's y and dy, as a matrix with a row for each pixel.
typedef struct {
  int64_t pixels, channels, pitch;
} cvk_y_matrix;

static inline cvk_y_matrix cvk_y_of(const cvk_layer *layer) {
  const cvk_shape *s = &layer->shape;
  if (layer->transposed)
    return (cvk_y_matrix){cvk_in_pixels(s), s->groups * s->in_channels, s->in_pitch};
  return (cvk_y_matrix){cvk_out_pixels(s), s->groups * s->out_channels, s->out_pitch};
}

// Allocates a plan for `layer` that has no choice yet, and the pass and options of `like`. It gets
// weights of its own unless it is given `shared` ones.
cvk_status cvk_new_plan(const cvk_plan *like, const cvk_layer *layer, cvk_weights *shared,
                        cvk_plan **plan);

// conv/run.c. The size of the block at weights->packed.
size_t cvk_packed_bytes(const cvk_plan *plan);

// conv/subproblems.c. A choice that can serve the plan may be taken, again and again. If `original`
// is not NULL, the subproblems keep to its packed weights.
int64_t cvk_most_subproblems(const cvk_plan *plan);
bool cvk_can_serve(const cvk_plan *plan, cvk_choice choice, cvk_reason *needs);
void cvk_take_choice(cvk_plan *plan, cvk_choice choice, const cvk_plan *original);

// conv/planner/choose.c. Decides, and takes that choice.
cvk_status cvk_choose(cvk_plan *plan, const cvk_options *options);
cvk_status cvk_check_budgets(const cvk_plan *plan, double error_limit);

// conv/planner/measure.c. Times the eligible candidates, and may replace *best, the cost model's.
cvk_status cvk_measure(cvk_plan *plan, double seconds, const cvk_candidate **best);
