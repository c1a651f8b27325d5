// Small things that the whole library uses: compiler hints and integer arithmetic.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/assert.h"

// A kernel is an inline function of its tile's size. Called with constants, its loops over the
// tile unroll completely and its arrays of sums become registers.
// Debug and sanitizer builds go without, or instrumenting every copy would take minutes.
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define CVK_PLAIN_LOOPS
#endif
#endif
#if defined(CVK_PLAIN_LOOPS) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    !defined(__OPTIMIZE__)
#define CVK_INLINE static inline
#define CVK_UNROLL
#elif defined(__clang__)
#define CVK_INLINE static inline __attribute__((always_inline))
#define CVK_UNROLL _Pragma("clang loop unroll(full)")
#else
#define CVK_INLINE static inline __attribute__((always_inline))
#define CVK_UNROLL _Pragma("GCC unroll 32")
#endif

// A loop over `i` that is written out only if the constant `wanted` holds.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares i
// clang-format off
#define CVK_FOR_UNROLLED_IF(wanted, i, count, statement)                  \
  if (wanted) {                                                           \
    CVK_UNROLL for (int i = 0; i < (count); i++) statement;               \
  } else                                                                  \
    _Pragma("GCC unroll 1") for (int i = 0; i < (count); i++) statement
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

// Emits no instruction, but the compiler forgets how `value` came about. In an unrolled loop this
// keeps it from precomputing every step's addresses, for which there are too few registers.
#define CVK_OPAQUE(value) __asm__ volatile("" : "+r"(value))
#define CVK_OPAQUE_PAIR(one, other) __asm__ volatile("" : "+r"(one), "+r"(other))
// Likewise, it must leave `object` in memory, and not spread it over registers that it lacks.
#define CVK_IN_MEMORY(object) __asm__ volatile("" : : "r"(&(object)) : "memory")

// What lies between these runs once for a plan or a network, so it is compiled to be small.
#ifdef __clang__
#define CVK_BEGIN_PLANNING \
  _Pragma("clang attribute push(__attribute__((minsize)), apply_to = function)")
#define CVK_END_PLANNING _Pragma("clang attribute pop")
#else
#define CVK_BEGIN_PLANNING
#define CVK_END_PLANNING
#endif

// The kind of format string to check for. To MinGW's gcc, printf means Microsoft's, without %zu.
#ifdef __clang__
#define CVK_PRINTF printf
#else
#define CVK_PRINTF gnu_printf
#endif

enum { CVK_LINE_BYTES = 64, CVK_LINE_FLOATS = 16 };  // a cache line, and the widest vector

#define CVK_FLOAT_BYTES ((int64_t)sizeof(float))  // signed, like every size here

// No tensor, and no distance within one, may span more floats. That is beyond any memory, and
// leaves room for the strategies to round up, pad and count in bytes.
#define CVK_MOST_FLOATS ((int64_t)(PTRDIFF_MAX >> (sizeof(ptrdiff_t) > 4 ? 13 : 3)))

// Starts a line on its way into the L2 cache. Any address will do, since a prefetch cannot fault.
CVK_INLINE void cvk_prefetch_line(uintptr_t address) {
  __builtin_prefetch((const void *)address, 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

// The address of base[offset], which unlike a pointer may lie outside the array.
CVK_INLINE uintptr_t cvk_address_of(const float *base, int64_t offset) {
  return (uintptr_t)base + (uintptr_t)offset * sizeof(float);
}

// Prefetches `count` floats from base[offset] on.
CVK_INLINE void cvk_prefetch_floats(const float *base, int64_t offset, int64_t count) {
  CVK_UNROLL
  for (int64_t i = 0; i < count; i += CVK_LINE_FLOATS)
    cvk_prefetch_line(cvk_address_of(base, offset + i));
}

// Starts a line on its way into L1, for what is needed within a few hundred cycles.
CVK_INLINE void cvk_prefetch_near(uintptr_t address) {
  __builtin_prefetch((const void *)address, 0, 3);  // NOLINT(performance-no-int-to-ptr)
}

static inline int64_t cvk_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cvk_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t cvk_clamp(int64_t value, int64_t low, int64_t high) {
  return cvk_min(cvk_max(value, low), high);
}

// For a >= 0 and b > 0.
static inline int64_t cvk_ceil_div(int64_t a, int64_t b) {
  if (b <= 0) __builtin_unreachable();
  return (a + b - 1) / b;
}
static inline int64_t cvk_round_up(int64_t a, int64_t b) { return cvk_ceil_div(a, b) * b; }

// For a > 0 and b > 0.
static inline int64_t cvk_gcd(int64_t a, int64_t b) {
  if (a <= 0 || b <= 0) __builtin_unreachable();
  while (b != 0) {
    const int64_t rest = a % b;
    a = b, b = rest;
  }
  return a;
}

// The integers from `begin` up to, but without, `end`.
typedef struct {
  int64_t begin, end;
} cvk_range;

static inline int64_t cvk_length(cvk_range range) { return range.end - range.begin; }

static inline cvk_range cvk_overlap(cvk_range a, cvk_range b) {
  const int64_t begin = cvk_max(a.begin, b.begin);
  return (cvk_range){begin, cvk_max(begin, cvk_min(a.end, b.end))};
}

// The block of `size` things from `first` on, or of as many as come before `end`.
static inline cvk_range cvk_block_at(int64_t first, int64_t size, int64_t end) {
  return (cvk_range){first, cvk_min(first + size, end)};
}

// Block `index` of `total` things cut into blocks of `size`. The last may be short.
static inline cvk_range cvk_block(int64_t total, int64_t size, int64_t index) {
  return cvk_block_at(index * size, size, total);
}

// Share `index` of `total` things dealt into `shares` whose sizes differ by one at most.
static inline cvk_range cvk_share(int64_t total, int64_t shares, int64_t index) {
  const int64_t size = total / shares, extra = total % shares;
  const int64_t begin = index * size + cvk_min(index, extra);
  return (cvk_range){begin, begin + size + (index < extra)};
}

// The same, dealt in whole units; the last unit may be short.
static inline cvk_range cvk_share_in_units(int64_t total, int64_t unit, int64_t shares,
                                           int64_t index) {
  const cvk_range units = cvk_share(cvk_ceil_div(total, unit), shares, index);
  return (cvk_range){units.begin * unit, cvk_min(total, units.end * unit)};
}

// A block size, a multiple of `unit`, that cuts `total` into as few blocks as `limit` would, but
// evenly: 260 with a limit of 256 gives 130, and not 256 and a remnant of 4.
static inline int64_t cvk_even_block(int64_t total, int64_t limit, int64_t unit) {
  const int64_t units = cvk_max(1, cvk_ceil_div(total, unit));
  return cvk_ceil_div(units, cvk_ceil_div(units, cvk_max(1, limit / unit))) * unit;
}

// Rows cut into as few tiles as a limit on their height allows, and evenly, since a short tile is
// slow: 49 with a limit of 6 gives 9 tiles of 5 rows, of which the first 4 are one row taller.
typedef struct {
  int64_t count, height, taller;
} cvk_even_tiles;

static inline cvk_even_tiles cvk_cut_evenly(int64_t rows, int64_t limit) {
  const int64_t count = cvk_ceil_div(rows, limit);
  return (cvk_even_tiles){count, rows / count, rows % count};
}
static inline int cvk_height_of(cvk_even_tiles tiles, int64_t index) {
  return (int)(tiles.height + (index < tiles.taller));
}

// The height of the first of those, without a division where the rows are many.
static inline int cvk_first_height(int64_t rows, int64_t limit) {
  return (int)(rows > limit * limit ? limit : cvk_height_of(cvk_cut_evenly(rows, limit), 0));
}

// The i in [0, count) for which start + i * step lies in [0, size). It answers the one question
// that padding asks: which taps, or which outputs, read real input?
static inline cvk_range cvk_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
  cvk_range range = {0, count};
  if (start < 0) range.begin = cvk_min(count, cvk_ceil_div(-start, step));
  if (start + (count - 1) * step >= size)
    range.end = start < size ? cvk_ceil_div(size - start, step) : 0;
  range.end = cvk_max(range.begin, range.end);
  return range;
}
