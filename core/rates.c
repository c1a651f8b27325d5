// The rates of the cost model for each kind of core.
#include "core/rates.h"

// Cores that multiply 16 floats in a cycle or fewer: AVX2, NEON, and AVX-512 in two halves. Fitted
// on Zen 3, and from `scratch` on with AVX2 on Zen 5.
static const cvk_rates narrow_core = {
    .l3_bytes = 16,
    .memory_bytes = 5.2,
    .ahead_bytes = 16,
    .loads = 1.5,
    .tiles = 1,
    .packing = 1,
    .gathering = 1,
    .taps = 1,
    .unrolling = 1,
    .transforms = 1,
    .octets = 1,
    .patches = 1,
    .planes = 1,
    .plane_starts = 1,
    .scratch = 0.35,
    .sharing = 0.4,
    .sliding = 1,
    .staging = 1.4,
    .maps = 1.2,
    .sorting = 1.2,
};

// Cores that multiply 32: those with two units of 512 bits. Fitted on Zen 5.
static const cvk_rates wide_core = {
    .l3_bytes = 7,
    .memory_bytes = 6.6,
    .ahead_bytes = 20,
    .loads = 2,
    .tiles = 1.25,
    .packing = 0.85,
    .gathering = 1,
    .taps = 1,
    .unrolling = 1.2,
    .transforms = 0.86,
    .octets = 0.86,
    .patches = 1.16,
    .planes = 1,
    .plane_starts = 2.4,
    .scratch = 0.15,
    .sharing = 0.25,
    .sliding = 1,
    .staging = 1.3,
    .maps = 1.1,
    .sorting = 1,
};

const cvk_rates *cvk_rates_for(cvk_isa isa) {
  return isa == CVK_AVX512 && !cvk_cpu_has(CVK_HALF_WIDTH_UNITS) ? &wide_core : &narrow_core;
}
