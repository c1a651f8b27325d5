// The CPU that we run on: its instruction sets, its caches and its cores.
#include "core/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/system.h"
#include "core/topology.h"

static const char *const isa_labels[CVK_ISA_COUNT] = {"portable", "neon", "avx2", "avx512"};

const char *cvk_isa_label(cvk_isa isa) { return isa_labels[isa]; }

static bool isa_is_available(cvk_isa isa) {
#ifdef __x86_64__
  __builtin_cpu_init();  // we may be called from a constructor that runs before the compiler's
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (isa == CVK_AVX2) return avx2;
#ifdef CVK_EMULATE_AVX512
  if (isa == CVK_AVX512) return avx2;
#else
  if (isa == CVK_AVX512) return avx2 && __builtin_cpu_supports("avx512f");
#endif
#elif defined(__aarch64__)
  if (isa == CVK_NEON) return true;
#endif
  return isa == CVK_PORTABLE;
}

static cvk_isa nth_best_isa(size_t index) {
  for (int isa = CVK_ISA_COUNT - 1; isa >= 0; isa--)
    if (isa_is_available((cvk_isa)isa) && index-- == 0) return (cvk_isa)isa;
  return CVK_ISA_COUNT;
}

const char *cvk_isa_name(size_t index) {
  const cvk_isa isa = nth_best_isa(index);
  return isa == CVK_ISA_COUNT ? NULL : isa_labels[isa];
}

cvk_status cvk_isa_select(const char *name, cvk_isa *isa) {
  const char *source = name ? "isa" : "CONVKIT_ISA";
  if (!name) {
    name = getenv("CONVKIT_ISA");
    if (!name || !*name) {
      *isa = nth_best_isa(0);
      return CVK_OK;
    }
  }
  for (int i = 0; i < CVK_ISA_COUNT; i++) {
    if (strcmp(name, isa_labels[i]) != 0) continue;
    if (!isa_is_available((cvk_isa)i))
      return cvk_fail(CVK_UNSUPPORTED, "%s (%s) is not available on this CPU, whose best is %s",
                      source, name, cvk_isa_name(0));
    *isa = (cvk_isa)i;
    return CVK_OK;
  }
  return cvk_fail(CVK_INVALID, "%s (%.40s) must be portable, neon, avx2 or avx512", source, name);
}

// What the system says: whether its cores differ, and the caches of the big ones, with 0 for a size
// that it does not know. Neither answer may depend on the core that asks, or plans would.
#ifdef __x86_64__
static bool reports_mixed_cores(void) {
  unsigned a, b, c, d;
  const bool intel_hybrid = __get_cpuid_count(7, 0, &a, &b, &c, &d) && d >> 15 & 1;
  return intel_hybrid || (__get_cpuid_count(0x80000026, 0, &a, &b, &c, &d) && a >> 30 & 1);  // AMD
}

// The server and desktop models of AMD's family 1Ah. Its others are Zen 6, or made for laptops,
// where most have units of half the width.
static bool is_full_zen5(void) {
  unsigned a = 0, unused;
  (void)__get_cpuid(1, &a, &unused, &unused, &unused);
  const unsigned family = (a >> 8 & 15) + (a >> 20 & 255), model = (a >> 4 & 15) | (a >> 12 & 0xf0);
  return __builtin_cpu_is("amd") && family == 0x1a && (model < 0x20 || model >> 4 == 4);
}

static int reported_traits(void) {
  unsigned a = 0, unused;
  (void)__get_cpuid_count(7, 1, &a, &unused, &unused, &unused);
  int traits = a >> 4 & 1 ? CVK_AVX_VNNI : 0;
  if (isa_is_available(CVK_AVX512))
    traits = __builtin_cpu_supports("avx512vnni") ? CVK_AVX512_VNNI : 0;
  if (__builtin_cpu_is("haswell") || __builtin_cpu_is("broadwell") ||
      __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h"))
    traits |= CVK_ONE_INT16_MULTIPLIER;
  if (is_full_zen5()) traits |= CVK_SPARE_ADDERS;
  const bool is_laptop = __builtin_cpu_is("icelake-client") || __builtin_cpu_is("tigerlake");
  if (is_laptop || (__builtin_cpu_is("amd") && !is_full_zen5())) traits |= CVK_HALF_WIDTH_UNITS;
  return traits;
}

static int64_t own_cache_bytes(unsigned level) {
  const unsigned leaves[] = {4, 0x8000001d};  // Intel's and AMD's, with one format
  for (int vendor = 0; vendor < 2; vendor++) {
    unsigned a, b, c, d;
    for (unsigned i = 0; i < 8 && __get_cpuid_count(leaves[vendor], i, &a, &b, &c, &d); i++) {
      const unsigned type = a & 31, none = 0, instructions = 2;
      if (type == none) break;
      if (type == instructions || (a >> 5 & 7) != level) continue;
      const int64_t ways = (b >> 22) + 1, partitions = (b >> 12 & 1023) + 1, line = (b & 4095) + 1;
      return ways * partitions * line * ((int64_t)c + 1);
    }
  }
  return 0;
}

// CPUID describes the core that runs it, so it serves only where all are alike.
static cvk_caches reported_caches(void) {
  if (!reports_mixed_cores())
    return (cvk_caches){own_cache_bytes(1), own_cache_bytes(2), own_cache_bytes(3)};
  const cvk_caches listed = cvk_big_core_caches("");
  const cvk_caches typical = {48 << 10, 1280 << 10, 12 << 20};  // a small Alder Lake's big cores
  return listed.l2 > 0 ? listed : typical;
}
#elif defined(__APPLE__)
static bool reports_mixed_cores(void) { return true; }  // every Apple Arm chip has both kinds

static int64_t sysctl_number(const char *name) {
  int64_t number = 0;  // one of 32 bits fills the low half
  size_t size = sizeof number;
  return sysctlbyname(name, &number, &size, NULL, 0) == 0 ? number : 0;
}

// Level 0 is the fastest kind of core. A cluster of them shares its L2, which is the last cache.
static cvk_caches reported_caches(void) {
  const int64_t shared = sysctl_number("hw.perflevel0.l2cachesize");
  const int64_t sharers = cvk_max(1, sysctl_number("hw.perflevel0.cpusperl2"));
  return (cvk_caches){sysctl_number("hw.perflevel0.l1dcachesize"), shared / sharers, shared};
}
#else
static bool reports_mixed_cores(void) { return cvk_capacities_differ(""); }
static cvk_caches reported_caches(void) { return cvk_big_core_caches(""); }
#endif

// Asking takes many microseconds, so the answer is kept. Threads that race here store the same.
cvk_caches cvk_cpu_caches(void) {
  static _Atomic int64_t l1, l2, l3;
  if (!l3) {
    const cvk_caches reported = reported_caches();
    l1 = reported.l1 > 0 ? reported.l1 : 32 << 10;
    l2 = reported.l2 > 0 ? reported.l2 : 512 << 10;
    l3 = reported.l3 > 0 ? reported.l3 : l2;
  }
  return (cvk_caches){l1, l2, l3};
}

bool cvk_cpu_has_mixed_cores(void) {
  static _Atomic int kinds;  // of core; 0 until asked
  if (!kinds) kinds = reports_mixed_cores() ? 2 : 1;
  return kinds > 1;
}

bool cvk_cpu_has(cvk_trait trait) {
  static _Atomic int traits = -1;  // until asked
#ifdef __x86_64__
  if (traits < 0) traits = reported_traits();
#endif
  return traits >= 0 && (traits & trait) != 0;
}
