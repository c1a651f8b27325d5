// The planner. Every strategy that accepts the layer says what it would cost, and the cheapest
// within the budgets of workspace and error wins, unless a tuning or a measurement knows better.
#include <inttypes.h>
#include <string.h>

#include "conv/plan.h"
#include "conv/planner/tuning.h"
#include "core/error.h"
#include "core/text.h"

CVK_BEGIN_PLANNING

// Of the choice that the plan has taken.
static cvk_standing standing_in_budgets(const cvk_plan *plan, double error_limit) {
  if (plan->workspace_limit > 0 && (int64_t)cvk_plan_workspace_size(plan) > plan->workspace_limit)
    return CVK_OVER_WORKSPACE;
  return plan->cost.error > CVK_ERROR_MARGIN * error_limit ? CVK_OVER_ERROR : CVK_ELIGIBLE;
}

cvk_status cvk_check_budgets(const cvk_plan *plan, double error_limit) {
  const char *name = plan->choice_name.text;
  const cvk_standing standing = standing_in_budgets(plan, error_limit);
  if (standing == CVK_OVER_WORKSPACE)
    return cvk_fail(CVK_UNSUPPORTED,
                    "%s needs a workspace of %zu bytes, more than workspace_limit (%" PRId64 ")",
                    name, cvk_plan_workspace_size(plan), plan->workspace_limit);
  if (standing == CVK_OVER_ERROR)
    return cvk_fail(CVK_UNSUPPORTED, "%s may err by %.1e, more than error_limit (%g)", name,
                    plan->cost.error / CVK_ERROR_MARGIN, error_limit);
  return CVK_OK;
}

static cvk_status refuse_name(const char *name) {
  char names[256];
  cvk_text list = cvk_text_in(names, sizeof names);
  for (size_t i = 0; cvk_strategy_name(i); i++)
    cvk_append(&list, "%s%s", i ? ", " : "", cvk_strategy_name(i));
  return cvk_fail(CVK_INVALID, "strategy (%.40s) must be one of %s", name, names);
}

// Hundreds of phases, as at a stride of 16x16, are slow to plan and too small to run well. They are
// left to strategies that do without phases, if this build has one.
static bool shuns_phases(const cvk_plan *plan) {
  enum { MOST_PHASES = 128 };
  for (size_t i = 0; cvk_strategy_at(i) && cvk_most_subproblems(plan) > MOST_PHASES; i++)
    if (cvk_strategy_at(i)->backward_data) return true;
  return false;
}

static cvk_candidate weigh_choice(cvk_plan *plan, cvk_choice choice, double error_limit) {
  cvk_reason unused;
  if (!cvk_can_serve(plan, choice, &unused))
    return (cvk_candidate){.choice = choice, .standing = CVK_DECLINES};
  if (!choice.strategy->backward_data && shuns_phases(plan))
    return (cvk_candidate){.choice = choice, .standing = CVK_TOO_MANY_PHASES};
  cvk_take_choice(plan, choice, NULL);
  return (cvk_candidate){
      .choice = choice,
      .standing = standing_in_budgets(plan, error_limit),
      .cycles = cvk_ranked_cycles(plan),
      .error = plan->cost.error,
      .workspace_bytes = cvk_plan_workspace_size(plan),
  };
}

// The arithmetic is the one that would be cheapest on one thread, so that no bit depends on their
// number.
static cvk_choice with_best_arithmetic(cvk_plan *plan, cvk_choice named, double error_limit) {
  if (named.variant != 0 || named.arithmetic != CVK_FP32 ||
      plan->target.error_limit <= CVK_PROMISED_ERROR)
    return named;
  const int threads = plan->target.threads;
  plan->target.threads = 1;
  cvk_candidate best = weigh_choice(plan, named, error_limit);
  for (cvk_choice choice = named; cvk_next_choice(&choice);) {
    if (choice.variant != 0) continue;
    const cvk_candidate other = weigh_choice(plan, choice, error_limit);
    if (other.standing == CVK_ELIGIBLE && other.cycles < best.cycles) best = other;
  }
  plan->target.threads = threads;
  return best.choice;
}

static cvk_status take_named_choice(cvk_plan *plan, const char *name, double error_limit) {
  const cvk_choice choice = cvk_find_choice(name);
  if (!choice.strategy) return refuse_name(name);
  cvk_reason needs = {""};
  if (!cvk_can_serve(plan, choice, &needs))
    return cvk_fail(CVK_UNSUPPORTED, "%s needs %s; try blocked, or leave the strategy unset", name,
                    needs.text);
  cvk_take_choice(
      plan, strchr(name, ':') ? choice : with_best_arithmetic(plan, choice, error_limit), NULL);
  return cvk_check_budgets(plan, error_limit);
}

// Variants matter only to a measurement, and only those that differ from the strategy's own plan.
// Another arithmetic is listed only where it could run.
static void list_candidates(cvk_plan *plan, double error_limit) {
  cvk_decision *d = &plan->decision;
  for (size_t i = 0; cvk_strategy_at(i); i++) {
    cvk_choice choice = {.strategy = cvk_strategy_at(i)};
    const cvk_candidate own = weigh_choice(plan, choice, error_limit);
    d->candidates[d->count++] = own;
    while (cvk_next_choice(&choice)) {
      if (choice.variant != 0 ? !d->was_to_measure : !cvk_allows(&plan->target, choice.arithmetic))
        continue;
      const cvk_candidate other = weigh_choice(plan, choice, error_limit);
      if (other.standing != CVK_DECLINES && other.cycles != own.cycles)
        d->candidates[d->count++] = other;
    }
  }
}

// The model's choice, which is never a variant; NULL if none is eligible.
static const cvk_candidate *cheapest_candidate(const cvk_decision *d) {
  const cvk_candidate *best = NULL;
  for (const cvk_candidate *c = d->candidates; c < d->candidates + d->count; c++)
    if (c->standing == CVK_ELIGIBLE && c->choice.variant == 0 &&
        (!best || c->cycles < best->cycles))
      best = c;
  return best;
}

// For when the limit on error is only the default, which must not make a valid layer fail.
static const cvk_candidate *most_accurate_candidate(const cvk_decision *d) {
  const cvk_candidate *best = NULL;
  for (const cvk_candidate *c = d->candidates; c < d->candidates + d->count; c++)
    if (c->standing == CVK_OVER_ERROR && (!best || c->error < best->error)) best = c;
  return best;
}

static bool take_tuned_choice(cvk_plan *plan, const cvk_tuning *tuning, double error_limit) {
  cvk_decision *d = &plan->decision;
  cvk_choice_name name;
  if (!cvk_look_up_choice(tuning, plan, &name)) {
    d->tuning_remark = "has no line for this layer, pass, batch, instruction set and thread count";
    return false;
  }
  const cvk_choice choice = cvk_find_choice(name.text);
  if (choice.strategy && weigh_choice(plan, choice, error_limit).standing == CVK_ELIGIBLE)
    return true;
  d->tuning_remark = choice.strategy ? "has a choice that does not suit the layer or the budgets"
                                     : "has a choice that this build lacks";
  return false;
}

static cvk_status choose_for_options(cvk_plan *plan, const cvk_options *o) {
  cvk_decision *d = &plan->decision;
  d->basis = CVK_NAMED;
  if (o->strategy)
    return take_named_choice(plan, o->strategy, o->error_limit > 0 ? o->error_limit : HUGE_VAL);

  const double error_limit = o->error_limit > 0 ? o->error_limit : CVK_PROMISED_ERROR;
  d->was_to_measure = o->measure_seconds > 0;
  list_candidates(plan, error_limit);
  d->basis = CVK_TUNED;
  if (o->tuning && take_tuned_choice(plan, o->tuning, error_limit)) return CVK_OK;

  d->basis = CVK_MODELLED;
  const cvk_candidate *best = cheapest_candidate(d);
  if (best && d->was_to_measure) CVK_TRY(cvk_measure(plan, o->measure_seconds, &best));
  if (!best && o->error_limit == 0) best = most_accurate_candidate(d);
  if (!best)
    return cvk_fail(CVK_UNSUPPORTED,
                    "no strategy keeps to workspace_limit (%" PRId64 ") and error_limit (%g)",
                    o->workspace_limit, error_limit);
  cvk_take_choice(plan, best->choice, NULL);
  return CVK_OK;
}

// The choice's name must repeat it, so it says fp32 if the bare name would mean another arithmetic.
cvk_status cvk_choose(cvk_plan *plan, const cvk_options *o) {
  CVK_TRY(choose_for_options(plan, o));
  const cvk_choice taken = plan->choice;
  if (taken.arithmetic != CVK_FP32 || o->error_limit <= CVK_PROMISED_ERROR) return CVK_OK;
  const cvk_choice bare = with_best_arithmetic(plan, taken, o->error_limit);
  cvk_take_choice(plan, taken, NULL);
  cvk_text name = cvk_text_in(plan->choice_name.text, sizeof plan->choice_name.text);
  cvk_append(&name, "%s%s", cvk_name_choice(taken).text,
             bare.arithmetic == CVK_FP32 ? "" : CVK_FP32_SUFFIX);
  return CVK_OK;
}

CVK_END_PLANNING
