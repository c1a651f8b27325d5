// The library's only source of memory.
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE  // NOLINT: the C library's switch for madvise
#endif
#include "core/memory.h"

#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { HUGE_PAGE_BYTES = 2 << 20 };

// Large blocks lie on huge pages where the system allows: streaming megabytes of weights through
// 4 KiB pages misses the TLB on each. The address that malloc gave is kept just before the block.
void *cvk_allocate(size_t bytes) {
  if (bytes > PTRDIFF_MAX / 2) return NULL;
  const size_t alignment = bytes >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : CVK_LINE_BYTES;
  const size_t rounded = (bytes + alignment - 1) & ~(alignment - 1);
  char *origin = malloc(rounded + alignment);
  if (!origin) return NULL;
  void **block = (void **)(origin + alignment - (uintptr_t)origin % alignment);
#ifdef MADV_HUGEPAGE
  if (alignment == HUGE_PAGE_BYTES) (void)madvise(block, rounded, MADV_HUGEPAGE);
#endif
  block[-1] = origin;
  return block;
}

void cvk_free(void *memory) {
  if (memory) free(((void **)memory)[-1]);
}
