// The header stands alone in C++, macros included.
#include "convkit_autograd.h"

#include <memory>

int main() {
  const std::unique_ptr<cvk_context, decltype(&cvk_context_destroy)> context(cvk_context_create(),
                                                                             cvk_context_destroy);
  const size_t length = 4;
  cvk_tensor *x = cvk_require_grad(cvk_full(context.get(), CVK_DIMS(1, length, 1), 2));
  const cvk_conv_options conv = CVK_CONV_OPTIONS_INIT;
  const cvk_sgd_options sgd = CVK_SGD_OPTIONS_INIT;
  [[maybe_unused]] const cvk_pool_options pool = CVK_POOL_OPTIONS_INIT;
  [[maybe_unused]] const cvk_batch_norm_options norm = CVK_BATCH_NORM_OPTIONS_INIT;
  [[maybe_unused]] const cvk_gradcheck_options check = CVK_GRADCHECK_OPTIONS_INIT;
  [[maybe_unused]] const cvk_adam_options adam = CVK_ADAM_OPTIONS_INIT;
  [[maybe_unused]] const cvk_stats stats = CVK_STATS_INIT;

  cvk_backward(cvk_conv(x, x, nullptr, &conv), nullptr);  // the sum of the squares
  cvk_optimizer_step(cvk_sgd(&x, 1, &sgd));
  return fabs(cvk_item(cvk_sum(x)) - 4 * (2 - 0.01 * 4)) < 1e-5 ? 0 : 1;
}
