#include "lessons/experiments/precision_methods.h"

#include <stdlib.h>
#include <string.h>

#include "bench/support/memory.h"
#include "conv/plan.h"
#include "lessons/experiments/altered.h"

static const double INTEGER_LIMIT = 1e-3;

typedef struct {
  const problem *p;
  cvk_plan *plan;
  void *workspace;
  cvk_strategy strategy;  // these two are the plan's, once it has been altered
  cvk_method forward;
} own_plan;

static bool cpu_has(const problem *p, arithmetic a) {
  cvk_isa isa = CVK_PORTABLE;
  return went_well(cvk_isa_select(p->isa, &isa)) &&
         has_arithmetic(arithmetics_under(INTEGER_LIMIT, isa), a);
}

static double limit_for(const char *name) {
  if (strstr(name, ":int16")) return INTEGER_LIMIT;
  return equal(name, PAIRED) ? cvk_arithmetics[CVK_PAIRED].least_limit : CVK_PROMISED_ERROR;
}

// Plans again, with one function of the strategy exchanged.
static bool alter(own_plan *own, const char *name) {
  cvk_choice choice = own->plan->choice;
  own->strategy = *choice.strategy, own->forward = *choice.strategy->forward;
  own->strategy.forward = &own->forward, choice.strategy = &own->strategy;
  if (equal(name, UNGUARDED)) {
    own->forward.run = unguarded_forward;
  } else {
    cvk_microkernel kernel;
    if (!offer_paired_anywhere(&own->plan->target, (cvk_product_kind){1, 1, CVK_PAIRED}, &kernel))
      return FAIL("its microkernel needs AVX-512");
    own->forward.plan = plan_paired_anywhere, choice.arithmetic = CVK_PAIRED;
  }
  cvk_take_choice(own->plan, choice, NULL);
  return true;
}

static bool prepare_plan(const void *context, const problem *p, configuration *config,
                         void **state) {
  const char *name = context;
  if (strstr(name, ":int16") && !cpu_has(p, CVK_INT16))
    return FAIL("it needs AVX2 or AVX-512, on a CPU that multiplies integers faster than floats");
  own_plan *own = *state = allocate(1, sizeof *own);
  own->p = p;
  const char *unaltered = equal(name, UNGUARDED) ? GUARDED : equal(name, PAIRED) ? DIRECT : name;
  cvk_options options = library_options(p, unaltered);
  config->error_bound = options.error_limit = limit_for(name);
  if (!went_well(cvk_plan_create(&p->conv, CVK_FORWARD, &options, &own->plan)) ||
      (!equal(name, unaltered) && !alter(own, name)))
    return false;
  own->workspace = buffer_create((double)cvk_plan_workspace_size(own->plan));
  return own->workspace &&
         went_well(cvk_plan_set_weights(own->plan, p->tensors[W], p->tensors[BIAS]));
}

static bool run_plan(void *state) {
  const own_plan *own = state;
  float *const *t = own->p->tensors;
  return went_well(cvk_conv_forward(own->plan, t[X], t[Y], own->workspace));
}

static void release_plan(void *state) {
  own_plan *own = state;
  cvk_plan_destroy(own->plan);
  free(own->workspace);
  free(own);
}

static bool find_bf16(const problem *p, contestant *who) {
  if (!cpu_has(p, BF16)) return FAIL("it needs AVX-512 with the instructions for bf16");
  const contestant_list all = contestants_in(PASS_FORWARD, 1U << BF16);
  for (const contestant *c = all.list; c < all.list + all.count; c++) {
    if (!equal(c->name, HALVES)) continue;
    *who = *c;
    return true;
  }
  return FAIL("only oneDNN has it, which was not installed when convkit was built");
}

bool open_method(method *m, const char *name, const scene *s) {
  *m = (method){
      s, .who = {name, name, .prepare = prepare_plan, .run = run_plan, .release = release_plan}};
  configuration config = {0};
  if ((equal(name, HALVES) && !find_bf16(&s->problem, &m->who)) ||
      !prepare_contestant(&m->who, &s->problem, &config, &m->prepared))
    return false;
  m->limit = config.error_bound;
  return true;
}

void close_method(method *m) { release_contestant(&m->prepared); }

static bool run_method(void *state) {
  const method *m = state;
  return m->who.run(m->prepared.state);
}

bool convolve_once(method *m) {
  poison_outputs(&m->scene->problem);
  return run_method(m) && (!m->who.collect || m->who.collect(m->prepared.state));
}

// Methods share a scene's y, so this clears it and runs again.
static bool check_method(void *state) {
  method *m = state;
  const scene *s = m->scene;
  if (!convolve_once(m) || !keeps_promise(s, m->limit)) return false;
  const double error = s->odd.is_at ? 0 : error_of(s, 0, s->side * s->side);
  return error <= m->limit || FAIL("y errs by %.1e, and the bound is %g", error, m->limit);
}

job method_job(const char *name, method *m) {
  return (job){name, run_method, check_method, .state = m};
}
