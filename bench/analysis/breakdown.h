// A call's time, divided by what the experiments (bench/timing/experiments.h) have seen. Each part
// is the difference between two of them, from the inside out:
//
//   the multiplies, at the highest peak ever seen
//   drift         the same at the rate of FMAs just then
//   idle lanes    with the multiplies that the kernel adds to fill its vectors
//   microkernel   the kernel alone, on operands at hand
//   loops         with the loops around it
//   caches        with its operands coming from where the layer keeps them
//   packing, transforms                        which makes a warm call on one thread
//   threads       the same on all threads
//   memory        the same with the caches as they were when it was timed
#pragma once

#include "bench/analysis/roofline.h"
#include "bench/check/contest.h"

typedef enum {
  PART_ROOF,
  PART_MICROKERNEL,
  PART_IDLE_LANES,
  PART_PACKING,
  PART_TRANSFORMS,
  PART_LOOPS,
  PART_CACHES,
  PART_MEMORY,
  PART_THREADS,
  PART_DRIFT,
  PART_UNEXPLAINED,
  PART_COUNT
} part;

const char *part_key(part p);  // in result files

// Seconds. Neither list has a negative one, and each adds up to the median.
typedef struct {
  // The first is the needed multiplies at their peak. Two contestants differ by these.
  double spent[PART_COUNT];
  // The first is the roof, or all the time if the call has passed it. A roof that bytes set allows
  // for some waiting, which the other parts then lack.
  double from_roof[PART_COUNT];
} breakdown;

// Of a result that was examined.
breakdown break_down(const contest *c, const result *r, const ceilings *roofs);

// The largest of from_roof, but for the roof itself and the drift, which no code can shrink.
part largest_part(const breakdown *b);
