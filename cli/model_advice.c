// What to do about a whole model. The user is taken to run the race's baseline today. They should
// move to the fastest runtime that is right, if that is worth a change; and then on to each less
// accurate one that is worth another.
#include "cli/advice.h"
#include "cli/model_race.h"

static const char *name_of(const cJSON *runtime) { return get_string(runtime, "name"); }
static double error_of(const cJSON *runtime) { return get_number(runtime, "rel_error"); }

static const cJSON *first_runtime(const cJSON *race) {
  return cJSON_GetObjectItem(race, "contestants")->child;
}

static bool has_code(const advice *a, const char *code) {
  const cJSON *step = NULL, *line = NULL;
  cJSON_ArrayForEach(step, cJSON_GetObjectItem(a->record, "steps")) {
    cJSON_ArrayForEach(line, cJSON_GetObjectItem(step, "lines")) {
      if (equal(get_string(line, "code"), code)) return true;
    }
  }
  return false;
}

static void add_ways_to_run(advice *a, const cJSON *race, const cJSON *runtime) {
  const cJSON *line = NULL;
  cJSON_ArrayForEach(line, cJSON_GetObjectItem(runtime, "code")) {
    if (!has_code(a, line->valuestring)) add_code(a, line->string, line->valuestring);
  }
  if (!is_peer_runtime(runtime) && get_flag(race, "is_exportable"))
    add_command(a, "C", "export", get_number(runtime, "error_limit"), " -o my_conv");
}

static const cJSON *fastest_at_full_accuracy(const cJSON *race, const cJSON *baseline) {
  const cJSON *fastest = baseline;
  for (const cJSON *r = first_runtime(race); r; r = r->next)
    if (has_outcome(r, "right") && !is_lossy(r) && runtime_speedup(r, fastest).middle > 1)
      fastest = r;
  return fastest;
}

// Why a runtime at full accuracy is not the one to take.
static description reason_against(const advice *a, const cJSON *runtime, const cJSON *chosen) {
  const char *name = name_of(runtime);
  if (has_outcome(runtime, "failed")) return description_of("%s cannot run the model", name);
  if (has_outcome(runtime, "wrong")) return description_of("%s gives a wrong result", name);
  if (has_outcome(runtime, "unchecked")) return description_of("%s could not be checked", name);
  if (has_outcome(runtime, "inexact"))
    return description_of("%s errs by %.1e on this model", name, error_of(runtime));
  return description_of("%s %s", name,
                        standing_phrase(a, runtime_speedup(runtime, chosen), "it").text);
}

static void advise_staying(advice *a, const cJSON *race, const cJSON *baseline) {
  char reasons[MESSAGE_SIZE] = "";
  for (const cJSON *r = first_runtime(race); r; r = r->next)
    if (r != baseline && !is_lossy(r))
      append(reasons, sizeof reasons, "%s%s", *reasons ? "; " : "",
             reason_against(a, r, baseline).text);
  set_action(a, "stay");
  add_step(a, "Stay with %s: %s.", name_of(baseline), reasons);
}

static void advise_switching(advice *a, const cJSON *race, const cJSON *baseline,
                             const cJSON *chosen) {
  char others[MESSAGE_SIZE] = "";
  for (const cJSON *r = first_runtime(race); r; r = r->next) {
    if (r == baseline || r == chosen || is_lossy(r)) continue;
    if (!has_outcome(r, "right")) {
      append(others, sizeof others, " %s.", reason_against(a, r, chosen).text);
      continue;
    }
    const interval lead = runtime_speedup(chosen, r);
    append(others, sizeof others, " It %s%s.", standing_phrase(a, lead, name_of(r)).text,
           is_worth_a_change(a, lead) ? "" : "; if you run that, stay");
  }
  set_action(a, "switch");
  add_step(a, "Switch to %s, which %s.%s", name_of(chosen),
           standing_phrase(a, runtime_speedup(chosen, baseline), name_of(baseline)).text, others);
  add_ways_to_run(a, race, chosen);
}

// Of those that trade accuracy for speed and are worth a change, the most accurate; or NULL.
static const cJSON *next_trade(const advice *a, const cJSON *race, const cJSON *chosen) {
  const cJSON *next = NULL;
  for (const cJSON *r = first_runtime(race); r; r = r->next)
    if (has_outcome(r, "right") && is_lossy(r) &&
        is_worth_a_change(a, runtime_speedup(r, chosen)) && (!next || error_of(r) < error_of(next)))
      next = r;
  return next;
}

void advise_on_model(advice *a, const cJSON *race) {
  const cJSON *baseline = baseline_of(race);
  if (!baseline || !is_peer_runtime(baseline)) {
    set_action(a, "measure");
    add_step(a, "Stay where you are for now: %s, so there is nothing to compare convkit with.",
             is_peer_runtime(first_runtime(race)) ? "no other runtime ran the model rightly"
                                                  : "no other runtime is installed");
    if (*get_string(race, "install")) add_code(a, "shell", get_string(race, "install"));
    return;
  }
  const cJSON *chosen = fastest_at_full_accuracy(race, baseline);
  if (!is_worth_a_change(a, runtime_speedup(chosen, baseline))) chosen = baseline;
  chosen == baseline ? advise_staying(a, race, baseline)
                     : advise_switching(a, race, baseline, chosen);
  while ((chosen = next_trade(a, race, chosen))) {
    add_step(a, "If an error of %.1e in the outputs will do, %s %s.", error_of(chosen),
             name_of(chosen),
             standing_phrase(a, runtime_speedup(chosen, baseline), name_of(baseline)).text);
    add_ways_to_run(a, race, chosen);
  }
}
