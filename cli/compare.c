// convkit compare: says how two runs differ in their conditions, and what changed between them.
#include <stdlib.h>
#include <string.h>

#include "bench/analysis/comparison.h"
#include "bench/contestants/peers/peers.h"
#include "bench/results/tidy.h"
#include "bench/support/files.h"
#include "bench/support/ownership.h"
#include "bench/support/seal.h"
#include "cli/command.h"

enum { NAME_WIDTH = 42 };
enum { MOST_LISTED = 12 };  // of the findings that are no regressions

static const struct {
  const char *name;     // in the CSV file
  const char *heading;  // NULL if they are only counted
} outcomes[OUTCOME_COUNT] = {
    [NEWLY_WRONG] = {"newly-wrong", "Newly WRONG"},
    [GOT_SLOWER] = {"slower", "SLOWER"},
    [GOT_FASTER] = {"faster", "Faster"},
    [UNCLEAR] = {"unclear", "Unclear, for the noise"},
    [SAME] = {"same", NULL},
    [YARDSTICK] = {"yardstick", NULL},
    [STILL_WRONG] = {"still-wrong", "Wrong in both"},
    [NOW_RIGHT] = {"now-right", "No longer wrong"},
    [ONLY_BEFORE] = {"only-before", "Only in the first file"},
    [ONLY_AFTER] = {"only-after", "Only in the second file"},
    [NOT_COMPARABLE] = {"not-comparable", "Not comparable"},
};

static void print_run(const char *lead, const saved_run *run) {
  const bool was_cut = cJSON_IsFalse(cJSON_GetObjectItem(run->context, "complete"));
  char *text = format_new("%s: %s, convkit %s%s", run->path, get_string(run->context, "date"),
                          get_string(run->context, "convkit_version"),
                          was_cut ? "; the run was interrupted" : "");
  print_line(lead, make_printable(text));
  const cJSON *warning = NULL;
  cJSON_ArrayForEach(warning, cJSON_GetObjectItem(run->context, "warnings")) {
    print_wrapped(stdout, "         warning: ", get_string(warning, "message"));
  }
}

static description condition_of(const cJSON *object, const char *key) {
  const double number = get_number(object, key);
  return number > 0 ? description_of("%g", number) : description_of("%s", get_string(object, key));
}

static bool print_difference(const char *what, description before, description after) {
  if (equal(before.text, after.text)) return false;
  print_line("differs  ", format_new("%s: %s, then %s", what, *before.text ? before.text : "none",
                                     *after.text ? after.text : "none"));
  return true;
}

// Returns whether the runs had different settings. The peers feel those as we do, and so are no
// yardsticks then.
static bool print_differences(const saved_run *a, const saved_run *b) {
  static const char *const settings[] = {"threads", "isa", "cache_mode"};
  static const char *const parts[] = {"cpu", "cores", "id", "os", "compiler", "openmp"};
  const cJSON *first = cJSON_GetObjectItem(a->context, "machine");
  const cJSON *second = cJSON_GetObjectItem(b->context, "machine");
  for (const char *const *key = parts; key < parts + COUNT_OF(parts); key++)
    print_difference(label_of("machine's %s", *key).text, condition_of(first, *key),
                     condition_of(second, *key));
  for (size_t i = 0; i < peer_count; i++)
    print_difference(peers[i]->name, describe_saved_peer(a, peers[i]->name),
                     describe_saved_peer(b, peers[i]->name));
  print_difference("error_limit", condition_of(a->context, "error_limit"),
                   condition_of(b->context, "error_limit"));
  bool differ = false;
  for (const char *const *key = settings; key < settings + COUNT_OF(settings); key++)
    differ |=
        print_difference(*key, condition_of(a->context, *key), condition_of(b->context, *key));
  return differ;
}

static void print_drift(const comparison *c, const char *why_none) {
  double logs = 0, count = 0, least = INFINITY, most = 0;
  for (const finding *f = c->findings; f < c->findings + c->count; f++) {
    if (f->outcome != YARDSTICK || !f->layer) continue;
    logs += log(f->change.ratio);
    count++;
    least = fmin(least, f->change.ratio);
    most = fmax(most, f->change.ratio);
  }
  char text[MESSAGE_SIZE] = "";
  if (count == 0)
    append(text, sizeof text, "not taken out, %s: a slower machine reads as a regression",
           why_none);
  else
    append(text, sizeof text,
           "the unchanged peers took %.2fx as long (%.2fx to %.2fx); that is put down to the "
           "machine, and taken out layer by layer",
           exp(logs / count), least, most);
  print_wrapped(stdout, "drift    ", text);
}

static bool is_judged(outcome o) { return o >= GOT_SLOWER && o <= SAME; }

static label percent(double ratio) {
  return ratio < 100 ? label_of("%+.0f%%", 100 * (ratio - 1)) : label_of("over 100x");
}

static void print_finding(const finding *f) {
  const change c = f->change;
  char *name = format_new("%s%s%s%s", f->layer ? "" : "total of ", f->layer ? f->layer : f->source,
                          f->strategy ? ", " : "", f->strategy ? f->strategy : "");
  if (f->has_times && strlen(name) > NAME_WIDTH)
    printf("  %s\n  %*s", name, NAME_WIDTH, "");
  else
    printf("  %-*s", f->has_times || *f->note ? NAME_WIDTH : 0, name);
  if (f->has_times && c.low > 0)
    printf(" %8s %8s %6s %6s  %s to %s", seconds_label(c.before).text, seconds_label(c.after).text,
           percent(c.drift).text, percent(c.ratio).text, percent(c.low).text, percent(c.high).text);
  printf("%s%s\n", *f->note ? "  " : "", f->note);
  free(name);
}

static void print_findings(const comparison *c, outcome o, size_t count) {
  if (count == 0 || !outcomes[o].heading) return;
  const description heading = description_of("%s (%zu):", outcomes[o].heading, count);
  if (is_judged(o))
    printf("\n%-*s   before    after  drift change  interval\n", NAME_WIDTH + 2, heading.text);
  else
    printf("\n%s\n", heading.text);
  const size_t most = o <= GOT_SLOWER || count <= MOST_LISTED ? count : MOST_LISTED;
  size_t listed = 0;
  for (int of_layer = 0; of_layer < 2; of_layer++)  // the totals first
    for (const finding *f = c->findings; f < c->findings + c->count && listed < most; f++)
      if (f->outcome == o && (f->layer != NULL) == of_layer) print_finding(f), listed++;
  if (listed < count) printf("  and %zu more, which --csv lists\n", count - listed);
}

// "No regression" means little where the intervals are wide. This is the least slowdown, as a
// ratio, that would have been caught on half of the results, in steps of a twentieth.
static double sensitivity(const comparison *c, size_t judged, double threshold) {
  double slowdown = threshold;
  for (size_t caught = 0; 2 * caught < judged && slowdown < 100;) {
    slowdown *= 1.05;
    caught = 0;
    for (const finding *f = c->findings; f < c->findings + c->count; f++)
      caught += is_judged(f->outcome) && slowdown * f->change.low / f->change.ratio > threshold;
  }
  return slowdown;
}

// Returns an exit status.
static int print_verdict(const comparison *c, double threshold) {
  size_t counts[OUTCOME_COUNT] = {0}, judged = 0;
  for (const finding *f = c->findings; f < c->findings + c->count; f++)
    counts[f->outcome]++, judged += is_judged(f->outcome);
  for (outcome o = NEWLY_WRONG; o < OUTCOME_COUNT; o++) print_findings(c, o, counts[o]);
  if (judged == 0 && counts[NEWLY_WRONG] == 0) {
    set_failure(
        "nothing can be compared: both files need the same layer and contestant, with two "
        "repetitions or more%s",
        counts[YARDSTICK] ? "; unchanged peers count only with --absolute" : "");
    return EXIT_BAD_INPUT;
  }
  const bool regressed = counts[GOT_SLOWER] + counts[NEWLY_WRONG] > 0;
  char text[MESSAGE_SIZE] = "";
  append(text, sizeof text,
         "%s: of %zu times, %zu are slower and %zu faster by more than %.3g%%, and %zu unclear",
         regressed ? "REGRESSION" : "No regression", judged, counts[GOT_SLOWER], counts[GOT_FASTER],
         100 * (threshold - 1), counts[UNCLEAR]);
  if (counts[NEWLY_WRONG]) append(text, sizeof text, "; %zu newly wrong", counts[NEWLY_WRONG]);
  if (judged > 0)
    append(text, sizeof text, ". With this noise, a typical one must change by %s to be caught",
           percent(sensitivity(c, judged, threshold)).text);
  append(text, sizeof text, ".");
  putchar('\n');
  print_wrapped(stdout, "", text);
  return regressed ? EXIT_WRONG : EXIT_OK;
}

static bool save_findings(const char *path, const comparison *c) {
  static const char *const columns[] = {"source",  "layer",          "is_total",      "strategy",
                                        "outcome", "seconds_before", "seconds_after", "drift",
                                        "ratio",   "ratio_low",      "ratio_high",    "note"};
  cJSON *rows = cJSON_CreateArray();
  for (const finding *f = c->findings; f < c->findings + c->count; f++) {
    cJSON *row = append_object(rows);
    put_string(row, "source", f->source);
    put_string(row, "layer", f->layer ? f->layer : "");
    cJSON_AddBoolToObject(row, "is_total", !f->layer);
    put_string(row, "strategy", f->strategy ? f->strategy : "");
    put_string(row, "outcome", outcomes[f->outcome].name);
    put_string(row, "note", f->note);
    if (!f->has_times) continue;
    put_number(row, "seconds_before", f->change.before);
    put_number(row, "seconds_after", f->change.after);
    put_number(row, "drift", f->change.drift);
    put_number(row, "ratio", f->change.ratio);
    put_number(row, "ratio_low", f->change.low);
    put_number(row, "ratio_high", f->change.high);
  }
  const bool written =
      write_tidy_table(path, columns, COUNT_OF(columns), rows, BLANK_SEAL("comparison"));
  cJSON_Delete(rows);
  return written;
}

static int compare(const options *o, const saved_run *before, const saved_run *after) {
  print_run("before   ", before);
  print_run("after    ", after);
  const bool settings_differ = print_differences(before, after);
  const comparison_rules rules = {1 + o->threshold / 100,
                                  (o->given & OPTION_ABSOLUTE) || settings_differ};
  const comparison c = compare_runs(before, after, rules);
  print_drift(&c, (o->given & OPTION_ABSOLUTE) ? "as --absolute asks"
                  : settings_differ            ? "since the settings differ"
                                    : "for want of a peer that is the same in both runs");
  int status = print_verdict(&c, rules.threshold);
  fflush(stdout);
  if (o->csv && status != EXIT_BAD_INPUT && !save_findings(o->csv, &c)) status = EXIT_BAD_INPUT;
  free(c.findings);
  return status;
}

static bool check_options(const options *o) {
  if (o->operand_count != 2)
    return FAIL("compare needs two files, not %zu: the earlier results, then the later",
                o->operand_count);
  for (size_t i = 0; o->csv && i < 2; i++)
    if (is_same_file(o->csv, o->operands[i]))
      return FAIL("--csv (%s) would overwrite the results", o->csv);
  return !o->csv || may_write_named(o->csv, "comparison") || FAIL_AT("--csv");
}

static bool have_one_pass(const saved_run *a, const saved_run *b) {
  const char *first = get_string(a->context, "pass"), *second = get_string(b->context, "pass");
  return equal(first, second) ||
         FAIL("%s timed the pass %s, and %s the pass %s", a->path, first, b->path, second);
}

static int run(const options *o) {
  saved_run before = {0}, after = {0};
  const bool ready = check_options(o) && read_saved_run(o->operands[0], &before) &&
                     read_saved_run(o->operands[1], &after) && have_one_pass(&before, &after);
  const int status = ready ? compare(o, &before, &after) : EXIT_BAD_INPUT;
  saved_run_destroy(&before);
  saved_run_destroy(&after);
  return status;
}

const command compare_command = {
    .name = "compare",
    .operands = "BEFORE AFTER",
    .summary = "show what changed between two result files, and fail on a regression",
    .details =
        "Matches the layers and contestants of two files that `--json` saved. The machine's drift "
        "is taken out by the peers that are the same in both, and a change counts only if its "
        "whole interval lies past the threshold. Exits with 1 if a time is slower or a result is "
        "newly wrong.",
    .example = "convkit compare main.json branch.json --threshold 5",
    .needs_operands = true,
    .options = OPTION_THRESHOLD | OPTION_ABSOLUTE | OPTION_CSV,
    .run = run,
};
