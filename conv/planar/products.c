// The products of planar convolution, for each instruction set.
#include "conv/planar/products.h"

#define CVK_TEMPLATE "conv/planar/products_kernel.h"
#include "core/simd/each_isa.h"

const cvk_planar_kernels *cvk_planar_kernels_for(cvk_isa isa) {
  static const cvk_planar_kernels *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(planar_kernels);
  return kernels[isa];
}
