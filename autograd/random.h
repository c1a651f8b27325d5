// Seeded random numbers: SplitMix64 (Steele, Lea and Flood), and the Box-Muller transform.
#pragma once

#include <math.h>
#include <stdint.h>

static inline uint64_t cvk_random_bits(uint64_t *state) {
  uint64_t z = *state += UINT64_C(0x9E3779B97F4A7C15);
  z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
  return z ^ (z >> 31);
}

// In (0, 1].
static inline double cvk_random_uniform(uint64_t *state) {
  return (double)((cvk_random_bits(state) >> 11) + 1) * 0x1p-53;
}

static inline double cvk_random_normal(uint64_t *state) {
  const double two_pi = 6.283185307179586;
  const double radius = sqrt(-2 * log(cvk_random_uniform(state)));
  return radius * cos(two_pi * cvk_random_uniform(state));
}
