// The loops that the lesson on the microkernel times beside the library's: tiles of any shape, and
// the parts of a tile's work, each by itself.
#pragma once

#include "gemm/microkernel.h"

enum { MOST_TILE_ROWS = 24, MOST_DEPTH = 144, MOST_COLUMNS = CVK_MOST_VECTORS * CVK_LINE_FLOATS };

// A loop goes `repeats` times over a sum of `depth` steps, which is short enough to stay in L1.
typedef struct {
  int64_t depth, repeats;
  const float *a;      // its rows are MOST_DEPTH apart
  const float *b;      // packed: its rows are as long as the tile is wide, and so are those of C
  const float *start;  // what the sums of a paired tile start from, laid out as C
  float *c;
} operands;

typedef enum {
  TILE,         // C = repeats A B
  PAIRED_TILE,  // the same, by paired products
  FMAS_ALONE,   // every step adds A[0, 0] B[0, j] to C[i, j], from registers
  PAIRS_ALONE,  // every third adds that, and (A[0, 0] + B[0, j])^2 by two more additions
  LOADS_ALONE,  // a tile's loads; C is the outer product of the last
} loop_kind;

typedef struct {
  loop_kind kind;
  int rows, vectors;
  void (*run)(const operands *t);
} own_loop;

typedef struct {
  int registers;
  own_loop loops[16];  // up to one that has no rows
} own_loops;

const own_loops *own_loops_for(cvk_isa isa);

// Returns count * step, by a chain of additions that takes one cycle for each. 8 divides the count.
int64_t add_in_turn(int64_t count, int64_t step);
