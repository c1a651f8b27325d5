// The library sizes its blocks by the caches, so another CPU takes other paths through it. The
// linker's --wrap lets $CONVKIT_TEST_CACHES pose as one.
#include "core/cpu.h"
#include "tests/support/harness.h"

cvk_caches __real_cvk_cpu_caches(void);

cvk_caches __wrap_cvk_cpu_caches(void) {
  if (!setting("CACHES")) return __real_cvk_cpu_caches();
  if (selected("CACHES", "small")) return (cvk_caches){16 << 10, 128 << 10, 128 << 10};
  return (cvk_caches){128 << 10, 16 << 20, 1 << 30};
}
