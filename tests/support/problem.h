// One pass of one layer, with random inputs in guarded buffers and the right answer.
#pragma once

#include "tests/support/expected.h"
#include "tests/support/layer.h"

typedef enum { NO_RESIDUAL, SEPARATE_RESIDUAL, RESIDUAL_IN_PLACE } residual_kind;

// A layer and how it is used.
typedef struct {
  cvk_conv_desc desc;
  bool bias;  // and dbias
  residual_kind residual;
  distribution first;   // of the first factor: x, or dy in the backward-data pass
  distribution second;  // of the other: w, or dy in the backward-weights pass
} scenario;

typedef struct {
  scenario setup;
  cvk_pass pass;
  tensor x, w, dy, bias, residual, slopes;  // those that the pass doesn't read are empty
  expected result, dbias;
  bool sums_cancel;         // so that errors are relative to the size of their terms
  bool is_uneven;           // and under a limit to their norms
  area reach, dbias_reach;  // of a non-finite input, if the caller has put one in
} problem;

// The buffers that one call writes.
typedef struct {
  tensor result;  // y, dx or dw
  tensor dbias, workspace;
} outputs;

// Makes the inputs, which the caller may still change.
problem problem_create(const scenario *setup, cvk_pass pass, rng *r);

// Multiplies the two factors by these powers of two, and the rest by their product.
void problem_scale(problem *p, int first, int second);

// Makes the inputs read-only, and computes the answer.
void problem_solve(problem *p, rng *r);

void problem_destroy(problem *p);

operands problem_operands(const problem *p);
extent result_extent(const cvk_conv_desc *desc, cvk_pass pass);

// Gives a plan the problem's weights and slopes, from buffers that are gone afterwards.
void problem_set_weights(const problem *p, cvk_plan *plan);

// A plan with its weights set, or NULL if the named strategy declines.
cvk_plan *problem_plan(const problem *p, const cvk_options *options);

// With a NULL plan there is no workspace, so the library must get its own.
outputs outputs_create(const problem *p, const cvk_plan *plan, rng *r);
void outputs_destroy(outputs *out);
bool outputs_same_bits(const outputs *a, const outputs *b);

// Only calls the library, so any thread may use it.
cvk_status problem_run(const problem *p, const cvk_plan *plan, const outputs *out);

// Fails unless the outputs are right; returns the larger of their relative errors.
double problem_check(const problem *p, const outputs *out, promise promised);
