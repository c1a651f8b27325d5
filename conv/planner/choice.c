// The strategies of this build, and the names of choices.
#include "conv/planner/choice.h"

#include <string.h>

#include "conv/strategies.h"
#include "core/text.h"

CVK_BEGIN_PLANNING

#define CVK_STRATEGY_ADDRESS(record) &(record),
static const cvk_strategy *const strategies[] = {CVK_STRATEGIES(CVK_STRATEGY_ADDRESS)};
enum { STRATEGY_COUNT = sizeof strategies / sizeof strategies[0] };
_Static_assert(STRATEGY_COUNT <= CVK_MOST_CANDIDATES / (CVK_MOST_VARIANTS + CVK_ARITHMETICS - 1),
               "a decision needs more room");

const cvk_strategy *cvk_strategy_at(size_t index) {
  return index < STRATEGY_COUNT ? strategies[index] : NULL;
}

const char *cvk_strategy_name(size_t index) {
  return index < STRATEGY_COUNT ? strategies[index]->name : NULL;
}

cvk_choice_name cvk_name_choice(cvk_choice choice) {
  const char *variant = choice.strategy->variants[choice.variant];
  cvk_choice_name name;
  cvk_text text = cvk_text_in(name.text, sizeof name.text);
  cvk_append(&text, "%s", choice.strategy->name);
  if (variant) cvk_append(&text, ":%s", variant);
  if (choice.arithmetic != CVK_FP32)
    cvk_append(&text, ":%s", cvk_arithmetics[choice.arithmetic].name);
  return name;
}

bool cvk_next_choice(cvk_choice *choice) {
  const cvk_strategy *strategy = choice->strategy;
  if (choice->arithmetic == CVK_FP32 && choice->variant + 1 < CVK_MOST_VARIANTS &&
      strategy->variants[choice->variant + 1]) {
    choice->variant++;
    return true;
  }
  choice->variant = 0, choice->arithmetic++;
  return strategy->multiplies_matrices && choice->arithmetic < CVK_ARITHMETICS;
}

cvk_choice cvk_find_choice(const char *name) {
  for (size_t i = 0; i < STRATEGY_COUNT; i++) {
    cvk_choice choice = {.strategy = strategies[i]};
    const size_t length = strlen(choice.strategy->name);
    if (strncmp(name, choice.strategy->name, length) == 0 &&
        strcmp(name + length, CVK_FP32_SUFFIX) == 0)
      return choice;
    do
      if (strcmp(name, cvk_name_choice(choice).text) == 0) return choice;
    while (cvk_next_choice(&choice));
  }
  return (cvk_choice){0};
}

CVK_END_PLANNING
