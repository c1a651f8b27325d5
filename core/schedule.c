// Rules that several methods share as they make their schedules.
#include "core/schedule.h"

CVK_BEGIN_PLANNING

int64_t cvk_fit_k_splits(const cvk_target *target, int64_t wanted, int64_t blocks, int64_t bytes) {
  enum {
    LONGEST_CHAIN = CVK_LONGEST_CHAIN / 2,  // of partial sums, which have erred already
    COPY_BYTES = 16 << 20,  // a quarter of a thread's workspace; copies of dbias may take as much
  };
  const int64_t accurate = wanted * cvk_ceil_div(blocks, wanted * LONGEST_CHAIN);
  const int64_t room = 1 + (int64_t)COPY_BYTES * target->threads / bytes;
  return cvk_clamp(cvk_min(accurate, room), 1, cvk_max(1, blocks));
}

// Too few tasks leave threads idle in the last round, so splits fill it. More are added while the
// wait that they save outweighs their copies.
int64_t cvk_choose_k_splits(const cvk_target *target, const cvk_schedule *schedule, int64_t blocks,
                            int64_t bytes) {
  const double least_filled = 0.875;         // of the threads' time, in all rounds together; fitted
  const double copy_cycles = (double)bytes;  // one a byte, to clear it, reorder it and add it
  const int64_t tasks = schedule->work.tasks;
  int64_t splits = cvk_ceil_div(target->threads, tasks);
  while (cvk_filled_fraction(tasks * splits, target->threads) < least_filled) splits++;
  for (; tasks * splits < cvk_tasks_wanted(target); splits *= 2) {
    const double cycles = schedule->cost.cycles + (double)splits * copy_cycles;
    if (cvk_parallel_cycles(target, 2 * tasks * splits, cycles + (double)splits * copy_cycles) >
        cvk_parallel_cycles(target, tasks * splits, cycles))
      break;
  }
  return cvk_fit_k_splits(target, splits, blocks, bytes);
}

// In a network, a layer finds its input in cache, where the layer before left it, but its weights
// in memory.
double cvk_cycles_with_memory(const cvk_target *target, double arithmetic, const cvk_shape *shape,
                              const cvk_schedule *s) {
  const int64_t weights = s->work.packed_bytes > 0 ? s->work.packed_bytes : cvk_weight_bytes(shape);
  const double cached = cvk_in_bytes(shape) + cvk_out_bytes(shape) + s->cost.reread_bytes;
  return cvk_overlapped_cycles(
      arithmetic, cvk_memory_cycles(target, (double)weights) + cvk_l3_cycles(target, cached));
}

double cvk_scattered_group_cycles(const cvk_shape *s) {
  enum { STALL_CYCLES = 16 };  // for each pixel of each group, in x and in y
  if (s->groups == 1) return 0;
  return STALL_CYCLES * (double)s->groups * (double)(cvk_in_pixels(s) + cvk_out_pixels(s));
}

double cvk_real_tap_fraction(const cvk_shape *shape) {
  enum { MOST_SAMPLES = 64 };  // taps; planning must stay quick on a kernel of millions
  double share = 1;
  for (int a = 0; a < CVK_AXES; a++) {
    const cvk_axis *axis = &shape->axes[a];
    const int64_t samples = cvk_min(axis->kernel, MOST_SAMPLES);
    double real = 0;
    for (int64_t i = 0; i < samples; i++) {
      const int64_t start = cvk_reads(axis, 0, i * axis->kernel / samples);
      real += (double)cvk_length(cvk_inside(start, axis->stride, axis->output, axis->input));
    }
    share *= real / (double)(samples * axis->output);
  }
  return share;
}

CVK_END_PLANNING
