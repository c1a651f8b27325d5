// A strategy is an algorithm for convolution. It has a method for each pass (y, dx or dw), which
// decides how to cut the pass into tasks, and does one task. It never allocates and never starts a
// thread: the plan does both for it.
#pragma once

#include "core/epilogue.h"
#include "core/schedule.h"
#include "core/stopwatch.h"

// What a method is asked to plan.
typedef struct {
  const cvk_shape *shape;
  const cvk_target *target;
  int kind, variant;          // see cvk_strategy
  cvk_arithmetic arithmetic;  // of its microkernel; fp32 unless it multiplies_matrices
  // NULL, or its blocking for another size of image, whose packed weights this plan will use. A
  // method whose packing depends on that size must keep to it.
  const void *packed_as;
} cvk_request;

typedef struct {
  const cvk_shape *shape;
  const cvk_division *work;
  const void *blocking;  // as the method kept it in its schedule
  cvk_isa isa;
  int64_t index, k_split;  // which task this is

  //                        packing   forward   backward-data   backward-weights
  const float *source;  //     w         x           dy                x
  void *packed;         //  written    read         read
  cvk_output result;    //               y           dx         this split's dw
  const float *dy;      //                                             dy
  float *dbias;         // this split's, if it is wanted and the method sums_dy; otherwise NULL

  void *scratch;         // this task's alone; starts on a cache line
  cvk_stopwatch *watch;  // or NULL; a task starts with CVK_PRODUCTS
} cvk_task;

typedef struct {
  // Fills in a schedule that starts as zeros, with a single split. Sums must be ordered in a way
  // that doesn't depend on target->threads, unless they are those of a weight gradient.
  void (*plan)(const cvk_request *request, cvk_schedule *schedule);
  void (*pack)(const cvk_task *task);  // one of the pack_tasks; NULL for a weight gradient
  void (*run)(const cvk_task *task);   // one of the tasks
  // Whether the tasks call the epilogue's activator. If not, that takes another pass over y.
  bool activates;

  // These two may be NULL.
  void (*finish_packing)(const cvk_task *task);  // follows the last of the pack_tasks
  bool (*packs_oihw)(const cvk_shape *shape, const void *blocking);  // see gemm/lowering/oihw.h
} cvk_method;

typedef struct {
  char text[200];
} cvk_reason;

enum { CVK_MOST_VARIANTS = 3 };

typedef struct {
  const char *name;  // the record's own is cvk_ and this, with _ for -, so that export can name it
  int kind;          // tells apart strategies that share their methods
  // By a microkernel, so that it has any arithmetic that one has. Its methods' blockings then start
  // with that record, where the bench finds it.
  bool multiplies_matrices;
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
} cvk_strategy;

// Writes what a strategy needs, and returns false.
__attribute__((format(CVK_PRINTF, 2, 3))) bool cvk_decline(cvk_reason *needs, const char *format,
                                                           ...);

// Writes the extents of the caller's axes as "5x5", for a reason. `field` is an offsetof(cvk_axis).
const char *cvk_extents_text(const cvk_shape *shape, size_t field, char text[static 64]);
