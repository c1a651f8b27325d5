// What the experiments of experiments.h have seen of one contestant on one layer.
#pragma once

#include "bench/contestants/contestant.h"

// Each is in seconds, and for one call.
typedef enum {
  SEEN_AS_TIMED,  // with the caches as in the timed rounds

  // The rest are with warm caches.
  SEEN_WARM,                                  // the first of its activities
  SEEN_ALONE = SEEN_WARM + ACTIVITY_COUNT,    // the same on one thread, shared out as FMAs would be
  SEEN_KERNEL = SEEN_ALONE + ACTIVITY_COUNT,  // all calls of the kernel, on operands at hand
  SEEN_LOOPS,                                 // the products, if the kernel does nothing
  SEEN_FLOP,                                  // one FLOP of a loop of FMAs, on all threads
  SEEN_FLOP_ALONE,                            // and on one
  SEEN_COUNT
} observation;

// The calls that a plan would have made of its kernel.
typedef struct {
  bool has_kernel;  // that we know how to replace
  // Of a microkernel's tiles and sums, averaged with their multiplies as weights; or else 0.
  double rows, columns, depth;
} kernel_census;

typedef struct {
  double seconds[SEEN_COUNT];
  kernel_census kernel;
  bool is_too_short;  // for stopwatches to divide it
} observations;

// The whole of a call whose activities start there.
static inline double seen_in_all(const observations *seen, observation first) {
  double sum = 0;
  for (activity a = 0; a < ACTIVITY_COUNT; a++) sum += seen->seconds[first + a];
  return sum;
}
