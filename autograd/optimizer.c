// Optimisers. With g = gradient + weight_decay * p, a step changes each parameter p by:
//
//   SGD    m = momentum * m + g                  p -= rate * m
//   Adam   m = beta1 * m + (1 - beta1) * g
//          v = beta2 * v + (1 - beta2) * g * g   p -= rate * m' / (sqrt(v') + epsilon)
//
// where m' = m / (1 - beta1^steps), and v' likewise, undo the bias of starting from zero.
#include <stdlib.h>

#include "autograd/graph.h"
#include "autograd/map.h"

typedef struct {
  cvk_tensor *parameter;  // held, along with its leaf's node
  cvk_tensor *state;      // held and contiguous: m, then for Adam v
  int64_t steps;
} slot;

struct cvk_optimizer {
  cvk_owned owned;
  cvk_context *context;
  bool adam;
  cvk_adam_options settings;  // for SGD, beta1 is the momentum
  size_t count;
  slot slots[];
};

// ---- Steps: span.a is the parameter, and span.b its gradient ----

typedef struct {
  const cvk_adam_options *settings;
  const slot *slot;
} step_args;

static void sgd_span(cvk_span span, void *args) {
  const step_args *step = args;
  const float rate = (float)step->settings->learning_rate;
  const float momentum = (float)step->settings->beta1;
  const float decay = (float)step->settings->weight_decay;
  float *restrict m = cvk_floats(step->slot->state) + span.first;
  for (int64_t i = 0; i < span.count; i++) {
    m[i] = momentum * m[i] + (span.b[i] + decay * span.a[i]);
    span.y[i] = span.a[i] - rate * m[i];
  }
}

static void adam_span(cvk_span span, void *args) {
  const step_args *step = args;
  const cvk_adam_options *s = step->settings;
  const double steps = (double)step->slot->steps;
  const float rate = (float)(s->learning_rate / (1 - pow(s->beta1, steps)));
  const float unbias_v = (float)(1 / (1 - pow(s->beta2, steps)));
  const float m_share = (float)(1 - s->beta1);
  const float v_share = (float)(1 - s->beta2);
  const float epsilon = (float)s->epsilon;
  const float decay = (float)s->weight_decay;
  float *restrict m = cvk_floats(step->slot->state) + span.first;
  float *restrict v = m + cvk_numel(step->slot->parameter);
  for (int64_t i = 0; i < span.count; i++) {
    const float g = span.b[i] + decay * span.a[i];
    m[i] += m_share * (g - m[i]);
    v[i] += v_share * (g * g - v[i]);
    span.y[i] = span.a[i] - rate * m[i] / (sqrtf(v[i] * unbias_v) + epsilon);
  }
}

static cvk_status status_of(const cvk_optimizer *optimizer) {
  return cvk_context_status(optimizer ? optimizer->context : NULL);
}

cvk_status cvk_optimizer_step(cvk_optimizer *optimizer) {
  if (status_of(optimizer) != CVK_OK) return status_of(optimizer);
  for (size_t i = 0; i < optimizer->count; i++) {
    slot *slot = &optimizer->slots[i];
    cvk_tensor *p = slot->parameter;
    if (!cvk_has_grad(p->node)) continue;
    slot->steps++;
    cvk_storage_touch(p->context, p->storage);  // a graph or a plan may hold the old values
    step_args args = {&optimizer->settings, slot};
    cvk_map(optimizer->adam ? adam_span : sgd_span, &args, p, p, p->node->grad);
  }
  return CVK_OK;
}

cvk_status cvk_optimizer_zero_grad(cvk_optimizer *optimizer) {
  for (size_t i = 0; optimizer && i < optimizer->count; i++) {
    cvk_zero_grad(optimizer->slots[i].parameter);
  }
  return status_of(optimizer);
}

// ---- Making one ----

static bool check_setting(cvk_context *context, const char *name, double value, double limit) {
  if (!(value >= 0 && value < limit)) {
    cvk_reject(context, "optimiser: %s (%g) must be at least 0 and below %g", name, value, limit);
  }
  return !cvk_failed(context);
}

cvk_status cvk_optimizer_set_learning_rate(cvk_optimizer *optimizer, double learning_rate) {
  if (optimizer && check_setting(optimizer->context, "learning_rate", learning_rate, INFINITY)) {
    optimizer->settings.learning_rate = learning_rate;
  }
  return status_of(optimizer);
}

static bool check_parameters(const char *who, cvk_tensor *const *parameters, size_t count) {
  for (size_t i = 0; i < count; i++) {
    cvk_context *context = parameters[i]->context;
    if (!cvk_is_leaf(parameters[i])) {
      cvk_reject(context, "%s: parameter %zu is not a leaf; see cvk_require_grad", who, i);
    }
    for (size_t j = 0; j < i; j++) {
      if (parameters[j] == parameters[i]) {
        cvk_reject(context, "%s: parameters %zu and %zu are the same tensor", who, j, i);
      }
    }
    if (!cvk_check_writable(who, parameters[i])) return false;
  }
  return true;
}

static void destroy_optimizer(cvk_owned *owned) {
  cvk_optimizer *optimizer = (cvk_optimizer *)owned;
  for (size_t i = 0; i < optimizer->count; i++) {
    cvk_drop(optimizer->slots[i].parameter);
    cvk_drop(optimizer->slots[i].state);
  }
  free(optimizer);
}

static cvk_optimizer *create_optimizer(cvk_tensor *const *parameters, size_t count, bool adam,
                                       cvk_adam_options settings) {
  cvk_context *context = parameters[0]->context;
  check_setting(context, "learning_rate", settings.learning_rate, INFINITY);
  check_setting(context, adam ? "beta1" : "momentum", settings.beta1, 1);
  check_setting(context, "beta2", settings.beta2, 1);
  check_setting(context, "epsilon", settings.epsilon, INFINITY);
  check_setting(context, "weight_decay", settings.weight_decay, INFINITY);
  if (!check_parameters(adam ? "cvk_adam" : "cvk_sgd", parameters, count)) return NULL;

  cvk_optimizer *optimizer = cvk_record_alloc(context, 1, sizeof *optimizer + count * sizeof(slot));
  if (!optimizer) return NULL;
  *optimizer =
      (cvk_optimizer){.context = context, .adam = adam, .settings = settings, .count = count};
  cvk_scope_adopt(context, &optimizer->owned, destroy_optimizer);
  const cvk_frame frame = cvk_frame_begin(context);
  for (size_t i = 0; i < count; i++) {
    slot *slot = &optimizer->slots[i];
    slot->state = cvk_hold(cvk_zeros(context, CVK_DIMS(adam ? 2 : 1, cvk_numel(parameters[i]))));
    slot->parameter = cvk_hold(parameters[i]);
    if (!slot->parameter) break;
    slot->parameter->node = parameters[i]->node;
    slot->parameter->node->references++;
  }
  return cvk_frame_end(frame) == CVK_OK ? optimizer : NULL;
}

cvk_optimizer *cvk_sgd(cvk_tensor *const *parameters, size_t count,
                       const cvk_sgd_options *options) {
  cvk_context *context =
      cvk_common_context("cvk_sgd", (const cvk_tensor *const *)parameters, count);
  cvk_sgd_options o = CVK_SGD_OPTIONS_INIT;
  if (!cvk_overlay(context, "cvk_sgd", &o, options)) return NULL;
  const cvk_adam_options settings = {
      .learning_rate = o.learning_rate, .beta1 = o.momentum, .weight_decay = o.weight_decay};
  return create_optimizer(parameters, count, false, settings);
}

cvk_optimizer *cvk_adam(cvk_tensor *const *parameters, size_t count,
                        const cvk_adam_options *options) {
  cvk_context *context =
      cvk_common_context("cvk_adam", (const cvk_tensor *const *)parameters, count);
  cvk_adam_options settings = CVK_ADAM_OPTIONS_INIT;
  if (!cvk_overlay(context, "cvk_adam", &settings, options)) return NULL;
  return create_optimizer(parameters, count, true, settings);
}
