// The caches of chips that mix their cores, from a made-up /sys and, on x86, a made-up CPUID.
#define _GNU_SOURCE
#include "core/system.h"
#include "core/topology.h"
#include "tests/support/harness.h"
#include "tests/support/made_up_root.h"

// In KiB. The second is what Linux says if it has no size.
static const cvk_caches BIG = {48, 2048, 24576}, UNSIZED = {0}, LITTLE = {32, 4096, 0};

static void put_about(int core, const char *name, const char *text) {
  char file[128];
  snprintf(file, sizeof file, "sys/devices/system/cpu/cpu%d/%s", core, name);
  put(file, text);
}

static void put_cache(int core, int index, const char *level, const char *type, int64_t kib) {
  char name[32], size[32];
  snprintf(name, sizeof name, "cache/index%d/level", index);
  put_about(core, name, level);
  snprintf(name, sizeof name, "cache/index%d/type", index);
  put_about(core, name, type);
  snprintf(name, sizeof name, "cache/index%d/size", index);
  snprintf(size, sizeof size, "%dK", (int)kib);
  if (kib > 0) put_about(core, name, size);
}

static void put_cores(int first, int end, cvk_caches kib, const char *capacity, const char *clock) {
  for (int core = first; core < end; core++) {
    put_cache(core, 0, "1", "Instruction", 64);
    put_cache(core, 1, "1", "Data", kib.l1);
    put_cache(core, 2, "2", "Unified", kib.l2);
    if (kib.l3 > 0) put_cache(core, 3, "3", "Unified", kib.l3);
    put_about(core, "cpu_capacity", capacity);
    put_about(core, "cpufreq/cpuinfo_max_freq", clock);
  }
}

static void expect_caches(cvk_caches found, cvk_caches kib) {
  assert_int_equal(found.l1, kib.l1 * 1024);
  assert_int_equal(found.l2, kib.l2 * 1024);
  assert_int_equal(found.l3, kib.l3 * 1024);
}

TEST(on_arm_the_capacity_tells_the_big_cores_whatever_their_clock) {
  put_cores(0, 4, LITTLE, "414", "2400000");
  assert_false(cvk_capacities_differ(root));
  put_cores(4, 6, BIG, "1024", "2200000");
  put_cores(6, 8, LITTLE, "414", "2400000");
  assert_true(cvk_capacities_differ(root));
  expect_caches(cvk_big_core_caches(root), BIG);
}

TEST(among_equal_capacities_the_clock_tells_them) {
  put_cores(0, 2, LITTLE, "1024", "3300000");
  put_cores(2, 4, BIG, "1024", "5100000");
  expect_caches(cvk_big_core_caches(root), BIG);
}

TEST(intel_lists_them) {
  put_cores(0, 2, LITTLE, "1024", "");
  put_cores(30, 32, BIG, "1024", "");
  put("sys/devices/cpu_core/cpus", "30-31");
  expect_caches(cvk_big_core_caches(root), BIG);
}

TEST(cores_that_are_not_rated_are_all_like_the_first) {
  expect_caches(cvk_big_core_caches(root), UNSIZED);
  put_cores(0, 2, UNSIZED, "", "");
  expect_caches(cvk_big_core_caches(root), UNSIZED);
  put_cores(0, 1, LITTLE, "", "");
  expect_caches(cvk_big_core_caches(root), LITTLE);
}

#ifdef __x86_64__
static cvk_caches asking_core;
static bool is_hybrid;

// Leaf 7 has the hybrid bit. Leaf 4 has a cache in each subleaf: here one way of 1 KiB lines.
static int made_up_cpuid(unsigned leaf, unsigned subleaf, unsigned *a, unsigned *b, unsigned *c,
                         unsigned *d) {
  const int64_t kib[] = {asking_core.l1, asking_core.l2, asking_core.l3, 0};
  *a = *b = *c = *d = 0;
  if (leaf == 7) *d = (unsigned)is_hybrid << 15;
  if (leaf == 4 && kib[subleaf] > 0)
    *a = 1 | (subleaf + 1) << 5, *b = 1023, *c = (unsigned)kib[subleaf] - 1;
  return leaf <= 7;
}

#define __get_cpuid_count made_up_cpuid
#define cvk_big_core_caches(real_root) cvk_big_core_caches(root)
#include "core/cpu.c"

static cvk_caches as_seen_from(cvk_caches core) {
  asking_core = core;
  return reported_caches();
}

TEST(cpuid_is_believed_only_where_the_cores_are_alike) {
  is_hybrid = true;
  const cvk_caches without_sys[] = {as_seen_from(LITTLE), as_seen_from(BIG)};
  assert_memory_equal(&without_sys[0], &without_sys[1], sizeof(cvk_caches));

  put_cores(0, 2, BIG, "1024", "");
  put_cores(2, 4, LITTLE, "1024", "");
  put("sys/devices/cpu_core/cpus", "0-1");
  expect_caches(as_seen_from(LITTLE), BIG);
  expect_caches(as_seen_from(BIG), BIG);
  is_hybrid = false;
  expect_caches(as_seen_from(LITTLE), LITTLE);
}
#else
TEST(cpuid_is_believed_only_where_the_cores_are_alike) { skip(); }
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_A_MADE_UP_MACHINE(on_arm_the_capacity_tells_the_big_cores_whatever_their_clock),
      ON_A_MADE_UP_MACHINE(among_equal_capacities_the_clock_tells_them),
      ON_A_MADE_UP_MACHINE(intel_lists_them),
      ON_A_MADE_UP_MACHINE(cores_that_are_not_rated_are_all_like_the_first),
      ON_A_MADE_UP_MACHINE(cpuid_is_believed_only_where_the_cores_are_alike),
  };
  return RUN_TESTS(tests);
}
