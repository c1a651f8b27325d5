#include "bench/contestants/kernel_calls.h"

#include "conv/depthwise/slide.h"
#include "conv/plan.h"
#include "conv/planar/products.h"
#include "conv/strategies.h"
#include "gemm/strips.h"

static int repeats;

typedef struct {
  cvk_microkernel microkernel;
  void (*slide)(const cvk_slide *call);
  cvk_planar_kernel *planar;
} kernels;

static kernels real;  // that have been taken out of the plan

static _Thread_local struct {
  bool has_kernel;
  double outputs, multiplies, weighted_rows, weighted_columns;
} left_out;

static void count_tiles(int64_t tiles, int64_t rows, int64_t columns, const cvk_segment *segments,
                        int64_t segment_count) {
  int64_t depth = 0;
  for (int64_t i = 0; i < segment_count; i++) depth += segments[i].length;
  const int64_t outputs = tiles * rows * columns, multiplies = outputs * depth;
  left_out.outputs += (double)outputs, left_out.multiplies += (double)multiplies;
  left_out.weighted_rows += (double)(multiplies * rows);
  left_out.weighted_columns += (double)(multiplies * columns);
}

static void repeat_tile(const cvk_microtile *t) {
  if (repeats == 0) count_tiles(1, t->rows, t->columns, t->segments, t->segment_count);
  for (int i = 0; i < repeats; i++) real.microkernel.multiply(t);
}

static void repeat_floats(const cvk_microtile *t) {
  for (int i = 0; i < repeats; i++) real.microkernel.multiply_floats(t);
}

// A strip moves its cursor on, so each repeat starts it from the same place.
static void repeat_strip(const cvk_strip *s) {
  if (repeats == 0)
    count_tiles(s->tiles, real.microkernel.mr, s->columns, s->segments, s->segment_count);
  const cvk_cursor start = *s->ahead;
  for (int i = 0; i < repeats; i++) *s->ahead = start, real.microkernel.multiply_strip(s);
}

static void repeat_slide(const cvk_slide *call) {
  for (int i = 0; i < repeats; i++) real.slide(call);
}

static void repeat_planar(const cvk_planar_product *p) {
  for (int i = 0; i < repeats; i++) real.planar(p);
}

// All subproblems but one that only fills gaps have the same kernel, if not the same tiles.
#define REPLACE(kept, from, to) ((kept) = (kept) && (kept) == (from) ? (to) : (kept))

static void replace_microkernel(cvk_microkernel *kept, const cvk_microkernel *from,
                                const cvk_microkernel *to) {
  REPLACE(kept->multiply, from->multiply, to->multiply);
  REPLACE(kept->multiply_floats, from->multiply_floats, to->multiply_floats);
  REPLACE(kept->multiply_strip, from->multiply_strip, to->multiply_strip);
}

static const kernels REPEATING = {
    {.multiply = repeat_tile, .multiply_floats = repeat_floats, .multiply_strip = repeat_strip},
    repeat_slide,
    repeat_planar};

void repeat_microkernel(cvk_microkernel *kernel, int calls) {
  repeats = calls, real.microkernel = *kernel, left_out.has_kernel = true;
  replace_microkernel(kernel, &real.microkernel, &REPEATING.microkernel);
}

void count_as_one_kernel(void) { left_out.has_kernel = true; }

static void replace_kernels(cvk_plan *plan, const kernels *from, const kernels *to) {
  const cvk_strategy *strategy = plan->choice.strategy;
  for (int64_t i = 0; i < plan->subproblem_count; i++) {
    void *blocking = plan->subproblems[i].schedule.blocking;
    if (strategy->multiplies_matrices)
      replace_microkernel(blocking, &from->microkernel, &to->microkernel);
    if (strategy == &cvk_depthwise)
      REPLACE(((cvk_depthwise_blocking *)blocking)->kernel, from->slide, to->slide);
    if (strategy == &cvk_planar)
      REPLACE(((cvk_planar_blocking *)blocking)->kernel, from->planar, to->planar);
  }
}

void repeat_kernel(cvk_plan *plan, int calls) {
  if (plan->subproblem_count == 0) return;
  const cvk_strategy *strategy = plan->choice.strategy;
  const void *first = plan->subproblems->schedule.blocking;
  if (strategy->multiplies_matrices)
    real.microkernel = *(const cvk_microkernel *)first;
  else if (strategy == &cvk_depthwise)
    real.slide = ((const cvk_depthwise_blocking *)first)->kernel;
  else if (strategy == &cvk_planar)
    real.planar = ((const cvk_planar_blocking *)first)->kernel;
  else
    return;
  repeats = calls, left_out.has_kernel = true;
  replace_kernels(plan, &real, &REPEATING);
}

void restore_kernel(cvk_plan *plan) { replace_kernels(plan, &REPEATING, &real); }

kernel_census take_kernel_census(void) {
  kernel_census census = {.has_kernel = left_out.has_kernel};
  if (left_out.multiplies > 0) {
    census.rows = left_out.weighted_rows / left_out.multiplies;
    census.columns = left_out.weighted_columns / left_out.multiplies;
    census.depth = left_out.multiplies / left_out.outputs;
  }
  memset(&left_out, 0, sizeof left_out);
  return census;
}
