#include "tests/support/graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Each step's noise is some ten roundings of its largest element. An output may be off by a few
// dozen times what comes of that, and by what Winograd's worst element adds.
static const double NOISE = 1e-6, NOISES_ALLOWED = 30, TOLERANCE = 5e-5;

graph *graph_create(rng seed) {
  graph *g = allocate(1, sizeof *g);
  g->random = seed;
  return g;
}

static void forget_values(node *n) {
  free(n->exact.at);
  free(n->noisy.at);
}

void graph_cut_after(graph *g, cvk_value last) {
  for (; g->last > last; g->last--) {
    forget_values(&g->nodes[g->last]);
    free(g->nodes[g->last].data);
  }
}

void graph_destroy(graph *g) {
  graph_cut_after(g, 0);
  free(g);
}

static const cvk_value *operands_of(const node *n) {
  return n->step.kind == CVK_STEP_CONCAT ? n->parts : n->step.inputs;
}

static void solve_node(graph *g, cvk_value v) {
  node *n = &g->nodes[v];
  array exact[MOST_PARTS], noisy[MOST_PARTS];
  for (int i = 0; i < MOST_PARTS; i++) {
    const node *operand = &g->nodes[operands_of(n)[i]];
    exact[i] = operand->exact, noisy[i] = operand->noisy;
  }
  forget_values(n);
  n->exact = reference_step(&n->step, exact), n->noisy = reference_step(&n->step, noisy);
  const int64_t count = volume_of(n->exact.sizes);
  n->largest = n->noise = 0;
  for (int64_t i = 0; i < count; i++)
    if (isfinite(n->exact.at[i])) n->largest = fmax(n->largest, fabs(n->exact.at[i]));
  const double size = fmax(n->largest, n->step.kind == CVK_STEP_ACTIVATE);  // its bound is absolute
  rng r = random_branch(g->random, "noise", v);
  for (int64_t i = 0; i < count; i++) {
    n->noisy.at[i] += NOISE * size * (2 * random_unit(&r) - 1);
    const double difference = fabs(n->noisy.at[i] - n->exact.at[i]);
    if (isfinite(difference)) n->noise = fmax(n->noise, difference);
  }
}

void graph_solve(graph *g) {
  for (cvk_value v = 1; v <= g->last; v++) solve_node(g, v);
}

static cvk_value add_between(graph *g, const cvk_step *step, double low, double high) {
  assert_true(g->last + 1 < MOST_STEPS && step->part_count <= MOST_PARTS);
  node *n = &g->nodes[++g->last];
  *n = (node){.step = *step};
  for (int64_t i = 0; i < step->part_count; i++) n->parts[i] = step->parts[i];
  if (step->parts) n->step.parts = n->parts;
  if (step->kind == CVK_STEP_INPUT || step->kind == CVK_STEP_CONSTANT) {
    const float *given = step->data;
    rng r = random_branch(g->random, "data", g->last);
    n->step.data = n->data = allocate(volume_of(step->sizes), sizeof(float));
    for (int64_t i = 0; i < volume_of(step->sizes); i++)
      n->data[i] = given ? given[i] : (float)(low + (high - low) * random_unit(&r));
  }
  solve_node(g, g->last);
  return g->last;
}

cvk_value graph_add(graph *g, const cvk_step *step) { return add_between(g, step, -2, 2); }

// Leaves out a field that is all zeros.
static void print_field(const char *name, const int64_t *numbers, int64_t count) {
  bool is_set = false;
  for (int64_t i = 0; i < count; i++) is_set |= numbers[i] != 0;
  if (is_set) fprintf(stderr, " %s=", name);
  for (int64_t i = 0; is_set && i < count; i++)
    fprintf(stderr, "%s%" PRId64, i ? "," : "", numbers[i]);
}

void graph_print(const graph *g) {
  static const char *const kinds[STEP_KINDS] = {
      // clang-format off
      "", "input", "constant", "output", "conv", "conv_transpose", "linear", "max_pool",
      "average_pool", "mean", "sum", "largest", "add", "subtract", "multiply", "divide", "maximum",
      "square_root", "clamp", "activate", "batch_norm", "group_norm", "layer_norm", "softmax",
      "pad", "resize", "pixel_shuffle", "concat", "slice", "reshape", "transpose", "expand"};
  // clang-format on
  for (cvk_value v = 1; v <= g->last; v++) {
    const node *n = &g->nodes[v];
    const cvk_step *s = &n->step;
    const int64_t rank = n->exact.sizes.rank;
    fprintf(stderr, "%3" PRId64 " %s", v, kinds[s->kind]);
    print_field("of", operands_of(n), MOST_PARTS);
    print_field("sizes", n->exact.sizes.at, rank);
    print_field("axes", s->axes.at, s->axes.rank);
#define PRINT(field, count) print_field(#field, (const int64_t *)&s->field, count)
    PRINT(axis, 1), PRINT(begin, 1), PRINT(every, 1), PRINT(groups, 1), PRINT(factor, 1);
    PRINT(mode, 1), PRINT(kernel, rank - 2 < 3 ? rank - 2 : 3), PRINT(stride, 3);
    PRINT(dilation, 3), PRINT(output_padding, 3), PRINT(pad_before, rank), PRINT(pad_after, rank);
    PRINT(rounds_up, 1), PRINT(counts_padding, 1), PRINT(activation, 1);
#undef PRINT
    if (s->kind == CVK_STEP_CLAMP) fprintf(stderr, " min=%g max=%g", s->min, s->max);
    if (s->kind == CVK_STEP_PAD) fprintf(stderr, " fill=%g", s->fill);
    fprintf(stderr, "\n");
  }
}

// ---- Short ways to add a step ----

cvk_value input(graph *g, cvk_dims sizes) { return STEP(g, INPUT, .sizes = sizes); }

void output(graph *g, cvk_value x) { STEP(g, OUTPUT, .inputs = {x}); }

cvk_value constant(graph *g, cvk_dims sizes) { return constant_between(g, sizes, -1, 1); }

cvk_value constant_between(graph *g, cvk_dims sizes, double low, double high) {
  return add_between(g, CVK_STEP(.kind = CVK_STEP_CONSTANT, .sizes = sizes), low, high);
}

cvk_value weights(graph *g, cvk_dims sizes, int64_t terms) {
  const double most = sqrt(3 / (double)terms);
  return constant_between(g, sizes, -most, most);
}

cvk_value conv(graph *g, cvk_value x, int64_t out_channels, int64_t kernel) {
  cvk_step step = {sizeof step, CVK_STEP_CONV, .inputs = {x}};
  cvk_dims sizes = sizes_of(g, x);
  sizes.at[0] = out_channels;
  for (int64_t i = 0; i < sizes.rank - 2; i++)
    sizes.at[i + 2] = kernel, step.pad_before[i] = step.pad_after[i] = kernel / 2;
  step.inputs[1] = weights(g, sizes, volume_of(sizes) / out_channels);
  step.inputs[2] = constant(g, DIMS(out_channels));
  return graph_add(g, &step);
}

cvk_value linear(graph *g, cvk_value x, int64_t out_features) {
  const cvk_dims sizes = sizes_of(g, x);
  const int64_t in_features = sizes.at[sizes.rank - 1];
  const cvk_value w = weights(g, DIMS(out_features, in_features), in_features);
  return STEP(g, LINEAR, .inputs = {x, w, constant(g, DIMS(out_features))});
}

cvk_value batch_norm(graph *g, cvk_value x) {
  const cvk_dims channels = DIMS(sizes_of(g, x).at[1]);
  cvk_step step = {sizeof step, CVK_STEP_BATCH_NORM, .inputs = {x}, .epsilon = 1e-3};
  for (int i = 1; i < 4; i++) step.inputs[i] = constant(g, channels);
  step.inputs[4] = constant_between(g, channels, 0.1, 1);
  return graph_add(g, &step);
}

cvk_value relu(graph *g, cvk_value x) { return STEP(g, CLAMP, .inputs = {x}, .max = HUGE_VAL); }

// ---- Nets ----

static tensor frozen_data(const node *n, rng *r) {
  const int64_t count = volume_of(n->exact.sizes);
  const tensor copy = tensor_create(dense(1, count), random_placement(r));
  if (count > 0) memcpy(copy.data, n->data, (size_t)count * sizeof(float));
  tensor_freeze(&copy);
  return copy;
}

static void expect_sizes(const cvk_net *net, cvk_value v, cvk_dims wanted) {
  cvk_dims got;
  expect_ok(cvk_net_sizes(net, v, &got));
  if (got.rank != wanted.rank || memcmp(got.at, wanted.at, (size_t)got.rank * sizeof *got.at) != 0)
    fail_because("value %" PRId64 " has the wrong sizes", v);
}

cvk_status graph_build(const graph *g, const cvk_options *options, const cvk_net *like,
                       cvk_net **net) {
  tensor constants[MOST_STEPS] = {0};
  rng r = g->random;
  *net = NULL;
  cvk_status status = cvk_net_create(options, net);
  for (cvk_value v = 1; v <= g->last && status == CVK_OK; v++) {
    cvk_step step = g->nodes[v].step;
    if (step.kind == CVK_STEP_CONSTANT) constants[v] = frozen_data(&g->nodes[v], &r);
    step.data = constants[v].data;
    cvk_value added = v;
    status = cvk_net_add(*net, &step, &added);
    assert_int_equal(added, v);
    if (status == CVK_OK && step.kind != CVK_STEP_OUTPUT) expect_sizes(*net, v, sizes_of(g, v));
  }
  if (status == CVK_OK) status = cvk_net_finish(*net, like);
  for (cvk_value v = 1; v <= g->last; v++) tensor_destroy(&constants[v]);
  return status;
}

cvk_net *graph_net(const graph *g, const cvk_options *options) {
  cvk_net *net = NULL;
  expect_ok(graph_build(g, options, NULL, &net));
  return net;
}

net_call *call_create(const graph *g, const cvk_net *net) {
  net_call *call = allocate(1, sizeof *call);
  rng r = random_branch(g->random, "buffers", 0);
  int inputs = 0, outputs = 0;
  for (cvk_value v = 1; v <= g->last; v++) {
    const node *n = &g->nodes[v];
    if (n->step.kind == CVK_STEP_INPUT) {
      call->buffers[v] = frozen_data(n, &r);
      call->inputs[inputs++] = call->buffers[v].data;
    } else if (n->step.kind == CVK_STEP_OUTPUT) {
      call->buffers[v] = tensor_create(dense(1, volume_of(n->exact.sizes)), random_placement(&r));
      call->outputs[outputs++] = call->buffers[v].data;
    }
  }
  const size_t floats = (cvk_net_workspace_size(net) + sizeof(float) - 1) / sizeof(float);
  call->workspace = tensor_create(dense(1, (int64_t)floats), random_placement(&r));
  return call;
}

void call_destroy(net_call *call) {
  for (int v = 0; v < MOST_STEPS; v++) tensor_destroy(&call->buffers[v]);
  tensor_destroy(&call->workspace);
  free(call);
}

cvk_status call_run(const net_call *call, const cvk_net *net) {
  return cvk_net_run(net, call->inputs, call->outputs, call->workspace.data);
}

static void check_output(const graph *g, cvk_value v, const tensor *got) {
  const node *n = &g->nodes[v];
  const double allowed = g->tolerance > 0 ? g->tolerance * n->largest
                                          : TOLERANCE * n->largest + NOISES_ALLOWED * n->noise;
  if (!tensor_surroundings_intact(got)) fail_because("wrote around output %" PRId64, v);
  for (int64_t i = 0; i < got->shape.columns; i++) {
    const double value = got->data[i], wanted = n->exact.at[i];
    if (isnan(wanted) ? isnan(value) : value == wanted || fabs(value - wanted) <= allowed) continue;
    fail_because("element %" PRId64 " of output %" PRId64 " is %.9g, not %.9g within %.3g", i, v,
                 value, wanted, allowed);
  }
}

void call_check(const net_call *call, const graph *g) {
  if (!tensor_surroundings_intact(&call->workspace)) fail_because("wrote outside the workspace");
  for (cvk_value v = 1; v <= g->last; v++)
    if (g->nodes[v].step.kind == CVK_STEP_OUTPUT) check_output(g, v, &call->buffers[v]);
}

void graph_check(const graph *g, const cvk_net *net) {
  net_call *call = call_create(g, net);
  expect_ok(call_run(call, net));
  call_check(call, g);
  call_destroy(call);
}

void graph_try(const graph *g, const cvk_options *options) {
  cvk_net *net = graph_net(g, options);
  graph_check(g, net);
  cvk_net_destroy(net);
}
