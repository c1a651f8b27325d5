// What a host program may lend the library: an allocator that keeps books, and a parallel loop.
#pragma once

#include <stdlib.h>

#include "tests/support/harness.h"

typedef struct {
  long requests, live;
  long doomed;  // the request that fails, counting from 1; or 0
  size_t live_bytes;
} ledger;

// A block follows its size, one byte off, since an allocator need not align.
enum { LEDGER_ENTRY_BYTES = sizeof(size_t) + 1 };

static inline void *lend(void *user, size_t bytes) {
  ledger *books = user;
  if (++books->requests == books->doomed) return NULL;
  books->live++, books->live_bytes += bytes;
  size_t *entry = malloc(LEDGER_ENTRY_BYTES + bytes);
  assert_non_null(entry);
  *entry = bytes;
  return (char *)entry + LEDGER_ENTRY_BYTES;
}

static inline void take_back(void *user, void *memory) {
  ledger *books = user;
  size_t *entry = (size_t *)((char *)memory - LEDGER_ENTRY_BYTES);
  books->live--, books->live_bytes -= *entry;
  free(entry);
}

static inline void use_ledger(cvk_options *options, ledger *books) {
  options->allocate = lend, options->release = take_back, options->allocator_user = books;
}

// A loop on which hundreds of workers cost nothing.
static inline void run_backwards(void *user, int64_t count, cvk_work *work, void *context) {
  (void)user;
  while (count-- > 0) work(context, count);
}
