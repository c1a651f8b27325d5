// The contest on one layer: every contestant is prepared and checked. Those that are right go on to
// be timed, in rounds.h.
#pragma once

#include "bench/contestants/contestant.h"
#include "bench/timing/harness.h"
#include "bench/timing/observations.h"

typedef struct {
  bench_pass pass;
  int threads;
  const char *isa;
  contestant_list contestants;
  cache_mode cache;
  bool timed;                 // if not, results are only checked
  int repetitions;            // 0 lets the time that they take decide
  double repetition_seconds;  // the least that one repetition lasts
  bool repacks;               // as in a problem
  double error_limit;         // likewise
} contest_rules;

typedef enum { DECLINED, WRONG, RIGHT } verdict;

typedef struct {
  const contestant *who;
  verdict verdict;
  char reason[256];  // why it declined, or how it is wrong
  int id;            // numbers all the results of a run that were not declined
  configuration config;
  double error, error_bound;
  double work_fraction;  // under 1 if it was checked and timed on a part
  double call_seconds;   // of the call that was checked
  timing *timings;       // scaled to the whole
  int repetitions;
  bool is_peer, is_plugin;
  bool disturbed;  // other work took the CPUs while it was timed
  bool has_activities;
  double activities[ACTIVITY_COUNT];  // shares of its time, which add up to 1
  bool was_examined;
  observations seen;  // by the experiments, if it was examined
} result;

typedef struct {
  const layer *layer;
  problem problem;  // without tensors
  size_t count;
  result *results;
  problem part;  // for those who are too slow for the whole
} contest;

bool is_naive(const result *r);  // the plain loops, which are nobody's rival

problem problem_for(const contest_rules *rules, const layer *l);

// Whether there is memory for each layer's tensors, and the least that it takes to run and check
// it.
bool fit_in_memory(const contest_rules *rules, const layer *first, const layer *end);

// Checks everyone on the layer, whose problem `p` is. Results get their ids from *next_id. Fails if
// memory runs out or the user interrupts.
bool open_contest(const contest_rules *rules, const layer *l, const problem *p, int *next_id,
                  contest *c);

// Takes a result out of the contest, with the last failure as the reason.
void rule_out(result *r, verdict why);

void contest_destroy(contest *c);
