#include "bench/timing/experiments.h"

#include <stdlib.h>

#include "bench/analysis/standings.h"
#include "bench/contestants/kernel_calls.h"
#include "bench/machine/probe.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/timing/repetition.h"

enum { MOST_ROUNDS = 5 };
static const double ROUNDS_SECONDS = 1.5;  // after which no further round starts

static const double SHARE_OF_REPETITION = 0.05;  // that one experiment lasts, at least
static const double LONG_CALL = 0.01;            // seconds; what the caches held hardly moves it

static const double SHORT_CALL = 1e-6;  // seconds; reading the clock would take a tenth of that

// A kernel's prefetches go on while it is repeated, so a second call would look too cheap. Two
// calls against four are both past that.
enum { FEW_KERNEL_CALLS = 2, MANY_KERNEL_CALLS = 4 };

// A contestant on the bench, and how many of its calls an experiment takes.
typedef struct {
  const prepared_contestant *prepared;
  int64_t calls;
  bool is_long;
} subject;

// The activities of a call under the stopwatches. What they leave of the wall time is the last.
static bool watch(subject s, alteration how, double seconds[ACTIVITY_COUNT]) {
  const contestant *who = s.prepared->who;
  for (activity a = 0; a < ACTIVITY_COUNT; a++) seconds[a] = 0;
  who->alter(s.prepared->state, how);
  bool ran = true;
  const double start = seconds_now();
  for (int64_t i = 0; ran && i < s.calls; i++) ran = who->run_profiled(s.prepared->state, seconds);
  double rest = seconds_now() - start;
  who->alter(s.prepared->state, UNALTERED);
  for (activity a = 0; a < ACTIVITY_OTHER; a++) rest -= seconds[a];
  seconds[ACTIVITY_OTHER] = fmax(0, rest);
  for (activity a = 0; a < ACTIVITY_COUNT; a++) seconds[a] /= (double)s.calls;
  return ran;
}

// The same with warm caches. Stopwatches slow a short call, so its time is taken without them.
static bool watch_warm(subject s, alteration how, observations *seen, observation first) {
  const contestant *who = s.prepared->who;
  timing plain = {0};
  who->alter(s.prepared->state, how);
  const bool ran = (s.is_long || who->run(s.prepared->state)) &&
                   (s.calls == 1 || time_calls(who->run, s.prepared->state, s.calls, -1, &plain));
  who->alter(s.prepared->state, UNALTERED);
  if (!ran || !watch(s, how, seen->seconds + first)) return false;
  const double scale = plain.seconds > 0 ? plain.seconds / seen_in_all(seen, first) : 1;
  for (activity a = 0; a < ACTIVITY_COUNT; a++) seen->seconds[first + a] *= scale;
  return true;
}

static bool watch_products(subject s, int kernel_calls, double *products) {
  double seconds[ACTIVITY_COUNT];
  const bool ran = watch(s, (alteration){.kernel_calls = kernel_calls}, seconds);
  *products = seconds[ACTIVITY_PRODUCTS];
  return ran;
}

static bool observe(const contest_rules *rules, const ready_layer *layer, observations *seen) {
  const double as_timed = seen->seconds[SEEN_AS_TIMED] = layer->assignment->timing.seconds;
  const subject s = {
      layer->instances,
      .calls = (int64_t)fmax(1, SHARE_OF_REPETITION * rules->repetition_seconds / as_timed),
      .is_long = as_timed > LONG_CALL};
  cvk_options options = CVK_OPTIONS_INIT;
  options.isa = rules->isa;
  cvk_isa isa;
  if (!went_well(cvk_isa_from(&options, &isa))) return false;

  double few, many;
  take_kernel_census();  // which forgets all that came before
  if (!watch_warm(s, UNALTERED, seen, SEEN_WARM) || !watch_products(s, FEW_KERNEL_CALLS, &few))
    return false;
  const double peak = peak_right_now(isa, rules->threads);
  if (!watch_products(s, MANY_KERNEL_CALLS, &many) ||
      !watch_products(s, 0, &seen->seconds[SEEN_LOOPS]))
    return false;
  seen->kernel = take_kernel_census();
  seen->seconds[SEEN_KERNEL] = (many - few) / (MANY_KERNEL_CALLS - FEW_KERNEL_CALLS);
  seen->seconds[SEEN_FLOP] = 1 / peak;

  const bool has_threads = rules->threads > 1;
  if (has_threads && !watch_warm(s, (alteration){true, .kernel_calls = 1}, seen, SEEN_ALONE))
    return false;
  // No thread is slower alone than beside the others, unless something disturbs it.
  seen->seconds[SEEN_FLOP_ALONE] =
      1 / (has_threads ? fmax(peak_right_now(isa, 1), peak / rules->threads) : peak);
  const double share = seen->seconds[SEEN_FLOP] / seen->seconds[SEEN_FLOP_ALONE];
  const double *alone = seen->seconds + (has_threads ? SEEN_ALONE : SEEN_WARM);
  for (activity a = 0; a < ACTIVITY_COUNT; a++) seen->seconds[SEEN_ALONE + a] = share * alone[a];
  return true;
}

// Each round is put in terms of its own warm call, so that drift between rounds cancels.
static observations median_round(const observations *rounds, int count) {
  observations middle = rounds[0];
  double warm[MOST_ROUNDS], values[MOST_ROUNDS];
  for (int r = 0; r < count; r++) values[r] = warm[r] = seen_in_all(&rounds[r], SEEN_WARM);
  const double usual = median_of(values, count);
  for (observation o = 0; o < SEEN_COUNT; o++) {
    for (int r = 0; r < count; r++) values[r] = rounds[r].seconds[o] / warm[r];
    middle.seconds[o] = usual * median_of(values, count);
  }
  middle.is_too_short = usual < SHORT_CALL;
  return middle;
}

// `examined` has a result or NULL for each layer.
static bool examine(const contest_rules *rules, const sequence *s, ready_layer *layers,
                    result **examined) {
  observations(*seen)[MOST_ROUNDS] = allocate(s->count, sizeof *seen);
  const int most = rules->repetitions ? (int)fmin(MOST_ROUNDS, rules->repetitions) : MOST_ROUNDS;
  const double end = seconds_now() + ROUNDS_SECONDS;
  int rounds = 0;
  bool ran = true;
  while (ran && rounds < most && (rounds == 0 || seconds_now() < end) && !interruption()) {
    ran = warm_up(s, layers) && time_iterations(s, layers);
    for (size_t i = 0; ran && i < s->count && !interruption(); i++)
      ran = !examined[i] || observe(rules, &layers[i], &seen[i][rounds]);
    rounds += ran && !interruption();
  }
  for (size_t i = 0; rounds > 0 && i < s->count; i++)
    if (examined[i])
      examined[i]->was_examined = true, examined[i]->seen = median_round(seen[i], rounds);
  free(seen);
  return ran;
}

// Those who have the same place on each layer's list form a network. Our fastest fills its gaps.
static bool examine_place(const contest_rules *rules, const sequence *s, contest *contests,
                          size_t place) {
  const contestant stand_in = library_conv("default");
  assignment assignments[MAX_SEQUENCE_LAYERS];
  result *examined[MAX_SEQUENCE_LAYERS];
  bool anyone = false;
  for (size_t i = 0; i < s->count; i++) {
    const result *list[MOST_EXAMINED];
    const size_t count = choose_examined(&contests[i], list);
    const result *r = count == 0 ? NULL : list[place < count ? place : 0];
    examined[i] = place < count ? contests[i].results + (r - contests[i].results) : NULL;
    assignments[i] = r ? (assignment){r->who, r->config.variant, .region = -1,
                                      .expected_seconds = median_seconds(r)}
                       : (assignment){&stand_in, .region = -1};
    anyone |= place < count;
  }
  if (!anyone) return true;
  ready_layer layers[MAX_SEQUENCE_LAYERS] = {0};
  const bool ran = prepare_layers(s, assignments, layers) && examine(rules, s, layers, examined);
  release_layers(s, layers);
  return ran;
}

void run_experiments(const contest_rules *rules, sequence *s, contest *contests) {
  const result *list[MOST_EXAMINED];
  size_t count = 0;
  for (size_t i = 0; i < s->count; i++) count += choose_examined(&contests[i], list);
  if (count == 0) return;
  bool ran = allocate_sequence(s);
  for (size_t place = 0; ran && place < MOST_EXAMINED && !interruption(); place++) {
    show_step("experiments, %zu of %d", place + 1, MOST_EXAMINED);
    ran = examine_place(rules, s, contests, place);
  }
  free_sequence(s);
  if (!ran)
    notice("the experiments failed from %s on, so some times are not explained: %s",
           contests->layer->name, last_failure());
}
