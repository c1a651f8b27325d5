// What the files of blocked convolution share.
#pragma once

#include "core/strategy.h"

extern const cvk_method cvk_blocked_weight_gradient;
