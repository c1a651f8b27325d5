// Seeded random numbers (SplitMix64), the same on every machine and compiler.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t state;
} rng;

static inline uint64_t random_bits(rng *r) {
  uint64_t z = r->state += 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

// A stream of its own for each name and number, so that skipping one case changes no other.
static inline rng random_branch(rng parent, const char *name, int64_t number) {
  for (const char *c = name; *c; c++) parent.state = random_bits(&parent) + (unsigned char)*c;
  parent.state = random_bits(&parent) + (uint64_t)number;
  return (rng){random_bits(&parent)};
}

// Both ends included.
static inline int64_t random_between(rng *r, int64_t low, int64_t high) {
  return low + (int64_t)(random_bits(r) % (uint64_t)(high - low + 1));
}

static inline bool one_in(rng *r, int64_t n) { return random_between(r, 1, n) == 1; }

// In [0, 1).
static inline float random_unit(rng *r) { return (float)(random_bits(r) >> 40) * 0x1p-24F; }

// From 1 to `most`, with small numbers as likely as large ones: about uniform in the logarithm.
static inline int64_t any_scale(rng *r, int64_t most) {
  const int64_t ceiling = (int64_t)pow((double)most, random_unit(r)) * 2;
  return random_between(r, 1, ceiling < most ? ceiling : most);
}

#define COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))
#define RANDOM_PICK(r, array) ((array)[random_between(r, 0, COUNT_OF(array) - 1)])
