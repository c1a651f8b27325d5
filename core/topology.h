// What Linux's /sys says of each core. `root` is "", or a folder that stands in for /.
#pragma once

#include "core/cpu.h"

// Whether Linux rates some of these cores well above others in a file such as "cpu_capacity".
bool cvk_cores_differ_in(const char *root, const char *file, const int *cores, int count);

// The same for the capacities of the whole chip's.
bool cvk_capacities_differ(const char *root);

// The caches of a core of the fastest kind, with 0 for a size that is not given.
cvk_caches cvk_big_core_caches(const char *root);
