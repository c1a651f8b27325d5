// Rules that several strategies share.
#include "core/strategy.h"

#include <inttypes.h>
#include <stdio.h>

const char *cvk_extents_text(const cvk_shape *shape, size_t field, char text[static 64]) {
  int length = 0;
  for (int a = CVK_AXES - shape->rank; a < CVK_AXES; a++) {
    const int64_t extent = *(const int64_t *)((const char *)&shape->axes[a] + field);
    length +=
        snprintf(text + length, (size_t)(64 - length), "%s%" PRId64, length ? "x" : "", extent);
  }
  return text;
}

int64_t cvk_choose_parts(const cvk_target *target, int64_t tasks, int64_t blocks, int64_t floats) {
  enum {
    LONGEST_CHAIN = 4096,   // additions of one-signed floats that err by about 1e-6
    COPY_FLOATS = 8 << 20,  // half of the workspace that a thread may have
  };
  int64_t parts = 1;
  // Too few tasks leave threads idle in the last round; parts fill it.
  while (parts < target->threads &&
         8 * tasks * parts < 7 * cvk_round_up(tasks * parts, target->threads))
    parts++;
  parts *= cvk_ceil_div(blocks, parts * LONGEST_CHAIN);
  const int64_t room = 1 + (int64_t)COPY_FLOATS * target->threads / cvk_max(1, floats);
  return cvk_clamp(cvk_min(parts, room), 1, cvk_max(1, blocks));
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
