// Names the likely cause of a slow answer. Its arguments are the answer's file, and the seconds
// that it and ours took. A cause must be clearly more common in the answer than in ours, and dear
// enough to matter beside the time that was lost.
#include <math.h>
#include <stdlib.h>

#include "lessons/puzzles/causes/causes.h"

static const double CLEARLY_MORE = 1.4;

// The prices are rough, and CPUs differ, so these shares are small.
static const double LEAST_OF_LOSS = 0.05, LEAST_OF_DEAREST = 0.25;

static double excess_cycles(const tally *yours, const tally *ours) {
  if (yours->floats < CLEARLY_MORE * ours->floats || yours->runs <= ours->runs) return 0;
  return yours->cycles * (1 - ours->runs / yours->runs);
}

// At 3 GHz, or more slowly if ours would then run under two instructions a cycle.
static double cycles_in(double seconds, const counts *ours, double our_seconds) {
  return seconds * fmin(3e9, ours->instructions / 2 / our_seconds);
}

// WASTE_KINDS if none fits.
static waste likely_cause(const counts *yours, const counts *ours, double lost_cycles) {
  double excess[WASTE_KINDS], least = LEAST_OF_LOSS * lost_cycles;
  for (waste kind = 0; kind < WASTE_KINDS; kind++) {
    excess[kind] = excess_cycles(&yours->of[kind], &ours->of[kind]);
    least = fmax(least, LEAST_OF_DEAREST * excess[kind]);
  }
  waste kind = 0;
  while (kind < WASTE_KINDS && (excess[kind] == 0 || excess[kind] < least)) kind++;
  return kind;
}

static const char *last_axis(const judge_array *array) {
  const judge_axis *axis = array->shape.axes;
  while (axis[1].name) axis++;
  return axis->name;
}

static void explain_calls(const tally *t) {
  const char *callee = t->worst->callee;
  if (copies_or_clears(t->worst))
    printf(
        "Try: fewer and longer runs for %s, or runs of a constant size, which need no call.\n"
        "  The compiler also makes such calls out of loops that copy or clear.\n",
        callee);
  else
    printf("Try: take the call to %s out of the loops.\n", callee);
}

static void explain_scalars(const counts *yours, const counts *ours) {
  if (ours->of[ADDITIONS].runs == 0)
    puts("Try: find the floats that lie side by side in both arrays, and move them with memcpy.");
  else
    puts(
        "Try: work on neighbouring floats at once: with `vec`, or with an innermost loop that "
        "walks\n"
        "  along them and has no sum across them, which the compiler turns into vectors itself.");
  const double each = yours->branches / yours->of[SCALARS].runs;
  if (each >= 1.9)
    printf("  Yours also has %.1f branches for each of those. Test outside the innermost loop.\n",
           each);
}

static void explain(waste kind, const counts *yours, const counts *ours) {
  const tally *t = &yours->of[kind];
  switch (kind) {
    case CALLS:
      explain_calls(t);
      break;
    case DIVISIONS:
      puts(
          "Try: divide less. Nested loops can count what / and % take apart, and a quotient that\n"
          "  you have gives the remainder by a multiplication.");
      break;
    case DOUBLES:
      puts("Try: float for every sum and constant (0.5f, not 0.5), and whole numbers for indices.");
      break;
    case SKIPS:
      printf(
          "Try: make the innermost loop the one over %s's last index, [%s]. Those floats lie\n"
          "  side by side, so they share cache lines and can fill a vector.\n",
          t->array->shape.name, last_axis(t->array));
      break;
    case GATHERS:
      puts(
          "Try: an innermost loop along neighbouring floats, with an index as plain as start + j.\n"
          "  Where the compiler cannot see that they are neighbours, it moves each by itself.");
      break;
    case SCALARS:
      explain_scalars(yours, ours);
      break;
    case REWRITES:
      printf("Try: finish each element of %s in a local variable, and store it once.\n",
             t->array->shape.name);
      break;
    case ADDITIONS:
      puts(
          "Try: look for sums that are computed more than once, and for terms that are times "
          "zero.\n"
          "  The hint at the top of your file tells what can be shared.");
      break;
    case SPILLS:
      puts(
          "Try: keep fewer values at a time, and index local arrays only in short loops of a "
          "constant\n"
          "  length. The compiler can then keep them in registers.");
      break;
    case WAITS:
      printf(
          "Try: keep 8 or more sums going in the innermost loop. It has %.0f, and an addition "
          "must\n"
          "  wait some cycles for the one before it in the same sum.\n",
          t->worst->sums);
      break;
    case RELOADS:
      printf(
          "Try: load a value of %s once, into a local variable, and use it for all the results\n"
          "  that need it.\n",
          t->array->shape.name);
      break;
    default:
      puts(
          "Try: move tests and the arithmetic of indices out of the innermost loop, and make that\n"
          "  loop long, or of a constant length, so that the compiler can write it out.");
  }
}

int main(int argc, char **argv) {
  static const struct {
    const char *cause, *counted;
  } words[WASTE_KINDS] = {
      [CALLS] = {"many calls to the C library", "calls"},
      [DIVISIONS] = {"divisions, which are slow", "divisions"},
      [DOUBLES] = {"arithmetic in double precision", "instructions on doubles"},
      [SKIPS] = {"skipping through memory", "reads or writes of a float far from the last"},
      [GATHERS] = {"vectors that are put together float by float", "gathers and scatters"},
      [SCALARS] = {"one float at a time, without vectors", "additions or stores of a single float"},
      [REWRITES] = {"the output is written again and again", "stores to it"},
      [ADDITIONS] = {"more arithmetic than is needed", "additions and multiply-adds"},
      [SPILLS] = {"values go through memory, not registers", "stores to memory of its own"},
      [WAITS] = {"additions that wait for each other", "additions in loops with few sums"},
      [RELOADS] = {"inputs are loaded again and again", "loads of them"},
      [BOOKKEEPING] = {"the loops' own work", "instructions on indices and branches"},
  };
  if (argc != 4) return 2;
  judge_case c = judge_open_case(judge_cases[judge_case_count - 1], false);
  judge_call(&c, false);
  judge_call(&c, true);
  const counts yours = count_waste(&your_code, &c), ours = count_waste(&our_code, &c);
  const double our_seconds = strtod(argv[3], NULL), lost = strtod(argv[2], NULL) - our_seconds;
  const waste kind = likely_cause(&yours, &ours, cycles_in(lost, &ours, our_seconds));
  if (kind == WASTE_KINDS) {
    printf(
        "No cause stands out: yours runs %.0f instructions and ours %.0f, outside the C library.\n"
        "Try: run this again, since a busy CPU or the code's mere address can make a difference.\n"
        "  If it stays, compare the order in which the two go through memory.\n",
        yours.instructions, ours.instructions);
  } else {
    printf("Likely cause: %s, above all at %s:%d.\n  Yours has %.0f %s, and ours %.0f.\n",
           words[kind].cause, argv[1], yours.of[kind].worst->line, yours.of[kind].runs,
           words[kind].counted, ours.of[kind].runs);
    explain(kind, &yours, &ours);
  }
  judge_close_case(&c);
}
