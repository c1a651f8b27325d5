// Learns an edge detector from examples of its input and output.
//
//   cc autograd.c -lconvkit-autograd -lconvkit && ./a.out
#include <convkit_autograd.h>
#include <stdio.h>

int main(void) {
  static const float sobel[9] = {-1, 0, 1, -2, 0, 2, -1, 0, 1};
  cvk_context *context = cvk_context_create();
  cvk_tensor *truth = cvk_from_values(context, CVK_DIMS(1, 3, 3, 1), sobel);
  cvk_tensor *w = cvk_require_grad(cvk_zeros(context, CVK_DIMS(1, 3, 3, 1)));
  cvk_optimizer *sgd = cvk_sgd(&w, 1, NULL);

  for (int step = 0; step < 200; step++) {
    cvk_scope_begin(context);  // whatever this step makes is released at its end
    cvk_tensor *images = cvk_randn(context, CVK_DIMS(4, 16, 16, 1), 1);
    cvk_tensor *wanted = cvk_conv(images, truth, NULL, NULL);
    cvk_tensor *got = cvk_conv(images, w, NULL, NULL);
    cvk_tensor *error = cvk_add(got, cvk_mul(wanted, cvk_scalar(context, -1)));
    cvk_tensor *share = cvk_scalar(context, 1 / (float)cvk_numel(error));
    cvk_backward(cvk_mul(cvk_sum(cvk_mul(error, error)), share), NULL);
    cvk_optimizer_step(sgd);
    cvk_optimizer_zero_grad(sgd);
    cvk_scope_end(context);
  }

  // One check serves for all the calls above: the context has kept the first error.
  float learned[3][3];
  const cvk_status status = cvk_read(w, &learned[0][0], 9);
  if (status != CVK_OK) fprintf(stderr, "%s\n", cvk_context_error(context));
  cvk_context_destroy(context);
  if (status != CVK_OK) return 1;

  int wrong = 0;
  for (int i = 0; i < 3; i++) {
    printf("%5.2f %5.2f %5.2f\n", learned[i][0], learned[i][1], learned[i][2]);
    for (int j = 0; j < 3; j++) wrong += !(fabsf(learned[i][j] - sobel[3 * i + j]) < 0.005F);
  }
  return wrong > 0;
}
