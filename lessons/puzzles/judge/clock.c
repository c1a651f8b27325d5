// The one place where the judge looks at the time.
#define _DEFAULT_SOURCE
#include <time.h>

#include "lessons/puzzles/judge/judge.h"

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

double judge_seconds_per_call(const judge_case *c, bool ours, int calls) {
  const double start = now();
  for (int i = 0; i < calls; i++) judge_call(c, ours);
  return (now() - start) / calls;
}
