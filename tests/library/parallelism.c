// How the library shares work among threads. The linker's --wrap lets us watch what it asks of
// OpenMP, and pose as a CPU with efficiency cores.
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "conv/inspect.h"
#include "core/threads.h"
#include "tests/support/harness.h"
#include "tests/support/job.h"

static int regions;
static int smallest_team, largest_team;

static void note_region(int threads) {
  if (regions++ == 0 || threads < smallest_team) smallest_team = threads;
  if (threads > largest_team) largest_team = threads;
}

// What each compiler makes of "#pragma omp parallel num_threads(n)".
#ifdef __clang__
void __real___kmpc_push_num_threads(void *place, int32_t caller, int32_t threads);
void __wrap___kmpc_push_num_threads(void *place, int32_t caller, int32_t threads) {
  note_region(threads);
  __real___kmpc_push_num_threads(place, caller, threads);
}
#else
void __real_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags);
void __wrap_GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags) {
  note_region((int)threads);
  __real_GOMP_parallel(body, data, threads, flags);
}
#endif

static bool mixed_cores;
bool __wrap_cvk_cpu_has_mixed_cores(void) { return mixed_cores; }

// The tests may themselves run under a quota.
double __wrap_cvk_cpu_quota(const char *root __attribute__((unused))) { return INFINITY; }

// The parent has not called the library yet, so only a handler registered at load can tell the
// child that its pool of threads is dead. This test must come first.
TEST(a_child_forked_before_the_first_call_stays_on_one_thread) {
  int team = 0;
#pragma omp parallel num_threads(2) reduction(+ : team)
  team++;
  assert_int_equal(team, 2);
  const pid_t child = fork_test();
  if (child == 0) {
    regions = 0;
    for_each_job(2, job_try);
    _exit(regions != 0);
  }
  expect_child_succeeds(child);
}

// Planning and packing the weights are watched too.
TEST(one_thread_never_enters_openmp) {
  regions = 0;
  for_each_job(1, job_try);
  assert_int_equal(regions, 0);
}

static void ask_for_the_planned_team(job *j) {
  largest_team = 0;
  job_try(j);
  const int planned = j->plan ? cvk_plan_cost(j->plan).threads : 2;
  assert_int_equal(largest_team, planned > 1 ? planned : 0);
}

TEST(a_call_asks_for_the_threads_of_its_plan) { for_each_job(2, ask_for_the_planned_team); }

TEST(threads_is_an_upper_limit) {
  largest_team = 0;
  for_each_job(3, job_try);
  assert_int_equal(largest_team, 3);
}

static int jobs_with_fewer_workers;

static void count_and_try(job *j) {
  const int workers = j->plan ? cvk_plan_cost(j->plan).threads : 1;
  jobs_with_fewer_workers += workers > 1 && workers < j->options.threads;
  job_try(j);
}

// Otherwise libgomp would end threads and start others from one layer to the next.
TEST(every_loop_asks_for_the_same_team) {
  regions = largest_team = 0;
  for_each_job(24, count_and_try);
  assert_true(jobs_with_fewer_workers > 0);
  assert_int_equal(smallest_team, 24);
  assert_int_equal(largest_team, 24);
}

static cvk_cost cost_of(const char *layer, cvk_pass pass, int64_t threads) {
  const cvk_conv_desc desc = parse_layer(layer);
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = threads;
  cvk_plan *plan = NULL;
  expect_ok(cvk_plan_create(&desc, pass, &options, &plan));
  const cvk_cost cost = cvk_plan_cost(plan);
  cvk_plan_destroy(plan);
  return cost;
}

// Each of these is 50 million multiply-adds or more, or takes as long.
static const char *const large_layers[] = {
    "in=3,out=64,size=224x224,kernel=7,stride=2,pad=3",
    "in=64,out=64,size=56x56,kernel=3,pad=1",
    "in=512,out=512,size=7x7,kernel=3,pad=1",
    "in=256,out=512,size=14x14,kernel=3,stride=2,pad=1",
    "in=2048,out=512,size=7x7,kernel=1",
    "in=64,out=256,size=56x56,kernel=1",
    "in=4096,out=4096,size=1x1,kernel=1",
    "in=96,out=96,groups=96,size=112x112,kernel=7,pad=3",
    "in=16,out=16,groups=16,size=512x512,kernel=3,pad=1",
    "in=256,out=256,groups=32,size=56x56,kernel=3,pad=1",
    "in=16,out=16,size=64000,kernel=5,pad=2",
    "in=8,out=8,size=32x32x32,kernel=3,pad=1",
    "in=128,out=64,size=56x56,kernel=2,stride=2,transposed=1",
};

// Fails unless every pass of every large layer uses all the threads, and has enough tasks.
static void expect_tasks(int threads, int64_t least_tasks) {
  for (int64_t i = 0; i < COUNT_OF(large_layers); i++) {
    for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
      const cvk_cost cost = cost_of(large_layers[i], pass, threads);
      if (cost.threads == threads && cost.tasks >= least_tasks) continue;
      fail_because("%s, %s: %d tasks on %d of %d threads", large_layers[i], pass_name(pass),
                   (int)cost.tasks, cost.threads, threads);
    }
  }
}

TEST(batch_one_uses_every_core) {
  for (int cores = 2; cores <= 8; cores *= 2) expect_tasks(cores, cores);
}

// Blocks are whole, so a few threads may go without.
TEST(batch_one_has_work_for_64_threads) { expect_tasks(64, 56); }

// With a single task each, everyone would wait for the slowest core.
TEST(mixed_cores_get_tasks_to_hand_over) {
  mixed_cores = true;
  expect_tasks(2, 4);
  expect_tasks(4, 8);
  mixed_cores = false;
}

enum { STALLED_TASKS = 40 };
static _Atomic int tasks_done, tasks_of_the_stalled;

// Worker 1 stays in its first task until all the others are done, or for a minute.
static void stall_one_worker(const void *context, int64_t task, int worker) {
  (void)context, (void)task;
  if (worker == 1 && tasks_of_the_stalled++ == 0)
    for (const time_t began = time(NULL);
         tasks_done < STALLED_TASKS - 1 && time(NULL) < began + 60;)
      sched_yield();
  tasks_done++;
}

TEST(the_others_take_over_from_a_stalled_worker) {
  cvk_parallel_for(&(const cvk_host){.threads = 4}, 4, STALLED_TASKS, stall_one_worker, NULL);
  assert_int_equal(tasks_done, STALLED_TASKS);
  assert_in_range(tasks_of_the_stalled, 0, 1);
}

TEST(a_tiny_layer_stays_on_one_thread) {
  for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
    assert_int_equal(cost_of("in=2,out=2,size=4x4,kernel=3", pass, 8).threads, 1);
  }
}

TEST(zero_threads_follows_openmp) {
  const int before = omp_get_max_threads();
  for (int threads = 1; threads <= 5; threads += 2) {
    omp_set_num_threads(threads);
    const char *layer = "batch=8,in=64,out=64,size=56x56,kernel=3,pad=1";
    assert_int_equal(cost_of(layer, CVK_FORWARD, 0).threads, threads);
  }
  omp_set_num_threads(before);
}

// Meson runs this again with OMP_THREAD_LIMIT=2. OpenMP does not say what a request past the limit
// does, and libomp prints a warning.
TEST(the_thread_limit_bounds_the_default_and_every_team) {
  const int before = omp_get_max_threads(), allowed = (int)cvk_min(5, omp_get_thread_limit());
  omp_set_num_threads(5);
  const cvk_cost cost = cost_of("batch=8,in=64,out=64,size=56x56,kernel=3,pad=1", CVK_FORWARD, 0);
  omp_set_num_threads(before);
  assert_int_equal(cost.threads, allowed);
  largest_team = 0;
  for_each_job(5, job_try);
  assert_int_equal(largest_team, allowed);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_child_forked_before_the_first_call_stays_on_one_thread),
      cmocka_unit_test(one_thread_never_enters_openmp),
      cmocka_unit_test(a_call_asks_for_the_threads_of_its_plan),
      cmocka_unit_test(threads_is_an_upper_limit),
      cmocka_unit_test(every_loop_asks_for_the_same_team),
      cmocka_unit_test(batch_one_uses_every_core),
      cmocka_unit_test(batch_one_has_work_for_64_threads),
      cmocka_unit_test(mixed_cores_get_tasks_to_hand_over),
      cmocka_unit_test(the_others_take_over_from_a_stalled_worker),
      cmocka_unit_test(a_tiny_layer_stays_on_one_thread),
      cmocka_unit_test(zero_threads_follows_openmp),
      cmocka_unit_test(the_thread_limit_bounds_the_default_and_every_team),
  };
  return RUN_TESTS(tests);
}
