// Tries a layer in every pass, under every strategy and the default, on every instruction set.
#pragma once

#include "tests/support/harness.h"
#include "tests/support/problem.h"

// One such combination, with a plan that has its weights.
typedef struct {
  const problem *problem;
  cvk_options options;
  cvk_plan *plan;
  double tolerance;  // what is promised for these options
  rng random;
} trial;

typedef struct {
  const char *test;                   // the running test's name
  void (*check)(trial *);             // NULL means expect_right_answer
  void (*prepare)(problem *, rng *);  // may change the inputs; NULL leaves them
  int64_t threads;                    // 0 draws one of 1, 2, 3, 7 and 64 for each trial
  double naive_limit;  // multiply-adds past which naive is left out; 0 means a few milliseconds
  bool best_isa_only;
} sweep;

// `index` numbers the cases of one test, for $CONVKIT_TEST_CASE.
void sweep_scenario(const sweep *s, int64_t index, const scenario *setup);

// Sweeps layers in parse_layer's form, with a bias. The list ends with NULL.
void sweep_layers(const sweep *s, const char *const *layers);

// Runs the trial's plan into new guarded buffers, which the caller destroys.
outputs trial_run(trial *t);

void expect_right_answer(trial *t);

// How many trials this program has run under a named strategy.
int64_t trials_of(size_t strategy_index, cvk_pass pass, bool transposed);
