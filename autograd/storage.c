// A caching allocator. malloc hands large blocks back to the system, and fresh ones cost a page
// fault every 4 KiB: about as long as a fast convolution takes to fill them. A training step asks
// for the same sizes as the last, so released blocks wait here, on a stack per size class.
#include "autograd/storage.h"

#include <inttypes.h>
#include <stdlib.h>

#include "autograd/context.h"

enum {
  LARGE = 4096,    // floats; malloc recycles smaller blocks well enough
  HEADER = 64,     // bytes before the floats: the record, padded to a cache line
  SPARE_LIMIT = 2  // times the peak in use; more means that the old sizes no longer recur
};
_Static_assert(sizeof(cvk_storage) <= HEADER, "the record must fit in front of the floats");

// Four classes per doubling, so that at most a fifth of a block is unused.
static int64_t class_capacity(int size_class) {
  return (int64_t)(LARGE / 4 * (4 + size_class % 4)) << (size_class / 4);
}

static int class_of(int64_t count) {
  int size_class = 0;
  while (class_capacity(size_class) < count) size_class++;
  return size_class;
}

static int64_t bytes_of(const cvk_storage *storage) {
  return storage->capacity * (int64_t)sizeof(float);
}

static cvk_storage *allocate(int64_t capacity) {
  if ((uint64_t)capacity > (SIZE_MAX - HEADER) / sizeof(float)) return NULL;
  const size_t bytes = HEADER + (size_t)capacity * sizeof(float);
  cvk_storage *storage = capacity < LARGE ? malloc(bytes) : aligned_alloc(HEADER, bytes);
  if (!storage) return NULL;
  *storage = (cvk_storage){.data = (float *)storage + HEADER / sizeof(float), .capacity = capacity};
  return storage;
}

static cvk_storage *take_large(cvk_context *context, int size_class) {
  cvk_stats *stats = &context->stats;
  cvk_storage *storage = context->spare[size_class];
  if (storage) {
    context->spare[size_class] = storage->next_spare;
    stats->spare_bytes -= bytes_of(storage);
    return storage;
  }
  if (stats->spare_bytes > SPARE_LIMIT * stats->peak_bytes) cvk_storage_free_spares(context);
  storage = allocate(class_capacity(size_class));
  if (!storage && stats->spare_bytes > 0) {
    cvk_storage_free_spares(context);
    storage = allocate(class_capacity(size_class));
  }
  if (storage) stats->fresh_blocks++;
  return storage;
}

cvk_storage *cvk_storage_create(cvk_context *context, int64_t count) {
  cvk_storage *storage = count < LARGE ? allocate(count) : take_large(context, class_of(count));
  if (!storage) {
    cvk_raise(context, CVK_NO_MEMORY, "no memory for a tensor of %" PRId64 " floats", count);
    return NULL;
  }
  storage->references = 1;
  storage->exposed = false;
  cvk_storage_touch(context, storage);
  cvk_stats *stats = &context->stats;
  stats->bytes += bytes_of(storage);
  if (stats->bytes > stats->peak_bytes) stats->peak_bytes = stats->bytes;
  return storage;
}

cvk_storage *cvk_storage_wrap(cvk_context *context, float *data) {
  cvk_storage *storage = cvk_storage_create(context, 0);
  if (!storage) return NULL;
  if (data) storage->data = data;  // an empty tensor may wrap NULL
  storage->exposed = true;
  return storage;
}

void cvk_storage_release(cvk_context *context, cvk_storage *storage) {
  if (--storage->references > 0) return;
  context->stats.bytes -= bytes_of(storage);
  if (storage->capacity < LARGE) {
    free(storage);
    return;
  }
  cvk_storage **stack = &context->spare[class_of(storage->capacity)];
  storage->next_spare = *stack;
  *stack = storage;
  context->stats.spare_bytes += bytes_of(storage);
}

void cvk_storage_touch(cvk_context *context, cvk_storage *storage) {
  storage->version = ++context->last_version;
}

void cvk_storage_free_spares(cvk_context *context) {
  for (int size_class = 0; size_class < CVK_SIZE_CLASSES; size_class++) {
    while (context->spare[size_class]) {
      cvk_storage *storage = context->spare[size_class];
      context->spare[size_class] = storage->next_spare;
      free(storage);
    }
  }
  context->stats.spare_bytes = 0;
}
