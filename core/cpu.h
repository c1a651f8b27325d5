// The CPU that we run on: its instruction sets, its caches and its cores.
#pragma once

#include "convkit.h"

// Worst first, so that the last one available is the default.
typedef enum { CVK_PORTABLE, CVK_NEON, CVK_AVX2, CVK_AVX512, CVK_ISA_COUNT } cvk_isa;

// Sizes in bytes, as the system reports them; modest guesses where it doesn't.
typedef struct {
  int64_t l1, l2;  // data caches of one core
  int64_t l3;      // the last cache, shared; equal to l2 where there is no third level
} cvk_caches;

// Where the cores differ, those of the big ones, whichever core asks.
cvk_caches cvk_cpu_caches(void);

// Whether some cores are built to be slower than others, as a laptop's efficiency cores are.
bool cvk_cpu_has_mixed_cores(void);

// What sets a kind of core apart, beyond its instruction set.
typedef enum {
  CVK_AVX512_VNNI = 1,
  CVK_AVX_VNNI = 2,              // and no AVX-512: held to AVX2, a core that has both uses neither
  CVK_ONE_INT16_MULTIPLIER = 4,  // beside two FMA units, as before Skylake and Zen 3
  CVK_SPARE_ADDERS = 8,          // two of full width beside the FMA units, as measured on Zen 5
  CVK_HALF_WIDTH_UNITS = 16,     // AVX-512 takes two cycles, as on Zen 4 and on laptops
} cvk_trait;

bool cvk_cpu_has(cvk_trait trait);

// Finds the instruction set called `name`. NULL follows $CONVKIT_ISA, then takes the CPU's best.
cvk_status cvk_isa_select(const char *name, cvk_isa *isa);

const char *cvk_isa_label(cvk_isa isa);

// Floats in one vector.
static inline int cvk_isa_lanes(cvk_isa isa) {
  return isa == CVK_AVX512 ? 16 : isa == CVK_AVX2 ? 8 : 4;
}
