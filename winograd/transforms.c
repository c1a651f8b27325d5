// The transforms of Winograd convolution, from their points.
//
// Convolution is the transpose of multiplying two polynomials, and polynomials are multiplied by
// evaluating both at enough points, multiplying the values, and interpolating. So A and G evaluate,
// At and Gt are their transposes, and Bt is the transpose of Lagrange interpolation.
//
// The points are 0, infinity, and pairs +p and -p. A pair shares its even and its odd terms, which
// halves the work. Points close to 1 in size keep the powers, and with them the rounding, small.
#include "winograd/transforms.h"

// The errors were measured against fp64. winograd/transform_kernel.h has a line for each form.
const cvk_line_form cvk_line_forms[CVK_LINE_FORMS] = {
    {4, 2, 1.3}, {4, 3, 1.3}, {6, 2, 2.6}, {6, 3, 2.2},
    {6, 5, 2.7}, {8, 3, 4.7}, {8, 4, 4.9}, {8, 5, 4.9},
};

enum { MOST_PAIRS = (CVK_MOST_POINTS - 2) / 2 };

// The positive point of pair `j`. The planes are ordered 0, +p0, -p0, +p1, -p1, ..., infinity.
CVK_INLINE double winograd_point(int points, int j) {
  if (points == 4) return 1;
  if (points == 6) return j == 0 ? 0.625 : 1.5;
  return j == 0 ? 0.5 : j == 1 ? 1 : 2;
}

// These are all constants by the time that the kernels are compiled.
CVK_INLINE double point_power(int points, int j, int exponent) {
  double power = 1;
  CVK_UNROLL
  for (int i = 0; i < CVK_MOST_POINTS; i++)
    if (i < exponent) power *= winograd_point(points, j);
  return power;
}

// The coefficient of z^i in the product of (z - p^2) over all pairs but `except`, which may be -1.
CVK_INLINE double pair_product_coefficient(int points, int except, int i) {
  double c[MOST_PAIRS + 1] = {1};
  CVK_UNROLL
  for (int j = 0; j < MOST_PAIRS; j++) {
    if (j >= (points - 2) / 2 || j == except) continue;
    CVK_UNROLL
    for (int k = MOST_PAIRS; k >= 0; k--)
      c[k] = (k > 0 ? c[k - 1] : 0) - point_power(points, j, 2) * c[k];
  }
  return c[i];
}

// One over the product of the distances from a point to the others: the divisor of Lagrange's
// formula, which G takes on so that Bt needs none. `j` is a pair, or -1 for the point 0.
CVK_INLINE double lagrange_scale(int points, int j) {
  const double square = j < 0 ? 0 : point_power(points, j, 2);
  double product = j < 0 ? 1 : 2 * square;
  CVK_UNROLL
  for (int k = 0; k < MOST_PAIRS; k++)
    if (k < (points - 2) / 2 && k != j) product *= square - point_power(points, k, 2);
  return 1 / product;
}

// The length of a transform's side that is not the points.
CVK_INLINE int patch_side(cvk_transform transform, int points, int taps) {
  if (transform == CVK_TRANSFORM_X) return points;
  return transform == CVK_TRANSFORM_W || transform == CVK_TRANSFORM_DW ? taps : points - taps + 1;
}

const float cvk_zero_pixel[CVK_MOST_TRANSFORM_CHANNELS] = {0};

#define CVK_TEMPLATE "winograd/transform_kernel.h"
#include "core/simd/each_isa.h"

cvk_transform_kernel *cvk_transform_kernel_for(cvk_isa isa) {
  static cvk_transform_kernel *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(transform_tile);
  return kernels[isa];
}

// It transforms the identity matrix.
cvk_line_matrix cvk_transform_matrix(cvk_transform transform, cvk_tile_size size, cvk_isa isa) {
  static const float identity[CVK_MOST_POINTS][CVK_LINE_FLOATS] = {
      {[0] = 1}, {[1] = 1}, {[2] = 1}, {[3] = 1}, {[4] = 1}, {[5] = 1}, {[6] = 1}, {[7] = 1}};
  cvk_line_matrix matrix;
  const cvk_tile_transform t = {.transform = transform,
                                .size = {size.points, size.taps, 1},
                                .channels = CVK_LINE_FLOATS,
                                .patch = {0, 0, 1, {0, 1}, {0, CVK_MOST_POINTS}},
                                .planes = {(float *)matrix.at, CVK_LINE_FLOATS, 0, 0},
                                .in = (const float *)identity,
                                .pitch = CVK_LINE_FLOATS};
  cvk_transform_kernel_for(isa)(&t);
  return matrix;
}

// The vector operations of one tile, counted from winograd/transform_kernel.h.
static double transform_operations(cvk_transform transform, cvk_tile_size size) {
  const int pairs = (size.points - 2) / 2, side = patch_side(transform, size.points, size.taps);
  const int line = transform == CVK_TRANSFORM_X ? 2 * pairs * (pairs + 1) : pairs * (side + 1);
  return line * (size.dimensions == 2 ? side + size.points : 1);
}

// Most of the operations are FMAs.
double cvk_transform_flops(cvk_transform transform, cvk_tile_size size) {
  return 2 * transform_operations(transform, size);
}

// Each point's value also passes through L2, and 64 streams are more than the hardware follows.
double cvk_transform_cycles(cvk_transform transform, cvk_tile_size size) {
  const double planes = size.dimensions == 2 ? size.points * size.points : size.points;
  return transform_operations(transform, size) / 2 + (size.points == 8 ? 3.5 : 2.5) * planes;
}

// It finds the patch's pixels, and copies a last, partial vector of each.
double cvk_patch_cycles(cvk_tile_size size, bool has_partial_vector) {
  const double pixels = size.dimensions == 2 ? size.points * size.points : size.points;
  return 90 + (has_partial_vector ? 6 : 2) * pixels;
}

double cvk_error_growth(cvk_tile_size size) {
  const cvk_line_form *form = cvk_line_forms;
  while (form->points != size.points || form->taps != size.taps) form++;
  return size.dimensions == 2 ? form->error_growth * form->error_growth : form->error_growth;
}
