// The arena: one block of memory for all the values between the stages. Two buffers may share a
// place if no stage lies within both their lives. Placing the largest first, each as low as it will
// go, wastes little.
#include "core/error.h"
#include "net/net.h"

CVK_BEGIN_PLANNING

static cvk_buffer *memory_of(cvk_buffer *b) { return b->overwrites ? b->overwrites : b; }

// A stage may write over an input that no later one reads. That saves memory, and also time: the
// lines that it writes are those that it has just brought into the cache.
static bool can_overwrite(const cvk_stage_record *stage, int64_t number, const cvk_buffer *old) {
  const cvk_buffer *out = stage->out.buffer;
  if (old->place != CVK_IN_ARENA || out->place != CVK_IN_ARENA || old->floats != out->floats ||
      old->last_use != number || out->first_use != number || old == out)
    return false;
  for (int i = 0; i < CVK_STAGE_INPUTS; i++)
    if (stage->in[i].buffer == old &&
        !(stage->may_overwrite >> i & 1 && cvk_same_geometry(&stage->in[i], &stage->out)))
      return false;
  return true;
}

static void overwrite_dying_inputs(cvk_net *net) {
  int64_t number = 1;
  for (const cvk_stage_record *stage = net->stages; stage; stage = stage->next, number++)
    for (int i = 0; i < CVK_STAGE_INPUTS; i++) {
      cvk_buffer *old = stage->in[i].buffer, *out = stage->out.buffer;
      if (!old || !can_overwrite(stage, number, old)) continue;
      out->overwrites = memory_of(old), out->overwrites->last_use = out->last_use;
      break;
    }
}

static int64_t end_of(const cvk_buffer *b) {
  return b->at + cvk_round_up(b->floats, CVK_LINE_FLOATS);
}

// `lowest` lists the buffers that have a place, from the bottom up.
static void find_lowest_gap(cvk_buffer *b, cvk_buffer **lowest) {
  b->at = 0;
  for (const cvk_buffer *other = *lowest; other && other->at < end_of(b); other = other->above)
    if (other->first_use <= b->last_use && b->first_use <= other->last_use)
      b->at = cvk_max(b->at, end_of(other));
  while (*lowest && (*lowest)->at < b->at) lowest = &(*lowest)->above;
  b->above = *lowest, *lowest = b;
}

static cvk_buffer *largest_without_a_place(const cvk_net *net) {
  cvk_buffer *largest = NULL;
  for (cvk_buffer *b = net->buffers; b; b = b->next)
    if (b->at < 0 && (!largest || b->floats >= largest->floats)) largest = b;
  return largest;
}

void cvk_fill_arena(cvk_net *net) {
  overwrite_dying_inputs(net);
  for (cvk_buffer *b = net->buffers; b; b = b->next)
    if (b->place == CVK_IN_ARENA && b->last_use && !b->overwrites) b->at = -1;
  for (cvk_buffer *lowest = NULL, *b; (b = largest_without_a_place(net));) {
    find_lowest_gap(b, &lowest);
    if (end_of(b) > CVK_MOST_FLOATS)
      cvk_require(net, cvk_fail(CVK_NO_MEMORY, "the network's values would not fit any memory"));
    net->arena_bytes = cvk_max(net->arena_bytes, end_of(b) * CVK_FLOAT_BYTES);
  }
  for (cvk_buffer *b = net->buffers; b; b = b->next) b->at = memory_of(b)->at;
  for (const cvk_stage_record *stage = net->stages; stage; stage = stage->next)
    net->scratch_bytes = cvk_max(net->scratch_bytes, stage->scratch_bytes);
}

CVK_END_PLANNING
