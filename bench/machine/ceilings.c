#include "bench/machine/ceilings.h"

#include <stdlib.h>
#include <string.h>

#include "bench/harness.h"
#include "bench/json.h"
#include "bench/support/files.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/text.h"
#include "bench/support/threads.h"

enum { CACHE_FORMAT_VERSION = 1 };

// Two measurements of one ceiling differ by less than this, unless one of them was disturbed.
static const double AGREEMENT = 0.85;

static const char *const rate_keys[STREAM_KINDS] = {
    "read_bytes_per_second", "write_bytes_per_second", "copy_bytes_per_second"};

typedef struct {
  cvk_isa isa;
  int threads;
  bool likwid_installed;

  double probed_peak;  // by our own loop, just now: the cache is checked against it
} survey;

double bandwidth_of(const memory_level *level) {
  return fmax(level->rates[READ], fmax(level->rates[WRITE], level->rates[COPY]));
}

static void list_levels(int threads, ceilings *c) {
  static const char *const names[CACHE_LEVELS] = {"L1", "L2", "L3"};
  double capacities[CACHE_LEVELS];
  cache_capacities(threads, capacities);
  for (int i = 0; i < CACHE_LEVELS && capacities[i] > 0; i++)
    c->levels[c->level_count++] = (memory_level){names[i], capacities[i], {0}};
  c->levels[c->level_count++] = (memory_level){"memory", physical_memory(), {0}};
}

// Well past the level before, and well within this one.
static double working_set(const ceilings *c, int level) {
  const double capacity = c->levels[level].capacity_bytes;
  if (level == 0) return capacity / 2;
  const double before = c->levels[level - 1].capacity_bytes;
  if (level == c->level_count - 1) return fmin(fmax(4 * before, 256e6), available_memory() / 4);
  return before + fmin(3 * before, capacity / 3);
}

// Our own probe runs first, for it is quick and tells how long likwid must run. A rate that it has
// reached is possible, so it stands where likwid's is lower: a low roof would flatter everyone.
static bool raise_rate(probe p, bool with_likwid, double *rate, double *likwid_best) {
  const double probed = probe_rate(p);
  const double by_likwid = probed > 0 && with_likwid ? likwid_rate(p, probed) : 0;
  if (interruption()) return FAIL("interrupted");
  *rate = fmax(*rate, fmax(probed, by_likwid));
  if (likwid_best) *likwid_best = fmax(*likwid_best, by_likwid);
  return with_likwid ? by_likwid > 0 : probed > 0;
}

static probe peak_probe(const survey *s, const ceilings *c) {
  return (probe){PEAK, s->isa, s->threads, working_set(c, 0)};
}

static bool measure(const survey *s, ceilings *c) {
  static const char *const verbs[STREAM_KINDS] = {"reading", "writing", "copying in"};
  set_task("measuring this machine, once, with %s", c->from_likwid ? "likwid-bench" : "the probe");
  for (int level = 0; level < c->level_count; level++) {
    // The peak is the roof of most layers, and the clock drifts: it gets a try before each level.
    show_step("the FMA peak");
    const bool likwid_too = c->from_likwid && (level == 0 || level == c->level_count - 1);
    if (!raise_rate(peak_probe(s, c), likwid_too, &c->peak, &c->likwid_peak)) return false;
    for (int kind = READ; kind < STREAM_KINDS; kind++) {
      show_step("%s %s", verbs[kind], c->levels[level].name);
      const probe p = {kind, s->isa, s->threads, working_set(c, level)};
      if (!raise_rate(p, c->from_likwid, &c->levels[level].rates[kind], NULL)) return false;
    }
  }
  clear_progress();
  snprintf(c->date, sizeof c->date, "%s", date_now().text);
  return true;
}

cJSON *ceilings_to_json(const ceilings *c) {
  cJSON *json = cJSON_CreateObject();
  put_string(json, "source", c->from_likwid ? "likwid-bench" : "probe");
  put_string(json, "date", c->date);
  put_number(json, "peak_flops_per_second", c->peak);
  if (c->from_likwid) put_number(json, "likwid_peak_flops_per_second", c->likwid_peak);
  put_number(json, "call_seconds", c->call_seconds);
  cJSON *levels = cJSON_AddArrayToObject(json, "levels");
  for (const memory_level *level = c->levels; level < c->levels + c->level_count; level++) {
    cJSON *entry = append_object(levels);
    put_string(entry, "name", level->name);
    put_number(entry, "capacity_bytes", level->capacity_bytes);
    put_number(entry, "bytes_per_second", bandwidth_of(level));
    for (int kind = READ; kind < STREAM_KINDS; kind++)
      put_number(entry, rate_keys[kind], level->rates[kind]);
  }
  return json;
}

// Fills in the rates of levels that are already listed.
static bool ceilings_from_json(const cJSON *json, ceilings *c) {
  c->from_likwid = equal(get_string(json, "source"), "likwid-bench");
  snprintf(c->date, sizeof c->date, "%s", get_string(json, "date"));
  make_printable(c->date);
  c->peak = get_number(json, "peak_flops_per_second");
  c->likwid_peak = get_number(json, "likwid_peak_flops_per_second");
  const cJSON *levels = cJSON_GetObjectItem(json, "levels");
  bool whole = c->peak > 0 && cJSON_GetArraySize(levels) == c->level_count;
  for (int level = 0; level < c->level_count; level++) {
    for (int kind = READ; kind < STREAM_KINDS; kind++) {
      double *rate = &c->levels[level].rates[kind];
      *rate = get_number(cJSON_GetArrayItem(levels, level), rate_keys[kind]);
      whole = whole && *rate > 0;
    }
  }
  return whole;
}

static char *cache_folder(void) {
  const char *own = getenv("CONVKIT_CACHE"), *xdg = getenv("XDG_CACHE_HOME"),
             *home = getenv("HOME");
  if (own && *own) return format_new("%s", own);
  if (xdg && *xdg) return format_new("%s/convkit", xdg);
  return home && *home ? format_new("%s/.cache/convkit", home) : NULL;
}

// Machines may share a home folder, so the name holds a hash (FNV-1a) of what tells them apart.
static char *cache_path(const char *folder, const survey *s, const ceilings *c) {
  char identity[512] = "";
  append(identity, sizeof identity, "%s/%s", describe_host().host_name, describe_machine().cpu);
  for (int level = 0; level + 1 < c->level_count; level++)
    append(identity, sizeof identity, "/%.0f", c->levels[level].capacity_bytes);
  uint32_t hash = 2166136261U;
  for (const char *at = identity; *at; at++) hash = (hash ^ (unsigned char)*at) * 16777619U;
  return format_new("%s/ceilings-%08x-%s-%d.json", folder, (unsigned)hash, cvk_isa_label(s->isa),
                    s->threads);
}

// A cache is stale if likwid has come or gone, or if it was made while the machine was busy.
static bool load(const char *path, const survey *s, ceilings *c) {
  ceilings loaded = *c;
  cJSON *json = read_json(path);

  const bool usable =
      get_number(json, "format_version") == CACHE_FORMAT_VERSION &&
      cJSON_IsTrue(cJSON_GetObjectItem(json, "likwid_installed")) == s->likwid_installed &&
      ceilings_from_json(cJSON_GetObjectItem(json, "ceilings"), &loaded) &&
      loaded.peak >= AGREEMENT * s->probed_peak;
  cJSON_Delete(json);
  if (usable) *c = loaded;
  if (usable && s->probed_peak < AGREEMENT * AGREEMENT * c->peak)
    notice(
        "the CPU reaches only %.0f%% of the peak that it had on %.10s: is something else running?",
        100 * s->probed_peak / c->peak, c->date);
  return usable;
}

static bool save(const char *path, const survey *s, const ceilings *c) {
  cJSON *json = cJSON_CreateObject();
  put_string(json, "format", "convkit-ceilings");
  put_number(json, "format_version", CACHE_FORMAT_VERSION);
  cJSON_AddBoolToObject(json, "likwid_installed", s->likwid_installed);

  cJSON_AddItemToObject(json, "ceilings", ceilings_to_json(c));
  const bool saved = write_json(path, json);
  cJSON_Delete(json);
  return saved;
}

static bool measure_somehow(const survey *s, ceilings *c) {
  const ceilings blank = *c;
  c->from_likwid = s->likwid_installed;
  c->peak = s->probed_peak;
  if (measure(s, c)) return true;
  if (!c->from_likwid || interruption()) return false;
  notice("likwid-bench cannot measure this machine: %s", last_failure());
  *c = blank;
  return measure(s, c);
}

bool get_ceilings(cvk_isa isa, int threads, bool refresh, ceilings *c) {
  // More threads than CPUs can do no more than one on each.
  survey s = {isa, (int)fmin(threads, allowed_cpus()->count), likwid_is_installed(), 0};
  *c = (ceilings){.call_seconds = probe_call_seconds(isa)};
  list_levels(s.threads, c);
  s.probed_peak = probe_rate(peak_probe(&s, c));

  char *folder = cache_folder(), *path = folder ? cache_path(folder, &s, c) : NULL;
  bool known = path && !refresh && load(path, &s, c);
  if (!known) {
    known = measure_somehow(&s, c);
    if (known && path && !(make_folder(folder) && save(path, &s, c)))
      notice("the ceilings are not cached, and will be measured again: %s", last_failure());
  }
  if (known && !c->from_likwid)
    notice("the ceilings come from convkit's own probe, since likwid-bench %s",
           s.likwid_installed ? "failed" : "is not installed");
  free(folder);
  free(path);
  return known;
}
