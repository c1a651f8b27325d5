// Work for ThreadSanitizer, which .ci/run builds this with: all that the header lets threads do at
// once. The threads are the test's own, since the sanitizer cannot see into OpenMP's runtime.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/support/networks.h"
#include "tests/support/product.h"
#include "tests/support/sweep.h"

enum { THREADS = 3 };

typedef struct {
  cvk_work *work;
  void *context;
  int64_t count;
  _Atomic int64_t arrived;
} crew;

// They start together, or the first would take all the tasks. The counter orders nothing.
static void *join_crew(void *argument) {
  crew *c = argument;
  const int64_t index = atomic_fetch_add_explicit(&c->arrived, 1, memory_order_relaxed);
  while (atomic_load_explicit(&c->arrived, memory_order_relaxed) < c->count) sched_yield();
  c->work(c->context, index);
  return NULL;
}

static void run_together(void *user, int64_t count, cvk_work *work, void *context) {
  (void)user;
  crew c = {work, context, count, 0};
  pthread_t threads[THREADS];
  for (int64_t i = 0; i < count; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, join_crew, &c), 0);
  for (int64_t i = 0; i < count; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
}

// `tuning` may be NULL.
static void plan_from_tuning(void *tuning, int64_t index) {
  const cvk_conv_desc desc = parse_layer("in=8,out=8,size=9x9,kernel=3");
  cvk_options options = CVK_OPTIONS_INIT;
  options.tuning = tuning;
  cvk_plan *plan = NULL;
  expect_ok(cvk_plan_create(&desc, (cvk_pass)index, &options, &plan));
  assert_true(cvk_plan_explain(plan, NULL, 0) > 0);
  assert_true(!tuning || cvk_tuning_text(tuning, NULL, 0) > 0);
  assert_int_equal(cvk_plan_set_weights(plan, NULL, NULL), CVK_INVALID);  // writes the last error
  cvk_plan_destroy(plan);
}

// The first call asks the CPU and keeps the answers, so this test must come first.
TEST(threads_may_make_the_first_call_and_share_a_tuning) {
  run_together(NULL, THREADS, plan_from_tuning, NULL);
  cvk_tuning *tuning = NULL;
  expect_ok(cvk_tuning_create(NULL, &tuning));
  run_together(NULL, THREADS, plan_from_tuning, tuning);
  cvk_tuning_destroy(tuning);
}

typedef struct {
  const trial *trial;
  outputs out[2];
} shared_plan;

// Resizing counts an owner of the weights, and destroying uncounts it.
static void use_plan(void *context, int64_t index) {
  const shared_plan *shared = context;
  const problem *p = shared->trial->problem;
  cvk_plan *resized = NULL;
  if (p->pass != CVK_BACKWARD_WEIGHTS) {
    expect_ok(cvk_plan_resize(shared->trial->plan, &p->setup.desc, &resized));
  }
  cvk_plan_destroy(resized);
  expect_ok(problem_run(p, shared->trial->plan, &shared->out[index]));
}

static void share_the_plan(trial *t) {
  shared_plan shared = {t,
                        {outputs_create(t->problem, t->plan, &t->random),
                         outputs_create(t->problem, NULL, &t->random)}};
  run_together(NULL, COUNT_OF(shared.out), use_plan, &shared);
  for (int i = 0; i < COUNT_OF(shared.out); i++) {
    problem_check(t->problem, &shared.out[i], t->promised);
    outputs_destroy(&shared.out[i]);
  }
}

static void lend_threads(cvk_options *options, rng *r) {
  (void)r;
  options->parallel_for = run_together, options->threads = THREADS;
}

TEST(threads_may_share_a_plan_whose_tasks_run_at_once) {
  const sweep s = {.test = __func__,
                   .check = share_the_plan,
                   .vary = lend_threads,
                   .best_isa_only = true,
                   .naive_limit = 2e5};
  sweep_random(&s, EVERY_FAMILY, SMALL_LAYERS, 12);
}

TEST(the_tasks_of_a_product_may_run_at_once) {
  static const int64_t sizes[][3] = {
      {150, 170, 130}, {64, 64, 64}, {1, 700, 300}, {300, 2, 700}, {9, 9, 9000}};
  for (int64_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
    rng r = case_stream(__func__, i);
    const int64_t *size = sizes[i / 2];
    const product_shape shape = random_product(size[0], size[1], size[2], &r);
    product p = product_create(&shape, &r);
    product_solve(&p, &r);
    try_product(__func__, i, &p, lend_threads);
    product_destroy(&p);
  }
}

typedef struct {
  const graph *graph;
  cvk_options options;
  cvk_net *net;
  net_call *calls[2];
} shared_net;

// Each also makes and destroys a network that shares the weights.
static void use_net(void *context, int64_t index) {
  const shared_net *shared = context;
  cvk_net *similar = NULL;
  expect_ok(cvk_net_create(&shared->options, &similar));
  for (cvk_value v = 1; v <= shared->graph->last; v++)
    expect_ok(cvk_net_add(similar, &shared->graph->nodes[v].step, NULL));
  expect_ok(cvk_net_finish(similar, shared->net));
  cvk_net_destroy(similar);
  expect_ok(call_run(shared->calls[index], shared->net));
}

TEST(threads_may_share_a_network_whose_tasks_run_at_once) {
  const case_range cases = random_cases(5);
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(__func__, i);
    graph *g = i == 0 ? sample_graph(1, 32, 32) : random_graph(&r, 60000);
    shared_net shared = {.graph = g, .options = CVK_OPTIONS_INIT};
    lend_threads(&shared.options, &r);
    shared.net = graph_net(g, &shared.options);
    shared.calls[0] = call_create(g, shared.net), shared.calls[1] = call_create(g, NULL);
    run_together(NULL, COUNT_OF(shared.calls), use_net, &shared);
    for (int k = 0; k < COUNT_OF(shared.calls); k++) {
      call_check(shared.calls[k], g);
      call_destroy(shared.calls[k]);
    }
    cvk_net_destroy(shared.net);
    graph_destroy(g);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_may_make_the_first_call_and_share_a_tuning),
      cmocka_unit_test(threads_may_share_a_plan_whose_tasks_run_at_once),
      cmocka_unit_test(the_tasks_of_a_product_may_run_at_once),
      cmocka_unit_test(threads_may_share_a_network_whose_tasks_run_at_once),
  };
  return RUN_TESTS(tests);
}
