// The kernels of Winograd's transforms for each instruction set, and their cost.
#include "winograd/transforms.h"

#include "winograd/matrices.h"

// {points, taps, error_growth}, measured against fp64. winograd/transform_kernel.h lists them too.
const cvk_axis_form cvk_axis_forms[CVK_AXIS_FORMS] = {
    {4, 2, 1.3}, {4, 3, 1.3}, {6, 2, 2.6}, {6, 3, 2.2},
    {6, 5, 2.7}, {8, 3, 4.7}, {8, 4, 4.9}, {8, 5, 4.9},
};

// The side of the patch that a transform reads or writes: a tile's inputs, taps or outputs.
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
cvk_axis_matrix cvk_transform_matrix(cvk_transform transform, cvk_tile_size size, cvk_isa isa) {
  static const float identity[CVK_MOST_POINTS][CVK_LINE_FLOATS] = {
      {[0] = 1}, {[1] = 1}, {[2] = 1}, {[3] = 1}, {[4] = 1}, {[5] = 1}, {[6] = 1}, {[7] = 1}};
  cvk_axis_matrix matrix;
  const cvk_tile_transform t = {
      .transform = transform,
      .size = {size.points, size.taps, .dimensions = 1},
      .channels = CVK_LINE_FLOATS,
      .patch = {.column_step = 1, .rows = {0, 1}, .columns = {0, CVK_MOST_POINTS}},
      .planes = {(float *)matrix.at, .plane_stride = CVK_LINE_FLOATS},
      .in = (const float *)identity,
      .in_pitch = CVK_LINE_FLOATS};
  cvk_transform_kernel_for(isa)(&t);
  return matrix;
}

// The vector operations of one tile, counted from winograd/transform_kernel.h.
static double transform_operations(cvk_transform transform, cvk_tile_size size) {
  const int pairs = (size.points - 2) / 2, side = patch_side(transform, size.points, size.taps);
  const int line = transform == CVK_TRANSFORM_X ? 2 * pairs * (pairs + 1) : pairs * (side + 1);
  return line * (size.dimensions == 2 ? side + size.points : 1);
}

static int plane_count(cvk_tile_size size) {
  return size.dimensions == 2 ? size.points * size.points : size.points;
}

double cvk_transform_cycles(const cvk_target *target, cvk_transform transform, cvk_tile_size size) {
  // Each plane's vector passes through L2, and 64 streams are more than the hardware follows.
  const double plane_cycles = size.points == CVK_MOST_POINTS ? 3.5 * target->rates->octets
                                                             : 2.5 * target->rates->transforms;
  return transform_operations(transform, size) / CVK_FMAS_PER_CYCLE +
         plane_cycles * plane_count(size);
}

// Most of the operations are FMAs, of two FLOPs each.
void cvk_count_transforms(cvk_estimate *cost, const cvk_target *target, cvk_transform transform,
                          cvk_tile_size size, double vectors) {
  cost->transform_flops += 2 * transform_operations(transform, size) * vectors * target->lanes;
  cost->cycles += vectors * cvk_transform_cycles(target, transform, size);
}

double cvk_patch_cycles(const cvk_target *target, cvk_tile_size size, bool has_partial_vector) {
  enum {
    CALL_CYCLES = 90,  // to lay the patch on the tensor, and pick the kernel
    PIXEL_CYCLES = 2,  // to find a pixel
    COPY_CYCLES = 4,   // to copy its last, partial vector
  };
  const int each = PIXEL_CYCLES + (has_partial_vector ? COPY_CYCLES : 0);
  return target->rates->patches * (CALL_CYCLES + each * plane_count(size));
}

double cvk_error_growth(cvk_tile_size size) {
  const cvk_axis_form *form = cvk_axis_forms;
  while (form->points != size.points || form->taps != size.taps) form++;
  return size.dimensions == 2 ? form->error_growth * form->error_growth : form->error_growth;
}
