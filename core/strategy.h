// The record that a strategy fills in. A strategy decides how to cut a pass into tasks and how to
// do one task. It never allocates and never starts a thread: the plan does both for it.
#pragma once

#include "core/shape.h"
#include "core/stopwatch.h"
#include "core/store.h"
#include "core/target.h"

// The model gives the typical error. A given tensor may err more, so only part of a limit is used.
#define CVK_ERROR_MARGIN 0.6
#define CVK_MOST_EXPECTED_ERROR (CVK_ERROR_MARGIN * CVK_PROMISED_ERROR)

// Equal terms, as of a box filter on a flat image, round the same way time after time: a chain of n
// additions can err by 1.5e-8 n. So no sum runs longer than this before it is added to a total.
enum { CVK_LONGEST_CHAIN = 600 };

// Winograd's tile: so many points and taps, along each axis whose bit is set.
typedef struct {
  int points, taps;
  unsigned axes;
} cvk_tile_form;

// How one pass over one shape is cut up, and what that costs.
typedef struct cvk_schedule {
  int64_t tasks;
  // A weight gradient sums over all pixels. To share that out, and to keep rounding errors from
  // piling up, the pixels are cut into parts: every task runs once per part, each part writes its
  // own copy of dw, and the plan adds the copies. Other passes leave this at 1.
  int64_t parts;
  bool sums_dy;            // a weight gradient that has dy at hand also sums it into dbias
  int64_t scratch_floats;  // that one task needs
  int64_t pack_tasks, packed_floats;
  int64_t spare_floats;  // are packed after those, and ordinary data leaves nearly all unread
  // Set before planning, or NULL: a schedule for another size of image, whose packed weights this
  // one will use. A method whose packing depends on that size must keep to it.
  const struct cvk_schedule *packed_as;

  // How the method blocks its loops. Only it reads these, and it uses those that it needs.
  int kind, variant;       // copied from the strategy and from the choice before planning
  int vectors;             // across the register tile
  int64_t block_pixels;    // rows of the product in one block: pixels, or Winograd's tiles
  int64_t block_channels;  // columns of the product in one task
  int64_t chunk_channels;  // of those, the ones that a task has in its cache at once
  int64_t block_terms;     // of a sum, between two visits to its result
  int64_t group_shares, channel_shares;  // into which the tasks divide those
  bool fetches_ahead;                    // the tensors come from beyond L2
  bool streams_weights;                  // the weights do
  cvk_tile_form form;
  bool transforms_late;   // see winograd/weights.h
  double promised_error;  // copied from the target; see winograd/guard.h

  // The model, summed over all tasks; see core/cost.h.
  double flops, transform_flops, cycles, pack_cycles, reread_floats, error;
  double idle_share;  // of the products
} cvk_schedule;

// What is done to a sum as it is stored: y = clamp(sum + bias + residual).
typedef struct {
  const float *bias;      // or NULL; may be read a vector past its end
  const float *residual;  // or NULL
  bool clamps;
  float min, max;
} cvk_fusion;

typedef struct {
  const cvk_shape *shape;
  const cvk_schedule *schedule;
  cvk_isa isa;
  int64_t index, part;

  //                       forward    backward-data    backward-weights
  const float *source;   //   x            dy                 x
  const float *operand;  //   the packed weights              dy
  float *result;         //   y            dx                 this part's dw
  float *dbias;          // this part's, if it is wanted and the schedule sums_dy; otherwise NULL
  cvk_fusion fusion;
  float *scratch;        // this task's alone; starts on a cache line
  cvk_stopwatch *watch;  // or NULL; a task starts with CVK_PRODUCTS
} cvk_task;

typedef struct {
  // Fills in a schedule that starts as zeros and one part. Sums must be ordered in a way that
  // doesn't depend on target->threads, unless they are those of a weight gradient.
  void (*plan)(const cvk_shape *shape, const cvk_target *target, cvk_schedule *schedule);
  // Does one of the pack_tasks: `source` is the caller's weights and `result` the packed ones.
  void (*pack)(const cvk_task *task);
  void (*run)(const cvk_task *task);
} cvk_method;

typedef struct {
  char text[200];
} cvk_reason;

enum { CVK_MOST_VARIANTS = 3 };

typedef struct {
  const char *name;  // the record's own is cvk_ and this, with _ for -, so that export can name it
  int kind;          // tells apart strategies that share their methods
  // Names for ways to overrule its cost model, which are worth measuring. Variant 0 has no name,
  // and overrules nothing.
  const char *variants[CVK_MOST_VARIANTS];
  // Whether it can serve a pass of a plain layer, and if not, what it needs. NULL serves all.
  bool (*accepts)(const cvk_shape *layer, cvk_pass pass, const cvk_target *target,
                  cvk_reason *needs);
  const cvk_method *forward;
  // NULL computes dx with the forward method, on flipped weights; see conv/phases.h.
  const cvk_method *backward_data;
  const cvk_method *backward_weights;  // NULL declines that pass
  // Follows the last of a method's pack_tasks, with the same `result`. May be NULL.
  void (*finish_packing)(const cvk_task *task);
} cvk_strategy;

// The store that finishes sums whose first column is `channel`.
static inline cvk_store cvk_fused_store(const cvk_fusion *f, int64_t channel) {
  return (cvk_store){.adds = f->residual != NULL,
                     .addend_scale = 1,
                     .clamps = f->clamps,
                     .min = f->min,
                     .max = f->max,
                     .bias = f->bias ? f->bias + channel : NULL};
}

// The same, one value at a time, for code without vectors.
static inline float cvk_fused_start(const cvk_task *task, int64_t pixel, int64_t channel) {
  const cvk_fusion *f = &task->fusion;
  const float bias = f->bias ? f->bias[channel] : 0;
  return f->residual ? bias + f->residual[pixel * task->shape->residual_pitch + channel] : bias;
}
static inline float cvk_fused_clamp(const cvk_fusion *f, float value) {
  return value < f->min ? f->min : value > f->max ? f->max : value;  // NaN passes through
}

// Writes what a strategy needs, and returns false.
__attribute__((format(CVK_PRINTF, 2, 3))) bool cvk_decline(cvk_reason *needs, const char *format,
                                                           ...);

// Writes the extents of the caller's axes as "5x5", for a reason. `field` is an offsetof(cvk_axis).
const char *cvk_extents_text(const cvk_shape *shape, size_t field, char text[static 64]);

// Each thread gets several tasks, so that a slow core can hand some over. Where an extra task
// repeats some work, planners weigh that against the wait, and stop at this many or sooner.
static inline int64_t cvk_tasks_wanted(const cvk_target *target) {
  return target->threads > 1 ? (target->mixed_cores ? 8 : 4) * (int64_t)target->threads : 1;
}

// The parts for a weight gradient whose tasks and cycles are known, and which adds `blocks` blocks
// of pixels into each element of a dw of `floats` floats.
int64_t cvk_choose_parts(const cvk_target *target, const cvk_schedule *schedule, int64_t blocks,
                         int64_t floats);

// The parts nearest to `wanted` that are both accurate and within the workspace.
int64_t cvk_fit_parts(const cvk_target *target, int64_t wanted, int64_t blocks, int64_t floats);

// The cycles of arithmetic and of fetching that go on together.
double cvk_overlapped_cycles(double arithmetic, double fetching);

// The cycles of a pass that takes `arithmetic` cycles when all its data is at hand.
double cvk_cycles_with_memory(double arithmetic, const cvk_shape *shape,
                              const cvk_schedule *schedule);

// The cycles that are lost when each task takes one group: it then reads a sliver of every pixel,
// in whole lines, and the hardware does not fetch ahead for it.
double cvk_sliver_cycles(const cvk_shape *shape);

// The relative rounding error of a sum of `terms` terms added in blocks of `block`.
double cvk_sum_error(int64_t terms, int64_t block);

// The share of the room that `count` things fill, when room comes in whole units.
static inline double cvk_filled_share(int64_t count, int64_t unit) {
  return (double)count / (double)cvk_round_up(count, unit);
}

// The share of all taps of all outputs that read real input, and not padding.
double cvk_real_tap_share(const cvk_shape *shape);
