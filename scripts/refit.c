// Fits the cost model's rates (core/rates.h) to saved results, and prints them as a row of
// core/rates.c. `./run refit` measures, and then calls this with the result files.
//
// It changes one or two rates at a time, plans every layer again, and keeps the change if the plans
// agree better with the times.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/analysis/statistics.h"
#include "bench/problems/problem.h"
#include "bench/readers/typed.h"
#include "bench/results/saved.h"
#include "bench/support/memory.h"
#include "bench/support/messages.h"
#include "conv/inspect.h"

// The library's table is here under another name, and its planner gets the rates on trial.
#define cvk_rates_for shipped_rates
#include "core/rates.c"
#undef cvk_rates_for

#define RATE_NAME(name) #name,
static const char *const rate_names[] = {CVK_RATES(RATE_NAME)};
enum { RATE_COUNT = sizeof rate_names / sizeof rate_names[0] };

static union {
  cvk_rates named;
  double at[RATE_COUNT];
} trial;

const cvk_rates *cvk_rates_for(cvk_isa isa) {
  (void)isa;
  return &trial.named;
}

typedef struct {
  cvk_conv_desc desc;
  cvk_pass pass;
  cvk_options options;
  const saved_layer *saved;
} sample;

typedef struct {
  double loss;
  double total, worst;  // the default's time over the best choice's: of all layers, and of one
  double within;        // the fraction of layers that lose at most 15%
} agreement;

// 0 if it was not timed.
static double seconds_of(const sample *s, const char *strategy) {
  const saved_result *r = find_saved_result(s->saved, strategy);
  if (!r || r->error || r->times.rounds == 0) return 0;
  return median_of(r->times.seconds, (int)r->times.rounds);
}

typedef struct {
  double best, chosen;  // seconds
  const char *best_name, *chosen_name;
  double level, spread;  // of log(cycles / seconds), over the strategies that come near the best
} outcome;

static outcome plan_sample(const sample *s) {
  const double near = 2;  // times the best
  cvk_plan *plan = NULL;
  if (cvk_plan_create(&s->desc, s->pass, &s->options, &plan) != CVK_OK) return (outcome){0};
  const cvk_decision *d = cvk_plan_decision(plan);
  double seconds[CVK_MOST_CANDIDATES], logs[CVK_MOST_CANDIDATES], least_cycles = HUGE_VAL;
  outcome o = {.best = HUGE_VAL};
  for (int i = 0; i < d->count; i++) {  // the choice is among those that were timed
    const cvk_candidate *c = &d->candidates[i];
    const char *name = c->choice.strategy->name;
    seconds[i] = c->standing == CVK_ELIGIBLE ? seconds_of(s, name) : 0;
    if (seconds[i] == 0) continue;
    if (seconds[i] < o.best) o.best = seconds[i], o.best_name = name;
    if (c->cycles < least_cycles)
      least_cycles = c->cycles, o.chosen = seconds[i], o.chosen_name = name;
  }
  int count = 0;
  for (int i = 0; i < d->count; i++)
    if (seconds[i] > 0 && seconds[i] <= near * o.best)
      logs[count++] = log(d->candidates[i].cycles / seconds[i]);
  cvk_plan_destroy(plan);
  if (count == 0) return (outcome){0};
  o.level = mean_of(logs, count), o.spread = stddev_of(logs, count);
  return o;
}

// What counts is the time that wrong choices lose, on the mean layer and in all. But that changes
// in jumps, so the loss also has how well the cycles follow the times: between a layer's
// strategies, and a little between layers.
static agreement judge(const sample *samples, size_t count) {
  const double of_total = 0.3, of_spread = 0.5, of_levels = 0.1;
  double *levels = allocate(count, sizeof *levels), chosen = 0, best = 0;
  agreement a = {0};
  int used = 0;
  for (size_t i = 0; i < count; i++) {
    const outcome o = plan_sample(&samples[i]);
    if (o.best == 0) continue;
    levels[used++] = o.level;
    a.loss += log(o.chosen / o.best) + of_spread * o.spread;
    chosen += samples[i].saved->count * o.chosen, best += samples[i].saved->count * o.best;
    a.worst = fmax(a.worst, o.chosen / o.best), a.within += o.chosen <= 1.15 * o.best;
  }
  a.total = chosen / best, a.within /= used;
  a.loss = a.loss / used + of_total * log(a.total) + of_levels * stddev_of(levels, used);
  free(levels);
  return a;
}

typedef struct {
  const sample *samples;
  size_t count;
  double start[RATE_COUNT], least;
} search;

// Multiplies rates i and j by these factors, and keeps them if that helps. So a rate that the
// layers say nothing about stays where it was.
static void try_factors(search *s, int i, double of_i, int j, double of_j) {
  const double least_gain = 1e-4, widest = 6;  // no rate moves by a larger factor
  const cvk_rates kept = trial.named;
  trial.at[i] *= of_i, trial.at[j] *= of_j;
  const double moved =
      fmax(fabs(log(trial.at[i] / s->start[i])), fabs(log(trial.at[j] / s->start[j])));
  const double loss = moved > log(widest) ? HUGE_VAL : judge(s->samples, s->count).loss;
  if (loss < s->least - least_gain)
    s->least = loss;
  else
    trial.named = kept;
}

// Some rates can only move together, or against each other, so the last round tries pairs.
static void fit(const sample *samples, size_t count) {
  static const double steps[] = {1.5, 1.5, 1.5, 1.2, 1.2, 1.2, 1.1, 1.1},
                      of_pairs[] = {1.2, 1 / 1.2};
  search s = {samples, count, .least = judge(samples, count).loss};
  memcpy(s.start, trial.at, sizeof s.start);
  for (size_t round = 0; round < sizeof steps / sizeof steps[0]; round++)
    for (int i = 0; i < RATE_COUNT; i++)
      try_factors(&s, i, steps[round], i, 1), try_factors(&s, i, 1 / steps[round], i, 1);
  for (int i = 0; i < RATE_COUNT; i++)
    for (int j = 0; j < i; j++)
      for (int way = 0; way < 4; way++) try_factors(&s, i, of_pairs[way / 2], j, of_pairs[way % 2]);
}

static void report(const char *title, const sample *samples, size_t count) {
  const agreement a = judge(samples, count);
  printf(
      "%s, the default costs %.1f%% over the best choices. It is within 15%% on %.1f%% of the "
      "layers, and %.0f%% over on the worst.\n",
      title, 100 * (a.total - 1), 100 * a.within, 100 * (a.worst - 1));
}

// What no rate can mend needs a better count of cycles, in the strategy's own plan.
static void list_misses(const sample *samples, size_t count) {
  const double missed = 1.3;
  for (size_t i = 0; i < count; i++) {
    const outcome o = plan_sample(&samples[i]);
    if (o.best > 0 && o.chosen > missed * o.best)
      printf("%.2f times the best: %s for %s, on the %s pass of %s\n", o.chosen / o.best,
             o.chosen_name, o.best_name, pass_name((bench_pass)samples[i].pass),
             samples[i].saved->description);
  }
}

static bool add_samples(const saved_run *run, sample **samples, size_t *count) {
  sample s = {.options = CVK_OPTIONS_INIT};
  s.options.threads = (int64_t)get_number(run->context, "threads");
  s.options.isa = get_string(run->context, "isa");
  if (*count > 0 && !equal(s.options.isa, (*samples)->options.isa))
    return FAIL("%s is for %s, and the first file for %s", run->path, s.options.isa,
                (*samples)->options.isa);
  while (!equal(pass_name((bench_pass)s.pass), get_string(run->context, "pass")))
    if (s.pass++ == CVK_BACKWARD_WEIGHTS)
      return FAIL("%s must time a single pass of convolutions", run->path);
  for (size_t i = 0; i < run->layer_count; i++) {
    layer l = {0};
    if (!read_typed_conv(run->layers[i].description, &l)) return FAIL_AT("%s", run->path);
    s.desc = l.conv, s.saved = &run->layers[i];
    *samples = grown(*samples, *count, sizeof s);
    (*samples)[(*count)++] = s;
  }
  return true;
}

int main(int argc, char **argv) {
  saved_run *runs = allocate((size_t)argc, sizeof *runs);
  sample *samples = NULL;
  size_t count = 0;
  cvk_isa isa = CVK_PORTABLE;
  bool ok = true;
  for (int i = 1; i < argc && ok; i++)
    ok = read_saved_run(argv[i], &runs[i]) && add_samples(&runs[i], &samples, &count);
  ok = ok && (count > 0 || FAIL("give the result files of convkit bench")) &&
       went_well(cvk_isa_select(samples->options.isa, &isa));
  if (ok) {
    trial.named = *shipped_rates(isa);
    report("With today's rates", samples, count);
    fit(samples, count);
    list_misses(samples, count);
    report("With those below", samples, count);
    for (int i = 0; i < RATE_COUNT; i++) printf("    .%s = %.3g,\n", rate_names[i], trial.at[i]);
  } else {
    (void)fprintf(stderr, "refit: %s\n", last_failure());
  }
  for (int i = 1; i < argc; i++) saved_run_destroy(&runs[i]);
  free(runs), free(samples);
  return ok ? 0 : 2;
}
