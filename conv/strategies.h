// The list of strategies, which the planner, the bench and the tests all walk.
#pragma once

#include "core/strategy.h"

// To add a strategy, define its record in a file of its own and name it here.
#define CVK_STRATEGIES(each) each(cvk_naive)

#define CVK_DECLARE_STRATEGY(record) extern const cvk_strategy record;
CVK_STRATEGIES(CVK_DECLARE_STRATEGY)
