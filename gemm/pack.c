// The packing kernels for each instruction set.
#include "gemm/pack.h"

#include "core/model.h"

#define CVK_TEMPLATE "gemm/pack_kernel.h"
#include "core/simd/each_isa.h"

const cvk_packer *cvk_float_packer(cvk_isa isa) {
  static const cvk_packer *const packers[CVK_ISA_COUNT] = CVK_BY_ISA(packer);
  return packers[isa];
}

double cvk_pack_cycles(const cvk_target *target, double bytes) {
  const double with_the_writes = 1.5;  // which stay in L2, and so cost half as much as the reads
  return target->rates->packing * cvk_l3_cycles(target, with_the_writes * bytes);
}
