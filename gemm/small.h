// A small product, whose matrices stay in the cache as they lie. Packing them, and even planning
// how to, would cost more than it saves. So one kernel reads A and B in place, and does all of it.
#pragma once

#include "core/epilogue.h"
#include "gemm/pack.h"

typedef struct {
  int64_t m, n, k;
  cvk_matrix a, b;
  cvk_output c;
} cvk_small_product;

// A transposed B is first turned round on the stack, of which it may take a fifth.
enum { CVK_SMALL_STACK_FLOATS = 6 << 10 };
static inline bool cvk_small_can_transpose(int64_t k, int64_t n) {
  return k * cvk_round_up(n, CVK_LINE_FLOATS) <= CVK_SMALL_STACK_FLOATS;
}

void cvk_multiply_small(const cvk_small_product *product, cvk_isa isa);
