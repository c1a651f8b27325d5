#include "tests/support/job.h"

#include <string.h>

#include "tests/support/harness.h"
#include "tests/support/lacking.h"
#include "tests/support/limits.h"

// Each strategy takes the first of these that it serves. Those of a small run have fewer pixels,
// but still enough to be shared between threads.
static const struct {
  const char *full, *small;
} LAYERS[] = {
    {"batch=2,in=24,out=40,size=25x23,kernel=3,pad=1",
     "batch=2,in=24,out=40,size=11x9,kernel=3,pad=1"},
    {"batch=2,in=40,out=40,groups=40,size=61x59,kernel=5,pad=2",
     "batch=2,in=40,out=40,groups=40,size=23x21,kernel=5,pad=2"},
    {"batch=2,in=72,out=88,size=25x23,kernel=1", "batch=2,in=72,out=88,size=11x9,kernel=1"},
};

// Naive is slow enough to share a smaller one between threads.
static const char *const NAIVE_LAYER = "batch=2,in=8,out=12,size=19x17,kernel=3,pad=1";

static bool visit_layer(job *j, const char *layer, cvk_pass pass, void (*visit)(job *)) {
  const scenario setup = {.desc = parse_layer(layer), .bias = true, .residual = SEPARATE_RESIDUAL};
  set_context("  %s, %s, strategy %s\n", layer, pass_name(pass),
              j->options.strategy ? j->options.strategy : "unset");
  j->convolution = problem_create(&setup, pass, &j->random);
  j->plan = problem_plan(&j->convolution, &j->options);
  const bool served = j->plan;
  if (served) {
    problem_solve(&j->convolution, &j->random);
    visit(j);
  }
  cvk_plan_destroy(j->plan);
  j->plan = NULL;
  problem_destroy(&j->convolution);
  return served;
}

static void visit_passes(job *j, const char *strategy, void (*visit)(job *)) {
  j->options.strategy = strategy;
  const bool is_naive = strategy && strcmp(strategy, "naive") == 0;
  for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
    if (strategy_lacks_pass(strategy, pass)) continue;
    bool served = is_naive && visit_layer(j, NAIVE_LAYER, pass, visit);
    for (int i = 0; i < COUNT_OF(LAYERS) && !served; i++) {
      served = visit_layer(j, small_run() ? LAYERS[i].small : LAYERS[i].full, pass, visit);
    }
    if (!served) fail_because("add a layer that this strategy serves");
  }
}

static void visit_product(job *j, void (*visit)(job *)) {
  set_context("  cvk_sgemm, with a limit of %g\n", j->options.error_limit);
  const int64_t m = small_run() ? 30 : 150;
  const int64_t k = CVK_LONGEST_CHAIN + 18;  // too deep to be small, so B is packed
  const product_shape shape = {.m = m, .n = 170, .k = k, .alpha = 1, .beta = 1};
  j->gemm = product_create(&shape, &j->random);
  product_solve(&j->gemm, &j->random);
  visit(j);
  product_destroy(&j->gemm);
}

void for_each_job(int64_t threads, void (*visit)(job *)) {
  job j = {.options = CVK_OPTIONS_INIT, .random = case_stream(__func__, 0)};
  j.options.threads = threads;
  for (cvk_arithmetic arithmetic = CVK_FP32; arithmetic < CVK_ARITHMETICS; arithmetic++) {
    if (!isa_has_arithmetic(NULL, arithmetic)) continue;
    const double least = cvk_arithmetics[arithmetic].least_limit;
    j.options.error_limit = 5 * least;  // so that the largest tiles serve too
    for (size_t i = 0; cvk_strategy_at(i); i++) {
      const cvk_choice choice = {cvk_strategy_at(i), .arithmetic = arithmetic};
      if (arithmetic == CVK_FP32 || choice.strategy->multiplies_matrices)
        visit_passes(&j, cvk_name_choice(choice).text, visit);
    }
    j.options.error_limit = least;
    visit_passes(&j, NULL, visit);
    visit_product(&j, visit);
  }
  clear_context();
}

cvk_status job_plan_again(const job *j, cvk_plan **plan) {
  const problem *p = &j->convolution;
  *plan = NULL;
  const cvk_status status = cvk_plan_create(&p->setup.desc, p->pass, &j->options, plan);
  if (status != CVK_OK || p->pass == CVK_BACKWARD_WEIGHTS) return status;
  return cvk_plan_set_weights(*plan, p->w.data, p->bias.data);
}

outputs job_outputs(job *j, bool with_workspace) {
  if (!j->plan) return (outputs){.result = product_output(&j->gemm, &j->random)};
  return outputs_create(&j->convolution, with_workspace ? j->plan : NULL, &j->random);
}

cvk_status job_run(const job *j, const outputs *out) {
  if (!j->plan) return product_run(&j->gemm, &j->options, &out->result);
  return problem_run(&j->convolution, j->plan, out);
}

void job_check(const job *j, const outputs *out) {
  if (j->plan) {
    problem_check(&j->convolution, out, promise_of(&j->options));
  } else {
    expect_close("C", &out->result, &j->gemm.result, promise_of(&j->options));
  }
}

outputs job_run_checked(job *j) {
  const outputs out = job_outputs(j, true);
  expect_ok(job_run(j, &out));
  job_check(j, &out);
  return out;
}

void job_try(job *j) {
  outputs out = job_run_checked(j);
  outputs_destroy(&out);
}
