#include "bench/check/contest.h"

#include <stdlib.h>

#include "bench/check/verify.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/text.h"

// What the library promises for its default choice, and for a named strategy. Peers get the latter.
static const double DEFAULT_BOUND = 1e-5, NAMED_BOUND = 1e-4;

// A contestant is given only a part of the work if it would need longer than this for the whole,
// and is also many times slower than the default choice: it cannot win, and precision is wasted.
static const double SLOW_TO_TIME = 0.02, SLOW_TO_CHECK = 1, SLOW_RATIO = 10;
static const double PART_FLOPS_PER_THREAD = 1.6e7;  // plain loops take about 10 ms

// Other work can hold up several calls in a row, so one who seems slow is tried for this long.
static const double PATIENCE_SECONDS = 0.05;
enum { LEAST_TRIALS = 3 };

// A problem with its tensors and, once someone needs it, its answer key.
typedef struct {
  problem problem;
  answer_key *key;
} keyed_problem;

typedef struct {
  const contest_rules *rules;
  keyed_problem whole, part;
  contestant default_choice;
  prepared_contestant
      baseline;  // the default choice, on the part; without a state if there is no part
} checker;

bool is_naive(const result *r) { return equal(r->config.strategy, "naive"); }

problem problem_for(const contest_rules *rules, const layer *l) {
  return (problem){.pass = rules->pass,
                   .repacks = rules->repacks,
                   .threads = rules->threads,
                   .isa = rules->isa,
                   .error_limit = rules->error_limit,
                   .conv = l->conv,
                   .gemm = l->gemm};
}

bool fit_in_memory(const contest_rules *rules, const layer *first, const layer *end) {
  const double available = available_memory();
  for (const layer *l = first; l < end; l++) {
    const problem p = problem_for(rules, l);
    const double packed_weights = l->is_gemm ? 0 : tensor_elements(&p, W) * sizeof(float);
    const double needed = tensor_bytes_from(&p, X) + packed_weights + answer_key_bytes(&p);
    if (needed <= available) continue;
    set_failure("too big for memory: it needs %s, and %s is available", bytes_label(needed).text,
                bytes_label(available).text);
    return fail_in_layer(l);
  }
  return true;
}

static bool prepare_afresh(const contestant *who, const problem *p, prepared_contestant *r,
                           configuration *config) {
  config->variant = 0;
  poison_outputs(p);
  return prepare_contestant(who, p, config, r);
}

// By the plain clock, for decisions. Reported times come from the harness.
static double clock_call(const prepared_contestant *r) {
  const double start = seconds_now();
  r->who->run(r->state);
  return seconds_now() - start;
}

static bool set_up_part(checker *s) {
  const problem *whole = &s->whole.problem;
  problem *part = &s->part.problem;
  *part = part_of(whole, PART_FLOPS_PER_THREAD * whole->threads);
  if (useful_flops(part) == 0 || useful_flops(part) >= useful_flops(whole)) return true;
  if (!create_tensors(part)) return false;
  s->default_choice = whole->pass == PASS_GEMM ? library_gemm : library_conv("default");
  configuration config;
  prepare_afresh(&s->default_choice, part, &s->baseline, &config);
  return true;
}

// The two alternate on the part, so that a busy spell meets both. The best call of each counts.
static bool is_very_slow(const checker *s, const prepared_contestant *trial, double fraction) {
  const double too_long = fraction * (s->rules->timed ? SLOW_TO_TIME : SLOW_TO_CHECK);
  const double end = seconds_now() + PATIENCE_SECONDS;
  double seconds = INFINITY, default_seconds = INFINITY;
  for (int call = 1;; call++) {
    seconds = fmin(seconds, clock_call(trial));
    if (seconds <= too_long) return false;
    default_seconds = fmin(default_seconds, clock_call(&s->baseline));
    if (call < LEAST_TRIALS) continue;
    if (seconds <= SLOW_RATIO * default_seconds) return false;
    if (seconds_now() >= end) return true;
  }
}

// Tries a contestant on the part, and leaves it there if it is very slow.
static bool move_to_part(checker *s, prepared_contestant *r, result *outcome) {
  prepared_contestant trial;
  configuration config;
  if (!s->baseline.state || outcome->config.is_default || outcome->config.is_limited_default ||
      !prepare_afresh(r->who, &s->part.problem, &trial, &config))
    return false;
  const double fraction = useful_flops(&s->part.problem) / useful_flops(&s->whole.problem);
  const bool slow = is_very_slow(s, &trial, fraction);
  release_contestant(slow ? r : &trial);
  if (!slow) return false;
  *r = trial;
  outcome->config.variant = config.variant;
  outcome->work_fraction = fraction;
  return true;
}

void rule_out(result *r, verdict why) {
  r->verdict = why;
  append(r->reason, sizeof r->reason, "%s", last_failure());
  make_printable(r->reason);  // it may have been cut within a character
  r->repetitions = 0;
}

static double promised_bound(const configuration *config, const problem *p) {
  if (config->error_bound > 0) return config->error_bound;
  if (config->is_default) return DEFAULT_BOUND;
  return config->is_limited_default ? fmin(p->error_limit, NAMED_BOUND) : NAMED_BOUND;
}

// Fails only if the answer key cannot be made.
static bool check(keyed_problem *a, prepared_contestant *r, result *outcome) {
  if (!a->key) a->key = answer_key_create(&a->problem);
  if (!a->key) return false;
  outcome->verdict = RIGHT;
  outcome->error = INFINITY;
  outcome->error_bound = promised_bound(&outcome->config, &a->problem);
  poison_outputs(&a->problem);
  const double start = seconds_now();
  const bool ran = r->who->run(r->state);
  outcome->call_seconds = seconds_now() - start;
  if (!ran || (r->who->collect && !r->who->collect(r->state)) ||
      !verify(a->key, &a->problem, outcome->error_bound, &outcome->error))
    rule_out(outcome, WRONG);
  return true;
}

// A default may have run already, under the name of its choice.
static bool has_run(const contest *c, const contestant *who) {
  for (const result *r = c->results; r < c->results + c->count; r++)
    if ((r->config.is_default && equal(who->name, "default")) ||
        (r->config.is_limited_default && equal(who->name, LIMITED_DEFAULT)))
      return true;
  return false;
}

static bool add_result(checker *s, const contestant *who, int *next_id, contest *c) {
  if (has_run(c, who)) return true;
  prepared_contestant r;
  result *outcome = &c->results[c->count++];
  *outcome =
      (result){who, .is_peer = who->is_peer, .is_plugin = who->is_plugin, .work_fraction = 1};
  if (!prepare_afresh(who, &s->whole.problem, &r, &outcome->config)) {
    rule_out(outcome, DECLINED);
    return true;
  }
  outcome->id = (*next_id)++;
  const bool checked = check(move_to_part(s, &r, outcome) ? &s->part : &s->whole, &r, outcome);
  release_contestant(&r);
  return checked;
}

bool open_contest(const contest_rules *rules, const layer *l, const problem *p, int *next_id,
                  contest *c) {
  const contestant_list *contestants = &rules->contestants;
  *c = (contest){l, *p, .results = allocate(contestants->count, sizeof(result))};
  checker s = {.rules = rules, .whole.problem = *p};

  bool opened = create_tensors(&s.whole.problem) && set_up_part(&s);
  for (size_t i = 0; opened && i < contestants->count && !interruption(); i++) {
    show_step("checking %s", contestants->list[i].name);
    opened = add_result(&s, &contestants->list[i], next_id, c);
  }
  if (interruption()) opened = FAIL("interrupted");

  release_contestant(&s.baseline);
  answer_key_destroy(s.whole.key);
  answer_key_destroy(s.part.key);
  destroy_tensors(&s.whole.problem);
  destroy_tensors(&s.part.problem);
  c->part = s.part.problem;
  if (!opened) contest_destroy(c);
  return opened || fail_in_layer(l);
}

void contest_destroy(contest *c) {
  for (size_t i = 0; i < c->count; i++) free(c->results[i].timings);
  free(c->results);
  *c = (contest){0};
}
