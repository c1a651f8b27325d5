#include "cli/model_race.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bench/readers/formats.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "cli/table.h"

static const double USUAL_LIMIT = 1e-3;

// ---- Asking Python ----

static word_list words_on_inputs(const options *o) {
  word_list words = {0};
  for (size_t i = 0; i < o->inputs.count; i++) add_word(&words, "--input=%s", o->inputs.values[i]);
  for (size_t i = 0; i < o->input_shapes.count; i++)
    add_word(&words, "--input-shape=%s", o->input_shapes.values[i]);
  add_word(&words, "--batch=%" PRId64, o->batch);
  return words;
}

static cJSON *ask_about(const char *source, word_list *words) {
  add_word(words, "--");
  add_word(words, "%s", source);
  cJSON *answer = ask_onnx_package("convkit_race", "the race", words);
  word_list_destroy(words);
  return answer;
}

static bool add_shapes_for(const char *source, options *o, word_list *shapes) {
  word_list words = words_on_inputs(o);
  add_word(&words, "--only-shapes");
  cJSON *answer = ask_about(source, &words), *shape = NULL;
  bool added = answer != NULL;
  cJSON_ArrayForEach(shape, cJSON_GetObjectItem(answer, "shapes")) {
    add_word(shapes, "%s", cJSON_GetStringValue(shape));
    added = added && add_value("--input", shapes->words[shapes->count - 1], &o->input_shapes);
  }
  cJSON_Delete(answer);
  return added || FAIL_AT("%s", source);
}

bool add_shapes_of_inputs(options *o, word_list *shapes) {
  if (o->inputs.count == 0) return true;
  bool has_model = false;
  for (size_t i = 0; i < o->operand_count; i++) {
    if (!is_onnx_file(o->operands[i])) continue;
    if (!add_shapes_for(o->operands[i], o, shapes)) return false;
    has_model = true;
  }
  return has_model || FAIL("--input is for an ONNX model, and no source is one");
}

static cJSON *run_race(const options *o, const char *source) {
  word_list words = words_on_inputs(o);
  add_word(&words, "--threads=%d", o->threads);
  add_word(&words, "--repetitions=%d", o->repetitions);
  add_word(&words, "--min-time=%.17g", o->min_time);
  add_word(&words, "--error-limit=%.17g", o->error_limit > 0 ? o->error_limit : USUAL_LIMIT);
  add_word(&words, "--isa=%s", cvk_isa_label(o->isa));
  return ask_about(source, &words);
}

// ---- Judging the rounds ----

bool has_outcome(const cJSON *runtime, const char *outcome) {
  return equal(get_string(runtime, "outcome"), outcome);
}

static int count_rounds(const cJSON *runtime) {
  return cJSON_GetArraySize(cJSON_GetObjectItem(runtime, "rounds"));
}

bool is_timed(const cJSON *runtime) { return count_rounds(runtime) > 0; }
bool is_peer_runtime(const cJSON *runtime) { return get_flag(runtime, "is_peer"); }
bool is_lossy(const cJSON *runtime) { return get_number(runtime, "error_limit") > 0; }

// The caller frees them.
static double *seconds_in_rounds(const cJSON *runtime) {
  double *seconds = allocate((size_t)count_rounds(runtime), sizeof *seconds), *next = seconds;
  const cJSON *round = NULL;
  cJSON_ArrayForEach(round, cJSON_GetObjectItem(runtime, "rounds")) *next++ = round->valuedouble;
  return seconds;
}

static interval time_of(const cJSON *runtime) {
  double *seconds = seconds_in_rounds(runtime);
  const interval time = median_interval(seconds, count_rounds(runtime));
  free(seconds);
  return time;
}

interval runtime_speedup(const cJSON *runtime, const cJSON *rival) {
  const int rounds = count_rounds(runtime);
  double *own = seconds_in_rounds(runtime), *ratios = seconds_in_rounds(rival);
  for (int i = 0; i < rounds; i++) ratios[i] /= own[i];
  const interval speedup =
      speedup_interval(time_of(rival).middle / time_of(runtime).middle, ratios, rounds);
  free(own);
  free(ratios);
  return speedup;
}

const cJSON *baseline_of(const cJSON *race) {
  const cJSON *runtime = NULL;
  cJSON_ArrayForEach(runtime, cJSON_GetObjectItem(race, "contestants")) {
    if (is_timed(runtime) && !is_lossy(runtime)) break;
  }
  return runtime;
}

static void judge_race(cJSON *race, bool disturbed) {
  static const char *const standings[] = {"slower", "tied", "faster"};
  const cJSON *baseline = baseline_of(race);
  cJSON_AddBoolToObject(race, "disturbed", disturbed);
  cJSON *runtime = NULL;
  cJSON_ArrayForEach(runtime, cJSON_GetObjectItem(race, "contestants")) {
    if (!is_timed(runtime)) continue;
    put_interval(runtime, "seconds", "seconds_low", "seconds_high", time_of(runtime));
    if (!baseline || runtime == baseline) continue;
    const interval speedup = runtime_speedup(runtime, baseline);
    put_interval(cJSON_AddObjectToObject(runtime, "speedup"), "ratio", "low", "high", speedup);
    put_string(runtime, "standing", standings[judge_speedup(speedup, disturbed) - IS_SLOWER]);
  }
}

// ---- The table ----

#define ROW "  %-20s %-10s %9s %6s %8s  %s\n"

static description speed_of(const cJSON *runtime, const cJSON *baseline) {
  description d = description_of("%s", baseline ? "1.00x" : "-");
  if (baseline && runtime != baseline)
    d = description_of("%s%s", ratio_label(runtime_speedup(runtime, baseline)).text,
                       equal(get_string(runtime, "standing"), "tied") ? ", a tie" : "");
  if (has_outcome(runtime, "inexact")) append(d.text, sizeof d.text, ", too inexact");
  if (has_outcome(runtime, "unchecked")) append(d.text, sizeof d.text, ", unchecked");
  return d;
}

static void print_runtime(const cJSON *runtime, const cJSON *baseline) {
  const char *name = get_string(runtime, "name");
  if (!is_timed(runtime)) {
    const char *word = has_outcome(runtime, "wrong") ? "WRONG" : "cannot run it";
    print_line(description_of("  %-20s ", name).text,
               format_new("%s: %s", word, get_string(runtime, "reason")));
    return;
  }
  const interval time = time_of(runtime);
  const bool has_error = cJSON_HasObjectItem(runtime, "rel_error");
  printf(ROW, name, get_string(runtime, "version"), seconds_label(time.middle).text,
         margin_label(time).text,
         has_error ? label_of("%.1e", get_number(runtime, "rel_error")).text : "-",
         speed_of(runtime, baseline).text);
}

static void print_race(const options *o, const cJSON *race) {
  const cJSON *baseline = baseline_of(race), *item = NULL;
  print_line("", format_new("The whole of %s, on %s:", get_string(race, "source"),
                            threads_label(o->threads).text));
  printf(ROW, "runtime", "version", "time", "+/-", "error",
         description_of("speed over %s", baseline ? get_string(baseline, "name") : "-").text);
  cJSON_ArrayForEach(item, cJSON_GetObjectItem(race, "contestants")) print_runtime(item, baseline);
  char notes[2 * MESSAGE_SIZE] = "";
  cJSON_ArrayForEach(item, cJSON_GetObjectItem(race, "notes")) {
    append(notes, sizeof notes, "%s%s", *notes ? " " : "", cJSON_GetStringValue(item));
  }
  print_wrapped(stdout, "  ", make_printable(notes));
  putchar('\n');
}

// ---- All the models of a study ----

static const char *obstacle_to_race(const options *o) {
  if (o->pass != PASS_FORWARD) return "the runtimes only run the forward pass";
  if (o->shard.total > 1) return "a shard has only a part of it";
  if (*o->sweep.field) return "a sweep changes its layers or their conditions";
  return o->given & OPTION_COUNTERS ? "--counters would pin the runtimes' threads" : NULL;
}

static cJSON *race_model(const options *o, const setting *place, const char *source) {
  if (obstacle_to_race(o)) {
    set_failure("%s", obstacle_to_race(o));
    return NULL;
  }
  set_task("%.40s", source);
  show_step("checking and timing the whole model");
  const cpu_use before = read_cpu_use(place);
  cJSON *race = run_race(o, source);
  clear_progress();
  if (!race) return NULL;
  put_string(race, "source", source);
  judge_race(race, detect_load(place, before, read_cpu_use(place)));
  return race;
}

bool race_models(const options *o, const setting *place, study *s) {
  for (size_t i = 0; i < o->operand_count && !(o->given & OPTION_LAYERS_ONLY); i++) {
    const char *source = o->operands[i];
    if (!is_onnx_file(source) || race_of(s, source)) continue;
    cJSON *race = race_model(o, place, source);
    if (race && !s->onnx_models) s->onnx_models = cJSON_CreateArray();
    if (race) cJSON_AddItemToArray(s->onnx_models, race);
    if (interruption()) return FAIL("interrupted");
    race ? print_race(o, race) : notice("%s is not timed as a whole: %s", source, last_failure());
  }
  return true;
}

const cJSON *race_of(const study *s, const char *source) {
  char *saved = make_printable(format_new("%s", source));
  const cJSON *race = NULL;
  cJSON_ArrayForEach(race, s->onnx_models) {
    if (equal(get_string(race, "source"), saved)) break;
  }
  free(saved);
  return race;
}

bool has_wrong_model(const study *s) {
  const cJSON *race = NULL, *runtime = NULL;
  cJSON_ArrayForEach(race, s->onnx_models) {
    cJSON_ArrayForEach(runtime, cJSON_GetObjectItem(race, "contestants")) {
      if (has_outcome(runtime, "wrong") && !is_peer_runtime(runtime) && !is_lossy(runtime))
        return true;
    }
  }
  return false;
}
