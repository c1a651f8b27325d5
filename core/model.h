// The cost model. The planner ranks strategies without running them, by the cycles that each says
// it would take on this kind of core.
//
// Each method counts cycles beside its own code. The rates that weigh them are in core/rates.h.
#pragma once

#include <math.h>

#include "core/base.h"
#include "core/target.h"

#define CVK_FMAS_PER_CYCLE 2.0  // of vectors, on any recent core
#define CVK_FMA_LATENCY 4.0     // the cycles until a sum can take its next product

static inline double cvk_l3_cycles(const cvk_target *target, double bytes) {
  return bytes / target->rates->l3_bytes;
}
static inline double cvk_memory_cycles(const cvk_target *target, double bytes) {
  return bytes / target->rates->memory_bytes;
}

static inline bool cvk_stays_in_l3(const cvk_target *target, double bytes) {
  enum { CLAIMANTS = 3 };  // other tensors and other cores want the rest of it
  return bytes <= (double)target->l3 / CLAIMANTS;
}

// The cycles of arithmetic and of fetching that go on together.
static inline double cvk_overlapped_cycles(double arithmetic, double fetching) {
  const double exposed = 0.25;  // of the shorter, since they never overlap perfectly
  return fmax(arithmetic, fetching) + exposed * fmin(arithmetic, fetching);
}

// What a method expects one call to cost, summed over its tasks.
typedef struct {
  double flops;            // executed: idle vector lanes count, and skipped padding doesn't
  double transform_flops;  // of those, outside the products
  double idle_fraction;    // of the products, in lanes or tiles that hang over a tensor's end
  double cycles;
  double pack_cycles;   // of setting the weights
  double reread_bytes;  // that leave L2 and must be fetched or written again
  double error;         // from rounding, in relative L2 norm
} cvk_estimate;

// The fraction of the room that `count` things fill, when room comes in whole units.
static inline double cvk_filled_fraction(int64_t count, int64_t unit) {
  return (double)count / (double)cvk_round_up(count, unit);
}

// The relative rounding error of a sum of k products, added in blocks of kc. Each addition errs by
// a random fraction of the running sum's last digit, so a chain of n errs by about sqrt(n) of them.
static inline double cvk_sum_error(int64_t k, int64_t kc) {
  const double per_addition = 2e-8;  // measured, on both one-signed and zero-mean data
  enum { OTHER_ROUNDINGS = 4 };      // of the products and the epilogue, which a short sum has too
  return per_addition * sqrt((double)(OTHER_ROUNDINGS + cvk_min(k, kc) + cvk_ceil_div(k, kc)));
}

// That is the typical error. A given tensor may err more, so only this fraction of a limit is used.
#define CVK_ERROR_MARGIN 0.6

// Equal products, as of a box filter on a flat image, round the same way time after time: a chain
// of n additions can err by 1.5e-8 n. So none runs longer than this before it joins a total.
enum { CVK_LONGEST_CHAIN = 600 };
