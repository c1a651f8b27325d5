// Judges one puzzle: every case from the smallest up, until one is wrong, and then the race.
#include "lessons/puzzles/judge/judge.h"

// An array can touch only one of its guards, so a case runs twice. A stray access is reported
// first, since it would also explain a wrong value.
static judge_verdict judge(judge_sizes sizes) {
  judge_case low = judge_open_case(sizes, false), high = judge_open_case(sizes, true);
  judge_verdict verdict = judge_try(&low);
  if (verdict == JUDGE_RIGHT) verdict = judge_try(&high);
  if (verdict == JUDGE_RIGHT) verdict = judge_compare(&low);
  if (verdict == JUDGE_RIGHT) verdict = judge_compare(&high);
  judge_close_case(&low);
  judge_close_case(&high);
  return verdict;
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);  // so that the learner's printf is seen before a crash
  for (size_t i = 0; i < judge_case_count; i++) {
    const judge_verdict verdict = judge(judge_cases[i]);
    if (verdict == JUDGE_RIGHT) continue;
    printf("That is case %zu of %zu%s.\n", i + 1, judge_case_count,
           i > 0 ? "; all before it are right" : "");
    return verdict;
  }
  printf("Right on all %zu cases.\n", judge_case_count);
  judge_case largest = judge_open_case(judge_cases[judge_case_count - 1], false);
  judge_race(&largest, argc > 1 ? argv[1] : NULL);
  judge_close_case(&largest);
  return JUDGE_RIGHT;
}
