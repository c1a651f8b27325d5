// The library's convolutions as contestants, called through its public interface as any program
// would.
#include <stdlib.h>

#include "bench/contestants/contestant.h"
#include "bench/contestants/kernel_calls.h"
#include "bench/contestants/stopwatches.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/text.h"
#include "conv/plan.h"
#include "winograd/winograd.h"

typedef struct {
  const problem *p;
  cvk_plan *plans[CONV_PASSES];  // NULL for the passes that the problem lacks
  void *workspace;
  alteration how;
  struct {
    int of_cost, of_target;
  } threads[CONV_PASSES];  // that each plan has when it is unaltered
} conv_state;

const char LIMITED_DEFAULT[] = "default:limited";

cvk_options library_options(const problem *p, const char *name) {
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = p->threads;
  options.training = p->pass == PASS_TRAIN || p->repacks;
  options.isa = p->isa;
  if (!starts_with(name, "default")) options.strategy = name;
  if (equal(name, LIMITED_DEFAULT) || cvk_find_choice(name).arithmetic != CVK_FP32)
    options.error_limit = p->error_limit;
  return options;
}

static bool make_plans(conv_state *s, const char *name) {
  const cvk_options options = library_options(s->p, name);
  for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++) {
    cvk_plan_destroy(s->plans[pass]);
    s->plans[pass] = NULL;
    if (includes_pass(s->p, pass) &&
        !went_well(cvk_plan_create(&s->p->conv, pass, &options, &s->plans[pass])))
      return false;
  }
  return true;
}

static cvk_choice choice_of(const cvk_plan *plan) { return cvk_find_choice(cvk_plan_choice(plan)); }

// "blocked" if the plans agree, and otherwise "blocked + im2col + blocked".
static description choices_of(const conv_state *s) {
  description all = {""};
  const char *first = NULL;
  bool agree = true;
  for (int pass = 0; pass < CONV_PASSES; pass++) {
    if (!s->plans[pass]) continue;
    const char *name = cvk_plan_choice(s->plans[pass]);
    append(all.text, sizeof all.text, "%s%s", first ? " + " : "", name);
    if (!first) first = name;
    agree &= equal(first, name);
  }
  return first && agree ? description_of("%s", first) : all;
}

// A choice that is also a default runs that default's own plans.
static bool choose_plans(conv_state *s, configuration *config) {
  if (s->p->error_limit > 0 && !make_plans(s, LIMITED_DEFAULT)) return false;
  const description limited = choices_of(s);
  if (!make_plans(s, "default")) return false;
  const description usual = choices_of(s);
  const char *own = equal(config->strategy, "default")         ? usual.text
                    : equal(config->strategy, LIMITED_DEFAULT) ? limited.text
                                                               : config->strategy;
  config->is_default = equal(own, usual.text);
  config->is_limited_default = equal(own, limited.text);
  if (config->is_default) return true;
  return make_plans(s, config->is_limited_default ? LIMITED_DEFAULT : config->strategy);
}

// A default goes by the name of its choice. One that mixes them keeps its own, and lists them.
static void name_default(const conv_state *s, configuration *config) {
  const description choices = choices_of(s);
  const cvk_choice common = cvk_find_choice(choices.text);
  if (common.strategy) {
    config->strategy = name_with_arithmetic(common.strategy->name, common.arithmetic);
    return;
  }
  append(config->detail, sizeof config->detail, "%s", choices.text);
  if (config->is_default || config->cost.arithmetic != CVK_FP32)
    config->strategy = name_with_arithmetic("default", config->cost.arithmetic);
}

static double weight_bytes_of(const cvk_plan *plan) {
  if (plan->pass == CVK_BACKWARD_WEIGHTS) return (double)cvk_weight_bytes(&plan->layer.shape);
  double bytes = 0;
  for (int64_t i = 0; i < plan->subproblem_count; i++)
    bytes += (double)plan->subproblems[i].schedule.work.packed_bytes;
  return bytes;
}

static bool transforms_weights(const cvk_plan *plan) {
  const cvk_subproblem *first = plan->subproblems;
  return plan->subproblem_count > 0 && first->method->run == cvk_winograd_forward &&
         ((const cvk_winograd_blocking *)first->schedule.blocking)->transforms_late;
}

static call_cost cost_of(const conv_state *s) {
  call_cost total = {0};
  for (int pass = 0; pass < CONV_PASSES; pass++) {
    if (!s->plans[pass]) continue;
    const cvk_cost cost = cvk_plan_cost(s->plans[pass]);
    const arithmetic a = choice_of(s->plans[pass]).arithmetic;
    total.arithmetic = coarser(total.arithmetic, a);
    if (a != CVK_FP32) total.other_flops[a] += cost.flops - cost.idle_flops - cost.transform_flops;
    total.flops += cost.flops;
    total.idle_flops += cost.idle_flops;
    total.transform_flops += cost.transform_flops;
    total.tensor_bytes += cost.tensor_bytes;
    total.weight_bytes += weight_bytes_of(s->plans[pass]);
    total.transforms_weights |= transforms_weights(s->plans[pass]);
    total.traffic_bytes += cost.traffic_bytes;
    total.workspace_bytes =
        fmax(total.workspace_bytes, (double)cvk_plan_workspace_size(s->plans[pass]));
  }
  if (s->p->pass == PASS_TRAIN) {  // two passes share x, two share dy, and packing reads w
    const double weights = tensor_elements(s->p, W) * sizeof(float);
    total.tensor_bytes -= (tensor_elements(s->p, X) + tensor_elements(s->p, DY)) * sizeof(float);
    total.tensor_bytes += weights, total.weight_bytes += weights;
    total.traffic_bytes += 2 * weights;
  }
  return total;
}

static bool set_weights(const conv_state *s, cvk_pass pass) {
  float *const *t = s->p->tensors;
  return !s->plans[pass] || went_well(cvk_plan_set_weights(s->plans[pass], t[W], t[BIAS]));
}

bool prepare_library_conv(const void *context, const problem *p, configuration *config,
                          void **state) {
  config->strategy = context;
  conv_state *s = *state = allocate(1, sizeof *s);
  s->p = p;
  if (!choose_plans(s, config)) return false;
  s->how = UNALTERED;
  for (int pass = 0; pass < CONV_PASSES; pass++) {
    if (!s->plans[pass]) continue;
    s->threads[pass].of_cost = s->plans[pass]->cost.threads;
    s->threads[pass].of_target = s->plans[pass]->target.threads;
  }
  config->cost = cost_of(s);
  if (config->is_default || config->is_limited_default) name_default(s, config);
  if (config->cost.arithmetic != CVK_FP32) config->error_bound = p->error_limit;
  const double growth = config->cost.tensor_bytes - tensor_bytes_from(p, X);
  if (growth + tensor_elements(p, W) * sizeof(float) > available_memory())
    return FAIL("not enough memory for its packed weights");
  s->workspace = workspace_create(p, config->cost.workspace_bytes);
  return s->workspace && set_weights(s, CVK_FORWARD) && set_weights(s, CVK_BACKWARD_DATA);
}

static bool run_pass(const conv_state *s, cvk_pass pass) {
  float *const *t = s->p->tensors;
  const cvk_plan *plan = s->plans[pass];
  if (pass == CVK_FORWARD) return went_well(cvk_conv_forward(plan, t[X], t[Y], s->workspace));
  if (pass == CVK_BACKWARD_DATA)
    return went_well(cvk_conv_backward_data(plan, t[DY], t[DX], s->workspace));
  return went_well(cvk_conv_backward_weights(plan, t[X], t[DY], t[DW], t[DBIAS], s->workspace));
}

static bool run_conv(void *state) {
  const conv_state *s = state;
  if (s->p->repacks && !(set_weights(s, CVK_FORWARD) && set_weights(s, CVK_BACKWARD_DATA)))
    return false;
  if (s->p->pass != PASS_TRAIN) return run_pass(s, (cvk_pass)s->p->pass);
  return set_weights(s, CVK_FORWARD) && run_pass(s, CVK_FORWARD) &&
         set_weights(s, CVK_BACKWARD_DATA) && run_pass(s, CVK_BACKWARD_DATA) &&
         run_pass(s, CVK_BACKWARD_WEIGHTS);
}

static bool profile_pass(const conv_state *s, cvk_pass pass, double seconds[ACTIVITY_COUNT]) {
  if (s->p->pass == PASS_TRAIN && pass != CVK_BACKWARD_WEIGHTS) {
    const double start = seconds_now();
    if (!set_weights(s, pass)) return false;
    seconds[ACTIVITY_WEIGHT_PACKING] += seconds_now() - start;
  }
  const int threads = s->how.on_one_thread ? 1 : s->p->threads;  // those that it leaves idle wait
  cvk_stopwatch watches[MAX_CPUS];
  reset_stopwatches(watches, threads);
  cvk_plan_watch(s->plans[pass], watches);
  if (s->how.kernel_calls != 1) repeat_kernel(s->plans[pass], s->how.kernel_calls);
  const bool ran = run_pass(s, pass);
  if (s->how.kernel_calls != 1) restore_kernel(s->plans[pass]);
  cvk_plan_watch(s->plans[pass], NULL);
  read_stopwatches(watches, threads, seconds);
  return ran;
}

static bool profile_conv(void *state, double seconds[ACTIVITY_COUNT]) {
  const conv_state *s = state;
  for (cvk_pass pass = CVK_FORWARD; pass <= CVK_BACKWARD_WEIGHTS; pass++)
    if (s->plans[pass] && !profile_pass(s, pass, seconds)) return false;
  return true;
}

static void alter_conv(void *state, alteration how) {
  conv_state *s = state;
  s->how = how;
  for (int pass = 0; pass < CONV_PASSES; pass++) {
    if (!s->plans[pass]) continue;
    s->plans[pass]->cost.threads = how.on_one_thread ? 1 : s->threads[pass].of_cost;
    s->plans[pass]->target.threads = how.on_one_thread ? 1 : s->threads[pass].of_target;
  }
}

static void release_conv(void *state) {
  conv_state *s = state;
  for (int pass = 0; pass < CONV_PASSES; pass++) cvk_plan_destroy(s->plans[pass]);
  workspace_destroy(s->p, s->workspace);
  free(s);
}

contestant library_conv(const char *strategy) {
  return (contestant){strategy,           .context = strategy,     .prepare = prepare_library_conv,
                      .run = run_conv,    .release = release_conv, .run_profiled = profile_conv,
                      .alter = alter_conv};
}
