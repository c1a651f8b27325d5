// The end of the epilogue: an activation function, and a residual that is added after it.
//
//   out[i, j] = f(in[i, j]) + addend[i, j]
//
// A function such as SiLU takes a dozen instructions and as many constants, for which a microkernel
// has no registers. So a strategy stores a few tiles, and then has them activated while they are in
// L1. The loads and stores are free beside the arithmetic, and the code exists only once.
#pragma once

#include "convkit.h"
#include "core/base.h"
#include "core/cpu.h"

typedef struct {
  cvk_activation function;
  float negative_slope;
  const float *slopes;  // one for each column, under CVK_PRELU
  int64_t rows, columns;
  const float *in, *addend;  // the addend may be NULL
  float *out;                // may be `in`
  int64_t in_pitch, addend_pitch, out_pitch;
} cvk_activation_block;

void cvk_activate(cvk_isa isa, const cvk_activation_block *block);

// Activates a part of a larger block, in place: so many rows from `first` on, `pitch` floats apart.
typedef struct {
  cvk_isa isa;
  cvk_activation_block whole;
} cvk_activator;

void cvk_activate_part(const cvk_activator *a, float *first, int64_t rows, int64_t pitch,
                       int64_t columns);

// The same for rows that may lie anywhere.
void cvk_activate_rows(const cvk_activator *a, float *const *rows, int count, int64_t columns);

// Checks a caller's activation and its slope.
cvk_status cvk_check_activation(int64_t function, double negative_slope);

const char *cvk_activation_name(cvk_activation function);
