// The roofline model: a call takes at least as long as its multiplies at the peak, and at least as
// long as its bytes at the bandwidth of the level that they come from. Idle lanes and transforms
// keep the FMA units busy too, but they count as distance from the roof.
#pragma once

#include "bench/contestants/contestant.h"
#include "bench/machine/ceilings.h"

typedef enum { BOUND_COMPUTE, BOUND_MEMORY, BOUND_OVERHEAD, BOUND_UNKNOWN } bound;

typedef struct {
  const char *level;    // whose bandwidth limits the call most, even if the peak limits it more
  double bytes;         // moved at that level
  double seconds;       // the least that the peak and that level allow; 0 if the peak is unknown
  double byte_seconds;  // the least that the level alone allows
  bool at_peak;         // the peak is the lower of the two roofs
  bound bound;
} roof;

// The least time for its needed FLOPs, each at the peak of its own arithmetic; 0 if that is
// unknown.
double compute_seconds(const ceilings *c, call_cost cost);

// For a call that finds the caches as the problem says.
roof roof_over(const ceilings *c, const problem *p, call_cost cost);

const char *bound_name(bound b);
