#include "tests/autograd/model.h"

enum { BATCH = 4, CHANNELS = 8 };

model model_create(cvk_context *owner, int64_t side) {
  model m = {.context = owner};
  m.images = cvk_randn(owner, CVK_DIMS(BATCH, 2, side, side), 1);
  m.labels = cvk_from_values(owner, CVK_DIMS(BATCH), (const float[]){0, 1, 2, 1});
  m.kernel = cvk_require_grad(cvk_randn(owner, CVK_DIMS(CHANNELS, 3, 3, 3), 0.3));
  m.up_kernel = cvk_require_grad(cvk_randn(owner, CVK_DIMS(CHANNELS, 2, 2, CHANNELS), 0.3));
  m.scale = cvk_require_grad(cvk_full(owner, CVK_DIMS(CHANNELS), 1));
  m.shift = cvk_require_grad(cvk_zeros(owner, CVK_DIMS(CHANNELS)));
  m.classifier = cvk_require_grad(cvk_randn(owner, CVK_DIMS(side / 2 * CHANNELS, 3), 0.01));
  cvk_adam_options options = CVK_ADAM_OPTIONS_INIT;
  options.learning_rate = 0.003;
  cvk_tensor *parameters[] = {m.kernel, m.up_kernel, m.scale, m.shift, m.classifier};
  m.optimizer = cvk_adam(parameters, 5, &options);
  return m;
}

cvk_tensor *model_loss(const model *m) {
  cvk_conv_options same = CVK_CONV_OPTIONS_INIT;
  same.pad_same = true;
  cvk_conv_options doubling = CVK_CONV_OPTIONS_INIT;
  doubling.stride[0] = doubling.stride[1] = 2;
  cvk_tensor *x = cvk_permute(m->images, CVK_DIMS(0, 2, 3, 1));
  x = cvk_conv(x, cvk_slice(m->kernel, -1, 1, 3, 1), NULL, &same);
  x = cvk_relu(cvk_batch_norm(x, m->scale, m->shift, NULL));
  cvk_tensor *branch = cvk_conv_transpose(cvk_max_pool(x, NULL), m->up_kernel, m->shift, &doubling);
  x = cvk_avg_pool(cvk_add(x, cvk_mul(branch, cvk_expand(m->scale, cvk_sizes(x)))), NULL);
  x = cvk_reshape(cvk_sum_axis(x, 1), CVK_DIMS(BATCH, -1));
  return cvk_cross_entropy(cvk_matmul(x, m->classifier), m->labels);
}

float model_step(const model *m) {
  cvk_scope_begin(m->context);
  cvk_tensor *loss = model_loss(m);
  cvk_backward(loss, NULL);
  cvk_optimizer_step(m->optimizer);
  cvk_optimizer_zero_grad(m->optimizer);
  const float value = cvk_item(loss);
  cvk_scope_end(m->context);
  return value;
}
