// The end of the table: what the layers of each source add up to, and the verdict on it.
#include "bench/analysis/totals.h"

#include <stdlib.h>

#include "bench/support/memory.h"
#include "cli/table.h"

enum { COSTLIEST_LAYERS = 3 };

static bool has_limit(contest_span span) { return span.first->problem.error_limit > 0; }

// "1.23x RIVAL's speed (1.18 to 1.30)"
static description speed_phrase(interval speedup, const char *rival) {
  description p = description_of("%.2fx %s's speed", speedup.middle, peer_title(rival));
  if (speedup.confidence > 0)
    append(p.text, sizeof p.text, " (%.2f to %.2f)", speedup.low, speedup.high);
  return p;
}

static const char *selection_title(const char *selection) {
  return selection == DEFAULT_SELECTION        ? "convkit default"
         : selection == BEST_SELECTION         ? "convkit best per layer"
         : selection == LIMITED_DEFAULT        ? "convkit default, limited"
         : selection == LIMITED_BEST_SELECTION ? "convkit best, limited"
                                               : selection;
}

static const char *selection_subject(const char *selection) {
  return selection == DEFAULT_SELECTION ? "convkit's default choice"
         : selection == LIMITED_DEFAULT ? "convkit's default choice under the limit"
                                        : selection;
}

static description precision_of(total sum) { return precision_phrase(sum.arithmetic, sum.error); }

// The source's name, and a word of caution if the span is not all of it.
static char *name_span(const study *s, contest_span span) {
  const layer *first = span.first->layer, *end = first + (span.end - span.first);
  const layer *all = s->layers.layers;
  const bool whole = (first == all || first[-1].source != first->source) &&
                     (end == all + s->layers.count || end->source != first->source);
  const char *part = whole            ? ""
                     : s->is_complete ? "this shard's part of "
                                      : "the finished part of ";
  return make_printable(format_new("%s%s", part, first->source));
}

static void print_sums(const selection_list *selections, contest_span span, const char *name) {
  long long uses = 0;
  for (const contest *c = span.first; c < span.end; c++) uses += c->layer->count;
  putchar('\n');
  print_line("", format_new("Total convolution time of %s (%lld layer%s)%s:", name, uses,
                            uses == 1 ? "" : "s",
                            has_limit(span) ? ", with arithmetic and worst error" : ""));
  const char *peer = selections->peer_count > 0 ? selections->names[0] : NULL;
  for (const char *const *selection = selections->names;
       selection < selections->names + selections->count; selection++) {
    const total sum = add_up(span, *selection);
    if (sum.layers == 0) continue;
    printf("  %-24s", selection_title(*selection));
    if (!sum.is_whole) {
      printf(" no total: it has a time on %zu of %td rows\n", sum.layers, span.end - span.first);
      continue;
    }
    printf(" %9s %6s", time_label(sum.seconds.middle, sum.is_estimated).text,
           margin_label(sum.seconds).text);
    if (has_limit(span)) printf("  %-6s %.1e", arithmetic_name(sum.arithmetic), sum.error);
    if (peer && *selection != peer && add_up(span, peer).is_whole)
      printf("  %s", speed_phrase(speedup_over(span, *selection, peer), peer).text);
    putchar('\n');
  }
}

// Under a limit, a speedup gets a line of its own, so that both sides can state their precision.
static void print_limited_subject(const char *subject, total sum) {
  print_line("  ", format_new("%s, %s, runs at", subject, precision_of(sum).text));
}

static void print_speedups_of(const char *selection, const selection_list *selections,
                              contest_span span) {
  char speeds[MESSAGE_SIZE] = "";
  for (const char *const *peer = selections->names;
       peer < selections->names + selections->peer_count; peer++) {
    const total theirs = add_up(span, *peer);
    if (!theirs.is_whole) continue;
    const description speed = speed_phrase(speedup_over(span, selection, *peer), *peer);
    if (has_limit(span))
      append(speeds, sizeof speeds, "    %s %s\n", speed.text, precision_of(theirs).text);
    else
      append(speeds, sizeof speeds, "%s%s", *speeds ? " and " : "", speed.text);
  }
  if (!*speeds) return;
  if (has_limit(span)) {
    print_limited_subject(selection_subject(selection), add_up(span, selection));
    fputs(speeds, stdout);
  } else {
    print_line("  ", format_new("%s runs at %s.", selection_subject(selection), speeds));
  }
}

static void print_speedups(const selection_list *selections, contest_span span) {
  for (size_t t = selections->peer_count; t < selections->count; t++) {
    const char *selection = selections->names[t];
    const bool is_best = selection == BEST_SELECTION || selection == LIMITED_BEST_SELECTION;
    if (!is_best && add_up(span, selection).is_whole)
      print_speedups_of(selection, selections, span);
  }
}

static description mean_phrase(speedup_summary s) {
  return description_of("%.2fx the faster peer's speed (geometric mean of %zu; at worst %.2fx)",
                        s.geometric_mean, s.count, s.worst);
}

static void print_limited_gemm_speed(const char *subject, const char *selection,
                                     contest_span span) {
  bool is_first = true;
  for (arithmetic a = CVK_FP32; a < ARITHMETIC_COUNT; a++) {
    const speedup_summary s = speedups_over_faster_peer(span, selection, a);
    if (s.count == 0) continue;
    if (is_first) print_limited_subject(subject, add_up(span, selection));
    is_first = false;
    print_line("    ",
               format_new("%s %s", mean_phrase(s).text, precision_phrase(a, s.peer_error).text));
  }
}

// Beside the faster peer on each shape.
static void print_gemm_speed(contest_span span, detail shown) {
  if (has_limit(span) && shown != VERDICT_ALONE) {
    print_limited_gemm_speed("convkit", DEFAULT_SELECTION, span);
    print_limited_gemm_speed("convkit under the limit", LIMITED_DEFAULT, span);
    return;
  }
  const speedup_summary s = speedups_over_faster_peer(span, DEFAULT_SELECTION, CVK_FP32);
  if (s.count > 0)
    printf("  %s runs at %s.\n", has_limit(span) ? "In fp32, convkit" : "convkit",
           mean_phrase(s).text);
}

static void print_sole_winner(const contest *c) {
  const result *ranked[MAX_CONTESTANTS];
  const size_t count = rank_results(c, ranked);
  if (count < 2) return;
  char tied[MESSAGE_SIZE] = "";
  for (size_t i = 0; i < count; i++)
    if (standing_of(c, ranked[i]) == TIED)
      append(tied, sizeof tied, "%s%s", *tied ? ", " : "", ranked[i]->config.strategy);
  const description lead =
      speed_phrase(ratio_interval(ranked[1], ranked[0]), ranked[1]->config.strategy);
  print_line("  ", *tied ? format_new("A tie: %s.", tied)
                         : format_new("%s wins, at %s.", ranked[0]->config.strategy, lead.text));
  bool precisions_differ = false;
  for (size_t i = 1; i < count; i++)
    if (i == 1 || standing_of(c, ranked[i]) == TIED)
      precisions_differ |= ranked[i]->config.cost.arithmetic != ranked[0]->config.cost.arithmetic;
  if (precisions_differ) puts("  Their precisions differ.");
}

static void print_wins(const contestant_list *contestants, contest_span span) {
  size_t wins[MAX_CONTESTANTS] = {0}, ties = 0;
  for (const contest *c = span.first; c < span.end; c++) {
    const result *fastest = fastest_result(c);
    if (fastest && standing_of(c, fastest) == TIED)
      ties++;
    else if (fastest)
      wins[fastest->who - contestants->list]++;
  }
  char list[MESSAGE_SIZE] = "";
  for (size_t i = 0; i < contestants->count; i++)
    if (wins[i] > 0)
      append(list, sizeof list, "%s%s %zu", *list ? ", " : "", contestants->list[i].name, wins[i]);
  print_line("  ",
             format_new("Rows won outright%s: %s. Ties: %zu.",
                        has_limit(span) ? ", in any precision" : "", *list ? list : "none", ties));
}

typedef struct {
  const layer *layer;
  double seconds;
} layer_time;

static int by_falling_time(const void *first, const void *second) {
  const double a = ((const layer_time *)first)->seconds, b = ((const layer_time *)second)->seconds;
  return (a < b) - (a > b);
}

static void print_costliest(contest_span span) {
  const char *selection = has_limit(span) ? LIMITED_DEFAULT : DEFAULT_SELECTION;
  const total sum = add_up(span, selection);
  if (!sum.is_whole) return;
  layer_time *times = allocate(sum.layers, sizeof *times);
  for (size_t i = 0; i < sum.layers; i++) {
    const contest_span one = {span.first + i, span.first + i + 1};
    times[i] = (layer_time){one.first->layer, add_up(one, selection).seconds.middle};
  }
  qsort(times, sum.layers, sizeof *times, by_falling_time);
  char list[MESSAGE_SIZE] = "";
  for (size_t i = 0; i < sum.layers && i < COSTLIEST_LAYERS; i++)
    append(list, sizeof list, "%s%s (%.0f%%)", i ? ", " : "", times[i].layer->name,
           100 * times[i].seconds / sum.seconds.middle);
  print_line("  ", format_new("The default's largest shares of the time%s: %s.",
                              has_limit(span) ? " under the limit" : "", list));
  free(times);
}

static void print_verdict(const study *s, const selection_list *selections, contest_span span,
                          const char *name, detail shown) {
  const bool is_gemm = s->rules.pass == PASS_GEMM;
  putchar('\n');
  print_line("", format_new("Verdict on %s%s, %s:", s->onnx_models ? "the layers of " : "", name,
                            cache_phrase(span.first->problem.cache)));
  if (span.end - span.first == 1)
    print_sole_winner(span.first);
  else
    print_wins(&s->rules.contestants, span);
  if (is_gemm) {
    print_gemm_speed(span, shown);
    return;
  }
  if (shown == WHOLE_TABLE && span.end - span.first > 1) print_costliest(span);
  // Under a limit these take many lines, and a digest's totals have the most of it.
  if (shown != DIGEST || !has_limit(span)) print_speedups(selections, span);
}

// A sweep has a source for each value. Its verdict is where the winners cross.
void print_totals(const study *s, detail shown) {
  const selection_list selections = list_selections(&s->rules);
  const contest *end = s->contests + s->finished;
  const bool is_sweep = *s->sweep.field;
  if (s->rules.pass == PASS_GEMM) {
    if (!is_sweep)
      print_verdict(s, &selections, (contest_span){s->contests, end}, "the products", shown);
    return;
  }
  for (int is_verdict = shown == VERDICT_ALONE; is_verdict <= !is_sweep; is_verdict++) {
    for (contest_span span = {.end = s->contests}; span.end < end;) {
      span = contests_on_source(span.end, end);
      char *name = name_span(s, span);
      if (is_verdict)
        print_verdict(s, &selections, span, name, shown);
      else if (!is_sweep || span.end - span.first > 1)
        print_sums(&selections, span, name);
      free(name);
    }
  }
}
