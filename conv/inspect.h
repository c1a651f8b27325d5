// What the bench and the tests may ask a plan, beyond the public interface.
#pragma once

#include "convkit.h"
#include "core/cost.h"

cvk_cost cvk_plan_cost(const cvk_plan *plan);
