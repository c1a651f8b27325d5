// The gradient check. For a random vector v, backward gives the gradient of the scalar <f(x), v>.
// Central differences estimate the same numbers from the forward pass alone:
//
//   (<f(x + h e_i), v> - <f(x - h e_i), v>) / 2h
//
// v is random because a vector of ones would hide a derivative that mixes up the outputs. The
// tolerance is relative to the largest gradient, so a small function is held to it as strictly as
// a large one, and a backward that returns zeros fails.
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "autograd/graph.h"
#include "autograd/random.h"

typedef struct {
  cvk_context *context;
  cvk_function *function;
  void *user;
  cvk_gradcheck_options options;
  cvk_tensor **inputs;  // copies, free to be changed
  size_t count;
  cvk_tensor *v;
  double noise;  // the most that rounding f's results should add to an estimate
} check;

// The element at this row-major position.
static float *element(const cvk_tensor *tensor, int64_t position) {
  float *address = cvk_floats(tensor);
  for (int64_t i = tensor->sizes.rank - 1; i >= 0; position /= tensor->sizes.at[i--]) {
    address += position % tensor->sizes.at[i] * tensor->strides.at[i];
  }
  return address;
}

// The copy keeps the strides, unless they overlap, so that the check sees the caller's layout.
static cvk_tensor *copy_input(cvk_tensor *x) {
  cvk_tensor *copy = cvk_overlaps_itself(x) ? cvk_empty(x->context, x->sizes)
                                            : cvk_empty_strided(x->context, x->sizes, x->strides);
  if (copy) cvk_assign(copy, x);
  return x->node ? cvk_require_grad(copy) : copy;
}

static cvk_tensor *evaluate(const check *c) {
  cvk_tensor *y = cvk_failed(c->context) ? NULL : c->function(c->inputs, c->user);
  if (!y || y->context != c->context || (c->v && !cvk_dims_equal(y->sizes, c->v->sizes))) {
    return cvk_reject(c->context,
                      "cvk_gradcheck: the function must return a tensor, of fixed sizes");
  }
  return y;
}

// Draws v, and leaves backward's answers in the inputs' gradients.
static void run_backward(check *c) {
  cvk_tensor *y = evaluate(c);
  c->v = cvk_empty(c->context, cvk_sizes(y));
  if (!y || !c->v) return;
  uint64_t random_state = 1;  // the context's own numbers are left undisturbed
  double squares = 0;
  for (int64_t i = 0; i < cvk_numel(y); i++) {
    const double size = 0.5 + cvk_random_uniform(&random_state);  // no output goes unweighted
    cvk_floats(c->v)[i] = (float)(cvk_random_bits(&random_state) & 1 ? size : -size);
    squares += pow(size * *element(y, i), 2);
  }
  cvk_backward_into(y, c->v, c->inputs, c->count);
  c->noise = 2 * FLT_EPSILON * sqrt(squares) / c->options.step;
}

// <f(x), v>, with one element of an input set to `value`.
static double project_at(const check *c, cvk_tensor *x, int64_t position, double value) {
  float *address = element(x, position);
  const float original = *address;
  *address = (float)value;
  cvk_storage_touch(c->context, x->storage);

  const cvk_frame frame = cvk_frame_begin_no_grad(c->context);
  const cvk_tensor *y = evaluate(c);
  double sum = 0;
  for (int64_t i = 0; i < cvk_numel(y); i++) sum += (double)*element(y, i) * cvk_floats(c->v)[i];
  cvk_frame_end(frame);

  *address = original;
  cvk_storage_touch(c->context, x->storage);
  return sum;
}

// The slope at one element. A kink within the step, as in ReLU or max pooling, spoils the central
// difference but leaves one side smooth. So if that disagrees with backward by far more than noise,
// each side gets a say, by a formula of the same order.
static double estimate_slope(const check *c, cvk_tensor *x, int64_t position, double derived) {
  const double value = *element(x, position);
  const double h = c->options.step * fmax(1, fabs(value));
  const double ends[] = {project_at(c, x, position, value - h),
                         project_at(c, x, position, value + h)};
  double slope = (ends[1] - ends[0]) / ((double)(float)(value + h) - (float)(value - h));
  if (fabs(slope - derived) <= 10 * c->noise) return slope;

  const double centre = project_at(c, x, position, value);
  for (int side = 0; side < 2; side++) {
    const double step = side ? h : -h;
    const double halfway = project_at(c, x, position, value + step / 2);
    const double one_sided = (4 * halfway - 3 * centre - ends[side]) / step;
    if (fabs(one_sided - derived) < fabs(slope - derived)) slope = one_sided;
  }
  return slope;
}

typedef struct {
  double largest;  // estimate, in magnitude
  double error;    // at the worst element, which has:
  int64_t position;
  double derived, estimated;
} comparison;

static comparison compare_input(const check *c, cvk_tensor *x) {
  comparison result = {0};
  const float *gradient = x->node ? cvk_data(cvk_grad(x)) : NULL;
  for (int64_t i = 0; gradient && i < cvk_numel(x) && !cvk_failed(c->context); i++) {
    const double estimated = estimate_slope(c, x, i, gradient[i]);
    const double error = fabs(estimated - gradient[i]);
    if (!isfinite(error)) return (comparison){0, INFINITY, i, gradient[i], estimated};
    if (error > result.error) {
      result = (comparison){result.largest, error, i, gradient[i], estimated};
    }
    result.largest = fmax(result.largest, fabs(estimated));
  }
  return result;
}

static void compare_inputs(const check *c, comparison *results) {
  double largest = 0;
  for (size_t i = 0; i < c->count; i++) {
    results[i] = compare_input(c, c->inputs[i]);
    largest = fmax(largest, results[i].largest);
  }
  // A true gradient of zero, like that of a bias before batch norm, is estimated as noise. That is
  // allowed for, but only while it is small beside the gradient of some input.
  const double noise = fmin(c->noise, c->options.tolerance * largest);
  for (size_t i = 0; i < c->count; i++) {
    const comparison r = results[i];
    const double allowed = c->options.tolerance * r.largest + noise;
    if (r.error <= allowed) continue;
    cvk_reject(c->context,
               "cvk_gradcheck: for element %" PRId64
               " of input %zu, backward gives %g and finite differences give %g; they may differ "
               "by %.2g, and rounding explains up to %.2g",
               r.position, i, r.derived, r.estimated, allowed, c->noise);
  }
  if (c->noise > largest) {
    cvk_reject(c->context,
               "cvk_gradcheck: the finite differences (up to %g) are lost in rounding (%g), and "
               "prove nothing; take a larger step",
               largest, c->noise);
  }
}

cvk_status cvk_gradcheck(cvk_function *function, void *user, cvk_tensor *const *inputs,
                         size_t count, const cvk_gradcheck_options *options) {
  const char *who = "cvk_gradcheck";
  cvk_context *context = cvk_common_context(who, (const cvk_tensor *const *)inputs, count);
  if (!context) return cvk_outcome(inputs && count > 0 ? inputs[0] : NULL);
  check c = {context, function, user, CVK_GRADCHECK_OPTIONS_INIT, NULL, count, NULL, 0};
  if (!cvk_overlay(context, who, &c.options, options)) return context->status;
  int64_t elements = 0;
  for (size_t i = 0; i < count; i++) elements += inputs[i]->node ? cvk_numel(inputs[i]) : 0;
  if (!function || elements == 0) {
    return cvk_raise(context, CVK_INVALID,
                     "%s: needs a function, and an input with elements that requires a gradient",
                     who);
  }
  if (!(c.options.step > 0 && c.options.tolerance >= 0)) {
    return cvk_raise(context, CVK_INVALID, "%s: needs step (%g) > 0 and tolerance (%g) >= 0", who,
                     c.options.step, c.options.tolerance);
  }

  const cvk_frame frame = cvk_frame_begin(context);
  c.inputs = cvk_record_alloc(context, count, sizeof(cvk_tensor *));
  comparison *results = cvk_record_alloc(context, count, sizeof *results);
  for (size_t i = 0; c.inputs && i < count; i++) c.inputs[i] = copy_input(inputs[i]);
  run_backward(&c);
  if (c.inputs && results && !cvk_failed(context)) compare_inputs(&c, results);
  free(results);
  free((void *)c.inputs);
  return cvk_frame_end(frame);
}
