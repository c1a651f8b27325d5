// Saved tensors. A derivative often needs values from the forward call, and saving shares their
// storage instead of copying it. If they change before backward, the gradient would be silently
// wrong, so each is saved with its storage's version. Memory that the user can write to directly
// may change under the same version: that is saved with a checksum as well.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "autograd/graph.h"
#include "autograd/map.h"
#include "autograd/random.h"

struct cvk_saved_tensor {
  int key;
  cvk_tensor *tensor;  // held, without its history: a node may save its own result
  uint64_t checksum;
  cvk_saved_tensor *next;
};

// One-to-one in each argument, so that a change to one word always shows.
static inline uint64_t absorb(uint64_t state, uint64_t word) {
  const uint64_t product = (state ^ word) * UINT64_C(0x9E3779B97F4A7C15);
  return product << 29 | product >> 35;
}

static void checksum_span(cvk_span span, void *args) {
  enum { LANES = 8, STEP = 2 * LANES };  // independent chains hide the latency of the multiply
  uint64_t lanes[LANES] = {0};
  int64_t i = 0;
  for (; i + STEP <= span.count; i += STEP) {
    for (int64_t lane = 0; lane < LANES; lane++) {
      uint64_t pair;
      memcpy(&pair, span.a + i + 2 * lane, sizeof pair);
      lanes[lane] = absorb(lanes[lane], pair);
    }
  }
  uint64_t state = absorb(0, (uint64_t)span.first);
  for (int lane = 0; lane < LANES; lane++) state = absorb(state, lanes[lane]);
  for (; i < span.count; i++) {
    uint32_t bits;
    memcpy(&bits, span.a + i, sizeof bits);
    state = absorb(state, bits);
  }
  _Atomic uint64_t *sums = args;  // a sum, since spans finish in any order
  atomic_fetch_add_explicit(sums, cvk_random_bits(&state), memory_order_relaxed);
}

static uint64_t checksum(const cvk_tensor *tensor) {
  _Atomic uint64_t sum = 0;
  if (tensor->storage->exposed) cvk_map(checksum_span, (void *)&sum, NULL, tensor, NULL);
  return sum;
}

static const cvk_saved_tensor *find_saved(const cvk_node *node, int key) {
  const cvk_saved_tensor *saved = node->saved;
  while (saved && saved->key != key) saved = saved->next;
  return saved;
}

cvk_status cvk_save(cvk_node *node, int key, const cvk_tensor *tensor) {
  if (!node) return CVK_INVALID;
  cvk_context *context = node->context;
  if (cvk_context_of(tensor) != context) {
    cvk_reject(context, "%s: cvk_save needs a tensor of this context", node->op.name);
  } else if (find_saved(node, key)) {
    cvk_reject(context, "%s: a tensor is already saved under the key %d", node->op.name, key);
  }
  if (cvk_failed(context) || !node->recorded) return context->status;

  cvk_tensor *held = cvk_hold(tensor);
  cvk_saved_tensor *saved = held ? cvk_record_alloc(context, 1, sizeof *saved) : NULL;
  if (!saved) {
    cvk_drop(held);
    return context->status;
  }
  held->valid_version = held->storage->version;
  *saved = (cvk_saved_tensor){key, held, checksum(held), node->saved};
  node->saved = saved;
  return CVK_OK;
}

cvk_tensor *cvk_saved(const cvk_node *node, int key) {
  if (!node) return NULL;
  const cvk_saved_tensor *saved = find_saved(node, key);
  if (saved) return cvk_detach(saved->tensor);
  return cvk_reject(node->context, "%s: nothing is saved under the key %d", node->op.name, key);
}

bool cvk_check_saved(const cvk_node *node) {
  for (const cvk_saved_tensor *saved = node->saved; saved; saved = saved->next) {
    if (cvk_is_stale(saved->tensor) || checksum(saved->tensor) != saved->checksum) {
      cvk_reject(node->context,
                 "cvk_backward: a tensor of sizes %s that %s saved was changed in place; "
                 "change it after backward, or give the op a clone",
                 cvk_dims_show(saved->tensor->sizes).text, node->op.name);
      return false;
    }
  }
  return true;
}

void cvk_free_saved(cvk_node *node) {
  while (node->saved) {
    cvk_saved_tensor *saved = node->saved;
    node->saved = saved->next;
    cvk_drop(saved->tensor);
    free(saved);
  }
}
