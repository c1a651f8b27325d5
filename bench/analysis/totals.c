#include "bench/analysis/totals.h"

#include "bench/support/text.h"

const char DEFAULT_SELECTION[] = "default", BEST_SELECTION[] = "best",
           LIMITED_BEST_SELECTION[] = "best:limited";

contest_span contests_on_source(const contest *first, const contest *end) {
  contest_span span = {first, first};
  while (span.end < end && span.end->layer->source == first->layer->source) span.end++;
  return span;
}

// The contestant_list has the strongest peer last, and the totals have it first.
selection_list list_selections(const contest_rules *rules) {
  const contestant_list *contestants = &rules->contestants;
  selection_list selections = {.count = 0};
  for (size_t i = contestants->count; i-- > 0;)
    if (contestants->list[i].is_peer)
      selections.names[selections.count++] = contestants->list[i].name;
  selections.peer_count = selections.count;
  for (size_t i = 0; i < contestants->count; i++)
    if (contestants->list[i].is_plugin)
      selections.names[selections.count++] = contestants->list[i].name;
  selections.names[selections.count++] = DEFAULT_SELECTION;
  selections.names[selections.count++] = BEST_SELECTION;
  if (rules->error_limit == 0) return selections;
  selections.names[selections.count++] = LIMITED_DEFAULT;
  selections.names[selections.count++] = LIMITED_BEST_SELECTION;
  return selections;
}

static bool may_select(const char *selection, const result *r) {
  const bool is_ours = !r->is_peer && !r->is_plugin;
  if (selection == DEFAULT_SELECTION) return r->config.is_default;
  if (selection == LIMITED_DEFAULT) return r->config.is_limited_default;
  if (selection == BEST_SELECTION) return is_ours && r->config.cost.arithmetic == CVK_FP32;
  return selection == LIMITED_BEST_SELECTION ? is_ours : equal(r->config.strategy, selection);
}

const result *result_of_selection(const contest *c, const char *selection) {
  const result *ranked[MAX_CONTESTANTS];
  const size_t count = rank_results(c, ranked);
  for (size_t i = 0; i < count; i++)
    if (may_select(selection, ranked[i])) return ranked[i];
  return NULL;
}

static void accumulate(interval *sum, double weight, interval term) {
  sum->middle += weight * term.middle;
  sum->low += weight * term.low;
  sum->high += weight * term.high;
  sum->confidence = fmin(sum->confidence, term.confidence);
}

total add_up(contest_span span, const char *selection) {
  total sum = {.seconds.confidence = 1};
  for (const contest *c = span.first; c < span.end; c++) {
    const result *r = result_of_selection(c, selection);
    if (!r) continue;
    accumulate(&sum.seconds, (double)c->layer->count, time_interval(r));
    sum.layers++;
    sum.arithmetic = coarser(sum.arithmetic, r->config.cost.arithmetic);
    sum.error = fmax(sum.error, r->error);
    sum.is_estimated |= r->work_fraction < 1;
  }
  sum.is_whole = span.first + sum.layers == span.end;
  return sum;
}

interval speedup_over(contest_span span, const char *selection, const char *rival) {
  const double whole = add_up(span, selection).seconds.middle;
  interval speedup = {.confidence = 1};
  for (const contest *c = span.first; c < span.end; c++) {
    const result *ours = result_of_selection(c, selection);
    accumulate(&speedup, (double)c->layer->count * median_seconds(ours) / whole,
               ratio_interval(result_of_selection(c, rival), ours));
  }
  return speedup;
}

const result *faster_peer(const contest *c, arithmetic a) {
  const result *ranked[MAX_CONTESTANTS];
  const size_t count = rank_results(c, ranked);
  for (size_t i = 0; i < count; i++)
    if (ranked[i]->is_peer && ranked[i]->config.cost.arithmetic == a) return ranked[i];
  return NULL;
}

speedup_summary speedups_over_faster_peer(contest_span span, const char *selection,
                                          arithmetic of_peers) {
  speedup_summary s = {.worst = INFINITY};
  double log_sum = 0;
  for (const contest *c = span.first; c < span.end; c++) {
    const result *ours = result_of_selection(c, selection), *peer = faster_peer(c, of_peers);
    if (!ours || !peer) continue;
    const double speedup = median_seconds(peer) / median_seconds(ours);
    log_sum += log(speedup);
    s.worst = fmin(s.worst, speedup);
    s.geometric_mean = exp(log_sum / (double)++s.count);
    s.peer_error = fmax(s.peer_error, peer->error);
  }
  return s;
}
