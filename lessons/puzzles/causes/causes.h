// Why an answer is slow. probes.awk has both functions count their own instructions for one call.
// counts.c sorts those into kinds of waste, and main.c names the kind that fits the time lost.
#pragma once

#include "lessons/puzzles/judge/judge.h"

// The assembly of x86.awk and arm.awk knows this layout.
typedef struct {
  uint64_t runs;
  const float *last, *before;  // the addresses of its last two runs
} probe;

// An FMA is an addition. A branch has a condition, and a call is to code in another file.
typedef enum { OTHER, ADDITION, IN_DOUBLE, DIVISION, GATHER, BRANCH, CALL } instruction_kind;

typedef struct {
  const probe *probe;
  int line;
  int lanes;   // the floats in its registers; 0 if it has no vector register
  int floats;  // that it reads from memory, or writes
  bool writes;
  instruction_kind kind;
  int loop;     // numbers the innermost loops; 0 outside them
  double sums;  // that its loop has under way at once; 0 if none runs from one turn to the next
  const char *callee;
} instruction;

static inline bool copies_or_clears(const instruction *call) {
  return strstr(call->callee, "mem") || strstr(call->callee, "bzero");
}

typedef struct {
  const instruction *list;
  int count;
} listing;

extern const listing your_code, our_code;

// In the order in which to cure them: the first few also bring about the later ones.
typedef enum {
  CALLS,
  DIVISIONS,
  DOUBLES,
  SKIPS,     // single floats, read or written far from the one before
  GATHERS,   // and scatters: vector instructions with an address for each lane
  SCALARS,   // additions, and stores to the output, of single floats
  REWRITES,  // stores to the output
  ADDITIONS,
  SPILLS,  // stores of floats to any memory but the puzzle's arrays
  WAITS,   // additions in loops with few sums
  RELOADS,
  BOOKKEEPING,  // all that does not touch a float
  WASTE_KINDS
} waste;

typedef struct {
  double runs;    // of such instructions
  double floats;  // that they worked on, if the kind is one where wider vectors would need fewer
  double cycles;  // a rough price
  const instruction *worst;  // of the line that has the most
  const judge_array *array;  // that it touches, or NULL
} tally;

typedef struct {
  tally of[WASTE_KINDS];
  double instructions, branches;
} counts;

// After one call on that case.
counts count_waste(const listing *code, const judge_case *c);
