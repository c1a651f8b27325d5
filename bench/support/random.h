// Random numbers as a function of an index, so that any thread can make any element.
#pragma once

#include <stdint.h>

// The SplitMix64 generator's output for a step.
static inline uint64_t random_bits(uint64_t stream, uint64_t index) {
  uint64_t bits = ((stream << 48) + index + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

// Uniform from -1 to 1.
static inline float random_float(uint64_t stream, uint64_t index) {
  return (float)((double)(random_bits(stream, index) >> 11) * 0x1p-52 - 1);
}
