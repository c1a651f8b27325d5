// Sorts the instructions that ran into kinds of waste, and puts a rough price on each.
#include <stdlib.h>

#include "lessons/puzzles/causes/causes.h"

uint64_t probe_spare[2];  // for x86.awk

// An addition takes about 4 cycles, and two can start in each, so 8 sums keep a core busy.
enum { ADDITION_CYCLES = 4, FEW_SUMS = 4 };

static bool holds(const judge_array *array, const float *address) {
  return (uintptr_t)address - (uintptr_t)array->data < (uintptr_t)array->count * sizeof(float);
}

static const judge_array *array_of(const instruction *i, const judge_case *c) {
  if (!i->floats) return NULL;
  for (int k = 0; k < c->input_count; k++)
    if (holds(&c->inputs[k], i->probe->last)) return &c->inputs[k];
  return holds(&c->output, i->probe->last) ? &c->output : NULL;
}

static intptr_t floats_between(const float *a, const float *b) {
  return labs((intptr_t)a - (intptr_t)b) / (intptr_t)sizeof(float);
}

// An instruction of an unrolled loop takes long steps too, but others fill in between them.
static bool skips(const listing *code, const instruction *i) {
  enum { FAR = 4 };  // the narrowest vector
  const probe *own = i->probe;
  if (i->floats != 1 || own->runs < 2 || floats_between(own->last, own->before) < FAR) return false;
  for (const instruction *other = code->list; other < code->list + code->count; other++) {
    if (i->loop && other->loop && other->loop != i->loop) continue;
    if (other->floats && 2 * other->probe->runs > own->runs &&
        floats_between(other->probe->last, own->last) == 1)
      return false;
  }
  return true;
}

// The cycles that one run of an instruction wastes in that way, or 0.
static double price(waste kind, const listing *code, const instruction *i, const judge_case *c) {
  const judge_array *array = array_of(i, c);
  const bool stores = array == &c->output && i->writes, adds = i->kind == ADDITION;
  switch (kind) {
    case CALLS:
      return i->kind != CALL ? 0 : copies_or_clears(i) ? 10 : 50;
    case DIVISIONS:
      return i->kind == DIVISION ? 8 : 0;
    case DOUBLES:
      return i->kind == IN_DOUBLE ? 2 : 0;
    case SKIPS:
      return array && i->kind != GATHER && skips(code, i) ? 2 : 0;
    case GATHERS:
      return i->kind == GATHER ? 16 : 0;
    case SCALARS:
      return (adds && i->lanes == 1) || (stores && i->floats == 1) ? 1.5 : 0;
    case REWRITES:
      return stores ? 1.5 : 0;
    case ADDITIONS:
      return adds ? 1 : 0;
    case SPILLS:
      return !array && i->writes && i->lanes ? 1.5 : 0;
    case WAITS:
      return adds && i->sums > 0 && i->sums <= FEW_SUMS ? ADDITION_CYCLES / i->sums - 0.5 : 0;
    case RELOADS:
      return array && array != &c->output ? 0.5 : 0;
    default:
      return !array && !i->lanes ? 0.25 : 0;
  }
}

static tally tally_of(waste kind, const listing *code, const judge_case *c) {
  tally t = {0};
  double *cycles = judge_allocate(code->count, sizeof(double)), most_of_line = 0, most = 0;
  for (int k = 0; k < code->count; k++) {
    const instruction *i = &code->list[k];
    const double runs = (double)i->probe->runs;
    cycles[k] = runs * price(kind, code, i, c);
    if (cycles[k] == 0) continue;
    const bool is_access = kind == REWRITES || kind == SPILLS || kind == RELOADS;
    t.runs += runs, t.cycles += cycles[k];
    t.floats += runs * (kind == ADDITIONS ? i->lanes : is_access ? i->floats : 1);
  }
  for (int k = 0; k < code->count; k++) {
    double of_line = 0;
    for (int j = 0; cycles[k] > 0 && j < code->count; j++)
      if (code->list[j].line == code->list[k].line) of_line += cycles[j];
    if (of_line > most_of_line || (of_line == most_of_line && cycles[k] > most))
      most_of_line = of_line, most = cycles[k], t.worst = &code->list[k];
  }
  free(cycles);
  t.array = t.worst ? array_of(t.worst, c) : NULL;
  return t;
}

counts count_waste(const listing *code, const judge_case *c) {
  counts found = {0};
  for (waste kind = 0; kind < WASTE_KINDS; kind++) found.of[kind] = tally_of(kind, code, c);
  for (const instruction *i = code->list; i < code->list + code->count; i++) {
    found.instructions += (double)i->probe->runs;
    if (i->kind == BRANCH) found.branches += (double)i->probe->runs;
  }
  // A float that serves a whole vector of additions may come from anywhere.
  if (found.of[SKIPS].runs < found.of[ADDITIONS].floats / 4) found.of[SKIPS] = (tally){0};
  return found;
}
