// A network's steps with their right values, from which a test makes a cvk_net and checks it.
//
//   graph *g = graph_create(case_stream(__func__, 0));
//   const cvk_value x = input(g, DIMS(1, 3, 8, 8));
//   output(g, STEP(g, CLAMP, .inputs = {conv(g, x, 16, 3)}, .max = 6));
//   graph_try(g, NULL);
//   graph_destroy(g);
//
// Rounding errors may grow on the way, as through a division. So each value is computed a second
// time, with noise added at every step, and the tolerance follows from how far the two lie apart.
#pragma once

#include "tests/support/harness.h"
#include "tests/support/steps.h"
#include "tests/support/tensor.h"

enum { MOST_STEPS = 400, MOST_PARTS = 5, STEP_KINDS = CVK_STEP_EXPAND + 1 };

typedef struct {
  cvk_step step;
  cvk_value parts[MOST_PARTS];
  float *data;  // of an input or a constant; after a change, call graph_solve
  array exact, noisy;
  double largest, noise;  // of the finite elements, and of their differences
} node;

typedef struct {
  node nodes[MOST_STEPS];  // by value, so the first is empty
  cvk_value last;
  rng random;
  double tolerance;  // if not 0, it replaces the usual one; relative to an output's largest element
} graph;

// An input's or a constant's random data follows from `seed` and its number alone.
graph *graph_create(rng seed);
void graph_destroy(graph *g);

// Appends a step. An input, like a constant, may bring `data`; otherwise that is drawn.
cvk_value graph_add(graph *g, const cvk_step *step);
void graph_cut_after(graph *g, cvk_value last);
void graph_solve(graph *g);
void graph_print(const graph *g);

#define STEP(g, name, ...) graph_add(g, CVK_STEP(.kind = CVK_STEP_##name, __VA_ARGS__))
#define DIMS(...) ((cvk_dims){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define PARTS(...) \
  .parts = (cvk_value[]){__VA_ARGS__}, .part_count = COUNT_OF(((cvk_value[]){__VA_ARGS__}))

static inline cvk_dims sizes_of(const graph *g, cvk_value v) { return g->nodes[v].exact.sizes; }

// ---- Short ways to add a step ----

cvk_value input(graph *g, cvk_dims sizes);
void output(graph *g, cvk_value x);
cvk_value constant(graph *g, cvk_dims sizes);
cvk_value constant_between(graph *g, cvk_dims sizes, double low, double high);

// They keep the size of the values, if each result has so many terms.
cvk_value weights(graph *g, cvk_dims sizes, int64_t terms);

// With a bias, an odd kernel, and the padding that keeps the image's size.
cvk_value conv(graph *g, cvk_value x, int64_t out_channels, int64_t kernel);
cvk_value linear(graph *g, cvk_value x, int64_t out_features);
cvk_value batch_norm(graph *g, cvk_value x);
cvk_value relu(graph *g, cvk_value x);

// ---- Nets ----

// Adds the steps to a new net and finishes it, from constants that are gone afterwards. The caller
// destroys the net, even after a failure.
cvk_status graph_build(const graph *g, const cvk_options *options, const cvk_net *like,
                       cvk_net **net);
cvk_net *graph_net(const graph *g, const cvk_options *options);

// The guarded buffers of one call. The outputs and the workspace start as NaN.
typedef struct {
  tensor buffers[MOST_STEPS], workspace;  // by value
  const float *inputs[MOST_STEPS];
  float *outputs[MOST_STEPS];
} net_call;

// With a NULL net there is no workspace, so the library must get its own.
net_call *call_create(const graph *g, const cvk_net *net);
void call_destroy(net_call *call);

// Only calls the library, so any thread may use it.
cvk_status call_run(const net_call *call, const cvk_net *net);

// Fails unless the outputs are right, and nothing around the buffers was written.
void call_check(const net_call *call, const graph *g);

// Runs a net and checks it; and builds one and does so.
void graph_check(const graph *g, const cvk_net *net);
void graph_try(const graph *g, const cvk_options *options);
