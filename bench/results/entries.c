#include "bench/results/entries.h"

#include <stdlib.h>
#include <string.h>

#include "bench/analysis/diagnosis.h"
#include "bench/analysis/explain.h"
#include "bench/analysis/standings.h"
#include "bench/analysis/totals.h"

static const double NANOSECONDS = 1e9;

static void put_sizes(cJSON *object, const char *key, const int64_t *sizes, int64_t rank) {
  cJSON *list = cJSON_AddArrayToObject(object, key);
  for (int64_t i = 0; i < rank; i++)
    cJSON_AddItemToArray(list, cJSON_CreateNumber((double)sizes[i]));
}

static void put_gemm_shape(cJSON *shape, const gemm_shape *gemm) {
  put_number(shape, "m", (double)gemm->m);
  put_number(shape, "n", (double)gemm->n);
  put_number(shape, "k", (double)gemm->k);
  cJSON_AddBoolToObject(shape, "trans_a", gemm->trans_a);
  cJSON_AddBoolToObject(shape, "trans_b", gemm->trans_b);
}

static void put_conv_shape(cJSON *shape, const cvk_conv_desc *conv) {
  int64_t output[3] = {0};
  cvk_conv_output_size(conv, output);
  put_number(shape, "rank", (double)conv->rank);
  put_number(shape, "batch", (double)conv->batch);
  put_number(shape, "in_channels", (double)conv->in_channels);
  put_number(shape, "out_channels", (double)conv->out_channels);
  put_number(shape, "groups", (double)conv->groups);
  cJSON_AddBoolToObject(shape, "transposed", conv->transposed != 0);
  const char *const keys[] = {"input",    "output",     "kernel",    "stride",
                              "dilation", "pad_before", "pad_after", "output_padding"};
  const int64_t *const lists[] = {
      conv->input,    output,           conv->kernel,    conv->stride,
      conv->dilation, conv->pad_before, conv->pad_after, conv->output_padding};
  for (size_t i = 0; i < COUNT_OF(keys); i++) put_sizes(shape, keys[i], lists[i], conv->rank);
}

void put_conditions(cJSON *object, const contest_rules *rules, cache_mode cache) {
  put_string(object, "pass", pass_name(rules->pass));
  put_number(object, "threads", rules->threads);
  put_string(object, "isa", rules->isa);
  put_string(object, "cache_mode", cache_mode_name(cache));
  if (rules->error_limit > 0) put_number(object, "error_limit", rules->error_limit);
}

cJSON *sweep_value_to_json(const char *value) {
  const bool is_number = !value[strspn(value, "0123456789")];
  return is_number ? cJSON_CreateNumber(strtod(value, NULL)) : cJSON_CreateString(value);
}

static void put_layer(cJSON *object, const study *s, const layer *l) {
  const size_t index = (size_t)(l - s->layers.layers), curves = s->origin.curves.count;
  put_string(object, "source", l->source);
  put_string(object, "layer", l->name);
  put_number(object, "layer_index", (double)index);
  if (curves == 0) return;
  cJSON_AddItemToObject(object, "sweep_value",
                        sweep_value_to_json(s->sweep.values[index / curves].text));
  put_string(object, "sweep_layer", s->origin.curves.layers[index % curves].name);
}

// `aggregate` is NULL for a single repetition.
static cJSON *add_entry(cJSON *entries, const study *s, const contest *c, const result *r,
                        const char *aggregate) {
  const layer *l = c->layer;
  char *run_name = format_new("%s/%s/%s", l->name, pass_name(s->rules.pass), r->config.strategy);
  for (size_t i = 0; l->name[i]; i++)
    if (run_name[i] == '/') run_name[i] = '_';
  char *name = format_new("%s%s%s", run_name, aggregate ? "_" : "", aggregate ? aggregate : "");

  cJSON *entry = append_object(entries);
  put_string(entry, "name", name);
  put_number(entry, "family_index", r->id);
  put_number(entry, "per_family_instance_index", 0);
  put_string(entry, "run_name", run_name);
  put_string(entry, "run_type", aggregate ? "aggregate" : "iteration");
  put_number(entry, "repetitions", r->repetitions);
  if (aggregate) put_string(entry, "aggregate_name", aggregate);
  if (aggregate) put_string(entry, "aggregate_unit", "time");
  free(name);
  free(run_name);

  put_layer(entry, s, l);
  put_string(entry, "strategy", r->config.strategy);
  put_conditions(entry, &s->rules, r->work_fraction < 1 ? CACHE_WARM : c->problem.cache);
  put_number(entry, "count", (double)l->count);
  put_string(entry, "description", describe_layer(l).text);
  cJSON *shape = cJSON_AddObjectToObject(entry, "shape");
  l->is_gemm ? put_gemm_shape(shape, &l->gemm) : put_conv_shape(shape, &l->conv);
  put_string(entry, "detail", r->config.detail);
  cJSON_AddBoolToObject(entry, "is_peer", r->is_peer);
  cJSON_AddBoolToObject(entry, "is_plugin", r->is_plugin);
  cJSON_AddBoolToObject(entry, "is_default", r->config.is_default);
  if (s->rules.error_limit > 0) {
    cJSON_AddBoolToObject(entry, "is_limited_default", r->config.is_limited_default);
    put_string(entry, "arithmetic", arithmetic_name(r->config.cost.arithmetic));
  }
  put_number(entry, "error_bound", r->error_bound);
  put_number(entry, "rel_error", r->error);
  return entry;
}

static void put_figures(cJSON *entry, const study *s, const contest *c, const result *r, timing t,
                        bool with_rates) {
  const call_cost cost = r->config.cost;
  const roof limit = roof_over(&s->ceilings, &c->problem, cost);
  put_number(entry, "iterations", (double)t.calls);
  put_number(entry, "real_time", t.seconds * NANOSECONDS);
  put_number(entry, "cpu_time", t.cpu_seconds * NANOSECONDS);
  put_string(entry, "time_unit", "ns");
  cJSON_AddBoolToObject(entry, "estimated", r->work_fraction < 1);
  put_number(entry, "work_fraction", r->work_fraction);
  put_number(entry, "direct_flops", direct_flops(&c->problem));
  put_modelled_cost(entry, cost, limit);
  put_number(entry, "intensity", cost.flops / fmax(1, limit.bytes));
  put_number(entry, "roof_seconds", limit.seconds);
  if (!with_rates) return;
  put_number(entry, "direct_flops_per_second", direct_flops(&c->problem) / t.seconds);
  put_number(entry, "executed_flops_per_second", cost.flops / t.seconds);
  if (limit.bound != BOUND_UNKNOWN) put_number(entry, "roof_fraction", limit.seconds / t.seconds);
}

static void put_speedup(cJSON *speedups, const char *peer, interval speedup) {
  put_interval(cJSON_AddObjectToObject(speedups, peer), "ratio", "low", "high", speedup);
}

static void add_median(cJSON *entries, const study *s, const contest *c, const result *r) {
  cJSON *entry = add_entry(entries, s, c, r, "median");
  put_figures(entry, s, c, r, summarise_timings(r, median_of), true);
  const interval time = time_interval(r);
  if (time.confidence > 0) {
    put_number(entry, "real_time_low", time.low * NANOSECONDS);
    put_number(entry, "real_time_high", time.high * NANOSECONDS);
    put_number(entry, "confidence", time.confidence);
  }
  put_string(entry, "standing", standing_name(standing_of(c, r)));
  cJSON *speedups = cJSON_AddObjectToObject(entry, "speedups");
  for (const result *peer = c->results; peer < c->results + c->count; peer++)
    if (peer != r && peer->is_peer && peer->repetitions > 0)
      put_speedup(speedups, peer->config.strategy, ratio_interval(peer, r));
  if (r->was_examined) {
    const breakdown b = break_down(c, r, &s->ceilings);
    cJSON *parts = cJSON_AddObjectToObject(entry, "breakdown");
    for (part p = 0; p < PART_COUNT; p++) put_number(parts, part_key(p), b.from_roof[p]);
  }
  if (!r->has_activities) return;
  cJSON *activities = cJSON_AddObjectToObject(entry, "phase_seconds");
  for (activity p = 0; p < ACTIVITY_COUNT; p++)
    put_number(activities, activity_name(p), r->activities[p] * time.middle);
}

void add_entries(cJSON *entries, const study *s, const contest *c, bool all) {
  for (const result *r = c->results; r < c->results + c->count; r++) {
    if (r->verdict == WRONG) {
      cJSON *entry = add_entry(entries, s, c, r, NULL);
      cJSON_AddTrueToObject(entry, "error_occurred");
      put_string(entry, "error_message", r->reason);
    }
    if (r->verdict != RIGHT) continue;
    for (int i = 0; all && i < r->repetitions; i++) {
      cJSON *entry = add_entry(entries, s, c, r, NULL);
      put_number(entry, "repetition_index", i);
      put_figures(entry, s, c, r, r->timings[i], true);
    }
    const timing mean = summarise_timings(r, mean_of), stddev = summarise_timings(r, stddev_of);
    if (all) put_figures(add_entry(entries, s, c, r, "mean"), s, c, r, mean, true);
    add_median(entries, s, c, r);
    if (all) put_figures(add_entry(entries, s, c, r, "stddev"), s, c, r, stddev, false);
  }
}

static void add_refusals(cJSON *declined, const study *s, const contest *c) {
  for (const result *r = c->results; r < c->results + c->count; r++) {
    if (r->verdict != DECLINED) continue;
    cJSON *refusal = append_object(declined);
    put_layer(refusal, s, c->layer);
    put_string(refusal, "strategy", r->config.strategy);
    put_string(refusal, "reason", r->reason);
  }
}

static void add_verdict(cJSON *verdicts, const study *s, const contest *c) {
  const result *ranked[MAX_CONTESTANTS];
  const size_t count = rank_results(c, ranked);
  if (count == 0) return;
  cJSON *json = append_object(verdicts);
  put_layer(json, s, c->layer);
  put_string(json, "fastest", ranked[0]->config.strategy);
  if (count > 1) put_string(json, "runner_up", ranked[1]->config.strategy);
  cJSON_AddBoolToObject(json, "outright", standing_of(c, ranked[0]) == WINNER);
  cJSON_AddBoolToObject(json, "disturbed", ranked[0]->disturbed);
  cJSON *tied = cJSON_AddArrayToObject(json, "tied");
  for (size_t i = 0; i < count; i++)
    if (standing_of(c, ranked[i]) == TIED)
      cJSON_AddItemToArray(tied, cJSON_CreateString(ranked[i]->config.strategy));
  const explanation why = explain_contest(c, &s->ceilings);
  put_string(json, "cause", why.cause);
  put_string(json, "explanation", why.text);
  const diagnosis d = diagnose_contest(c, &s->ceilings);
  if (!d.subject) return;
  put_string(json, "examined", d.subject->config.strategy);
  put_string(json, "largest_part", part_key(d.largest));
  put_string(json, "diagnosis", d.text);
}

static void add_totals(cJSON *totals, const selection_list *selections, contest_span span) {
  for (size_t t = 0; t < selections->count; t++) {
    const total sum = add_up(span, selections->names[t]);
    if (!sum.is_whole) continue;
    cJSON *json = append_object(totals);
    put_string(json, "source", span.first->layer->source);
    put_string(json, "team", selections->names[t]);
    put_interval(json, "seconds", "seconds_low", "seconds_high", sum.seconds);
    if (span.first->problem.error_limit > 0) {
      put_string(json, "arithmetic", arithmetic_name(sum.arithmetic));
      put_number(json, "rel_error", sum.error);
    }
    cJSON *speedups = cJSON_AddObjectToObject(json, "speedups");
    for (size_t peer = 0; peer < selections->peer_count; peer++)
      if (peer != t && add_up(span, selections->names[peer]).is_whole)
        put_speedup(speedups, selections->names[peer],
                    speedup_over(span, selections->names[t], selections->names[peer]));
  }
}

void put_findings(cJSON *context, const study *s) {
  cJSON *declined = cJSON_AddArrayToObject(context, "declined");
  cJSON *verdicts = cJSON_AddArrayToObject(context, "verdicts");
  cJSON *totals = cJSON_AddArrayToObject(context, "totals");
  const contest *end = s->contests + s->finished;
  for (const contest *c = s->contests; c < end; c++) {
    add_refusals(declined, s, c);
    add_verdict(verdicts, s, c);
  }
  const selection_list selections = list_selections(&s->rules);
  for (contest_span span = {.end = s->contests}; span.end < end;) {
    span = contests_on_source(span.end, end);
    add_totals(totals, &selections, span);
  }
}

void put_modelled_cost(cJSON *entry, call_cost cost, roof limit) {
  put_number(entry, "workspace_bytes", cost.workspace_bytes);
  put_number(entry, "executed_flops", cost.flops);
  put_number(entry, "idle_flops", cost.idle_flops);
  put_number(entry, "transform_flops", cost.transform_flops);
  put_number(entry, "roof_flops", needed_flops(cost));
  put_number(entry, "tensor_bytes", cost.tensor_bytes);
  put_number(entry, "traffic_bytes", cost.traffic_bytes);
  put_string(entry, "roof_level", limit.level);
  put_number(entry, "roof_bytes", limit.bytes);
  put_string(entry, "bound", bound_name(limit.bound));
}
