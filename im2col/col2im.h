// The input gradient of the im2col strategy.
#pragma once

#include "core/strategy.h"

extern const cvk_method cvk_col2im;
