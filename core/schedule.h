// A schedule is a method's answer to "how would you do this pass?" It has three sides: the division
// of the work, which the plan carries out; the cost, by which the planner chooses; and the method's
// own blocking, which is handed back to it with every task.
#pragma once

#include <string.h>

#include "core/model.h"
#include "core/shape.h"
#include "core/threads.h"

typedef struct {
  int64_t tasks;
  // Split-k. A weight gradient has few results, each a sum over all pixels. To give the threads
  // enough tasks, and to keep rounding errors from piling up, the pixels are split: every task runs
  // once for each split, each split has its own copy of dw, and the plan adds the copies. Other
  // passes leave this at 1.
  int64_t k_splits;
  bool sums_dy;           // a weight gradient that has dy at hand also sums it into dbias
  int64_t scratch_bytes;  // that one task needs
  int64_t pack_tasks, packed_bytes;
  int64_t spare_bytes;         // packed after those, but seldom read: what Winograd's guard needs
  int64_t pack_scratch_bytes;  // that one of the pack_tasks needs
} cvk_division;

typedef struct {
  cvk_division work;
  cvk_estimate cost;
  _Alignas(int64_t) unsigned char blocking[160];  // room for a struct that only the method knows
} cvk_schedule;

#define CVK_KEEP_BLOCKING(schedule, own)                                                       \
  do {                                                                                         \
    _Static_assert(sizeof(own) <= sizeof((schedule)->blocking), "a schedule needs more room"); \
    memcpy((schedule)->blocking, &(own), sizeof(own));                                         \
  } while (0)

// The most tasks that are worth making: twice as many where some cores are half as fast. If an
// extra task repeats some work, a method weighs that against the wait, and may stop sooner.
static inline int64_t cvk_tasks_wanted(const cvk_target *target) {
  const int64_t each = target->mixed_cores ? 2 * CVK_TASKS_PER_THREAD : CVK_TASKS_PER_THREAD;
  return target->threads > 1 ? each * target->threads : 1;
}

// The same for work of so many cycles. Starting a task, and moving its data to another core if it
// is handed over, take about a microsecond, which short work cannot repay.
static inline int64_t cvk_tasks_worthwhile(const cvk_target *target, double cycles) {
  enum { LEAST_TASK_CYCLES = 40000 };
  const double each = fmin(cycles / LEAST_TASK_CYCLES / target->threads, CVK_MAX_THREADS);
  return cvk_min(cvk_tasks_wanted(target), cvk_max(1, (int64_t)each) * target->threads);
}

// The number of splits nearest to `wanted` that is both accurate and within the workspace, for a
// result of `bytes` into each element of which `blocks` partial sums are added.
int64_t cvk_fit_k_splits(const cvk_target *target, int64_t wanted, int64_t blocks, int64_t bytes);

// The same, with as many wanted as pay, for a schedule whose tasks and cycles are known.
int64_t cvk_choose_k_splits(const cvk_target *target, const cvk_schedule *schedule, int64_t blocks,
                            int64_t bytes);

// The traffic of split-k: each further copy is written, and then read along with the total.
static inline double cvk_split_k_bytes(int64_t k_splits, double bytes) {
  return 3 * (double)(k_splits - 1) * bytes;
}

// The cycles of a pass that would take `arithmetic` cycles if all its data were at hand.
double cvk_cycles_with_memory(const cvk_target *target, double arithmetic, const cvk_shape *shape,
                              const cvk_schedule *schedule);

// The cycles that are lost when each task takes one group: it then reads a few channels of every
// pixel, in whole lines, and the hardware does not prefetch for it.
double cvk_scattered_group_cycles(const cvk_shape *shape);

// The fraction of all taps of all outputs that read real input, and not padding.
double cvk_real_tap_fraction(const cvk_shape *shape);
