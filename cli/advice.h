// What to do about a source: a few steps, each a sentence and the lines of code that it calls for.
// They are the `recommendations` of a result file, from which the terminal and the page show them.
#pragma once

#include "bench/analysis/totals.h"
#include "bench/results/json.h"
#include "bench/results/study.h"
#include "cli/command.h"

// Fills in s->recommendations. A model's comes from its race, and any other from the layers, if all
// of them were timed.
void recommend(const options *o, study *s);

void print_recommendations(const study *s);
size_t count_recommendation_lines(const study *s);  // of the first source's steps

// ---- For the files that hold the logic ----

typedef struct {
  const options *options;
  const char *source;
  bool disturbed;  // as for judge_speedup()
  cJSON *record;
} advice;

// Returns whether any of convkit's results is wrong, which is then all that there is to say.
bool advise_against_wrong(advice *a, contest_span span);

void advise_on_model(advice *a, const cJSON *race);
void advise_on_layers(advice *a, const contest_rules *rules, contest_span span);
void advise_on_products(advice *a, contest_span span);

// "stay", "switch", or "measure" if this run cannot tell.
void set_action(advice *a, const char *action);

PRINTF_LIKE(2) void add_step(advice *a, const char *format, ...);

// These add a line to the last step. `place` is where it goes: "C", "ONNX", "PyTorch" or "shell".
void add_code(advice *a, const char *place, const char *code);
void add_command(advice *a, const char *place, const char *subcommand, double error_limit,
                 const char *ending);

// Whether a speedup is sure, and large enough to repay a change of program.
bool is_worth_a_change(const advice *a, interval speedup);

// "is 1.45x as fast as RIVAL", "ties with RIVAL", and so on.
description standing_phrase(const advice *a, interval speedup, const char *rival);
