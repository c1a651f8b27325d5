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
                                      .patches = 1,
                                      .planes = 1,
                                      .sliding = 1,
                                      .staging = 1,
                                      .maps = 1,
                                      .sorting = 1};

// Cores that multiply 32: those with two units of 512 bits.
static const cvk_rates wide_core = {.l3_bytes = 16,
                                    .memory_bytes = 5.2,
                                    .loads = 1.5,
                                    .tiles = 1,
                                    .packing = 1,
                                    .gathering = 1,
                                    .taps = 1,
                                    .unrolling = 1,
                                    .transforms = 1,
                                    .patches = 1,
                                    .planes = 1,
                                    .sliding = 1,
                                    .staging = 1,
                                    .maps = 1,
                                    .sorting = 1};

const cvk_rates *cvk_rates_for(cvk_isa isa) {
  return isa == CVK_AVX512 && !cvk_cpu_has(CVK_HALF_WIDTH_UNITS) ? &wide_core : &narrow_core;
}
