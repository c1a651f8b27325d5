// Scratch memory is kept from one call to the next, since fresh pages cost a fault each.
//
// Between calls the blocks wait in one list for the whole process, so one limit bounds them however
// many threads there are. A thread has at most one block there. It takes that back if it can, as
// its caches may still hold it, and the block is freed when the thread ends.
#include <pthread.h>

#include "core/memory.h"
#include "python/native/native.h"

// Enough to convert x and y of any layer of ResNet-50 at a batch of 32.
enum { MOST_KEPT_BYTES = 256 << 20 };

// It fills the cache line before the memory that is lent.
typedef struct scratch_block {
  _Alignas(CVK_LINE_BYTES) size_t bytes;
  pthread_t user;  // the last
  struct scratch_block *older;
} scratch_block;

static const cvk_host own_allocator;
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static scratch_block *newest;
static pthread_key_t thread_end;
static bool can_keep;

static void lock_list(void) { (void)pthread_mutex_lock(&list_mutex); }
static void unlock_list(void) { (void)pthread_mutex_unlock(&list_mutex); }

// A small call leaves another thread's large block alone, for that thread would miss it.
static bool suits(const scratch_block *block, size_t bytes, bool own) {
  return block->bytes >= bytes &&
         (own ? pthread_equal(block->user, pthread_self()) : block->bytes / 2 <= bytes);
}

// Takes a block for `bytes` out of the list: this thread's if `own`, and else the newest.
static scratch_block *take_block(size_t bytes, bool own) {
  lock_list();
  scratch_block **link = &newest;
  while (*link && !suits(*link, bytes, own)) link = &(*link)->older;
  scratch_block *block = *link;
  if (block) *link = block->older;
  unlock_list();
  return block;
}

static void free_own_block(void *unused) {
  (void)unused;
  cvk_free(&own_allocator, take_block(0, true));
}

// A fork waits for the lock, or the child could inherit it from a thread that it does not have.
__attribute__((constructor)) static void watch_threads_and_forks(void) {
  can_keep = pthread_key_create(&thread_end, free_own_block) == 0 &&
             pthread_atfork(lock_list, unlock_list, unlock_list) == 0;
}

char *borrow_scratch(size_t bytes) {
  scratch_block *block = take_block(bytes, true);
  if (!block && bytes <= MOST_KEPT_BYTES) {
    free_own_block(NULL);  // it is too small
    block = take_block(bytes, false);
  }
  if (!block) {
    block = cvk_allocate(&own_allocator, sizeof *block + bytes);
    if (!block) return NULL;
    block->bytes = bytes;
  }
  return (char *)(block + 1);
}

// Frees the blocks that have waited longest, until the others are within the limit.
static void trim_list(void) {
  scratch_block **link = &newest;
  for (size_t room = MOST_KEPT_BYTES; *link && (*link)->bytes <= room; link = &(*link)->older)
    room -= (*link)->bytes;
  while (*link) {
    scratch_block *block = *link;
    *link = block->older;
    cvk_free(&own_allocator, block);
  }
}

void give_back_scratch(char *scratch) {
  scratch_block *block = (scratch_block *)scratch - 1;
  // The key's destructor runs only in threads that gave it a value.
  if (!can_keep || block->bytes > MOST_KEPT_BYTES || pthread_setspecific(thread_end, &newest)) {
    cvk_free(&own_allocator, block);
    return;
  }
  block->user = pthread_self();
  lock_list();
  block->older = newest;
  newest = block;
  trim_list();
  unlock_list();
}

size_t cvk_python_scratch_bytes(void) {
  size_t bytes = 0;
  lock_list();
  for (const scratch_block *block = newest; block; block = block->older) bytes += block->bytes;
  unlock_list();
  return bytes;
}
