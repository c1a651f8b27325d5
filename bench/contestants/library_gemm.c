// cvk_sgemm as a contestant. Its state is the problem itself.
#include "bench/contestants/contestant.h"
#include "bench/contestants/kernel_calls.h"
#include "bench/contestants/stopwatches.h"
#include "gemm/gemm.h"

static alteration altered = {false, 1};  // only one call at a time is under an experiment

// What the last watched product told of itself.
static struct {
  bool took_the_loops;
  cvk_arithmetic arithmetic;
} told;

static void meet_kernel(cvk_microkernel *kernel) {
  told.took_the_loops = true, told.arithmetic = kernel->arithmetic;
  if (altered.kernel_calls != 1) repeat_microkernel(kernel, altered.kernel_calls);
}

// Only calls without a watcher are timed.
static bool multiply(const problem *p, double error_limit, const cvk_sgemm_watcher *watcher) {
  const gemm_shape *s = &p->gemm;
  const float *a = p->tensors[X], *b = p->tensors[W];
  const int64_t lda = row_length_a(s), ldb = row_length_b(s);
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = altered.on_one_thread ? 1 : p->threads;
  options.isa = p->isa;
  options.error_limit = error_limit;
  if (watcher)
    return went_well(cvk_sgemm_watched(watcher, &options, s->trans_a, s->trans_b, s->m, s->n, s->k,
                                       1, a, lda, b, ldb, 0, p->tensors[Y], s->n));
  return went_well(cvk_sgemm_with(&options, s->trans_a, s->trans_b, s->m, s->n, s->k, 1, a, lda, b,
                                  ldb, 0, p->tensors[Y], s->n));
}

// A short cut for small and skinny products is all one kernel, so its time is that kernel's.
static bool profile(const problem *p, double error_limit, double seconds[ACTIVITY_COUNT]) {
  const int threads = altered.on_one_thread ? 1 : p->threads;
  cvk_stopwatch watches[MAX_CPUS];
  reset_stopwatches(watches, threads);
  told.took_the_loops = false, told.arithmetic = CVK_FP32;
  const double start = seconds_now();
  if (!multiply(p, error_limit, &(cvk_sgemm_watcher){meet_kernel, watches})) return false;
  if (told.took_the_loops) {
    read_stopwatches(watches, threads, seconds);
  } else {
    seconds[ACTIVITY_PRODUCTS] += altered.kernel_calls * (seconds_now() - start);
    count_as_one_kernel();
  }
  return true;
}

static void alter(void *state, alteration how) { (void)state, altered = how; }

static bool prepare(const void *context, const problem *p, configuration *config, void **state) {
  config->is_default = true;
  return prepare_nothing(context, p, config, state);
}

static bool run(void *state) { return multiply(state, 0, NULL); }

static bool run_profiled(void *state, double seconds[ACTIVITY_COUNT]) {
  return profile(state, 0, seconds);
}

const contestant library_gemm = {"convkit", .prepare = prepare, .run = run,
                                 .run_profiled = run_profiled, .alter = alter};

static bool run_limited(void *state) {
  const problem *p = state;
  return multiply(p, p->error_limit, NULL);
}

static bool run_limited_profiled(void *state, double seconds[ACTIVITY_COUNT]) {
  const problem *p = state;
  return profile(p, p->error_limit, seconds);
}

// A product has no plan to ask, so a trial finds its arithmetic. Variants count those from 1.
static bool prepare_limited(const void *context, const problem *p, configuration *config,
                            void **state) {
  if (!config->variant) {
    if (!profile(p, p->error_limit, (double[ACTIVITY_COUNT]){0})) return false;
    config->variant = 1 + (int)told.arithmetic;
  }
  set_arithmetic(&config->cost, config->variant - 1);
  config->is_limited_default = true;
  if (config->cost.arithmetic != CVK_FP32) config->error_bound = p->error_limit;
  return prepare_nothing(context, p, config, state);
}

const contestant limited_library_gemm = {"convkit:limited", .prepare = prepare_limited,
                                         .run = run_limited, .run_profiled = run_limited_profiled,
                                         .alter = alter};
