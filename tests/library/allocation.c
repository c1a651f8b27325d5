// What the library allocates, and what it does when it cannot. The linker's --wrap routes the
// library's own calls through this file, and leaves those of libc and OpenMP alone.
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/job.h"
#include "tests/support/networks.h"
#include "tests/support/sweep.h"

static atomic_long requests;
static atomic_long live_blocks;
static long doomed_request = -1;

static bool grant(void) {
  if (requests++ == doomed_request) return false;
  live_blocks++;
  return true;
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
void __real_free(void *block);

void *__wrap_malloc(size_t size) { return grant() ? __real_malloc(size) : NULL; }

void *__wrap_calloc(size_t count, size_t size) {
  return grant() ? __real_calloc(count, size) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return grant() ? __real_aligned_alloc(alignment, size) : NULL;
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
  return grant() ? __real_posix_memalign(block, alignment, size) : ENOMEM;
}

void __wrap_free(void *block) {
  live_blocks -= block != NULL;
  __real_free(block);
}

// Makes the nth request from now fail, counting from 0.
static void doom_request(long n) { doomed_request = requests + n; }

// Ends that, and says whether the request was made.
static bool doom_struck(void) {
  const bool struck = requests > doomed_request;
  doomed_request = -1;
  return struck;
}

static void allocate_nothing(trial *t) {
  outputs out = outputs_create(t->problem, t->plan, &t->random);
  const long before = requests;
  expect_ok(problem_run(t->problem, t->plan, &out));
  if (requests != before) fail_because("the call allocated %ld times", requests - before);
  outputs_destroy(&out);
}

TEST(with_a_workspace_a_call_allocates_nothing) {
  const sweep s = {.test = __func__, .check = allocate_nothing};
  sweep_random(&s, EVERY_FAMILY, SMALL_LAYERS, 60);
}

TEST(nor_does_it_on_mid_size_layers) {
  const sweep s = {.test = __func__, .check = allocate_nothing, .best_isa_only = true};
  sweep_random(&s, EVERY_FAMILY, MID_SIZE_LAYERS, 12);
}

TEST(nor_does_a_network_and_it_leaks_nothing) {
  const long blocks_before = live_blocks;
  const case_range cases = random_cases(100);
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(__func__, i);
    graph *g = i == 0 ? sample_graph(1, 16, 16) : random_graph(&r, 1000);
    cvk_net *net = graph_net(g, NULL);
    net_call *call = call_create(g, net);
    const long before = requests;
    expect_ok(call_run(call, net));
    assert_int_equal(requests, before);
    call_destroy(call);
    cvk_net_destroy(net);
    graph_destroy(g);
  }
  assert_int_equal(live_blocks, blocks_before);
}

static void run_without_a_workspace(job *j) {
  outputs out = job_outputs(j, false);
  if (j->plan) problem_set_weights(&j->convolution, j->plan);  // a second time
  expect_ok(job_run(j, &out));
  job_check(j, &out);
  outputs_destroy(&out);
}

TEST(nothing_leaks) {
  const long before = live_blocks;
  for_each_job(2, run_without_a_workspace);
  assert_int_equal(live_blocks, before);
}

static int refusals;

static void expect_no_memory(cvk_status status) {
  expect_refusal(status, CVK_NO_MEMORY, "memory");
  refusals++;
}

static void starve_the_call(job *j) {
  outputs out = job_outputs(j, false);
  outputs original = job_outputs(j, false);
  for (long n = 0;; n++) {
    doom_request(n);
    const cvk_status status = job_run(j, &out);
    if (!doom_struck()) break;
    expect_no_memory(status);
    if (!outputs_same_bits(&out, &original)) fail_because("a failed call changed its outputs");
  }
  job_check(j, &out);
  outputs_destroy(&out);
  outputs_destroy(&original);
}

static void starve_the_planner(job *j) {
  bool struck = j->plan;
  for (long n = 0; struck; n++) {
    cvk_plan *plan = NULL;
    doom_request(n);
    const cvk_status status = job_plan_again(j, &plan);
    struck = doom_struck();
    (struck ? expect_no_memory : expect_ok)(status);
    cvk_plan_destroy(plan);
  }
}

// The call that failed succeeds when it is repeated, on the same plan.
static void starve_the_weights(job *j) {
  const problem *p = &j->convolution;
  if (!j->plan || p->pass == CVK_BACKWARD_WEIGHTS) return;
  job fresh = *j;
  expect_ok(cvk_plan_create(&p->setup.desc, p->pass, &j->options, &fresh.plan));
  doom_request(0);
  expect_no_memory(cvk_plan_set_weights(fresh.plan, p->w.data, p->bias.data));
  assert_true(doom_struck());
  outputs out = job_outputs(&fresh, true);
  expect_refusal(job_run(&fresh, &out), CVK_INVALID, "weights");
  outputs_destroy(&out);
  problem_set_weights(p, fresh.plan);
  job_try(&fresh);
  cvk_plan_destroy(fresh.plan);
}

// A half-made plan already shares the weights, and must not take them with it.
static void starve_the_resize(job *j) {
  bool struck = j->plan && j->convolution.pass != CVK_BACKWARD_WEIGHTS;
  for (long n = 0; struck; n++) {
    cvk_plan *resized = NULL;
    const long before = live_blocks;
    doom_request(n);
    const cvk_status status = cvk_plan_resize(j->plan, &j->convolution.setup.desc, &resized);
    struck = doom_struck();
    (struck ? expect_no_memory : expect_ok)(status);
    assert_true(struck == !resized);
    cvk_plan_destroy(resized);
    assert_int_equal(live_blocks, before);
  }
  job_try(j);
}

static void starve_the_plan(job *j) {
  starve_the_planner(j);
  starve_the_weights(j);
  starve_the_resize(j);
}

static void starve_each_job(void (*starve)(job *)) {
  const long before = live_blocks;
  refusals = 0;
  for_each_job(2, starve);
  assert_int_equal(live_blocks, before);
  assert_true(refusals > 0);  // or the library allocates in a way that we don't watch
}

TEST(a_call_without_memory_fails_cleanly) { starve_each_job(starve_the_call); }

TEST(planning_without_memory_fails_cleanly) { starve_each_job(starve_the_plan); }

// One row and a few columns each have a way of their own, with its own scratch.
TEST(skinny_products_without_memory_fail_cleanly) {
  static const product_shape shapes[] = {{.m = 1, .n = 700, .k = 300, .alpha = 1, .beta = 2},
                                         {.m = 300, .n = 2, .k = 700, .alpha = 1, .beta = 2}};
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    const long before = live_blocks;
    job j = {.options = CVK_OPTIONS_INIT, .random = case_stream(__func__, i)};
    j.gemm = product_create(&shapes[i], &j.random);
    product_solve(&j.gemm, &j.random);
    refusals = 0;
    starve_the_call(&j);
    product_destroy(&j.gemm);
    assert_true(refusals > 0);
    assert_int_equal(live_blocks, before);
  }
}

enum { TUNED_LAYERS = 200, TUNING_BYTES = 200 * TUNED_LAYERS };

// Leaves the text of a tuning that is long enough for its memory to grow several times.
static void starve_each_addition(char text[static TUNING_BYTES]) {
  static char after[TUNING_BYTES];
  cvk_conv_desc desc = parse_layer("in=2,out=2,size=4x4,kernel=3");
  cvk_tuning *tuning = NULL;
  expect_ok(cvk_tuning_create(NULL, &tuning));
  for (desc.batch = 1; desc.batch <= TUNED_LAYERS; desc.batch++) {
    cvk_plan *plan = NULL;
    expect_ok(cvk_plan_create(&desc, CVK_FORWARD, NULL, &plan));
    cvk_tuning_text(tuning, text, TUNING_BYTES);
    doom_request(0);
    cvk_status status = cvk_tuning_add(tuning, plan);
    if (doom_struck()) {
      expect_no_memory(status);
      cvk_tuning_text(tuning, after, sizeof after);
      assert_string_equal(after, text);
      status = cvk_tuning_add(tuning, plan);
    }
    expect_ok(status);
    cvk_plan_destroy(plan);
  }
  assert_in_range(cvk_tuning_text(tuning, text, TUNING_BYTES), 1 << 14, TUNING_BYTES - 1);
  cvk_tuning_destroy(tuning);
}

TEST(a_tuning_without_memory_loses_nothing) {
  static char text[TUNING_BYTES];
  const long before = live_blocks;
  refusals = 0;
  starve_each_addition(text);
  assert_true(refusals > 1);

  char path[] = "/tmp/convkit-tuning-XXXXXX";
  const int file = mkstemp(path);
  assert_int_equal(write(file, text, strlen(text)), strlen(text));
  close(file);
  cvk_tuning *loaded = NULL;
  for (long n = 0; !loaded; n++) {
    doom_request(n);
    const cvk_status status = cvk_tuning_load(path, NULL, &loaded);
    (doom_struck() ? expect_no_memory : expect_ok)(status);
    assert_true((status == CVK_OK) == (loaded != NULL));
  }
  unlink(path);
  cvk_tuning_destroy(loaded);
  assert_int_equal(live_blocks, before);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(with_a_workspace_a_call_allocates_nothing),
      cmocka_unit_test(nor_does_it_on_mid_size_layers),
      cmocka_unit_test(nor_does_a_network_and_it_leaks_nothing),
      cmocka_unit_test(nothing_leaks),
      cmocka_unit_test(a_call_without_memory_fails_cleanly),
      cmocka_unit_test(planning_without_memory_fails_cleanly),
      cmocka_unit_test(skinny_products_without_memory_fail_cleanly),
      cmocka_unit_test(a_tuning_without_memory_loses_nothing),
  };
  return RUN_TESTS(tests);
}
