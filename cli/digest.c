// The short form of the table: a line for a layer, in place of a line for each contestant. Of a
// network it shows the layers with the most time at stake, and says what holds each back.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "bench/analysis/diagnosis.h"
#include "bench/analysis/explain.h"
#include "bench/analysis/roofline.h"
#include "bench/analysis/totals.h"
#include "bench/support/memory.h"
#include "cli/advice.h"
#include "cli/table.h"

#define ROW "  %-*s %-17s %8s %7s %5s  %-17s %8s %6s\n"
enum { NAME_WIDTH = 21 };

// A network's digest stays under 100 lines. Its rows, titles and totals, its progress and all that
// ./run adds take up to 54. The rest are for sentences, and the layers get what others leave.
enum { SENTENCE_LINES = 45 };

// The library's own choice, under the limit if there is one; or else the fastest; or NULL.
static const result *chosen_on(const contest *c) {
  const result *chosen =
      result_of_selection(c, c->problem.error_limit > 0 ? LIMITED_DEFAULT : DEFAULT_SELECTION);
  return chosen ? chosen : fastest_result(c);
}

static roof roof_of(const study *s, const contest *c, const result *r) {
  return roof_over(&s->ceilings, &c->problem, r->config.cost);
}

static label time_of(const result *r) {
  return time_label(median_seconds(r), r->work_fraction < 1);
}

// Long names differ at their ends. printf counts bytes, so a wide character leaves a row short.
static label name_of(const layer *l) {
  const size_t length = strlen(l->name);
  if (length <= NAME_WIDTH) return label_of("%s", l->name);
  const char *end = l->name + length - (NAME_WIDTH - strlen("..."));
  while (*end && utf8_length(end) == 0) end++;
  return label_of("...%s", end);
}

void print_digest_header(void) {
  printf(ROW, NAME_WIDTH, "layer", "choice", "time", "GFLOP/s", "roof", "fastest other", "time",
         "speed");
}

void print_digest_row(const study *s, const contest *c) {
  const result *chosen = chosen_on(c), *ranked[MAX_CONTESTANTS] = {NULL};
  if (!chosen) {
    printf("  %-*s nobody has a time\n", NAME_WIDTH, name_of(c->layer).text);
    return;
  }
  rank_results(c, ranked);
  const result *other = ranked[ranked[0] == chosen];
  const double seconds = median_seconds(chosen);
  label speed = {"-"};
  if (other)
    speed = beats(chosen, other) || beats(other, chosen)
                ? label_of("%.2fx", median_seconds(other) / seconds)
                : label_of("tie");
  printf(ROW, NAME_WIDTH, name_of(c->layer).text, chosen->config.strategy, time_of(chosen).text,
         rate_label(c, chosen).text, roof_label(roof_of(s, c, chosen), seconds).text,
         other ? other->config.strategy : "-", other ? time_of(other).text : "-", speed.text);
}

// What can be said under a layer's row. Each has all that the one before has.
typedef enum { SHARE, DIAGNOSIS, CONTEST } depth;

typedef struct {
  const contest *contest;
  double spent, at_stake;  // seconds, in all the layer's uses
  depth depth;
} stake;

// The time that would be saved at the roof, or by a contestant that is faster still.
static stake stake_in(const study *s, const contest *c) {
  const result *chosen = chosen_on(c);
  if (!chosen) return (stake){c, 0, -1, SHARE};
  const double uses = (double)c->layer->count, seconds = median_seconds(chosen);
  const double least = fmin(roof_of(s, c, chosen).seconds, median_seconds(fastest_result(c)));
  return (stake){c, uses * seconds, uses * (seconds - least), SHARE};
}

static int by_falling_stake(const void *first, const void *second) {
  const double a = ((const stake *)first)->at_stake, b = ((const stake *)second)->at_stake;
  return (a < b) - (a > b);
}

static const char INDENT[] = "    ";

// The caller frees the text.
static char *remarks_on(const study *s, const stake *layer_stake, double whole, depth how_deep) {
  const contest *c = layer_stake->contest;
  const layer *l = c->layer;
  const description shape = describe_layer(l);
  char text[4 * MESSAGE_SIZE] = "";
  if (strlen(l->name) > NAME_WIDTH && !strstr(l->name, shape.text))
    append(text, sizeof text, "%s: ", l->name);
  append(text, sizeof text, "%s; %.0f%% of the time%s.", shape.text,
         whole > 0 ? 100 * layer_stake->spent / whole : 0,
         l->count > 1 ? label_of(" in %lld uses", (long long)l->count).text : "");
  if (how_deep >= CONTEST) {
    const explanation why = explain_contest(c, &s->ceilings);
    const char *end = strstr(why.text, ". ");  // of its first sentence
    append(text, sizeof text, " %.*s", end ? (int)(end - why.text) + 1 : INT_MAX, why.text);
  }
  const diagnosis d = diagnose_contest(c, &s->ceilings);
  if (how_deep >= DIAGNOSIS && d.subject)
    append(text, sizeof text, " %s%s",
           d.subject == chosen_on(c) ? "" : "convkit's fastest here is another: ", d.text);
  return format_new("%s", trim(text));
}

static double lines_of(const study *s, const stake *layer_stake, double whole, depth how_deep) {
  char *text = remarks_on(s, layer_stake, whole, how_deep);
  const size_t lines = count_wrapped_lines(INDENT, text);
  free(text);
  return (double)lines;
}

// Every layer gets its share; then each in turn its diagnosis, and then its contest, while there
// are lines to spare.
static void deal_lines(const study *s, stake *stakes, size_t count, double whole, double spare) {
  for (depth d = SHARE; d <= CONTEST; d++) {
    for (stake *each = stakes; each < stakes + count; each++) {
      spare -= lines_of(s, each, whole, d) - (d > SHARE ? lines_of(s, each, whole, d - 1) : 0);
      if (spare >= 0) each->depth = d;
    }
  }
}

void print_weightiest(const study *s, size_t most, bool keeps_short) {
  stake *stakes = allocate(s->finished, sizeof *stakes);
  double whole = 0;
  for (size_t i = 0; i < s->finished; i++) {
    stakes[i] = stake_in(s, &s->contests[i]);
    whole += stakes[i].spent;
  }
  qsort(stakes, s->finished, sizeof *stakes, by_falling_stake);
  if (most < s->finished)
    printf("\nThe %zu of %zu layers with the most time at stake", most, s->finished);
  else
    fputs("\nThe layers, by the time at stake", stdout);
  puts(" (--show all gives every contestant on each):");
  print_digest_header();
  const size_t shown = most < s->finished ? most : s->finished;
  const size_t taken = wrapped_lines_printed() + count_recommendation_lines(s);
  deal_lines(s, stakes, shown, whole, keeps_short ? SENTENCE_LINES - (double)taken : INFINITY);
  for (const stake *each = stakes; each < stakes + shown; each++) {
    print_digest_row(s, each->contest);
    print_line(INDENT, remarks_on(s, each, whole, each->depth));
  }
  free(stakes);
}

static void print_faults_of(const study *s, const contestant *who) {
  const contest *first = NULL;
  const result *fault = NULL;
  size_t count = 0;
  for (const contest *c = s->contests; c < s->contests + s->finished; c++) {
    for (const result *r = c->results; r < c->results + c->count; r++) {
      if (r->who != who || r->verdict != WRONG || count++ > 0) continue;
      first = c;
      fault = r;
    }
  }
  if (!fault) return;
  const label more = label_of(" and %zu more", count - 1);
  print_line("  WRONG ", format_new("%s, on %s%s: %s", fault->config.strategy, first->layer->name,
                                    count > 1 ? more.text : "", fault->reason));
}

void print_wrong_results(const study *s) {
  const contestant_list *all = &s->rules.contestants;
  for (size_t i = 0; i < all->count; i++) print_faults_of(s, &all->list[i]);
}
