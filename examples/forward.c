#include <convkit.h>
#include <stdio.h>

int main(void) {
  static float x[56][56][64], w[128][3][3][64], y[56][56][128];  // NHWC, OHWI, NHWC
  x[0][0][0] = 2;
  w[0][1][1][0] = 21;

  cvk_conv_desc desc = CVK_CONV_DESC_INIT;
  desc.in_channels = 64;
  desc.out_channels = 128;
  for (int i = 0; i < 2; i++) {
    desc.input[i] = 56;
    desc.kernel[i] = 3;
    desc.pad_before[i] = desc.pad_after[i] = 1;
  }
  desc.clamp_min = 0;  // a fused ReLU

  cvk_plan *plan = NULL;
  cvk_status status = cvk_plan_create(&desc, CVK_FORWARD, NULL, &plan);  // chooses a strategy
  if (status == CVK_OK) status = cvk_plan_set_weights(plan, w, NULL);    // packs them, once
  if (status == CVK_OK) status = cvk_conv_forward(plan, x, y, NULL);     // as often as you like
  if (status == CVK_OK) {
    printf("%s: y[0][0][0] = %.1f\n", cvk_plan_strategy(plan), y[0][0][0]);  // 42.0
  } else {
    fprintf(stderr, "%s\n", cvk_last_error());
  }
  cvk_plan_destroy(plan);
  return status != CVK_OK;
}
