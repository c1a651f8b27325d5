// Rules that several strategies share.
#include "core/strategy.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/threads.h"

bool cvk_decline(cvk_reason *needs, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(needs->text, sizeof needs->text, format, arguments);
  va_end(arguments);
  return false;
}

const char *cvk_extents_text(const cvk_shape *shape, size_t field, char text[static 64]) {
  int length = 0;
  for (int a = CVK_AXES - shape->rank; a < CVK_AXES; a++) {
    const int64_t extent = *(const int64_t *)((const char *)&shape->axes[a] + field);
    length +=
        snprintf(text + length, (size_t)(64 - length), "%s%" PRId64, length ? "x" : "", extent);
  }
  return text;
}

int64_t cvk_fit_parts(const cvk_target *target, int64_t wanted, int64_t blocks, int64_t floats) {
  enum {
    LONGEST_CHAIN = CVK_LONGEST_CHAIN / 2,  // of blocks, which have erred already
    COPY_FLOATS = 4 << 20,  // a quarter of a thread's workspace; copies of dbias may take as much
  };
  const int64_t accurate = wanted * cvk_ceil_div(blocks, wanted * LONGEST_CHAIN);
  const int64_t room = 1 + (int64_t)COPY_FLOATS * target->threads / floats;
  return cvk_clamp(cvk_min(accurate, room), 1, cvk_max(1, blocks));
}

// Too few tasks leave threads idle in the last round; parts fill it, to seven eighths at least.
// More are added while the wait that they save outweighs their copies.
int64_t cvk_choose_parts(const cvk_target *target, const cvk_schedule *schedule, int64_t blocks,
                         int64_t floats) {
  const int64_t tasks = schedule->tasks;
  int64_t parts = cvk_ceil_div(target->threads, tasks);
  while (8 * tasks * parts < 7 * cvk_round_up(tasks * parts, target->threads)) parts++;
  const double copy = 4 * (double)floats;
  for (; tasks * parts < cvk_tasks_wanted(target); parts *= 2) {
    const double cycles = schedule->cycles + (double)parts * copy;
    if (cvk_parallel_cycles(target, 2 * tasks * parts, cycles + (double)parts * copy) >
        cvk_parallel_cycles(target, tasks * parts, cycles))
      break;
  }
  return cvk_fit_parts(target, parts, blocks, floats);
}

// They never overlap perfectly.
double cvk_overlapped_cycles(double arithmetic, double fetching) {
  return fmax(arithmetic, fetching) + 0.25 * fmin(arithmetic, fetching);
}

// In a network, a layer finds its input in cache, where the layer before left it, but its weights
// in memory.
double cvk_cycles_with_memory(double arithmetic, const cvk_shape *shape, const cvk_schedule *s) {
  const double weights = (double)cvk_max(s->packed_floats, cvk_weight_count(shape));
  const double cached = cvk_in_floats(shape) + cvk_out_floats(shape) + s->reread_floats;
  const double memory = weights / CVK_MEMORY_FLOATS_PER_CYCLE + cached / CVK_L3_FLOATS_PER_CYCLE;
  return cvk_overlapped_cycles(arithmetic, memory);
}

double cvk_sliver_cycles(const cvk_shape *s) {
  enum { CYCLES = 16 };  // for each pixel of each group, in x and in y
  return s->groups > 1 ? CYCLES * (double)s->groups * (double)(cvk_in_pixels(s) + cvk_out_pixels(s))
                       : 0;
}

// Each addition errs by a random fraction of an ulp of the running sum, so a chain of n errs by
// about sqrt(n) of them. The factor was measured on both one-signed and zero-mean data.
double cvk_sum_error(int64_t terms, int64_t block) {
  return 2e-8 * sqrt((double)(4 + cvk_min(terms, block) + cvk_ceil_div(terms, block)));
}

double cvk_real_tap_share(const cvk_shape *shape) {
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
