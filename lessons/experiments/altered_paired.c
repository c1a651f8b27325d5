// The paired microkernel, which is told that the core has spare adders; and the two files of
// planning that lie between it and `blocked`. Their functions get new names.
#include "lessons/experiments/altered.h"

#define cvk_cpu_has(trait) true
#define cvk_offer_paired offer_paired_anywhere
#include "gemm/microkernels/paired.c"

static cvk_microkernel choose_paired(const cvk_target *target, cvk_product_kind product) {
  cvk_microkernel kernel = cvk_choose_microkernel(target, product);
  if (offer_paired_anywhere(target, product, &kernel)) kernel.multiply_strip = NULL;
  return kernel;
}

#define cvk_choose_microkernel choose_paired
#define cvk_plan_weight_packing plan_paired_packing
#define cvk_pack_weights pack_paired_weights
#define cvk_plan_blocked plan_paired_anywhere
#include "conv/blocked/plan.c"
#include "gemm/lowering/weights.c"
