// What the library allocates, and what it does when it cannot. The linker's --wrap routes the
// library's own calls through this file, and leaves those of libc and OpenMP alone.
#include <errno.h>
#include <stdatomic.h>

#include "tests/support/job.h"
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

static void starve_each_job(void (*starve)(job *)) {
  const long before = live_blocks;
  refusals = 0;
  for_each_job(2, starve);
  assert_int_equal(live_blocks, before);
  assert_true(refusals > 0);  // or the library allocates in a way that we don't watch
}

TEST(a_call_without_memory_fails_cleanly) { starve_each_job(starve_the_call); }

TEST(planning_without_memory_fails_cleanly) { starve_each_job(starve_the_planner); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(with_a_workspace_a_call_allocates_nothing),
      cmocka_unit_test(nor_does_it_on_mid_size_layers),
      cmocka_unit_test(nothing_leaks),
      cmocka_unit_test(a_call_without_memory_fails_cleanly),
      cmocka_unit_test(planning_without_memory_fails_cleanly),
  };
  return RUN_TESTS(tests);
}
