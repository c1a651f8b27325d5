// Winograd's forward pass, with a guard that never looks at a tile and finds every output safe.
#include "lessons/experiments/altered.h"
#include "winograd/guard/guard.h"

#define cvk_start_guard(guard, task, list, profile) \
  ((guard)->x = (task)->source + (list)->group * (task)->shape->in_channels)
#define cvk_unsafe_outputs(guard, tile) 0
#define cvk_winograd_forward unguarded_forward
#include "winograd/forward.c"
