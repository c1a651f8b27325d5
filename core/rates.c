// The rates of the cost model for each kind of core.
#include "core/rates.h"

// Cores with narrower vectors: AVX2 and NEON. Fitted on Zen 3, and from `scratch` on with AVX2 on
// Zen 5.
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

// Cores with two units of 512 bits. Fitted on Zen 5.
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

// Cores that do AVX-512 in two halves, so that all but the arithmetic takes fewer of the model's
// cycles. Fitted on Zen 4; `l3_bytes` and `octets` in whole networks.
static const cvk_rates halved_core = {
    .l3_bytes = 16,
    .memory_bytes = 5.2,
    .ahead_bytes = 16,
    .loads = 2.25,
    .tiles = 1,
    .packing = 0.9,
    .gathering = 1,
    .taps = 1,
    .unrolling = 0.83,
    .transforms = 0.7,
    .octets = 0.55,
    .patches = 0.67,
    .planes = 1,
    .plane_starts = 0.67,
    .scratch = 0.16,
    .sharing = 0.4,
    .sliding = 1,
    .staging = 2.1,
    .maps = 0.88,
    .sorting = 1.8,
};

const cvk_rates *cvk_rates_for(cvk_isa isa) {
  if (isa != CVK_AVX512) return &narrow_core;
  return cvk_cpu_has(CVK_HALF_WIDTH_UNITS) ? &halved_core : &wide_core;
}
