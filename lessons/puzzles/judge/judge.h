// What a puzzle's check gives the judge, and the judge's parts.
//
// The program is linked from the judge, one file of checks/, the learner's file, and the solution
// with its function renamed to our_solution. Names here have a prefix, to keep out of the learner's
// way. All data are small whole numbers, so every order of summing gives exactly the same result.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "lessons/puzzles/puzzle.h"

enum { JUDGE_MOST_AXES = 5, JUDGE_MOST_INPUTS = 2 };

// The exit status, which scripts/puzzle.sh reads. A crash is what a debugger would stop at.
typedef enum { JUDGE_RIGHT, JUDGE_WRONG, JUDGE_NO_MEMORY, JUDGE_CRASHED } judge_verdict;

typedef struct {
  const char *name;
  int64_t extent;
} judge_axis;

typedef struct {
  const char *name;
  judge_axis axes[JUDGE_MOST_AXES + 1];  // ended by one without a name
} judge_shape;

#define JUDGE_SHAPE(name, ...) ((judge_shape){name, {__VA_ARGS__}})

// An array between two stretches of memory that fault when touched.
typedef struct {
  judge_shape shape;
  int64_t count;
  float *data;
  char *pages;
  size_t page_bytes;
} judge_array;

// One case's sizes. A puzzle uses those that it needs.
typedef struct {
  layer layer;
  int64_t m, n, k;
} judge_sizes;

typedef struct {
  judge_sizes sizes;
  char description[160];
  bool against_end;  // whether the arrays end at a guard, or begin at one
  judge_array inputs[JUDGE_MOST_INPUTS], output;
  int input_count;
  bool copies;      // the first input holds 1, 2, 3, ..., so a value tells where it came from
  float *expected;  // where nothing is put here, the output must be left alone
  double flops;     // of one call, where a rate is worth showing
} judge_case;

// Each file of checks/ defines these four. The cases rise in size, and the last is also timed.
extern const judge_sizes judge_cases[];
extern const size_t judge_case_count;
void judge_pose(judge_case *c);  // describes the case, makes its arrays, and fills in `expected`
void judge_call(const judge_case *c, bool ours);

// arrays.c
void *judge_allocate(int64_t count, size_t size);
float *judge_input(judge_case *c, judge_shape shape);  // random
float *judge_counting_input(judge_case *c, judge_shape shape);
float *judge_output(judge_case *c, judge_shape shape);  // returns `expected`
float *judge_random_floats(int64_t count);              // for the caller to free
judge_case judge_open_case(judge_sizes sizes, bool against_end);
void judge_close_case(judge_case *c);
bool judge_is_unwritten(const float *element);
bool judge_is_near(const judge_array *array, const void *address);
void judge_print_element(const judge_array *array, int64_t index);

// layers.c
const layer *judge_layer(judge_case *c);  // describes the layer, and works out its output's size
judge_shape judge_image_shape(const char *name, const layer *s);
judge_shape judge_unrolled_shape(const char *name, const layer *s);
int64_t *judge_sources(const layer *s);  // of each element of U, or -1; for the caller to free

// faults.c and compare.c. They print what is wrong, if anything.
judge_verdict judge_try(const judge_case *c);
judge_verdict judge_compare(const judge_case *c);

// race.c and clock.c. If ours is faster, and there is a path, both times are written there.
void judge_race(const judge_case *c, const char *loss_path);
double judge_seconds_per_call(const judge_case *c, bool ours, int calls);

// The cases that the puzzles on unrolling share, easiest first.
// clang-format off
#define JUDGE_SMALL_LAYERS \
  {.layer = {.height = 3, .width = 4, .channels = 1, .kernel = 2, .stride = 1, .pad = 0}}, \
  {.layer = {.height = 4, .width = 5, .channels = 2, .kernel = 3, .stride = 1, .pad = 0}}, \
  {.layer = {.height = 4, .width = 5, .channels = 2, .kernel = 3, .stride = 1, .pad = 1}}, \
  {.layer = {.height = 7, .width = 6, .channels = 3, .kernel = 3, .stride = 2, .pad = 1}}, \
  {.layer = {.height = 6, .width = 8, .channels = 5, .kernel = 2, .stride = 3, .pad = 0}}, \
  {.layer = {.height = 3, .width = 2, .channels = 3, .kernel = 5, .stride = 1, .pad = 2}}, \
  {.layer = {.height = 2, .width = 3, .channels = 2, .kernel = 1, .stride = 1, .pad = 2}}
// clang-format on
