// The list of strategies, which the planner, the bench and the tests all walk.
#pragma once

#include "core/strategy.h"

// To add a strategy, define its record in a file of its own, and give the record a line here and
// the file a line in library_sources.txt; docs/contributing.md has an example. A build that defines
// a shorter list, of at least one, leaves the others out.
// clang-format off
#ifndef CVK_STRATEGIES
#define CVK_STRATEGIES(each) \
  each(cvk_naive)            \
  each(cvk_im2col)           \
  each(cvk_blocked)          \
  each(cvk_depthwise)        \
  each(cvk_planar)           \
  each(cvk_winograd_f2)      \
  each(cvk_winograd_f4)      \
  each(cvk_winograd_f6)      \
  each(cvk_winograd_fn)      \
  // the end of the list
#endif
// clang-format on

#define CVK_DECLARE_STRATEGY(record) extern const cvk_strategy record;
CVK_STRATEGIES(CVK_DECLARE_STRATEGY)
