#include "cli/session.h"

#include <unistd.h>

#include "bench/analysis/roofline.h"
#include "bench/analysis/statistics.h"
#include "bench/contestants/list.h"
#include "bench/contestants/peers/peers.h"
#include "bench/machine/conditions.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/timing/counters.h"
#include "bench/timing/experiments.h"
#include "bench/timing/rounds.h"
#include "bench/timing/sequence.h"
#include "cli/advice.h"
#include "cli/child.h"
#include "cli/model_race.h"
#include "cli/saving.h"
#include "cli/table.h"

void take_the_cpu(const options *o) {
  // likwid binds for itself. Shards that run side by side would all be bound to the first cores.
  const bool may_share = o->shard.total > 1 && o->threads < allowed_cpus()->count;
  const bool bind =
      !(o->given & OPTION_COUNTERS) && !may_share && request_thread_binding(o->threads);
  const bool choose_kernels = request_peer_isa(o->isa);
  const bool set_count = request_thread_count(o->threads);
  if (bind || choose_kernels || set_count) {
    run_on(allowed_cpus());
    execv(own_path(), (char *const *)o->arguments);
    notice(
        "convkit cannot restart itself, so threads are unbound, and the peers may pick their own "
        "kernels and threads");
  }
  use_threads(o->threads);
  catch_interrupts();
}

int failure_status(void) { return interruption() ? EXIT_SIGNAL + interruption() : EXIT_BAD_INPUT; }

static bool read_study_layers(const options *o, study *s) {
  const source_request request = requested_sources(o);
  s->sweep = o->sweep;
  return *s->sweep.field ? read_swept_layers(&request, &s->sweep, &s->origin, &s->layers)
                         : read_layers(&request, &s->layers);
}

// Network order means nothing to a study in which every source is a single call.
static void settle_cache_mode(const options *o, study *s) {
  const layer *end = s->layers.layers + s->layers.count;
  for (network n = {.end = s->layers.layers}; n.end < end;) {
    n = network_from(&s->rules, n.end, end);
    if (n.cache == s->rules.cache) return;
  }
  s->rules.cache = CACHE_WARM;
  if (o->given & OPTION_CACHE)
    notice("a single layer has no network, so its caches are warm; --cache cold empties them");
}

// Everything that can be refused is refused here, before anything is allocated or measured.
static bool plan_study(const options *o, bool timed, study *s) {
  s->rules = requested_rules(o);
  s->rules.timed = timed;
  contestant_list *contestants = &s->rules.contestants;
  *contestants = contestants_in(o->pass, arithmetics_under(o->error_limit, o->isa));
  for (size_t i = 0; i < o->plugins.count; i++)
    if (!add_plugin(contestants, o->plugins.values[i])) return false;
  if (!read_study_layers(o, s) || !choose_contestants(contestants, o->strategies)) return false;
  settle_cache_mode(o, s);
  s->shard = o->shard;
  s->own = layers_of_shard(&s->rules, &s->layers, s->shard);
  return fit_in_memory(&s->rules, s->own.first, s->own.end) && can_save(o);
}

static size_t own_layer_count(const study *s) { return (size_t)(s->own.end - s->own.first); }

static void recheck_outrun_levels(ceilings *roofs, const contest *c) {
  for (const result *r = c->results; r < c->results + c->count; r++) {
    if (r->repetitions == 0) continue;
    const roof limit = roof_over(roofs, &c->problem, r->config.cost);
    if (median_seconds(r) < limit.byte_seconds) recheck_level(roofs, limit.level);
  }
}

static bool time_sequence(study *s, const setting *place, sequence *next, contest *contests) {
  if (next->count > 1)
    set_task("[%zu-%zu/%zu] %.40s", s->finished + 1, s->finished + next->count, own_layer_count(s),
             contests->layer->source);
  const cpu_use before = read_cpu_use(place);
  if (!run_rounds(&s->rules, next, contests)) return false;
  const bool disturbed = detect_load(place, before, read_cpu_use(place));
  for (contest *timed = contests; timed < contests + next->count; timed++)
    for (size_t i = 0; i < timed->count; i++) timed->results[i].disturbed = disturbed;
  run_experiments(&s->rules, next, contests);
  update_peak(&s->ceilings);
  for (size_t i = 0; i < next->count; i++) recheck_outrun_levels(&s->ceilings, &contests[i]);
  return true;
}

// A lone layer's table is short enough.
static detail detail_of(const options *o, const study *s) {
  if (o->show == SHOW_ALL || (s->layers.count == 1 && !(o->given & OPTION_SHOW)))
    return WHOLE_TABLE;
  return o->show > 0 ? DIGEST : VERDICT_ALONE;
}

// Products and a sweep's values make no network, whose time one layer could have a share in.
static bool lists_every_layer(const options *o, const study *s) {
  return detail_of(o, s) == DIGEST && (o->pass == PASS_GEMM || *o->sweep.field);
}

static void print_finished(const options *o, const study *s, const contest *c) {
  if (detail_of(o, s) == WHOLE_TABLE) print_contest(s, c, o->strategies != NULL);
  if (lists_every_layer(o, s)) print_digest_row(s, c);
}

// Checks and times the next sequence of layers, and prints them.
static bool run_sequence(const options *o, study *s, const setting *place, sequence *next,
                         int *next_id) {
  contest *contests = s->contests + s->finished;
  bool held = true;
  for (size_t i = 0; held && i < next->count; i++) {
    const layer *l = s->own.first + s->finished + i;
    set_task("[%zu/%zu] %.40s", s->finished + i + 1, own_layer_count(s), l->name);
    held = open_contest(&s->rules, l, &next->layers[i].problem, next_id, &contests[i]);
  }
  held = held && (!s->rules.timed || time_sequence(s, place, next, contests));
  clear_progress();
  for (size_t i = 0; i < next->count; i++)
    held ? print_finished(o, s, &contests[i]) : contest_destroy(&contests[i]);
  fflush(stdout);
  if (held) s->finished += next->count;
  return held;
}

// Returns false if it stopped early, with the reason as the failure.
static bool run_sequences(const options *o, study *s, const setting *place) {
  s->contests = allocate(own_layer_count(s), sizeof(contest));
  network n = {.end = s->layers.layers};
  int next_id = 0;
  while (s->finished < own_layer_count(s)) {
    const layer *first = s->own.first + s->finished;
    while (n.end <= first) n = network_from(&s->rules, n.end, s->layers.layers + s->layers.count);
    sequence next;
    plan_sequence(&s->rules, &n, first, s->own.end, &next);
    if (!run_sequence(o, s, place, &next, &next_id)) return false;
  }
  return !interruption();
}

static int run_study(const options *o, study *s) {
  const setting place = {"", allowed_cpus(), is_being_counted() ? 1 : o->threads};
  set_up_peers(o->isa, o->threads, &s->rules.contestants);
  note_idle_limit(o);
  const detail shown = detail_of(o, s);
  if (shown == DIGEST && !lists_every_layer(o, s)) log_progress();
  if (s->rules.timed) {
    warn_of_conditions(&place);
    // Before our own threads start, since they may spin.
    if (!race_models(o, &place, s)) return failure_status();
    if (!get_ceilings(o->isa, o->threads, false, &s->ceilings)) return failure_status();
    add_peaks(&s->ceilings, arithmetics_under(o->error_limit, o->isa));
  }
  if (shown != VERDICT_ALONE) print_heading(s);
  if (lists_every_layer(o, s)) {
    putchar('\n');
    print_digest_header();
  }
  const double first_peak = s->ceilings.peak;
  markers_open();
  s->is_complete = run_sequences(o, s, &place);
  markers_close();
  clear_progress();
  if (s->ceilings.peak > 1.01 * first_peak)  // less moves no printed share by more than a point
    notice(
        "the peak rose from %.0f to %.0f GFLOP/s during the run; saved results use the latter for "
        "every layer",
        first_peak / 1e9, s->ceilings.peak / 1e9);
  if (interruption())
    notice("interrupted with %zu of %zu layers done, the last of them perhaps in fewer rounds",
           s->finished, own_layer_count(s));
  if (s->rules.timed && count_verdicts(s, RIGHT) + count_verdicts(s, WRONG) > 0) recommend(o, s);
  if (shown == DIGEST && !lists_every_layer(o, s) && s->finished > 0)
    print_weightiest(s, (size_t)o->show, !(o->given & OPTION_SHOW));
  print_ending(s, shown);
  if (shown != VERDICT_ALONE) print_recommendations(s);
  if (!s->is_complete) return failure_status();
  if (count_verdicts(s, WRONG) > 0 || has_wrong_model(s)) return EXIT_WRONG;
  // Other shards may have layers that suit the contestants.
  if (count_verdicts(s, RIGHT) > 0 || s->shard.total > 1) return EXIT_OK;
  set_failure("no contestant can run these layers: %s", s->contests[0].results[0].reason);
  return EXIT_BAD_INPUT;
}

static bool should_count(const options *o) {
  if (!(o->given & OPTION_COUNTERS) || child_results_path()) return false;
  if (can_count_traffic(o->threads)) return true;
  notice("--counters cannot measure traffic here, so it is only modelled: %s", last_failure());
  return false;
}

// Saves the results, if there are any, and deletes them. Returns the session's exit status.
static int finish(const options *o, const study *s, cJSON *results, int status) {
  fflush(stdout);
  const int save_status = results ? save_results(o, s, results) : EXIT_OK;
  cJSON_Delete(results);
  return save_status == EXIT_OK ? status : save_status;
}

int run_session(const options *o, bool timed) {
  int status = EXIT_BAD_INPUT;
  cJSON *results = NULL;
  if (sweeps_the_cpu(&o->sweep) && o->sweep.count > 1) {
    catch_interrupts();
    if (can_save(o)) results = run_cpu_sweep(o, &status);
    if (results) print_crossings(results);
    return finish(o, NULL, results, status);
  }
  take_the_cpu(o);
  if (should_count(o)) {
    results = run_counted_study(o, &status);
    return finish(o, NULL, results, status);
  }
  study s = {.arguments = o->arguments};
  options shaped = *o;
  word_list shapes = {0};
  const bool planned = add_shapes_of_inputs(&shaped, &shapes) && plan_study(&shaped, timed, &s);
  status = planned ? run_study(&shaped, &s) : failure_status();
  // A run that found nothing must not replace the results of one that did.
  if (timed && (status == EXIT_OK || count_verdicts(&s, RIGHT) + count_verdicts(&s, WRONG) > 0))
    results = summarise_study(&s);
  if (results) print_crossings(results);
  status = finish(o, &s, results, status);
  study_destroy(&s);
  word_list_destroy(&shapes);
  return status;
}
