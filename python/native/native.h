// What the Python package calls through ctypes, beside <convkit.h>. None of it is public.
#pragma once

#include "convkit.h"

// Which tensors of a call have their channels first, as in NCHW and OIHW.
enum { PLANAR_FIRST = 1, PLANAR_SECOND = 2, PLANAR_RESULT = 4 };

// Runs a plan, on dense tensors of either layout.
//
//   pass               first   second      result   bias      residual
//   forward            x       w or NULL   y        or NULL   or NULL; never planar
//   backward-data      dy      w or NULL   dx
//   backward-weights   x       dy          dw       dbias, or NULL
//
// Weights that are given serve this call alone, so threads with different ones may share a plan.
// Without them it takes the plan's own, and its bias.
CVK_API cvk_status cvk_python_run(const cvk_plan *plan, int planar, const float *first,
                                  const float *second, float *result, float *bias,
                                  const float *residual);

// Runs a layer's backward-data and backward-weights plans, and converts a planar dy only once.
CVK_API cvk_status cvk_python_run_gradients(const cvk_plan *data_plan, int data_planar,
                                            const cvk_plan *weights_plan, int weights_planar,
                                            const float *x, const float *w, const float *dy,
                                            float *dx, float *dw, float *dbias);

// The name of the arithmetic that a plan multiplies in.
CVK_API const char *cvk_python_arithmetic(const cvk_plan *plan);

// A number that changes with the threads and the instruction set that a plan would take by default.
CVK_API int64_t cvk_python_defaults(void);

// For cvk_options.parallel_for. Its user pointer is torch_parallel_for, of PyTorch's stable C
// interface.
CVK_API void cvk_python_on_torch_threads(void *user, int64_t count, cvk_work *work, void *context);

typedef struct {
  const uint64_t *start;
  int64_t words;
} watched_span;

// Whether the spans, one after another, hold these words. It reads nothing past the first that
// differs, so a span may lie in memory that is only valid while those before it are unchanged.
CVK_API bool cvk_python_unchanged(const watched_span *spans, int64_t count, const uint64_t *words);

// The scratch memory that the process keeps between calls.
CVK_API size_t cvk_python_scratch_bytes(void);

// Memory for one call, aligned to a cache line; NULL if there is none. Give it back when done.
char *borrow_scratch(size_t bytes);
void give_back_scratch(char *scratch);
