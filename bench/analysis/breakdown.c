#include "bench/analysis/breakdown.h"

#include <string.h>

#include "bench/analysis/statistics.h"

// Experiments may contradict each other by this share of the time, as any two timings do. What
// goes beyond it is unexplained.
static const double NOISE = 0.05;

const char *part_key(part p) {
  static const char *const keys[PART_COUNT] = {"roof",       "microkernel", "idle_lanes", "packing",
                                               "transforms", "loops",       "caches",     "memory",
                                               "threads",    "drift",       "unexplained"};
  return keys[p];
}

// Scales the parts from `first` to before `end` so that they add up to `total`, if they are any.
static bool scale_to(double *parts, part first, part end, double total) {
  double sum = 0;
  for (part p = first; p < end; p++) sum += parts[p];
  for (part p = first; sum > 0 && p < end; p++) parts[p] *= total / sum;
  return sum > 0;
}

// A larger experiment less a smaller one. If they came out the other way, that is a contradiction.
static double beyond(double larger, double smaller, double *contradictions) {
  *contradictions += fmax(0, smaller - larger);
  return fmax(0, larger - smaller);
}

// Divides the time of the products, beyond `at_peak` for all that the kernel multiplies.
static void divide_products(const result *r, const observations *seen, double products,
                            double at_peak, double *parts, double *contradictions) {
  if (!seen->kernel.has_kernel) {
    parts[is_naive(r) ? PART_LOOPS : PART_UNEXPLAINED] += beyond(products, at_peak, contradictions);
    return;
  }
  // The kernel was timed on all threads. If it is faster on one, that is in the threads' part.
  beyond(seen->seconds[SEEN_WARM + ACTIVITY_PRODUCTS], seen->seconds[SEEN_KERNEL], contradictions);
  const double around = fmax(0, products - seen->seconds[SEEN_KERNEL]);
  parts[PART_MICROKERNEL] = beyond(products - around, at_peak, contradictions);
  // The core runs some of the loops while it finishes a kernel, so they may cost less than alone.
  const double loops = fmin(around, seen->seconds[SEEN_LOOPS]);
  // In another arithmetic, the loop over a row of tiles spends its time on packing their A.
  parts[r->config.cost.arithmetic == CVK_FP32 ? PART_LOOPS : PART_PACKING] += loops;
  parts[PART_CACHES] = around - loops;
}

// The parts as the experiments give them, and by how much those contradict each other.
static double take_differences(const contest *c, const result *r, const observations *seen,
                               double peak, double *parts) {
  const call_cost cost = r->config.cost;
  const double slowdown = fmax(1, seen->seconds[SEEN_FLOP] * peak);
  parts[PART_DRIFT] = parts[PART_ROOF] * (slowdown - 1);
  if (needed_flops(cost) > 0)
    parts[PART_IDLE_LANES] = parts[PART_ROOF] * slowdown * cost.idle_flops / needed_flops(cost);

  double contradictions = 0;
  const double at_peak = parts[PART_ROOF] + parts[PART_DRIFT] + parts[PART_IDLE_LANES];
  const double warm = seen_in_all(seen, SEEN_WARM), alone = seen_in_all(seen, SEEN_ALONE);
  if (seen->is_too_short) {
    parts[PART_THREADS] = fmax(0, warm - alone);
    parts[PART_LOOPS] = beyond(fmin(warm, alone), at_peak, &contradictions);
  } else {
    // One thread may be slower than its share, for it has only one core's caches. What the threads
    // cost is then just their waiting.
    const double waiting = seen->seconds[SEEN_WARM + ACTIVITY_OTHER];
    const bool by_one = c->problem.threads == 1 || alone < warm - waiting;
    const double *activities = seen->seconds + (by_one ? SEEN_ALONE : SEEN_WARM);
    parts[PART_THREADS] = by_one ? fmax(0, warm - alone) : waiting;
    parts[PART_LOOPS] = by_one ? activities[ACTIVITY_OTHER] : 0;
    parts[PART_PACKING] = activities[ACTIVITY_PACKING] + activities[ACTIVITY_WEIGHT_PACKING];
    parts[PART_TRANSFORMS] = activities[ACTIVITY_TRANSFORMS];
    divide_products(r, seen, activities[ACTIVITY_PRODUCTS], at_peak, parts, &contradictions);
  }
  parts[PART_MEMORY] = beyond(seen->seconds[SEEN_AS_TIMED], warm, &contradictions);
  return contradictions;
}

// Makes the parts after the first add up to the rest of the time.
static void fill_up(double *parts, double seconds) {
  const double gap = seconds - parts[PART_ROOF];
  parts[PART_UNEXPLAINED] = fmin(parts[PART_UNEXPLAINED], gap);
  if (!scale_to(parts, PART_ROOF + 1, PART_UNEXPLAINED, gap - parts[PART_UNEXPLAINED]))
    parts[PART_UNEXPLAINED] = gap;
}

breakdown break_down(const contest *c, const result *r, const ceilings *roofs) {
  const double seconds = median_seconds(r);
  observations seen = r->seen;
  // With warm caches the two are the same call, and differ by noise alone.
  if (c->problem.cache == CACHE_WARM) seen.seconds[SEEN_AS_TIMED] = seen_in_all(&seen, SEEN_WARM);
  breakdown b = {0};
  const double multiplies = b.spent[PART_ROOF] =
      fmin(seconds, compute_seconds(roofs, r->config.cost));
  const double contradictions = take_differences(c, r, &seen, roofs->peak, b.spent);
  b.spent[PART_UNEXPLAINED] += fmax(0, contradictions - NOISE * seen.seconds[SEEN_AS_TIMED]);

  // The machine may have had another pace in the timed rounds, which moves all but the roof.
  const double pace = seconds / seen.seconds[SEEN_AS_TIMED];
  for (part p = PART_ROOF + 1; p < PART_COUNT; p++) b.spent[p] *= pace;
  b.spent[PART_DRIFT] = fmax(0, b.spent[PART_DRIFT] + multiplies * (pace - 1));
  fill_up(b.spent, seconds);

  // The time that a roof allows for bytes is taken from waiting for them, and then from all parts.
  memcpy(b.from_roof, b.spent, sizeof b.spent);
  b.from_roof[PART_ROOF] = fmin(seconds, roof_over(roofs, &c->problem, r->config.cost).seconds);
  const double allowed = b.from_roof[PART_ROOF] - b.spent[PART_ROOF];
  scale_to(b.from_roof, PART_CACHES, PART_MEMORY + 1,
           fmax(0, b.spent[PART_CACHES] + b.spent[PART_MEMORY] - allowed));
  fill_up(b.from_roof, seconds);
  return b;
}

part largest_part(const breakdown *b) {
  part largest = PART_ROOF + 1;
  for (part p = largest; p < PART_COUNT; p++)
    if (p != PART_DRIFT && b->from_roof[p] > b->from_roof[largest]) largest = p;
  return largest;
}
