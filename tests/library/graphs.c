// Random networks against the reference. Each run also checks that the outputs are overwritten
// whole, that nothing around a buffer is touched, and that nothing is read from the workspace
// before it is written, or from a constant after cvk_net_finish.
#include <inttypes.h>
#include <string.h>

#include "tests/support/hosts.h"
#include "tests/support/networks.h"

static int64_t kind_counts[STEP_KINDS], fused_stages;

static cvk_options draw_options(rng *r) {
  static const char *const strategies[] = {"blocked", "im2col"};
  cvk_options options = CVK_OPTIONS_INIT;
  size_t isas = 1;
  while (cvk_isa_name(isas)) isas++;
  options.isa = cvk_isa_name((size_t)random_between(r, 0, (int64_t)isas - 1));
  if (setting("ISA")) options.isa = setting("ISA");
  options.threads = random_thread_count(r);
  if (options.threads > 3 || one_in(r, 2)) options.parallel_for = run_backwards;
  if (one_in(r, 8)) options.strategy = RANDOM_PICK(r, strategies);
  return options;
}

static void count_coverage(const graph *g, const cvk_net *net) {
  for (cvk_value v = 1; v <= g->last; v++) kind_counts[g->nodes[v].step.kind]++;
  for (int64_t i = 0; i < cvk_net_stage_count(net); i++) {
    cvk_stage stage = CVK_STAGE_INIT;
    expect_ok(cvk_net_stage(net, i, &stage));
    assert_in_range(stage.step, 1, g->last);
    fused_stages += strchr(stage.work, '+') != NULL;
  }
}

static void try_graph(const char *test, int64_t index, const graph *g, rng *r) {
  const cvk_options options = draw_options(r);
  set_context("  %" PRId64 " steps, %s, %" PRId64 " threads, strategy %s\n%s\n", g->last,
              options.isa, options.threads, options.strategy ? options.strategy : "unset",
              how_to_repeat(test, index, ""));
  if (setting("CASE")) graph_print(g);
  cvk_net *net = graph_net(g, &options);
  if (one_in(r, 4)) {
    cvk_net *first = net;
    expect_ok(graph_build(g, &options, first, &net));
    cvk_net_destroy(first);
  }
  count_coverage(g, net);
  net_call *call = call_create(g, one_in(r, 8) ? NULL : net);
  for (int runs = 1 + one_in(r, 4); runs > 0; runs--) {
    expect_ok(call_run(call, net));
    call_check(call, g);
  }
  call_destroy(call);
  cvk_net_destroy(net);
  clear_context();
}

// `spoil` may change the data, and may be NULL.
static void sweep_graphs(const char *test, int64_t count, int64_t elements,
                         void (*spoil)(graph *, rng *)) {
  const case_range cases = random_cases(count);
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(test, i);
    graph *g = random_graph(&r, elements);
    if (spoil) spoil(g, &r);
    try_graph(test, i, g, &r);
    graph_destroy(g);
  }
}

TEST(tiny_graphs) { sweep_graphs(__func__, 4000, 200, NULL); }

TEST(small_graphs) { sweep_graphs(__func__, 1000, 2000, NULL); }

TEST(graphs_worth_several_threads) { sweep_graphs(__func__, small_run() ? 10 : 30, 60000, NULL); }

static void put_a_nan(graph *g, rng *r) {
  g->nodes[1].data[random_between(r, 0, volume_of(sizes_of(g, 1)) - 1)] = NAN;
  graph_solve(g);
}

TEST(a_nan_reaches_what_is_computed_from_it_and_nothing_else) {
  sweep_graphs(__func__, 500, 400, put_a_nan);
}

TEST(every_kind_of_step_got_many_cases) {
  if (run_is_narrowed()) skip();
  for (int kind = CVK_STEP_INPUT; kind < STEP_KINDS; kind++)
    if (kind_counts[kind] < (small_run() ? 10 : 80))
      fail_because("kind %d got %" PRId64 " cases", kind, kind_counts[kind]);
  assert_true(fused_stages > (small_run() ? 100 : 500));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tiny_graphs),
      cmocka_unit_test(small_graphs),
      cmocka_unit_test(graphs_worth_several_threads),
      cmocka_unit_test(a_nan_reaches_what_is_computed_from_it_and_nothing_else),
      cmocka_unit_test(every_kind_of_step_got_many_cases),
  };
  return RUN_TESTS(tests);
}
