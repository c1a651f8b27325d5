#include "cli/advice.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bench/readers/formats.h"
#include "cli/model_race.h"

// A smaller gain may not survive another day, another input or the next release of either side.
static const double WORTHWHILE = 1.1;

bool is_worth_a_change(const advice *a, interval speedup) {
  return speedup.middle >= WORTHWHILE && judge_speedup(speedup, a->disturbed) == IS_FASTER;
}

description standing_phrase(const advice *a, interval speedup, const char *rival) {
  const judgement standing = judge_speedup(speedup, a->disturbed);
  const double ratio = speedup.middle;
  if (is_worth_a_change(a, speedup)) return description_of("is %.2fx as fast as %s", ratio, rival);
  if (standing == IS_FASTER)
    return description_of("gains only %.0f%% on %s", floor(100 * (ratio - 1)), rival);
  if (standing == IS_SLOWER) return description_of("is only %.2fx as fast as %s", ratio, rival);
  if (fmax(ratio, 1 / ratio) < WORTHWHILE) return description_of("ties with %s", rival);
  return description_of("seemed %.2fx as fast as %s, but %s", ratio, rival,
                        speedup.confidence < CONFIDENCE ? "so few repetitions prove nothing"
                                                        : "the times vary too much to be sure");
}

void set_action(advice *a, const char *action) { put_string(a->record, "action", action); }

void add_step(advice *a, const char *format, ...) {
  char text[MESSAGE_SIZE];
  WITH_ARGUMENTS(vsnprintf(text, sizeof text, format, arguments));
  cJSON *step = append_object(cJSON_GetObjectItem(a->record, "steps"));
  put_string(step, "text", text);
  cJSON_AddArrayToObject(step, "lines");
}

void add_code(advice *a, const char *place, const char *code) {
  const cJSON *last_step = cJSON_GetObjectItem(a->record, "steps")->child->prev;
  cJSON *line = append_object(cJSON_GetObjectItem(last_step, "lines"));
  put_string(line, "for", place);
  put_string(line, "code", code);
}

// With the options that give the same layers and conditions as this run had.
void add_command(advice *a, const char *place, const char *subcommand, double error_limit,
                 const char *ending) {
  const options *o = a->options;
  word_list words = {0};
  add_word(&words, "%s", o->arguments[0]);
  add_word(&words, "%s", subcommand);
  add_word(&words, "%s%s", a->source[0] == '-' && a->source[1] ? "./" : "", a->source);
  for (size_t i = 0; i < o->input_shapes.count && is_onnx_file(a->source); i++)
    add_word(&words, "--input-shape=%s", o->input_shapes.values[i]);
  if (o->given & OPTION_DRIVER) add_word(&words, "--driver=%s", o->driver);
  if (o->given & OPTION_BATCH) add_word(&words, "--batch=%" PRId64, o->batch);
  if (o->given & OPTION_PASS) add_word(&words, "--pass=%s", pass_name(o->pass));
  if (o->given & OPTION_THREADS) add_word(&words, "--threads=%d", o->threads);
  if (o->given & OPTION_ISA) add_word(&words, "--isa=%s", cvk_isa_label(o->isa));
  if (error_limit > 0) add_word(&words, "--error-limit=%g", error_limit);
  char *start = shell_line((const char *const *)words.words);
  char *line = format_new("%s%s", start, ending);
  add_code(a, place, line);
  free(line);
  free(start);
  word_list_destroy(&words);
}

static advice open_advice(const options *o, study *s, const char *source, bool disturbed) {
  if (!s->recommendations) s->recommendations = cJSON_CreateArray();
  const advice a = {o, source, disturbed, append_object(s->recommendations)};
  put_string(a.record, "source", source);
  cJSON_AddArrayToObject(a.record, "steps");
  return a;
}

static bool was_disturbed(contest_span span) {
  for (const contest *c = span.first; c < span.end; c++)
    if (c->count > 0 && c->results->disturbed) return true;
  return false;
}

// A sweep's verdict is where its winners cross.
void recommend(const options *o, study *s) {
  const bool has_all_layers = s->is_complete && s->shard.total <= 1 && !*s->sweep.field;
  const contest *end = s->contests + s->finished;
  if (o->pass == PASS_GEMM) {
    if (!has_all_layers) return;
    const contest_span all = {s->contests, end};
    advice a = open_advice(o, s, "the products", was_disturbed(all));
    if (!advise_against_wrong(&a, all)) advise_on_products(&a, all);
    return;
  }
  for (contest_span span = {.end = s->contests}; span.end < end;) {
    span = contests_on_source(span.end, end);
    const char *source = span.first->layer->source;
    const cJSON *race = race_of(s, source);
    if (!race && !has_all_layers) continue;
    advice a = open_advice(o, s, source, race ? get_flag(race, "disturbed") : was_disturbed(span));
    if (advise_against_wrong(&a, span)) continue;
    race ? advise_on_model(&a, race) : advise_on_layers(&a, &s->rules, span);
    if (a.disturbed && equal(get_string(a.record, "action"), "stay"))
      add_step(&a, "Other work disturbed this run, so measure again on an idle machine.");
  }
}

size_t count_recommendation_lines(const study *s) {
  const cJSON *step = NULL;
  size_t count = 0;
  cJSON_ArrayForEach(step,
                     cJSON_GetObjectItem(cJSON_GetArrayItem(s->recommendations, 0), "steps")) {
    count += count_wrapped_lines("  ", get_string(step, "text")) +
             (size_t)cJSON_GetArraySize(cJSON_GetObjectItem(step, "lines"));
  }
  return count;
}

// A line of code is never wrapped, so that it can be copied.
void print_recommendations(const study *s) {
  const cJSON *record = NULL, *step = NULL, *line = NULL;
  cJSON_ArrayForEach(record, s->recommendations) {
    putchar('\n');
    print_line("", format_new("Recommendation for %s:", get_string(record, "source")));
    cJSON_ArrayForEach(step, cJSON_GetObjectItem(record, "steps")) {
      print_wrapped(stdout, "  ", get_string(step, "text"));
      cJSON_ArrayForEach(line, cJSON_GetObjectItem(step, "lines")) {
        printf("    %-8s %s\n", get_string(line, "for"), get_string(line, "code"));
      }
    }
  }
}
