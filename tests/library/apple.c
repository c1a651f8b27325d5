// The code for Apple's chips, compiled on any system against a made-up sysctl.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/harness.h"

#undef __x86_64__
#undef __APPLE__
#define __APPLE__ 1
#define sysctlbyname made_up_sysctl
#include "core/cpu.c"

// A chip with six big cores to a cluster. A name without a level speaks of the little cores.
int made_up_sysctl(const char *name, void *value, size_t *size, void *new_value, size_t new_size) {
  (void)new_value, (void)new_size;
  static const struct {
    const char *name;
    int32_t value;
  } known[] = {
      {"hw.l1dcachesize", 64 << 10},
      {"hw.l2cachesize", 4 << 20},
      {"hw.perflevel0.l1dcachesize", 128 << 10},
      {"hw.perflevel0.l2cachesize", 16 << 20},
      {"hw.perflevel0.cpusperl2", 6},
  };
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (strcmp(name, known[i].name) != 0) continue;
    memcpy(value, &known[i].value, *size = sizeof known[i].value);
    return 0;
  }
  return -1;
}

TEST(a_core_has_the_big_l1_and_its_share_of_the_big_l2) {
  const cvk_caches caches = cvk_cpu_caches();
  assert_int_equal(caches.l1, 128 << 10);
  assert_int_equal(caches.l2, (16 << 20) / 6);
  assert_int_equal(caches.l3, 16 << 20);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_core_has_the_big_l1_and_its_share_of_the_big_l2),
  };
  unsetenv("CONVKIT_TEST_ISA");  // the made-up chip has none of this machine's sets
  return RUN_TESTS(tests);
}
