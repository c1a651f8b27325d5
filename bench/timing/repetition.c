#include "bench/timing/repetition.h"

#include "bench/machine/eviction.h"
#include "bench/support/process.h"

// An iteration of this many seconds is all but unmoved by what the caches held at its start.
static const double LONG_ITERATION = 0.1;

enum { PROFILED_ITERATIONS = 3 };  // of which the quickest, and so the least disturbed, counts

static bool prepare_layer(const sequence_layer *l, assignment *a, ready_layer *r) {
  for (r->assignment = a; r->count < l->instance_count; r->count++) {
    configuration config = {.variant = a->variant};
    if (!prepare_contestant(a->who, &l->instances[r->count], &config, &r->instances[r->count])) {
      a->outcome = REFUSED;
      return false;
    }
    r->workspace_bytes = config.cost.workspace_bytes;
  }
  return true;
}

bool prepare_layers(const sequence *s, assignment *assignments, ready_layer *layers) {
  for (size_t i = 0; i < s->count; i++) assignments[i].outcome = RAN;
  for (size_t i = 0; i < s->count; i++)
    if (!prepare_layer(&s->layers[i], &assignments[i], &layers[i])) return false;
  return true;
}

void release_layers(const sequence *s, ready_layer *layers) {
  for (ready_layer *r = layers; r < layers + s->count; r++)
    for (int i = 0; i < r->count; i++) release_contestant(&r->instances[i]);
}

static bool run_next_instance(void *state) {
  ready_layer *r = state;
  const prepared_contestant *instance = &r->instances[r->next];
  r->next = r->next + 1 < r->count ? r->next + 1 : 0;
  return instance->who->run(instance->state);
}

static bool mark_failed(ready_layer *r) {
  r->assignment->outcome = FAILED;
  return false;
}

// In a network, the layer before would have used the activations and the workspace just now.
static void start_iteration(const sequence *s, const ready_layer *first) {
  if (s->eviction_bytes == 0) return;
  evict_caches(s->eviction_bytes);
  const problem *p = s->layers->instances;
  if (p->cache == CACHE_COLD) return;
  read_through(p->workspace, fmin(first->workspace_bytes, p->workspace_bytes));
  for (tensor_id id = X; id < TENSOR_COUNT; id++)
    if (is_activation(id) && uses_tensor(p, id))
      read_through(p->tensors[id], tensor_elements(p, id) * sizeof(float));
}

bool warm_up(const sequence *s, ready_layer *layers) {
  double seconds = 0;
  for (const ready_layer *r = layers; r < layers + s->count; r++)
    seconds += r->count * r->assignment->expected_seconds;
  if (seconds > LONG_ITERATION) return true;
  start_iteration(s, layers);
  for (ready_layer *r = layers; r < layers + s->count; r++)
    for (int i = 0; i < r->count; i++)
      if (!run_next_instance(r)) return mark_failed(r);
  return true;
}

static timing pool(timing a, timing b) {
  const double share = (double)b.calls / (double)(a.calls + b.calls);
  return (timing){a.calls + b.calls, a.seconds + share * (b.seconds - a.seconds),
                  a.cpu_seconds + share * (b.cpu_seconds - a.cpu_seconds)};
}

bool time_iterations(const sequence *s, ready_layer *layers) {
  // With nothing between them, many iterations go under one reading of the clock.
  const bool is_loop = s->count == 1 && s->eviction_bytes == 0;
  for (size_t i = 0; i < s->count; i++) layers[i].assignment->timing = (timing){0};
  const double end = seconds_now() + s->least_seconds;
  for (int64_t iterations = 1;;) {
    const double start = seconds_now();
    start_iteration(s, layers);
    for (ready_layer *r = layers; r < layers + s->count; r++) {
      timing t;
      if (!time_calls(run_next_instance, r, iterations * r->count, r->assignment->region, &t))
        return mark_failed(r);
      r->assignment->timing = pool(r->assignment->timing, t);
    }
    const double now = seconds_now();
    if (now >= end) return true;
    if (is_loop) iterations = (int64_t)ceil((end - now) / (now - start) * (double)iterations);
  }
}

// Profiles each instance once, and keeps the shares if they took less than *best_seconds.
static bool profile_layer(ready_layer *r, double *best_seconds) {
  const contestant *who = r->assignment->who;
  double seconds[ACTIVITY_COUNT] = {0};
  const double start = seconds_now();
  for (int i = 0; i < r->count; i++) {
    void *state = r->instances[i].state;
    if (!(who->run_profiled ? who->run_profiled(state, seconds) : who->run(state)))
      return mark_failed(r);
  }
  const double wall = seconds_now() - start;
  if (wall >= *best_seconds) return true;
  *best_seconds = seconds[ACTIVITY_OTHER] = wall;
  for (activity a = 0; a < ACTIVITY_OTHER; a++) seconds[ACTIVITY_OTHER] -= seconds[a];
  for (activity a = 0; a < ACTIVITY_COUNT; a++) r->assignment->activities[a] = seconds[a] / wall;
  return true;
}

static bool profile_iterations(const sequence *s, ready_layer *layers) {
  double best_seconds[MAX_SEQUENCE_LAYERS];
  for (size_t i = 0; i < s->count; i++) best_seconds[i] = INFINITY;
  const double end = seconds_now() + PROFILED_ITERATIONS * LONG_ITERATION;
  for (int iteration = 0; iteration < PROFILED_ITERATIONS && seconds_now() < end; iteration++) {
    start_iteration(s, layers);
    for (size_t i = 0; i < s->count; i++)
      if (!profile_layer(&layers[i], &best_seconds[i])) return false;
  }
  return true;
}

bool run_repetition(const sequence *s, assignment *assignments, bool profiled) {
  ready_layer layers[MAX_SEQUENCE_LAYERS] = {0};
  const bool ran = prepare_layers(s, assignments, layers) && warm_up(s, layers) &&
                   (profiled ? profile_iterations(s, layers) : time_iterations(s, layers));
  release_layers(s, layers);
  return ran;
}
