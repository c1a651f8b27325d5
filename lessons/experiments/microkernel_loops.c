#include "lessons/experiments/microkernel_loops.h"

// Emits no instruction, but the compiler must have the vector in a register, and forgets its value.
#if defined(__x86_64__) && !defined(CVK_EMULATE_AVX512)
#define KEEP(vector) __asm__ volatile("" : "+v"(vector))
#elif defined(__aarch64__)
#define KEEP(vector) __asm__ volatile("" : "+w"(vector))
#else
#define KEEP(vector) __asm__ volatile("" : "+m"(vector))
#endif

// Rows and vectors. They include the library's tiles for 16 registers and for 32.
// clang-format off
#define SHAPES(each)                                     \
  each(1, 1) each(2, 1) each(2, 2) each(3, 2) each(4, 2) \
  each(6, 2) each(8, 2) each(6, 4) each(8, 4) each(12, 4)
// clang-format on

#define CVK_TEMPLATE "lessons/experiments/microkernel_kernel.h"
#include "core/simd/each_isa.h"

const own_loops *own_loops_for(cvk_isa isa) {
  static const own_loops *const by_isa[CVK_ISA_COUNT] = CVK_BY_ISA(loops);
  return by_isa[isa];
}

// The step is in a register, since some cores add a constant in no time at all.
int64_t add_in_turn(int64_t count, int64_t step) {
  int64_t sum = 0;
  for (int64_t left = count / 8; left > 0; left--) {
    CVK_UNROLL
    for (int i = 0; i < 8; i++) {
      sum += step;
      CVK_OPAQUE_PAIR(sum, step);
    }
  }
  return sum;
}
