#include "bench/analysis/roofline.h"

#include "bench/support/text.h"

// A cache does not lose all of a loop's data as soon as there is more than fits. While it can
// hold half, the next level's bandwidth is no limit that we could rely on.
static const double RETENTION = 2;

static int home_level(const ceilings *c, double bytes) {
  int level = 0;
  while (level + 1 < c->level_count && bytes > RETENTION * c->levels[level].capacity_bytes) level++;
  return level;
}

// Reads and writes may overlap, but neither can beat its own rate, nor both the best that was seen.
static double transfer_seconds(const memory_level *level, double bytes, double written) {
  const double apart = fmax((bytes - written) / level->rates[READ], written / level->rates[WRITE]);
  return fmax(apart, bytes / bandwidth_of(level));
}

// Of the bytes of the problem's tensors: only in bf16 are they not floats.
static double stored_share(call_cost cost) { return cost.arithmetic == BF16 ? 0.5 : 1; }

// What a call must fetch from beyond the level that could hold it in a loop: with cold caches all
// that it reads, and in a network its weights.
static double evicted_bytes(const problem *p, call_cost cost, double written) {
  if (p->cache == CACHE_COLD) return cost.tensor_bytes - written;
  if (p->cache == CACHE_WARM || !uses_tensor(p, W)) return 0;
  const double weights = tensor_elements(p, W) * sizeof(float);
  if (p->pass == PASS_TRAIN) return weights;  // the packed ones are written anew
  const double least_packed = cost.arithmetic == CVK_FP32 ? weights : weights / 2;
  return fmax(least_packed, cost.tensor_bytes - stored_share(cost) * activation_bytes_of(p));
}

double compute_seconds(const ceilings *c, call_cost cost) {
  double seconds = 0, in_fp32 = needed_flops(cost);
  for (arithmetic a = CVK_FP32 + 1; a < ARITHMETIC_COUNT; a++) {
    if (cost.other_flops[a] == 0) continue;
    if (peak_of(c, a) == 0) return 0;
    seconds += cost.other_flops[a] / peak_of(c, a);
    in_fp32 -= cost.other_flops[a];
  }
  return seconds + in_fp32 / c->peak;
}

roof roof_over(const ceilings *c, const problem *p, call_cost cost) {
  const double written =
      fmin(stored_share(cost) * tensor_bytes_from(p, FIRST_OUTPUT), cost.tensor_bytes);
  const int home = home_level(c, cost.tensor_bytes);
  roof r = {.seconds = -1};
  for (int i = 0; i <= home; i++) {
    // Every level up to the data's home carries the tensors; L3 also serves what L2 re-reads.
    const memory_level *level = &c->levels[i];
    const double bytes = equal(level->name, "L3") ? cost.traffic_bytes : cost.tensor_bytes;
    const double seconds = transfer_seconds(level, bytes, written);
    if (seconds > r.seconds) r = (roof){.level = level->name, .bytes = bytes, .seconds = seconds};
  }
  const double evicted = evicted_bytes(p, cost, written);
  const int far = home_level(c, p->cache == CACHE_COLD ? INFINITY : p->network_bytes);
  for (int i = home + 1; i <= far; i++) {
    const memory_level *level = &c->levels[i];
    const double seconds = evicted / bandwidth_of(level);
    if (seconds > r.seconds) r = (roof){.level = level->name, .bytes = evicted, .seconds = seconds};
  }
  r.byte_seconds = r.seconds;
  r.at_peak = compute_seconds(c, cost) > r.seconds;
  if (r.at_peak) r.seconds = compute_seconds(c, cost);
  r.bound = r.seconds < c->call_seconds ? BOUND_OVERHEAD : r.at_peak ? BOUND_COMPUTE : BOUND_MEMORY;
  if (peak_of(c, cost.arithmetic) == 0) r.seconds = 0, r.bound = BOUND_UNKNOWN;
  return r;
}

const char *bound_name(bound b) {
  static const char *const names[] = {"compute", "memory", "overhead", "unknown"};
  return names[b];
}
