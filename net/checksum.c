// A checksum at the speed of memory. Four lanes take 8 bytes each in turn, so that their
// multiplications overlap. Every stir can be undone, so a change to one word always shows.
#include <string.h>

#include "convkit.h"
#include "core/base.h"

static uint64_t stirred(uint64_t state, uint64_t word) {
  const uint64_t odd = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio
  state = (state ^ word) * odd;             // carries each bit upwards,
  return (state ^ state >> 32) * odd;       // and this downwards too
}

uint64_t cvk_checksum(const void *data, size_t bytes) {
  enum { LANE_COUNT = 4 };
  uint64_t lanes[LANE_COUNT] = {1, 2, 3, 4}, words[LANE_COUNT], sum = bytes;
  for (size_t at = 0; data && at < bytes; at += sizeof words) {
    if (bytes - at >= sizeof words)
      memcpy(words, (const char *)data + at, sizeof words);
    else
      memcpy(memset(words, 0, sizeof words), (const char *)data + at, bytes - at);
    CVK_UNROLL
    for (int i = 0; i < LANE_COUNT; i++) lanes[i] = stirred(lanes[i], words[i]);
  }
  for (int i = 0; i < LANE_COUNT; i++) sum = stirred(sum, lanes[i]);
  return sum;
}
