// The vector type and operations in which every kernel is written, once.
//
// A file of kernels is a template: core/simd/each_isa.h includes it once per instruction set, with
// ISA(name) standing for name_avx2, name_neon and so on. The names below follow it to the
// definitions in that set's header, such as core/simd/avx2.h.
#pragma once

#include <math.h>
#include <string.h>

#include "core/base.h"
#include "core/cpu.h"
#include "core/epilogue.h"

#if defined(__x86_64__)
#include <immintrin.h>
#ifdef CVK_EMULATE_AVX512  // for testing the AVX-512 kernels on a CPU that lacks it
#define CVK_AVX512_FEATURES "avx2,fma"
#else
#define CVK_AVX512_FEATURES "avx512f,avx2,fma"
#endif
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// On Windows gcc aligns the stack to 16 bytes only, yet keeps wider vectors there with moves that
// fault unless aligned (its bug 54412). These assembler macros swap in the unaligned ones.
#if defined(__x86_64__) && (defined(_WIN32) || defined(__CYGWIN__)) && !defined(__clang__)
// clang-format off
#define CVK_UNALIGN(aligned, unaligned)           \
  __asm__(".ifndef .Lcvk_" #aligned "\n"          \
          ".set .Lcvk_" #aligned ", 1\n"          \
          ".macro " #aligned " operands:vararg\n" \
          #unaligned " \\operands\n"              \
          ".endm\n"                               \
          ".endif")
// clang-format on
CVK_UNALIGN(vmovaps, vmovups);
CVK_UNALIGN(vmovapd, vmovupd);
CVK_UNALIGN(vmovdqa, vmovdqu);
CVK_UNALIGN(vmovdqa32, vmovdqu32);
CVK_UNALIGN(vmovdqa64, vmovdqu64);
#endif

// clang-format off
#define vec             ISA(vec)
#define LANES           ((int64_t)ISA(LANE_COUNT))  // floats in a vec
#define REGISTERS       ISA(REGISTERS)        // vecs that the CPU holds
#define IS_PORTABLE     ISA(IS_PORTABLE)      // a fallback, where code size matters more than speed
#define vec_all         ISA(vec_all)          // (x): x in every lane
#define vec_load        ISA(vec_load)         // (p)
#define vec_store       ISA(vec_store)        // (p, v)
#define vec_load_part   ISA(vec_load_part)    // (p, n): 0 < n < LANES floats, then zeros
#define vec_store_part  ISA(vec_store_part)   // (p, v, n): neither touches memory past those n
#define vec_add         ISA(vec_add)
#define vec_sub         ISA(vec_sub)
#define vec_mul         ISA(vec_mul)
#define vec_abs         ISA(vec_abs)
#define vec_fma         ISA(vec_fma)          // (a, b, c): a * b + c
#define vec_accumulate  ISA(vec_accumulate)   // (sum, a, b): the same, left in the register of sum
#define vec_accumulate_all ISA(vec_accumulate_all)  // (sum, p, b): the same, with *p in every lane of a
#define vec_at_least    ISA(vec_at_least)     // (v, min): NaN stays NaN, as in the next two
#define vec_at_most     ISA(vec_at_most)      // (v, max)
#define vec_clamp       ISA(vec_clamp)        // (v, min, max)
#define vec_shuffle     ISA(vec_shuffle)      // (v, from): lane i is lane from[i] of v
#define vec_transpose   ISA(vec_transpose)    // (v[LANES]): in place, as a square matrix
#define vec_sum_four    ISA(vec_sum_four)     // (v[4], sums[4]): adds up the lanes of each
#define vec_load_some   ISA(vec_load_some)    // as the _part ones, but n may reach LANES or more
#define vec_store_some  ISA(vec_store_some)
#define vec_lanes       ISA(vec_lanes)        // a vec as an array of floats, or of their bits
#define vec_sqrt        ISA(vec_sqrt)
#define vec_divide      ISA(vec_divide)
#define vec_larger      ISA(vec_larger)       // NaN if either is
#define vec_polynomial  ISA(vec_polynomial)   // (x, coefficients, count): the highest power's first
// (x, scale, &whole): with t = scale * x, 2^t is whole * (1 + the result). t is from -127, where
// whole is 0, to 128, where that is infinite.
#define vec_split_exp2  ISA(vec_split_exp2)
#define CVK_LOG2_E      1.44269504F           // exp(x) is 2 to the power of this times x

// Only where the set has 16-bit products.
#define HAS_INT16             ISA(HAS_INT16)              // 1 there, for #if
#define vec_max               ISA(vec_max)
#define vec_low_halves        ISA(vec_low_halves)         // (a, b): the low 16 bits of their lanes, in order
#define vec_add_pair_products ISA(vec_add_pair_products)  // (sum, a, b, vnni): see core/simd/avx2.h

#define HAS_BROADCASTING_FMA ISA(HAS_BROADCASTING_FMA)
#define HAS_PAIRED ISA(HAS_PAIRED)  // 1 where gemm/microkernels/paired.c has a microkernel
// clang-format on

// Compiles what lies between them for more features than the rest of the file. Choosing them here
// and not by compiler flags lets the whole library build as one file with a plain `cc -O2`.
#define CVK_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define CVK_BEGIN_TARGET(features)                                                               \
  CVK_PRAGMA(clang diagnostic push)                                                              \
  CVK_PRAGMA(clang diagnostic ignored "-Wpragma-clang-attribute") /* there may be no function */ \
  CVK_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define CVK_END_TARGET() CVK_PRAGMA(clang attribute pop) CVK_PRAGMA(clang diagnostic pop)
#else
#define CVK_BEGIN_TARGET(features) CVK_PRAGMA(GCC push_options) CVK_PRAGMA(GCC target(features))
#define CVK_END_TARGET() CVK_PRAGMA(GCC pop_options)
#endif

// The initialiser of an array, indexed by cvk_isa, of each instruction set's `name`.
#if defined(__x86_64__)
#define CVK_BY_ISA(name) \
  { [CVK_PORTABLE] = &name##_portable, [CVK_AVX2] = &name##_avx2, [CVK_AVX512] = &name##_avx512 }
#elif defined(__aarch64__)
#define CVK_BY_ISA(name) \
  { [CVK_PORTABLE] = &name##_portable, [CVK_NEON] = &name##_neon }
#else
#define CVK_BY_ISA(name) \
  { [CVK_PORTABLE] = &name##_portable }
#endif
