// Google Benchmark's JSON format. Its own writer takes only strings in the context and numbers in
// the entries, and wants all repetitions from one call; so we write the format ourselves.
#include "bench/results/study.h"

#include <stdlib.h>
#include <string.h>

#include "bench/contestants/peers/peers.h"
#include "bench/results/entries.h"
#include "bench/support/files.h"
#include "bench/support/seal.h"

// A reader of the first would take every result of a run with a limit on error for fp32.
enum { PLAIN_VERSION = 1, LIMITED_VERSION = 2 };

static void put_machine(cJSON *context) {
  const machine m = describe_machine();
  cJSON *json = cJSON_AddObjectToObject(context, "machine");
  put_string(json, "id", label_of("%08x", m.id).text);
  put_string(json, "cpu", m.cpu);
  put_string(json, "os", m.os);
  put_string(json, "compiler", m.compiler);
  put_string(json, "openmp", m.openmp);
  put_number(json, "cores", m.cores);
  put_number(json, "logical_cpus", m.logical_cpus);
  put_number(json, "memory_bytes", m.memory_bytes);
}

static void put_peers(cJSON *context) {
  cJSON *list = cJSON_AddArrayToObject(context, "peers");
  for (size_t i = 0; i < peer_count; i++) {
    const peer_library *peer = peers[i];
    cJSON *json = append_object(list);
    put_string(json, "name", peer->name);
    cJSON_AddBoolToObject(json, "available", is_installed(peer));
    if (!is_installed(peer)) continue;
    put_string(json, "version", peer->describe().version);
    cJSON_AddBoolToObject(json, "outdated", is_outdated(peer));
    put_string(json, "kernels", peer->describe().kernels);
  }
}

static void put_notices(cJSON *context) {
  cJSON *notices = cJSON_AddArrayToObject(context, "notices");
  cJSON *warnings = cJSON_AddArrayToObject(context, "warnings");
  for (size_t i = 0; notice_at(i); i++) {
    const kept_notice *n = notice_at(i);
    cJSON_AddItemToArray(notices, cJSON_CreateString(n->text));
    if (!n->warning_kind) continue;
    cJSON *warning = append_object(warnings);
    put_string(warning, "kind", n->warning_kind);
    put_string(warning, "message", n->text);
  }
}

static void put_sources(cJSON *context, const study *s) {
  cJSON *sources = cJSON_AddArrayToObject(context, "sources");
  const layer *end = s->layers.layers + s->layers.count;
  for (const layer *first = s->layers.layers, *l = first; first < end; first = l) {
    while (l < end && l->source == first->source) l++;
    cJSON *source = append_object(sources);
    put_string(source, "source", first->source);
    put_number(source, "layers", (double)(l - first));
  }
  cJSON *skipped = cJSON_AddArrayToObject(context, "skipped");
  const layer_list *read = *s->sweep.field ? &s->origin.curves : &s->layers;
  for (size_t i = 0; i < read->skipped_count; i++) {
    cJSON *json = append_object(skipped);
    put_string(json, "source", read->skipped[i].source);
    put_string(json, "name", read->skipped[i].name);
    put_string(json, "reason", read->skipped[i].reason);
    put_number(json, "count", (double)read->skipped[i].count);
  }
}

double count_study_layers(const cJSON *context) {
  double layers = 0;
  const cJSON *source = NULL;
  cJSON_ArrayForEach(source, cJSON_GetObjectItem(context, "sources")) {
    layers += get_number(source, "layers");
  }
  return layers;
}

static unsigned identify_study(const study *s) {
  unsigned hash = hash_text(EMPTY_HASH, pass_name(s->rules.pass));
  hash = hash_text(hash, cache_mode_name(s->rules.cache));
  if (s->rules.error_limit > 0) hash = hash_text(hash, label_of("%g", s->rules.error_limit).text);
  for (size_t i = 0; i < s->rules.contestants.count; i++)
    hash = hash_text(hash, s->rules.contestants.list[i].name);
  for (const layer *l = s->layers.layers; l < s->layers.layers + s->layers.count; l++) {
    hash = hash_text(hash_text(hash, l->name), describe_layer(l).text);
    hash = hash_text(hash, label_of(" %lld", (long long)l->count).text);
  }
  return hash;
}

static void put_plan(cJSON *context, const study *s) {
  put_string(context, "study_id", label_of("%08x", identify_study(s)).text);
  if (s->shard.total > 0) {
    cJSON *json = cJSON_AddObjectToObject(context, "shard");
    put_number(json, "index", s->shard.index);
    put_number(json, "total", s->shard.total);
    put_number(json, "study_layers", (double)s->layers.count);
  }
  if (!*s->sweep.field) return;
  cJSON *json = cJSON_AddObjectToObject(context, "sweep");
  put_string(json, "field", s->sweep.field);
  cJSON *values = cJSON_AddArrayToObject(json, "values");
  for (size_t i = 0; i < s->sweep.count; i++)
    cJSON_AddItemToArray(values, sweep_value_to_json(s->sweep.values[i].text));
}

void put_command(cJSON *context, const char *const *arguments) {
  char *words = shell_line(arguments + 1), *command = format_new("convkit %s", words);
  put_string(context, "command", command);
  free(command);
  free(words);
}

static cJSON *context_to_json(const study *s) {
  cJSON *context = cJSON_CreateObject();
  put_string(context, "format", "convkit-results");
  put_number(context, "format_version", s->rules.error_limit > 0 ? LIMITED_VERSION : PLAIN_VERSION);
  put_string(context, "seal", BLANK_SEAL("results"));
  put_string(context, "convkit_version", cvk_version());
  put_command(context, s->arguments);
  put_string(context, "executable", s->arguments[0]);
  put_string(context, "date", date_now().text);
  put_host(context);
  put_conditions(context, &s->rules, s->rules.cache);
  cJSON_AddBoolToObject(context, "packing_timed", s->rules.pass >= PASS_TRAIN);
  cJSON_AddBoolToObject(context, "complete", s->is_complete);
  put_plan(context, s);
  put_machine(context);
  cJSON_AddItemToObject(context, "ceilings", ceilings_to_json(&s->ceilings));
  put_peers(context);
  put_notices(context);
  put_sources(context, s);
  put_findings(context, s);
  if (s->onnx_models) cJSON_AddItemReferenceToObject(context, "onnx_models", s->onnx_models);
  if (s->recommendations)
    cJSON_AddItemReferenceToObject(context, "recommendations", s->recommendations);
  return context;
}

cJSON *summarise_study(const study *s) {
  cJSON *json = cJSON_CreateObject();
  cJSON_AddItemToObject(json, "context", context_to_json(s));
  cJSON *entries = cJSON_AddArrayToObject(json, "benchmarks");
  for (size_t i = 0; i < s->finished; i++) add_entries(entries, s, &s->contests[i], false);
  return json;
}

static bool print_json(FILE *stream, const char *before, const cJSON *json, bool on_one_line) {
  char *text = on_one_line ? cJSON_PrintUnformatted(json) : indented_json(json);
  const bool printed = text && fprintf(stream, "%s%s", before, text) >= 0;
  cJSON_free(text);
  return printed;
}

// One contest at a time, since the entries of a thousand layers would fill a gigabyte as a tree.
static bool print_study(FILE *stream, const void *state) {
  const study *s = state;
  cJSON *context = context_to_json(s);
  bool printed = print_json(stream, "{\n\"context\": ", context, false) &&
                 fputs(",\n\"benchmarks\": [", stream) >= 0;
  cJSON_Delete(context);
  const char *separator = "\n";
  for (size_t i = 0; printed && i < s->finished; i++) {
    cJSON *entries = cJSON_CreateArray();
    add_entries(entries, s, &s->contests[i], true);
    for (const cJSON *entry = entries->child; printed && entry; entry = entry->next) {
      printed = print_json(stream, separator, entry, true);
      separator = ",\n";
    }
    cJSON_Delete(entries);
  }
  return printed && fputs("\n]\n}\n", stream) >= 0;
}

bool write_study(const char *path, const study *s) { return write_file_with(path, print_study, s); }

void study_destroy(study *s) {
  for (size_t i = 0; i < s->finished; i++) contest_destroy(&s->contests[i]);
  free(s->contests);
  cJSON_Delete(s->onnx_models);
  cJSON_Delete(s->recommendations);
  layer_list_destroy(&s->layers);
  sweep_origin_destroy(&s->origin);
}
