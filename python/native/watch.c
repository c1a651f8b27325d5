// Whether many small pieces of memory are still as they were. python/convkit/torch/_watch.py says
// what for.
#include "python/native/native.h"

bool cvk_python_unchanged(const watched_span *spans, int64_t count, const uint64_t *words) {
  for (const watched_span *span = spans; span < spans + count; span++)
    for (int64_t i = 0; i < span->words; i++)
      if (span->start[i] != *words++) return false;
  return true;
}
