// A plan's decision, in words.
#include "conv/plan.h"
#include "core/text.h"

CVK_BEGIN_PLANNING

static bool is_taken(const cvk_plan *plan, const cvk_candidate *c) {
  return c->choice.strategy == plan->choice.strategy && c->choice.variant == plan->choice.variant &&
         c->choice.arithmetic == plan->choice.arithmetic;
}

// The plan's own, as a candidate. A tuned variant is not among those that were listed.
static cvk_candidate taken_candidate(const cvk_plan *plan) {
  const cvk_decision *d = &plan->decision;
  for (int i = 0; i < d->count; i++)
    if (is_taken(plan, &d->candidates[i])) return d->candidates[i];
  return (cvk_candidate){.cycles = cvk_ranked_cycles(plan)};
}

static void explain_loss(cvk_text *text, const cvk_plan *plan, const cvk_candidate *loser) {
  const cvk_candidate winner = taken_candidate(plan);
  cvk_reason needs = {""};
  switch (loser->standing) {
    case CVK_DECLINES:
      (void)cvk_can_serve(plan, loser->choice, &needs);
      cvk_append(text, "needs %s", needs.text);
      return;
    case CVK_TOO_MANY_PHASES:
      cvk_append(text, "would cut the strided pass into too many phases");
      return;
    case CVK_OVER_WORKSPACE:
      cvk_append(text, "needs a workspace of %zu bytes, over the limit", loser->workspace_bytes);
      return;
    case CVK_OVER_ERROR:
      cvk_append(text, "may err by %.1e, over the limit", loser->error / CVK_ERROR_MARGIN);
      return;
    case CVK_ELIGIBLE:
      break;
  }
  if (loser->seconds > 0)
    cvk_append(text, "measured at %.1f us, %.2f times as long%s", 1e6 * loser->seconds,
               loser->seconds / winner.seconds,
               loser->seconds < winner.seconds ? ", but not faster round after round" : "");
  else if (winner.cycles > 0)
    cvk_append(text, "modelled to take %.2f times as long%s", loser->cycles / winner.cycles,
               plan->decision.basis == CVK_MEASURED ? ", and not timed" : "");
  else
    cvk_append(text, "would do as well on an empty batch");
}

size_t cvk_plan_explain(const cvk_plan *plan, char *buffer, size_t size) {
  static const char *const bases[] = {
      [CVK_NAMED] = "named by the caller",
      [CVK_MODELLED] = "chosen by the cost model",
      [CVK_TUNED] = "chosen by the tuning",
      [CVK_MEASURED] = "chosen by measurement",
      [CVK_RESIZED] = "kept from the plan whose weights it shares",
  };
  cvk_text text = cvk_text_in(buffer, size);
  if (!plan) return 0;
  const cvk_decision *d = &plan->decision;
  cvk_append(&text, "%s: %s", plan->choice_name.text, bases[d->basis]);
  if (d->basis == CVK_MEASURED)
    cvk_append(&text, ", at %.1f us in %d rounds", 1e6 * taken_candidate(plan).seconds, d->rounds);
  if (d->basis == CVK_MODELLED && d->was_to_measure)
    cvk_append(&text, ", as no rival was both promising and quick enough for measure_seconds");
  if (d->tuning_remark) cvk_append(&text, "; the tuning %s", d->tuning_remark);
  cvk_append(&text, "\n");
  for (const cvk_candidate *c = d->candidates; c < d->candidates + d->count; c++) {
    if (is_taken(plan, c)) continue;
    cvk_append(&text, "  %s: ", cvk_name_choice(c->choice).text);
    explain_loss(&text, plan, c);
    cvk_append(&text, "\n");
  }
  return text.length;
}

CVK_END_PLANNING
