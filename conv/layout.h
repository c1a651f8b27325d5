// Transposing a matrix, which is what a change of layout comes to.
#pragma once

#include "core/cpu.h"

typedef struct {
  const float *from;
  float *to;
  int64_t rows, columns;  // of `from`
  int64_t from_pitch, to_pitch;
} cvk_transposed_block;

// The rows of `from` may not overlap. Those of `to` adjoin, or lie a vector or more apart.
void cvk_transpose_block(cvk_isa isa, const cvk_transposed_block *block);
