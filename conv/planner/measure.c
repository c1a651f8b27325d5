// Choosing by the clock. The candidates run on made-up tensors, each once in every round, so that
// all share the machine's drift. The cost model's choice stands unless another clearly beats it.
#include <stdlib.h>

#include "conv/plan.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/memory.h"

CVK_BEGIN_PLANNING

enum { LEAST_ROUNDS = 3, MOST_ROUNDS = 15 };

typedef struct {
  cvk_candidate *candidate;
  cvk_plan *plan;
  int calls;                    // that are timed together
  double seconds[MOST_ROUNDS];  // of a call, in each round
} timed_rival;

typedef struct {
  const cvk_plan *plan;
  double deadline, seconds_per_cycle;
  double round_seconds;  // expected
  float *x, *y, *w;      // or their gradients
  void *workspace;
  int count, rounds;
  timed_rival rivals[CVK_MOST_CANDIDATES];  // the first is the cost model's
} timed_trial;

// Noise, since Winograd sums tiles directly where the data or the weights have a pattern that would
// spoil its accuracy. The generator is Knuth's linear congruential one.
static float *made_up_tensor(const cvk_plan *plan, int64_t floats) {
  float *tensor = cvk_allocate(&plan->target.host, (size_t)floats * sizeof(float));
  uint64_t state = (uint64_t)floats;
  for (int64_t i = 0; tensor && i < floats; i++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    tensor[i] = (float)(int32_t)(state >> 40) * 0x1p-23F - 1;
  }
  return tensor;
}

static cvk_status make_up_tensors(timed_trial *t, size_t workspace_bytes) {
  const cvk_plan *plan = t->plan;
  const cvk_shape *s = &plan->layer.shape;
  const int64_t in = cvk_in_pixels(s) * s->in_pitch, out = cvk_out_pixels(s) * s->out_pitch;
  t->x = made_up_tensor(plan, plan->layer.transposed ? out : in);
  t->y = made_up_tensor(plan, plan->layer.transposed ? in : out);
  t->w = made_up_tensor(plan, cvk_weight_count(s));
  t->workspace = cvk_allocate(&plan->target.host, workspace_bytes);
  if (t->x && t->y && t->w && t->workspace) return CVK_OK;
  return cvk_fail(CVK_NO_MEMORY, "no memory for the tensors to measure with");
}

// Returns the seconds of a call. None can fail, given its weights and a workspace.
static double time_rival(const timed_trial *t, const timed_rival *rival) {
  cvk_plan *plan = rival->plan;
  const double began = cvk_seconds();
  for (int i = 0; i < rival->calls; i++) {
    if (plan->pass == CVK_BACKWARD_WEIGHTS) {
      (void)cvk_conv_backward_weights(plan, t->x, t->y, t->w, NULL, t->workspace);
      continue;
    }
    if (plan->target.training) (void)cvk_plan_set_weights(plan, t->w, NULL);
    if (plan->pass == CVK_FORWARD)
      (void)cvk_conv_forward(plan, t->x, t->y, t->workspace);
    else
      (void)cvk_conv_backward_data(plan, t->y, t->x, t->workspace);
  }
  return (cvk_seconds() - began) / rival->calls;
}

// Whether the budget still allows a first call of `cycles`, and then the rounds with it.
static bool has_time_for(const timed_trial *t, double cycles) {
  const double call = cycles * t->seconds_per_cycle;
  return cvk_seconds() + 2 * call + LEAST_ROUNDS * (t->round_seconds + call) <= t->deadline;
}

// The first call touches the memory and wakes the threads. The second tells how long one takes.
static cvk_status enter_rival(timed_trial *t, cvk_candidate *candidate) {
  const double least_seconds = 2e-4;  // that the clock can time well
  timed_rival *rival = &t->rivals[t->count];
  *rival = (timed_rival){.candidate = candidate, .calls = 1};
  CVK_TRY(cvk_new_plan(t->plan, &t->plan->layer, NULL, &rival->plan));
  t->count++;
  cvk_take_choice(rival->plan, candidate->choice, NULL);
  if (t->plan->pass != CVK_BACKWARD_WEIGHTS) CVK_TRY(cvk_plan_set_weights(rival->plan, t->w, NULL));
  (void)time_rival(t, rival);
  const double seconds = fmax(1e-7, time_rival(t, rival));
  rival->calls = (int)ceil(least_seconds / seconds);
  t->round_seconds += rival->calls * seconds;
  t->seconds_per_cycle = seconds / candidate->cycles;
  return CVK_OK;
}

static int by_cycles(const void *a, const void *b) {
  const double x = (*(cvk_candidate *const *)a)->cycles, y = (*(cvk_candidate *const *)b)->cycles;
  return (x > y) - (x < y);
}

// The model's choice comes first, then the most promising, for as long as there is time.
static cvk_status enter_rivals(timed_trial *t, cvk_decision *d, const cvk_candidate *modelled) {
  cvk_candidate *queue[CVK_MOST_CANDIDATES] = {d->candidates + (modelled - d->candidates)};
  size_t count = 1, workspace_bytes = modelled->workspace_bytes;
  for (cvk_candidate *c = d->candidates; c < d->candidates + d->count; c++) {
    if (c == modelled || !cvk_is_promising(c, modelled)) continue;
    queue[count++] = c;
    if (c->workspace_bytes > workspace_bytes) workspace_bytes = c->workspace_bytes;
  }
  qsort(queue + 1, count - 1, sizeof(cvk_candidate *), by_cycles);
  if (count == 1 || !has_time_for(t, modelled->cycles + queue[1]->cycles)) return CVK_OK;
  CVK_TRY(make_up_tensors(t, workspace_bytes));
  for (size_t i = 0; i < count && has_time_for(t, queue[i]->cycles); i++)
    CVK_TRY(enter_rival(t, queue[i]));
  return CVK_OK;
}

static void run_rounds(timed_trial *t) {
  for (; t->rounds < MOST_ROUNDS && cvk_seconds() + t->round_seconds <= t->deadline; t->rounds++)
    for (int i = 0; i < t->count; i++) {
      timed_rival *rival = &t->rivals[(i + t->rounds) % t->count];
      rival->seconds[t->rounds] = time_rival(t, rival);
    }
}

static int by_value(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static double median_seconds(timed_rival copy, int rounds) {
  qsort(copy.seconds, (size_t)rounds, sizeof(double), by_value);
  return copy.seconds[rounds / 2];
}

// A challenger must win three rounds in four, by a margin that chance seldom gives.
static const cvk_candidate *judge_trial(const timed_trial *t) {
  const double margin = 0.98;
  const cvk_candidate *best = t->rivals[0].candidate;
  for (const timed_rival *rival = t->rivals; rival < t->rivals + t->count; rival++) {
    rival->candidate->seconds = median_seconds(*rival, t->rounds);
    int wins = 0;
    for (int i = 0; i < t->rounds; i++)
      wins += rival->seconds[i] < margin * t->rivals[0].seconds[i];
    if (4 * wins >= 3 * t->rounds && rival->candidate->seconds < best->seconds)
      best = rival->candidate;
  }
  return best;
}

cvk_status cvk_measure(cvk_plan *plan, double seconds, const cvk_candidate **best) {
  if (plan->layer.shape.batch == 0) return CVK_OK;
  timed_trial t = {.plan = plan, .deadline = cvk_seconds() + seconds, .seconds_per_cycle = 0.5e-9};
  const cvk_status status = enter_rivals(&t, &plan->decision, *best);
  if (status == CVK_OK && t.count > 1) run_rounds(&t);
  if (t.rounds >= LEAST_ROUNDS) {
    plan->decision.basis = CVK_MEASURED, plan->decision.rounds = t.rounds;
    *best = judge_trial(&t);
  }
  for (int i = 0; i < t.count; i++) cvk_plan_destroy(t.rivals[i].plan);
  void *const blocks[] = {t.x, t.y, t.w, t.workspace};
  for (int i = 0; i < 4; i++) cvk_free(&plan->target.host, blocks[i]);
  return status;
}

CVK_END_PLANNING
