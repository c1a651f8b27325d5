// The arena: one block of memory for all the values between the stages. It is cut into slots, and
// buffers share a slot if no stage lies within two of their lives. The largest choose first.
//
// Each buffer lies in the middle of its slot. The first half of the threads work on the first half
// of any value, so they then keep to the same memory throughout. Where the two halves share no
// cache, writing a line that the other has used takes several times as long.
#include "conv/plan.h"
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

static int64_t room_for(const cvk_buffer *b) {
  return cvk_round_up(b->floats, (int64_t)2 * CVK_LINE_FLOATS);
}

static bool is_free_for(const cvk_buffer *slot, const cvk_buffer *b) {
  for (const cvk_buffer *other = slot; other; other = other->next_in_slot)
    if (other->first_use <= b->last_use && b->first_use <= other->last_use) return false;
  return true;
}

// A slot is known by its first and largest buffer.
static void take_a_slot(cvk_net *net, cvk_buffer *b, cvk_buffer **slot) {
  while (*slot && !is_free_for(*slot, b)) slot = &(*slot)->next_slot;
  if (*slot) {
    b->at = (*slot)->at + (room_for(*slot) - room_for(b)) / 2;
    b->next_in_slot = (*slot)->next_in_slot, (*slot)->next_in_slot = b;
    return;
  }
  *slot = b, b->at = net->arena_bytes / CVK_FLOAT_BYTES;
  if (b->at + b->floats > CVK_MOST_FLOATS)
    cvk_require(net, cvk_fail(CVK_NO_MEMORY, "the network's values would not fit any memory"));
  net->arena_bytes += room_for(b) * CVK_FLOAT_BYTES;
}

static cvk_buffer *largest_without_a_place(const cvk_net *net) {
  cvk_buffer *largest = NULL;
  for (cvk_buffer *b = net->buffers; b; b = b->next)
    if (b->at < 0 && (!largest || b->floats >= largest->floats)) largest = b;
  return largest;
}

// For the same reason, a thread's scratch memory lies in the same place in every plan.
static void share_scratch(cvk_net *net) {
  int64_t most = 0;
  for (const cvk_stage_record *s = net->stages; s; s = s->next)
    if (s->plan) most = cvk_max(most, s->plan->work.scratch_bytes);
  for (const cvk_stage_record *s = net->stages; s; s = s->next) {
    if (s->plan) s->plan->work.scratch_bytes = most;
    net->scratch_bytes =
        cvk_max(net->scratch_bytes, s->scratch_bytes + (int64_t)cvk_plan_workspace_size(s->plan));
  }
}

void cvk_fill_arena(cvk_net *net) {
  overwrite_dying_inputs(net);
  for (cvk_buffer *b = net->buffers; b; b = b->next)
    if (b->place == CVK_IN_ARENA && b->last_use && !b->overwrites) b->at = -1;
  for (cvk_buffer *slots = NULL, *b; (b = largest_without_a_place(net));)
    take_a_slot(net, b, &slots);
  for (cvk_buffer *b = net->buffers; b; b = b->next) b->at = memory_of(b)->at;
  share_scratch(net);
}

CVK_END_PLANNING
