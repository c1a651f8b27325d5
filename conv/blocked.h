// What the files of blocked convolution share.
#pragma once

#include "core/strategy.h"

void cvk_plan_blocked(const cvk_shape *shape, const cvk_target *target, cvk_schedule *schedule);

extern const cvk_method cvk_blocked_weight_gradient;
