// The life of a plan, and what may be asked of it.
#include "conv/plan.h"

#include <inttypes.h>

#include "core/error.h"
#include "core/memory.h"
#include "core/threads.h"

CVK_BEGIN_PLANNING

// Tiny layers don't pay for threads. A rough count of the work is enough to tell.
static int threads_for(const cvk_shape *s, const cvk_target *target) {
  const double vectors = (double)cvk_ceil_div(s->groups * s->out_channels, target->lanes);
  const double fmas = (double)cvk_out_pixels(s) * vectors * (double)cvk_filter_size(s);
  const double bytes = cvk_in_bytes(s) + cvk_out_bytes(s) + (double)cvk_weight_bytes(s);
  return cvk_threads_worthwhile(target->host.threads,
                                fmas / CVK_FMAS_PER_CYCLE + cvk_l3_cycles(target, bytes));
}

static cvk_status hand_over(cvk_plan *made, cvk_status status, cvk_plan **plan) {
  if (status == CVK_OK)
    *plan = made;
  else
    cvk_plan_destroy(made);
  return status;
}

cvk_status cvk_new_plan(const cvk_plan *like, const cvk_layer *layer, cvk_weights *shared,
                        cvk_plan **plan) {
  const cvk_host *host = &like->target.host;
  cvk_plan *made = cvk_allocate(host, sizeof *made);
  if (!made) return cvk_fail(CVK_NO_MEMORY, "no memory for a plan");
  *made = (cvk_plan){.layer = *layer,
                     .pass = like->pass,
                     .target = like->target,
                     .workspace_limit = like->workspace_limit};
  made->target.threads = threads_for(&layer->shape, &like->target);
  made->subproblems =
      cvk_allocate(host, (size_t)cvk_most_subproblems(made) * sizeof(cvk_subproblem));
  made->weights = shared ? shared : cvk_allocate(host, sizeof(cvk_weights));
  if (made->weights && !shared) *made->weights = (cvk_weights){0};
  if (made->weights) made->weights->owners++;
  const bool whole = made->subproblems && made->weights;
  return hand_over(made, whole ? CVK_OK : cvk_fail(CVK_NO_MEMORY, "no memory for a plan"), plan);
}

cvk_status cvk_plan_create(const cvk_conv_desc *desc, cvk_pass pass, const cvk_options *options,
                           cvk_plan **plan) {
  if (!plan) return cvk_fail(CVK_INVALID, "plan is NULL");
  if (pass != CVK_FORWARD && pass != CVK_BACKWARD_DATA && pass != CVK_BACKWARD_WEIGHTS)
    return cvk_fail(CVK_INVALID,
                    "pass (%d) must be CVK_FORWARD, CVK_BACKWARD_DATA or CVK_BACKWARD_WEIGHTS",
                    (int)pass);
  cvk_plan draft = {.pass = pass}, *made = NULL;
  cvk_options o;
  CVK_TRY(cvk_layer_from(desc, &draft.layer));
  CVK_TRY(cvk_read_options(options, &o));
  CVK_TRY(cvk_target_from(&o, &draft.target));
  draft.workspace_limit = o.workspace_limit;
  CVK_TRY(cvk_new_plan(&draft, &draft.layer, NULL, &made));
  return hand_over(made, cvk_choose(made, &o), plan);
}

static cvk_status check_kept(const char *name, int64_t value, int64_t original) {
  if (value == original) return CVK_OK;
  return cvk_fail(CVK_INVALID,
                  "%s (%" PRId64 ") must stay %" PRId64 ", to share the plan's weights", name,
                  value, original);
}

static cvk_status check_same_weights(const cvk_layer *layer, const cvk_layer *original) {
  const cvk_shape *s = &layer->shape, *o = &original->shape;
  const char *const channels[] = {"in_channels", "out_channels"};
  CVK_TRY(check_kept("rank", s->rank, o->rank));
  CVK_TRY(check_kept("transposed", layer->transposed, original->transposed));
  CVK_TRY(check_kept("groups", s->groups, o->groups));
  CVK_TRY(check_kept(channels[layer->transposed], s->groups * s->in_channels,
                     o->groups * o->in_channels));
  CVK_TRY(check_kept(channels[!layer->transposed], s->groups * s->out_channels,
                     o->groups * o->out_channels));
  for (int a = 0; a < CVK_AXES; a++) {
    CVK_TRY(check_kept("kernel", s->axes[a].kernel, o->axes[a].kernel));
    CVK_TRY(check_kept("stride", s->axes[a].stride, o->axes[a].stride));
    CVK_TRY(check_kept("dilation", s->axes[a].dilation, o->axes[a].dilation));
  }
  return CVK_OK;
}

cvk_status cvk_plan_resize(const cvk_plan *plan, const cvk_conv_desc *desc, cvk_plan **resized) {
  if (!plan || !resized) return cvk_fail(CVK_INVALID, "%s is NULL", plan ? "resized" : "plan");
  if (plan->pass == CVK_BACKWARD_WEIGHTS)
    return cvk_fail(CVK_INVALID,
                    "the plan's pass is CVK_BACKWARD_WEIGHTS, which has no weights to share; use "
                    "cvk_plan_create");
  cvk_layer layer = {0};
  cvk_plan *made = NULL;
  CVK_TRY(cvk_layer_from(desc, &layer));
  CVK_TRY(check_same_weights(&layer, &plan->layer));
  CVK_TRY(cvk_new_plan(plan, &layer, plan->weights, &made));
  made->decision.basis = CVK_RESIZED;
  cvk_take_choice(made, plan->choice, plan);
  made->choice_name = plan->choice_name;
  return hand_over(made, cvk_check_budgets(made, HUGE_VAL), resized);
}

void cvk_plan_destroy(cvk_plan *plan) {
  if (!plan) return;
  const cvk_host host = plan->target.host;
  if (plan->weights && --plan->weights->owners == 0) {
    cvk_free(&host, plan->weights->packed);
    cvk_free(&host, plan->weights->slopes);
    cvk_free(&host, plan->weights);
  }
  cvk_free(&host, plan->subproblems);
  cvk_free(&host, plan);
}

const char *cvk_plan_strategy(const cvk_plan *plan) {
  return plan ? plan->choice.strategy->name : NULL;
}

const char *cvk_plan_choice(const cvk_plan *plan) { return plan ? plan->choice_name.text : NULL; }

const char *cvk_plan_isa(const cvk_plan *plan) {
  return plan ? cvk_isa_label(plan->target.isa) : NULL;
}

cvk_cost cvk_plan_cost(const cvk_plan *plan) { return plan->cost; }

const cvk_decision *cvk_plan_decision(const cvk_plan *plan) { return &plan->decision; }

void cvk_plan_watch(cvk_plan *plan, cvk_stopwatch *watches) { plan->watches = watches; }

CVK_END_PLANNING
