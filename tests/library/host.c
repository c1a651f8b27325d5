// A host program's own allocator and threads.
#include <pthread.h>

#include "tests/support/hosts.h"
#include "tests/support/job.h"

// The job again, under changed options.
static job rehosted(const job *j, const cvk_options *options) {
  job copy = *j;
  copy.options = *options;
  if (j->plan) expect_ok(job_plan_again(&copy, &copy.plan));
  return copy;
}

static void expect_same_bits(job *j, job *other) {
  outputs expected = job_run_checked(j), got = job_outputs(other, false);
  expect_ok(job_run(other, &got));
  assert_true(outputs_same_bits(&expected, &got));
  outputs_destroy(&expected);
  outputs_destroy(&got);
}

static long gemm_requests;  // small products borrow nothing

static void borrow_memory(job *j) {
  ledger books = {0};
  cvk_options options = j->options;
  use_ledger(&options, &books);
  job hosted = rehosted(j, &options);
  expect_same_bits(j, &hosted);
  cvk_plan_destroy(hosted.plan);
  if (j->plan)
    assert_true(books.requests > 0);
  else
    gemm_requests += books.requests;
  assert_int_equal(books.live, 0);
}

TEST(plans_and_gemm_return_what_they_borrow) {
  for_each_job(2, borrow_memory);
  assert_true(run_is_narrowed() || gemm_requests > 0);
}

// Every call that allocates, one after another.
static cvk_status measure_tune_and_resize(const cvk_options *given) {
  static const float w[8 * 3 * 3 * 8];
  cvk_conv_desc desc = parse_layer("in=8,out=8,size=12x12,kernel=3,pad=1");
  cvk_options options = *given;
  options.measure_seconds = 1e6;  // so that no delay cuts the measuring short
  cvk_plan *plan = NULL, *resized = NULL;
  cvk_tuning *tuning = NULL, *again = NULL;
  char text[1000];
  cvk_status status = cvk_plan_create(&desc, CVK_FORWARD, &options, &plan);
  desc.batch = 3;
  if (status == CVK_OK) status = cvk_plan_resize(plan, &desc, &resized);
  if (status == CVK_OK) status = cvk_plan_set_weights(resized, w, NULL);
  if (status == CVK_OK) status = cvk_tuning_create(&options, &tuning);
  if (status == CVK_OK) status = cvk_tuning_add(tuning, plan);
  cvk_tuning_text(tuning, text, sizeof text);
  if (status == CVK_OK) status = cvk_tuning_parse(text, &options, &again);
  cvk_plan_destroy(plan);
  cvk_plan_destroy(resized);
  cvk_tuning_destroy(tuning);
  cvk_tuning_destroy(again);
  return status;
}

TEST(each_request_may_fail_without_a_leak) {
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = 1;
  for (long doomed = 1;; doomed++) {
    ledger books = {.doomed = doomed};
    use_ledger(&options, &books);
    const cvk_status status = measure_tune_and_resize(&options);
    assert_int_equal(books.live, 0);
    if (books.requests < doomed) {
      expect_ok(status);
      assert_true(doomed > 20);  // so it did measure
      return;
    }
    expect_refusal(status, CVK_NO_MEMORY, "memory");
  }
}

enum { HOST_THREADS = 3 };

static void count_and_run_backwards(void *user, int64_t count, cvk_work *work, void *context) {
  ++*(long *)user;
  assert_in_range(count, 2, HOST_THREADS);
  run_backwards(NULL, count, work, context);
}

typedef struct {
  cvk_work *work;
  void *context;
  int64_t index;
} errand;

static void *run_errand(void *argument) {
  const errand *e = argument;
  e->work(e->context, e->index);
  return NULL;
}

static void run_on_new_threads(void *user, int64_t count, cvk_work *work, void *context) {
  ++*(long *)user;
  pthread_t threads[HOST_THREADS];
  errand errands[HOST_THREADS];
  for (int64_t i = 0; i < count; i++) {
    errands[i] = (errand){work, context, i};
    assert_int_equal(pthread_create(&threads[i], NULL, run_errand, &errands[i]), 0);
  }
  for (int64_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

// Without OpenMP the job's own plan has one thread, so the two loops are compared with each other.
static void borrow_threads(job *j) {
  long loops[2] = {0};
  cvk_options options = j->options;
  options.parallel_for = count_and_run_backwards, options.parallel_user = &loops[0];
  job serial = rehosted(j, &options);
  options.parallel_for = run_on_new_threads, options.parallel_user = &loops[1];
  job threaded = rehosted(j, &options);
  loops[0] = loops[1] = 0;
  expect_same_bits(&serial, &threaded);
  assert_true(loops[0] > 0 && loops[0] == loops[1]);
  cvk_plan_destroy(serial.plan);
  cvk_plan_destroy(threaded.plan);
}

TEST(the_hosts_loop_may_run_in_any_order_and_on_any_threads) {
  for_each_job(HOST_THREADS, borrow_threads);
}

static void expect_invalid_options(cvk_options options, const char *words) {
  const cvk_conv_desc desc = parse_layer("in=2,out=2,size=4x4,kernel=3");
  cvk_plan *plan = NULL;
  expect_refusal(cvk_plan_create(&desc, CVK_FORWARD, &options, &plan), CVK_INVALID, words);
  assert_null(plan);
}

TEST(options_that_make_no_sense_are_named) {
  const size_t size = sizeof(cvk_options);
  expect_invalid_options((cvk_options){.struct_size = size, .allocate = lend}, "allocate release");
  expect_invalid_options((cvk_options){.struct_size = size, .release = take_back},
                         "allocate release");
  expect_invalid_options((cvk_options){.struct_size = size, .parallel_for = run_backwards},
                         "threads parallel_for");
  expect_invalid_options((cvk_options){.struct_size = size, .workspace_limit = -7},
                         "workspace_limit -7");
  expect_invalid_options((cvk_options){.struct_size = size, .error_limit = NAN}, "error_limit");
  expect_invalid_options((cvk_options){.struct_size = size, .measure_seconds = -2},
                         "measure_seconds -2");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(plans_and_gemm_return_what_they_borrow),
      cmocka_unit_test(each_request_may_fail_without_a_leak),
      cmocka_unit_test(the_hosts_loop_may_run_in_any_order_and_on_any_threads),
      cmocka_unit_test(options_that_make_no_sense_are_named),
  };
  return RUN_TESTS(tests);
}
