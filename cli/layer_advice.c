// What to do about layers or products that were timed one by one. The user is taken to run the
// fastest of the peers and plugins in fp32 today.
#include "cli/advice.h"
#include "cli/table.h"

static bool is_ours(const result *r) { return !r->is_peer && !r->is_plugin; }

bool advise_against_wrong(advice *a, contest_span span) {
  for (const contest *c = span.first; c < span.end; c++) {
    for (const result *r = c->results; r < c->results + c->count; r++) {
      if (r->verdict != WRONG || !is_ours(r)) continue;
      set_action(a, "stay");
      add_step(a, "Stay where you are: convkit's %s gives a wrong result on %.200s.",
               r->config.strategy, c->layer->name);
      if (!c->layer->is_gemm) add_command(a, "shell", "check", a->options->error_limit, "");
      return true;
    }
  }
  return false;
}

// The fastest peer or plugin that has a time in fp32 on every layer; or NULL.
static const char *strongest_rival(const contest_rules *rules, contest_span span) {
  const char *rival = NULL;
  double least = INFINITY;
  for (size_t i = 0; i < rules->contestants.count; i++) {
    const contestant *who = &rules->contestants.list[i];
    const total sum = add_up(span, who->name);
    if (!(who->is_peer || who->is_plugin) || !sum.is_whole || sum.arithmetic != CVK_FP32) continue;
    if (sum.seconds.middle < least) rival = who->name;
    least = fmin(least, sum.seconds.middle);
  }
  return rival;
}

static description standing_of_selection(const advice *a, contest_span span, const char *selection,
                                         const char *rival) {
  return standing_phrase(a, speedup_over(span, selection, rival),
                         rival == DEFAULT_SELECTION ? "the default choice" : peer_title(rival));
}

static bool gains(const advice *a, contest_span span, const char *selection, const char *rival) {
  return add_up(span, selection).is_whole &&
         is_worth_a_change(a, speedup_over(span, selection, rival));
}

static void add_ways_to_run(advice *a, double error_limit) {
  add_command(a, "C", "export", error_limit, " -o my_conv");
  const label limit = error_limit > 0 ? label_of(", error_limit=%g", error_limit) : (label){""};
  add_code(a, "PyTorch",
           description_of("import convkit.torch; convkit.torch.accelerate(model%s%s)",
                          a->options->pass == PASS_FORWARD ? ", inference=True" : "", limit.text)
               .text);
}

// Returns the selection that it recommends.
static const char *advise_in_fp32(advice *a, contest_span span, const char *rival) {
  const bool has_default = add_up(span, DEFAULT_SELECTION).is_whole;
  const bool should_tune =
      !has_default || gains(a, span, BEST_SELECTION, DEFAULT_SELECTION) ||
      (!gains(a, span, DEFAULT_SELECTION, rival) && gains(a, span, BEST_SELECTION, rival));
  const char *ours = should_tune ? BEST_SELECTION : DEFAULT_SELECTION;
  const char *subject = should_tune ? "the best of its strategies for each" : "its default choice";
  const description standing = standing_of_selection(a, span, ours, rival);
  if (!gains(a, span, ours, rival)) {
    set_action(a, "stay");
    add_step(a, "Stay with %s: on these layers convkit, with %s, %s.", peer_title(rival), subject,
             standing_phrase(a, speedup_over(span, ours, rival), "it").text);
    return rival;
  }
  set_action(a, "switch");
  add_step(a, "Switch to convkit%s: on these layers %s %s. A whole model may gain less.",
           should_tune ? ", and tune it" : "", subject, standing.text);
  add_ways_to_run(a, 0);
  if (should_tune) add_command(a, "shell", "tune", 0, " -o model.tuning");
  return ours;
}

static const char *advise_without_rival(advice *a, contest_span span) {
  const bool should_tune = gains(a, span, BEST_SELECTION, DEFAULT_SELECTION);
  set_action(a, "measure");
  add_step(a,
           "No peer has a time on all these layers, so this run cannot say whether to switch. If "
           "you use convkit, %s: the best strategy for each layer %s.",
           should_tune ? "tune it" : "leave the choice to it",
           standing_of_selection(a, span, BEST_SELECTION, DEFAULT_SELECTION).text);
  if (should_tune) add_command(a, "shell", "tune", 0, " -o model.tuning");
  add_command(a, "C", "export", 0, " -o my_conv");
  return should_tune ? BEST_SELECTION : DEFAULT_SELECTION;
}

void advise_on_layers(advice *a, const contest_rules *rules, contest_span span) {
  const char *rival = strongest_rival(rules, span);
  if (!add_up(span, rival ? BEST_SELECTION : DEFAULT_SELECTION).is_whole) {
    set_action(a, "measure");
    add_step(a, "These contestants cannot say whether to switch to convkit. Race them all:");
    add_command(a, "shell", "bench", rules->error_limit, "");
    return;
  }
  const char *chosen = rival ? advise_in_fp32(a, span, rival) : advise_without_rival(a, span);
  if (rules->error_limit == 0 || !gains(a, span, LIMITED_DEFAULT, chosen)) return;
  add_step(a, "If an error of %.1e in a layer will do, convkit under the limit %s.",
           add_up(span, LIMITED_DEFAULT).error,
           standing_of_selection(a, span, LIMITED_DEFAULT, rival ? rival : DEFAULT_SELECTION).text);
  add_ways_to_run(a, rules->error_limit);
}

// ---- Products make no network, so each is a choice of its own. ----

typedef struct {
  size_t compared, won;
  double worst_error;  // among those won
  description names;   // of the first few of those
} tally_of_gains;

enum { MOST_NAMED = 4 };

static tally_of_gains count_gains(const advice *a, contest_span span, const char *selection) {
  tally_of_gains t = {0};
  for (const contest *c = span.first; c < span.end; c++) {
    const result *ours = result_of_selection(c, selection), *peer = faster_peer(c, CVK_FP32);
    if (!ours || !peer) continue;
    t.compared++;
    if (!is_worth_a_change(a, ratio_interval(peer, ours))) continue;
    t.worst_error = fmax(t.worst_error, ours->error);
    if (t.won++ < MOST_NAMED)
      append(t.names.text, sizeof t.names.text, "%s%.60s", t.won > 1 ? ", " : "", c->layer->name);
  }
  if (t.won > MOST_NAMED)
    append(t.names.text, sizeof t.names.text, " and %zu more", t.won - MOST_NAMED);
  return t;
}

void advise_on_products(advice *a, contest_span span) {
#define OPERANDS "trans_a, trans_b, m, n, k, 1, a, lda, b, ldb, 0, c, ldc);"
  const tally_of_gains plain = count_gains(a, span, DEFAULT_SELECTION);
  set_action(a, plain.compared == 0 ? "measure" : plain.won > 0 ? "switch" : "stay");
  if (plain.compared == 0)
    add_step(a, "convkit and a peer did not both run, so this cannot say whether to switch.");
  else if (plain.won == 0)
    add_step(a, "Stay with your BLAS: convkit is not clearly ahead of the faster peer anywhere.");
  else
    add_step(a, "Switch to convkit for %s, where it is clearly ahead of the faster peer.%s",
             plain.names.text, plain.won < plain.compared ? " For the rest, stay." : "");
  if (plain.won > 0) add_code(a, "C", "cvk_sgemm(" OPERANDS);

  const tally_of_gains limited = count_gains(a, span, LIMITED_DEFAULT);
  if (limited.won <= plain.won) return;
  add_step(a, "If an error of %.1e will do, convkit under the limit is clearly ahead on %s.",
           limited.worst_error, limited.names.text);
  add_code(a, "C",
           description_of("cvk_options options = CVK_OPTIONS_INIT; options.error_limit = %g;",
                          a->options->error_limit)
               .text);
  add_code(a, "C", "cvk_sgemm_with(&options, " OPERANDS);
}
