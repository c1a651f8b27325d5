// The rates of the cost model for each kind of core.
#include "core/rates.h"

// Cores that multiply 16 floats in a cycle or fewer: AVX2, NEON, and AVX-512 in two halves.
static const cvk_rates narrow_core = {.l3_bytes = 16,
                                      .memory_bytes = 5.2,
                                      .loads = 1.5,
                                      .tiles = 1,
                                      .packing = 1,
                                      .gathering = 1,
                                      .taps = 1,
                                      .unrolling = 1,
                                      .transforms = 1,
                                      .octets = 1,
                                      .plane_starts = 1,
                                      .patches = 1,
                                      .scratch = 0.5,
                                      .sharing = 0.5,
                                      .planes = 1,
                                      .sliding = 1,
                                      .staging = 1,
                                      .maps = 1,
                                      .sorting = 1};

// Cores that multiply 32: those with two units of 512 bits.
static const cvk_rates wide_core = {
    .l3_bytes = 8.16,
    .memory_bytes = 5.2,
    .loads = 2.94,
    .tiles = 0.714,
    .packing = 0.364,
    .gathering = 1,
    .taps = 1,
    .unrolling = 1.2,
    .transforms = 2.35,
    .octets = 0.857,
    .patches = 1.63,
    .planes = 1,
    .plane_starts = 2.35,
    .scratch = 0.213,
    .sharing = 0.255,
    .sliding = 1,
    .staging = 1.4,
    .maps = 1,
    .sorting = 1,
};

const cvk_rates *cvk_rates_for(cvk_isa isa) {
  return isa == CVK_AVX512 && !cvk_cpu_has(CVK_HALF_WIDTH_UNITS) ? &wide_core : &narrow_core;
}
