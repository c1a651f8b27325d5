#include "cli/table.h"

#include <stdlib.h>
#include <string.h>

#include "bench/analysis/diagnosis.h"
#include "bench/analysis/explain.h"
#include "bench/analysis/roofline.h"
#include "bench/analysis/standings.h"
#include "bench/contestants/peers/peers.h"

#define ROW "  %-*s %9s %6s %8s %5s %-6s %8s %10s  %s"
enum { NAME_WIDTH = 16 };  // or more, for a plugin or an arithmetic

description describe_peers(void) {
  description d = {""};
  for (size_t i = 0; i < peer_count; i++) {
    const peer_library *peer = peers[i];
    append(d.text, sizeof d.text, "%s%s ", i ? ", " : "", peer->name);
    if (is_installed(peer))
      append(d.text, sizeof d.text, "%s (%s%s)", peer->describe().version,
             is_outdated(peer) ? "outdated; " : "", peer->describe().kernels);
    else
      append(d.text, sizeof d.text, "not installed");
  }
  return d;
}

const char *ceilings_source(const ceilings *c) {
  return c->from_likwid ? "likwid-bench" : "convkit's own probe";
}

const char *peer_title(const char *contestant_name) {
  return equal(contestant_name, "onednn") ? "oneDNN" : contestant_name;
}

label rate_label(const contest *c, const result *r) {
  const double rate = direct_flops(&c->problem) / median_seconds(r) / 1e9;
  return label_of("%.*f", rate < 1 ? 3 : 1, rate);
}

label roof_label(roof limit, double seconds) {
  return limit.bound == BOUND_UNKNOWN ? label_of("?")
                                      : label_of("%.0f%%", 100 * limit.seconds / seconds);
}

label ratio_label(interval i) {
  return i.confidence > 0 ? label_of("%.2fx (%.2f to %.2f)", i.middle, i.low, i.high)
                          : label_of("%.2fx", i.middle);
}

label threads_label(int threads) {
  return label_of("%d thread%s", threads, threads == 1 ? "" : "s");
}

label time_label(double seconds, bool is_estimated) {
  return label_of("%s%s", is_estimated ? "~" : "", seconds_label(seconds).text);
}

label margin_label(interval i) {
  const double percent = 100 * fmax(i.middle - i.low, i.high - i.middle) / i.middle;
  return i.confidence > 0 ? label_of("%.*f%%", percent < 99.95, percent) : label_of("-");
}

const char *cache_phrase(cache_mode cache) {
  if (cache == CACHE_NETWORK) return "in network order";
  return cache == CACHE_WARM ? "with warm caches" : "with cold caches";
}

size_t count_verdicts(const study *s, verdict v) {
  size_t count = 0;
  for (const contest *c = s->contests; c < s->contests + s->finished; c++)
    for (size_t i = 0; i < c->count; i++) count += c->results[i].verdict == v;
  return count;
}

description precision_phrase(arithmetic a, double error) {
  return description_of("in %s, with errors up to %.1e", arithmetic_name(a), error);
}

// " (int16 1100, bf16 unknown)", or nothing.
static description other_peaks(const ceilings *c) {
  description d = {""};
  for (arithmetic a = CVK_FP32 + 1; a < ARITHMETIC_COUNT; a++)
    if (has_arithmetic(c->arithmetics, a))
      append(d.text, sizeof d.text, "%s%s %s", *d.text ? ", " : " (", arithmetic_name(a),
             peak_of(c, a) > 0 ? label_of("%.0f", peak_of(c, a) / 1e9).text : "unknown");
  if (*d.text) append(d.text, sizeof d.text, ")");
  return d;
}

void print_heading(const study *s) {
  const ceilings *c = &s->ceilings;
  print_line("run    ", format_new("%s, %s, %s, on %s", pass_name(s->rules.pass), s->rules.isa,
                                   threads_label(s->rules.threads).text, describe_machine().cpu));
  print_wrapped(stdout, "peers  ", describe_peers().text);
  if (s->rules.error_limit > 0)
    printf("limit  an error of %s, so precisions may differ; a name without a colon is in fp32\n",
           bound_label(s->rules.error_limit).text);
  if (s->shard.total > 0)
    printf("shard  %d of %d, with %td of the %zu layers\n", s->shard.index, s->shard.total,
           s->own.end - s->own.first, s->layers.count);
  if (!s->rules.timed) return;
  printf("timed  %s\n", cache_phrase(s->rules.cache));
  char roofs[256] = "";
  for (const memory_level *level = c->levels; level < c->levels + c->level_count; level++)
    append(roofs, sizeof roofs, "%s %s %.0f", *roofs ? "," : "", level->name,
           bandwidth_of(level) / 1e9);
  print_line("roofs  ", format_new("peak %.0f GFLOP/s%s;%s GB/s; by %s", c->peak / 1e9,
                                   other_peaks(c).text, roofs, ceilings_source(c)));
}

static void print_title(const study *s, const contest *c, const result *fastest) {
  const layer *l = c->layer;
  const description shape = describe_layer(l);
  char title[MESSAGE_SIZE] = "";
  append(title, sizeof title, "%s", l->name);
  if (l->count > 1) append(title, sizeof title, " (x%lld)", (long long)l->count);
  if (!strstr(l->name, shape.text)) append(title, sizeof title, ": %s", shape.text);
  if (fastest) {
    const roof limit = roof_over(&s->ceilings, &c->problem, fastest->config.cost);
    if (limit.bound != BOUND_UNKNOWN)
      append(title, sizeof title, "; bound by %s", bound_name(limit.bound));
    if (limit.bound == BOUND_MEMORY && !equal(limit.level, "memory"))
      append(title, sizeof title, " (%s)", limit.level);
  }
  putchar('\n');
  print_wrapped(stdout, "", title);
}

static void print_trimmed(char *line) {
  size_t length = strlen(line);
  while (length > 0 && line[length - 1] == ' ') length--;
  printf("%.*s\n", (int)length, line);
  free(line);
}

static int name_width(const contest *c) {
  size_t width = NAME_WIDTH;
  for (const result *r = c->results; r < c->results + c->count; r++)
    if (strlen(r->config.strategy) > width) width = strlen(r->config.strategy);
  return (int)width;
}

// The start of a row that has no figures.
static description row_lead(const contest *c, const result *r, const char *word) {
  return description_of("  %-*s %s", name_width(c), r->config.strategy, word);
}

// Which of the library's own choices it is, or NULL. GEMM's has no arithmetic in its name.
static const char *default_mark(const contest *c, const result *r) {
  if (r->config.is_default) return r->config.is_limited_default ? "both" : "default";
  if (!r->config.is_limited_default) return NULL;
  return c->layer->is_gemm ? arithmetic_name(r->config.cost.arithmetic) : "limited";
}

static const char *roof_name(roof limit, arithmetic a) {
  if (limit.bound == BOUND_UNKNOWN) return "?";
  if (!limit.at_peak) return limit.level;
  return a == CVK_FP32 ? "peak" : arithmetic_name(a);
}

static void print_timed(const study *s, const contest *c, const result *r, bool is_fastest) {
  const roof limit = roof_over(&s->ceilings, &c->problem, r->config.cost);
  const double seconds = median_seconds(r);
  const bool estimated = r->work_fraction < 1;
  char marks[32] = "";
  if (is_fastest) append(marks, sizeof marks, " fastest");
  if (standing_of(c, r) == TIED) append(marks, sizeof marks, " tie");
  if (default_mark(c, r)) append(marks, sizeof marks, " %s", default_mark(c, r));
  if (estimated) append(marks, sizeof marks, " estimate");
  print_trimmed(format_new(
      ROW, name_width(c), r->config.strategy, time_label(seconds, estimated).text,
      margin_label(time_interval(r)).text, rate_label(c, r).text, roof_label(limit, seconds).text,
      roof_name(limit, r->config.cost.arithmetic), label_of("%.1e", r->error).text,
      c->layer->is_gemm ? "-" : bytes_label(r->config.cost.workspace_bytes).text,
      marks + (*marks == ' ')));
}

static void print_checked(const contest *c, const result *r) {
  printf("%serror %.1e, bound %s%s%s\n", row_lead(c, r, "ok      ").text, r->error,
         bound_label(r->error_bound).text,
         default_mark(c, r) ? label_of(", %s", default_mark(c, r)).text : "",
         r->work_fraction < 1 ? ", on a part of the work" : "");
}

static void print_refusals(const contest *c, bool explain) {
  char names[MESSAGE_SIZE] = "";
  for (const result *r = c->results; r < c->results + c->count; r++) {
    if (r->verdict != DECLINED) continue;
    // That a strategy does not fit a shape is routine. Any other refusal needs its reason.
    if (explain || r->is_peer || strstr(r->reason, "enough memory"))
      print_wrapped(stdout, row_lead(c, r, "n/a: ").text, r->reason);
    else
      append(names, sizeof names, "%s%s", *names ? ", " : "", r->config.strategy);
  }
  if (*names) print_wrapped(stdout, "  not for this layer: ", names);
}

static void print_diagnosis(const study *s, const contest *c) {
  const diagnosis d = diagnose_contest(c, &s->ceilings);
  if (!d.subject) return;
  print_wrapped(stdout, "  time: ", d.shares);
  print_wrapped(stdout, "  gap:  ", d.text);
}

void print_contest(const study *s, const contest *c, bool explain_refusals) {
  const result *ranked[MAX_CONTESTANTS] = {NULL};
  rank_results(c, ranked);
  const result *fastest = ranked[0];
  print_title(s, c, fastest);
  if (fastest)
    print_trimmed(format_new(ROW, name_width(c), "strategy", "time", "+/-", "GFLOP/s", "roof", "of",
                             "error", "workspace", ""));
  for (const result *r = c->results; r < c->results + c->count; r++) {
    if (r->verdict == WRONG)
      print_wrapped(stdout, row_lead(c, r, "WRONG   ").text, r->reason);
    else if (r->verdict == RIGHT)
      s->rules.timed ? print_timed(s, c, r, r == fastest) : print_checked(c, r);
  }
  for (const result *r = c->results; r < c->results + c->count; r++)
    if (default_mark(c, r) && *r->config.detail)
      print_wrapped(stdout,
                    r->config.is_default ? "  the default mixes: " : "  under the limit it mixes: ",
                    r->config.detail);
  print_refusals(c, explain_refusals);
  if (!fastest) return;
  print_wrapped(stdout, "  why:  ", explain_contest(c, &s->ceilings).text);
  print_diagnosis(s, c);
}

static const char *describe_caches(const contest_rules *rules) {
  if (rules->cache == CACHE_COLD) return "Cold: they are flushed before every call.";
  if (rules->cache == CACHE_NETWORK)
    return "Network order: the rest of its network runs between two calls of a layer. A layer that "
           "is alone in its source runs in a loop, with warm caches.";
  if (rules->pass == PASS_GEMM) return "Warm: one product in a loop keeps its operands in cache.";
  return "Warm: one layer in a loop keeps its weights in cache, a network does not, and the winner "
         "can differ.";
}

static void print_limit_legend(const study *s) {
  char text[MESSAGE_SIZE] = "";
  append(text, sizeof text,
         "%s Each arithmetic has its own peak, and the fastest may be the least precise.",
         s->rules.pass == PASS_GEMM ? "convkit:limited is the library under the limit, and its row "
                                      "ends in the arithmetic that it took."
                                    : "`limited` marks the library's choice under the limit, "
                                      "`default` that without it, and `both` one that is both.");
  if (has_arithmetic(s->ceilings.arithmetics, BF16))
    append(
        text, sizeof text,
        " onednn:bf16 is not held to the limit, and has its tensors in bf16: converting them is "
        "not timed%s.%s",
        s->rules.pass == PASS_TRAIN ? ", except for the weights" : "",
        has_matrix_units() ? " Its roof is unknown, since it uses this CPU's matrix units." : "");
  print_wrapped(stdout, "limit    ", text);
}

static void print_legend(const study *s) {
  const bench_pass pass = s->rules.pass;
  const char *packing = pass == PASS_GEMM ? "Packing is part of every call."
                        : pass == PASS_TRAIN
                            ? "A step is all three passes, and packing the weights is timed."
                        : pass == PASS_BACKWARD_WEIGHTS ? "This pass packs no weights."
                                                        : "Packing the weights is not timed.";
  putchar('\n');
  print_wrapped(
      stdout, "time     ",
      "Measured: the median of interleaved repetitions, and how far its confidence interval "
      "reaches: 95%, given six or more. Those who cannot be told from the best tie. ~ marks an "
      "estimate from a part of the work.");
  print_wrapped(stdout, "GFLOP/s  ",
                "The direct method's FLOPs over the time, so Winograd may pass the peak.");
  print_wrapped(stdout, "roof     ",
                "The share reached of the lower roof, the peak or a level's bandwidth. The roofs "
                "are measured; the FLOPs executed and the bytes moved are modelled.");
  print_line("caches   ", format_new("%s %s", describe_caches(&s->rules), packing));
  if (s->rules.error_limit > 0) print_limit_legend(s);
}

static void warn_of_broken_roofs(const study *s) {
  size_t count = 0;
  char first[MESSAGE_SIZE / 2] = "";
  for (const contest *c = s->contests; c < s->contests + s->finished; c++) {
    for (const result *r = c->results; r < c->results + c->count; r++) {
      if (r->repetitions == 0) continue;
      const double share =
          roof_over(&s->ceilings, &c->problem, r->config.cost).seconds / median_seconds(r);
      if (share > 1 && count++ == 0)
        append(first, sizeof first, "%s on %s, at %.1f%%", r->config.strategy, c->layer->name,
               100 * share);
    }
  }
  if (count > 0)
    warn("above-roof",
         "%zu result%s above the roof (%s). Either the model is at fault, or the ceilings are too "
         "low: `convkit machine --refresh` measures them again",
         count, count == 1 ? " is" : "s are", first);
}

void print_ending(const study *s, detail shown) {
  if (s->finished == 0) return;
  const size_t right = count_verdicts(s, RIGHT), wrong = count_verdicts(s, WRONG);
  const bool has_times = s->rules.timed && right > 0;
  if (has_times && shown == WHOLE_TABLE) print_legend(s);
  if (has_times) warn_of_broken_roofs(s);
  if (!s->rules.timed || wrong > 0)
    printf("\n%zu of %zu results are right%s.\n", right, right + wrong,
           wrong ? label_of(", and %zu WRONG", wrong).text : "");
  if (shown != WHOLE_TABLE) print_wrong_results(s);
  if (!has_times) return;
  print_totals(s, shown);
  const size_t warnings = count_warnings(NULL);
  if (warnings > 0)
    printf("  Mind the %s above.\n",
           warnings > 1 ? label_of("%zu warnings", warnings).text : "warning");
}
