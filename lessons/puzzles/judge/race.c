// Times the learner's function against ours, on the same arrays. They take turns in short rounds,
// so that a change in the machine's speed meets both, and are compared round by round.
#include "bench/analysis/intervals.h"
#include "lessons/puzzles/judge/judge.h"

enum { ROUNDS = 21 };
static const double turn_seconds = 0.002;

static int calls_per_turn(const judge_case *c, bool ours) {
  int calls = 1;
  while (judge_seconds_per_call(c, ours, calls) * calls < turn_seconds) calls *= 2;
  return calls;
}

static void print_time(const judge_case *c, const char *whose, double seconds) {
  printf("  %-5s %10.3f us", whose, seconds * 1e6);
  if (c->flops > 0) printf(" %7.1f GFLOP/s", c->flops / seconds * 1e-9);
  printf("\n");
}

void judge_race(const judge_case *c, const char *loss_path) {
  const int calls[2] = {calls_per_turn(c, false), calls_per_turn(c, true)};
  double seconds[2][ROUNDS], ratios[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    for (int turn = 0; turn < 2; turn++) {
      const bool ours = (round + turn) % 2;
      seconds[ours][round] = judge_seconds_per_call(c, ours, calls[ours]);
    }
    ratios[round] = seconds[false][round] / seconds[true][round];
  }

  const double yours = median_interval(seconds[false], ROUNDS).middle;
  const double ours = median_interval(seconds[true], ROUNDS).middle;
  const interval our_speedup = speedup_interval(yours / ours, ratios, ROUNDS);
  const judgement found = judge_speedup(our_speedup, false);
  printf("Timed on %s:\n", c->description);
  print_time(c, "yours", yours);
  print_time(c, "ours", ours);
  printf("Yours takes %.2f times as long (%.2f to %.2f, at 95%% confidence): %s.\n",
         our_speedup.middle, our_speedup.low, our_speedup.high,
         found == IS_FASTER   ? "ours is faster"
         : found == IS_SLOWER ? "yours is faster"
                              : "too close to call");
  FILE *loss = found == IS_FASTER && loss_path ? fopen(loss_path, "w") : NULL;
  if (!loss) return;
  fprintf(loss, "%g %g\n", yours, ours);
  fclose(loss);
}
