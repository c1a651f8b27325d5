// A whole convolution in one call: convert layouts, pack the weights, run, and convert back.
//
// Each step taken from Python would cost microseconds and an allocation. Here all that is
// temporary lies in one block, which the next layer finds in the cache.
#include "conv/plan.h"
#include "core/error.h"
#include "core/memory.h"
#include "gemm/lowering/oihw.h"
#include "python/native/native.h"

// Images or filters, each a matrix of channels by pixels or taps.
typedef struct {
  int64_t count, channels, points;
} extents;

typedef struct {
  extents first, second, result;
} call_extents;

static call_extents extents_of(const cvk_plan *plan) {
  const cvk_shape *s = &plan->layer.shape;
  const extents in = {s->batch, s->groups * s->in_channels, s->in_image};
  const extents out = {s->batch, s->groups * s->out_channels, s->out_image};
  const extents w = {s->groups * s->out_channels, s->in_channels, cvk_taps(s)};
  const extents x = plan->layer.transposed ? out : in, y = plan->layer.transposed ? in : out;
  if (plan->pass == CVK_FORWARD) return (call_extents){x, w, y};
  if (plan->pass == CVK_BACKWARD_DATA) return (call_extents){y, w, x};
  return (call_extents){x, y, w};
}

static size_t whole_lines(size_t bytes) {
  return (size_t)cvk_round_up((int64_t)bytes, CVK_LINE_BYTES);
}

static size_t room_for(extents e) {
  return whole_lines((size_t)(e.count * e.channels * e.points) * sizeof(float));
}

static cvk_options options_of(const cvk_plan *plan) {
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = plan->target.host.threads;
  options.isa = cvk_plan_isa(plan);
  options.parallel_for = plan->target.host.parallel_for;
  options.parallel_user = plan->target.host.parallel_user;
  return options;
}

// Points *tensor at a copy of it in `room`, with the channels last.
static cvk_status interleave(const cvk_plan *plan, extents e, const float **tensor, char *room) {
  const cvk_options options = options_of(plan);
  const float *planar = *tensor;
  *tensor = (const float *)room;
  return cvk_nchw_to_nhwc(&options, e.count, e.channels, e.points, planar, room);
}

// The arguments of cvk_python_run.
typedef struct {
  const cvk_plan *plan;
  int planar;
  const float *first, *second;
  float *result, *bias;
  const float *residual;
} python_call;

static bool packs(const python_call *call) {
  return call->second && call->plan->pass != CVK_BACKWARD_WEIGHTS;
}

// Whether the weights are planar, and the plan can pack them as they are.
static bool packs_oihw(const python_call *call) {
  if (!packs(call) || !(call->planar & PLANAR_SECOND)) return false;
  const cvk_subproblem *sub = call->plan->subproblems;
  const int64_t taps = cvk_taps(&call->plan->layer.shape);
  if (taps > CVK_MOST_OIHW_TAPS || cvk_taps(&sub->shape) != taps) return false;
  return sub->method->packs_oihw && sub->method->packs_oihw(&sub->shape, sub->schedule.blocking);
}

// Such a plan has all its weights in its first subproblem, whose view of them is all that must
// change.
static cvk_status set_oihw_weights(cvk_plan plan, const float *w, const float *bias) {
  const int64_t channels = plan.layer.shape.in_channels;
  cvk_subproblem sub = plan.subproblems[0];
  cvk_shape *s = &sub.shape;
  *(s->w_in == 1 ? &s->w_in : &s->w_out) = cvk_taps(s);
  s->w_origin /= channels;
  for (int a = 0; a < CVK_AXES; a++) s->axes[a].w_step /= channels;
  plan.subproblems = &sub, plan.subproblem_count = 1;
  return cvk_plan_set_weights(&plan, w, bias);
}

static bool converts_second(const python_call *call) {
  return (call->planar & PLANAR_SECOND) && !packs_oihw(call);
}

// Where a call's temporaries start in its scratch. The workspace comes first.
typedef struct {
  size_t packed, first, second, result, end;
} scratch_layout;

static scratch_layout lay_out_scratch(const python_call *call) {
  const call_extents e = extents_of(call->plan);
  scratch_layout at;
  at.packed = whole_lines(cvk_plan_workspace_size(call->plan));
  at.first = at.packed + (packs(call) ? whole_lines(cvk_packed_bytes(call->plan)) : 0);
  at.second = at.first + (call->planar & PLANAR_FIRST ? room_for(e.first) : 0);
  at.result = at.second + (converts_second(call) ? room_for(e.second) : 0);
  at.end = at.result + (call->planar & PLANAR_RESULT ? room_for(e.result) : 0);
  return at;
}

static cvk_status run_pass(const python_call *c, void *workspace) {
  if (c->plan->pass == CVK_BACKWARD_WEIGHTS)
    return cvk_conv_backward_weights(c->plan, c->first, c->second, c->result, c->bias, workspace);
  if (c->plan->pass == CVK_BACKWARD_DATA)
    return cvk_conv_backward_data(c->plan, c->first, c->result, workspace);
  if (c->residual)
    return cvk_conv_forward_residual(c->plan, c->first, c->residual, c->result, workspace);
  return cvk_conv_forward(c->plan, c->first, c->result, workspace);
}

// The weights are dealt with before the activations, which are then the fresher in the cache.
static cvk_status run_in(char *scratch, python_call call) {
  const scratch_layout at = lay_out_scratch(&call);
  const call_extents e = extents_of(call.plan);
  if (converts_second(&call))
    CVK_TRY(interleave(call.plan, e.second, &call.second, scratch + at.second));
  cvk_weights weights = {.packed = scratch + at.packed};
  cvk_plan copy;  // whose weights lie in the scratch
  if (packs(&call)) {
    copy = *call.plan;
    copy.weights = &weights;
    CVK_TRY(packs_oihw(&call) ? set_oihw_weights(copy, call.second, call.bias)
                              : cvk_plan_set_weights(&copy, call.second, call.bias));
    call.plan = &copy;
  }
  if (call.planar & PLANAR_FIRST)
    CVK_TRY(interleave(call.plan, e.first, &call.first, scratch + at.first));
  if (!(call.planar & PLANAR_RESULT)) return run_pass(&call, scratch);

  float *planar = call.result;
  call.result = (float *)(scratch + at.result);
  CVK_TRY(run_pass(&call, scratch));
  const cvk_options options = options_of(call.plan);
  return cvk_nhwc_to_nchw(&options, e.result.count, e.result.channels, e.result.points, call.result,
                          planar);
}

static cvk_status fail_for_scratch(size_t bytes) {
  return cvk_fail(CVK_NO_MEMORY, "no memory for %zu bytes of scratch", bytes);
}

const char *cvk_python_arithmetic(const cvk_plan *plan) {
  return cvk_arithmetics[plan->choice.arithmetic].name;
}

int64_t cvk_python_defaults(void) {
  cvk_isa isa;
  return cvk_isa_select(NULL, &isa) == CVK_OK ? cvk_default_threads() * CVK_ISA_COUNT + isa : -1;
}

cvk_status cvk_python_run(const cvk_plan *plan, int planar, const float *first, const float *second,
                          float *result, float *bias, const float *residual) {
  const python_call call = {plan, planar, first, second, result, bias, residual};
  const size_t bytes = lay_out_scratch(&call).end;
  char *scratch = borrow_scratch(bytes);
  if (!scratch) return fail_for_scratch(bytes);
  const cvk_status status = run_in(scratch, call);
  give_back_scratch(scratch);
  return status;
}

// The scratch holds dy, and then the temporaries of each pass in turn.
cvk_status cvk_python_run_gradients(const cvk_plan *data_plan, int data_planar,
                                    const cvk_plan *weights_plan, int weights_planar,
                                    const float *x, const float *w, const float *dy, float *dx,
                                    float *dw, float *dbias) {
  python_call data = {data_plan, data_planar & ~PLANAR_FIRST, dy, w, dx, NULL, NULL};
  python_call weights = {weights_plan, weights_planar & ~PLANAR_SECOND, x, dy, dw, dbias, NULL};
  const extents y = extents_of(data_plan).first;
  const size_t dy_bytes = data_planar & PLANAR_FIRST ? room_for(y) : 0;
  const size_t bytes = dy_bytes + (size_t)cvk_max((int64_t)lay_out_scratch(&data).end,
                                                  (int64_t)lay_out_scratch(&weights).end);
  char *scratch = borrow_scratch(bytes);
  if (!scratch) return fail_for_scratch(bytes);
  cvk_status status = dy_bytes > 0 ? interleave(data_plan, y, &dy, scratch) : CVK_OK;
  data.first = weights.second = dy;
  if (status == CVK_OK) status = run_in(scratch + dy_bytes, weights);
  if (status == CVK_OK) status = run_in(scratch + dy_bytes, data);  // last, as dx is read next
  give_back_scratch(scratch);
  return status;
}
