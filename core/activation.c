// Activation functions on blocks of memory; core/activation_kernel.h has their formulas.
#include "core/activation.h"

#include <inttypes.h>

#include "core/error.h"

#define CVK_TEMPLATE "core/activation_kernel.h"
#include "core/simd/each_isa.h"

void cvk_activate(cvk_isa isa, const cvk_activation_block *block) {
  static void (*const kernels[CVK_ISA_COUNT])(const cvk_activation_block *) = CVK_BY_ISA(activate);
  kernels[isa](block);
}

void cvk_activate_part(const cvk_activator *a, float *first, int64_t rows, int64_t pitch,
                       int64_t columns) {
  const cvk_activation_block *whole = &a->whole;
  cvk_activation_block part = *whole;
  part.in = part.out = first, part.in_pitch = part.out_pitch = pitch;
  part.rows = rows, part.columns = columns;
  if (whole->slopes || whole->addend) {
    const int64_t row = (first - whole->out) / whole->out_pitch;
    const int64_t column = (first - whole->out) % whole->out_pitch;
    if (whole->slopes) part.slopes += column;
    if (whole->addend) part.addend += row * whole->addend_pitch + column;
    if (pitch != whole->out_pitch) part.addend_pitch *= pitch / whole->out_pitch;
  }
  cvk_activate(a->isa, &part);
}

void cvk_activate_rows(const cvk_activator *a, float *const *rows, int count, int64_t columns) {
  for (int first = 0, end; first < count; first = end) {
    const int64_t pitch = first + 1 < count ? rows[first + 1] - rows[first] : 0;
    for (end = first + 1; end < count && rows[end] - rows[end - 1] == pitch;) end++;
    cvk_activate_part(a, rows[first], end - first, pitch, columns);
  }
}

cvk_status cvk_check_activation(int64_t function, double negative_slope) {
  if (function < CVK_NO_ACTIVATION || function > CVK_PRELU)
    return cvk_fail(CVK_INVALID, "activation (%" PRId64 ") is not a cvk_activation", function);
  if (!isfinite((float)negative_slope))
    return cvk_fail(CVK_INVALID, "negative_slope (%g) must be finite", negative_slope);
  return CVK_OK;
}

const char *cvk_activation_name(cvk_activation function) {
  static const char names[][13] = {"identity",     "silu",    "gelu", "gelu_tanh",  "hard_swish",
                                   "hard_sigmoid", "sigmoid", "tanh", "leaky_relu", "prelu"};
  return names[function];
}
