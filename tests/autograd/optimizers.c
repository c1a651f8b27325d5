// SGD and Adam, against their published update rules in double precision.
#include "tests/autograd/fixture.h"
#include "tests/autograd/model.h"

TEST(sgd_with_momentum_and_decay_follows_its_rule) {
  cvk_tensor *p = cvk_require_grad(VECTOR(8));
  const cvk_sgd_options options = {sizeof options, 0.5, 0.5, 0.25};
  cvk_optimizer *sgd = cvk_sgd(&p, 1, &options);
  cvk_backward(p, VECTOR(2));
  cvk_optimizer_step(sgd);
  EXPECT_VALUES(p, 6);  // m = 2 + 8 / 4
  cvk_optimizer_set_learning_rate(sgd, 2);
  cvk_optimizer_step(sgd);
  EXPECT_VALUES(p, -5);  // m = 4 / 2 + 2 + 6 / 4
}

// The parameter is large and strided, so that its state is reached through many spans and tasks.
TEST(adam_follows_its_rule_on_any_view) {
  enum { STEPS = 5 };
  rng r = case_stream("adam", 0);
  cvk_tensor *start = noise(CVK_DIMS(7, 50, 60));
  cvk_tensor *p = cvk_require_grad(scattered(start, &r));
  const cvk_adam_options o = {sizeof o, 0.1, 0.8, 0.99, 1e-2, 0.05};
  cvk_optimizer *adam = cvk_adam(&p, 1, &o);
  cvk_tensor *gradients[STEPS];
  for (int t = 0; t < STEPS; t++) {
    gradients[t] = noise(cvk_sizes(p));
    cvk_backward(p, gradients[t]);
    cvk_optimizer_step(adam);
    cvk_optimizer_zero_grad(adam);
  }
  for (int64_t i = 0; i < cvk_numel(p); i++) {
    double value = at(start, i);
    double m = 0;
    double v = 0;
    for (int t = 1; t <= STEPS; t++) {
      const double g = at(gradients[t - 1], i) + o.weight_decay * value;
      m = o.beta1 * m + (1 - o.beta1) * g;
      v = o.beta2 * v + (1 - o.beta2) * g * g;
      value -= o.learning_rate * m / (1 - pow(o.beta1, t)) /
               (sqrt(v / (1 - pow(o.beta2, t))) + o.epsilon);
    }
    expect_near(at(p, i), value, 2e-6);
  }
}

TEST(a_parameter_without_a_gradient_is_left_alone) {
  cvk_tensor *p[] = {cvk_require_grad(VECTOR(1)), cvk_require_grad(VECTOR(1))};
  cvk_optimizer *adam = cvk_adam(p, 2, NULL);
  for (int i = 0; i < 2; i++) {
    cvk_backward(p[i], NULL);
    cvk_optimizer_step(adam);
    cvk_optimizer_zero_grad(adam);
  }
  for (int i = 0; i < 2; i++) expect_near(cvk_item(p[i]), 0.999, 1e-7);  // one first step each
}

TEST(a_gradient_set_by_hand_takes_a_step_and_one_only_read_takes_none) {
  cvk_tensor *p[] = {cvk_require_grad(VECTOR(8)), cvk_require_grad(VECTOR(8)),
                     cvk_require_grad(VECTOR(8))};
  const cvk_sgd_options options = {sizeof options, .learning_rate = 0.5, .weight_decay = 0.25};
  cvk_optimizer *sgd = cvk_sgd(p, 3, &options);
  cvk_fill(cvk_grad(p[0]), 2);
  cvk_fill(cvk_grad(p[1]), 0);
  EXPECT_VALUES(cvk_grad(p[2]), 0);
  cvk_optimizer_step(sgd);
  EXPECT_VALUES(p[0], 6);  // 8 - (2 + 8 / 4) / 2
  EXPECT_VALUES(p[1], 7);  // by decay alone
  EXPECT_VALUES(p[2], 8);
}

TEST(a_failed_context_takes_no_step) {
  cvk_tensor *p = cvk_require_grad(VECTOR(1));
  cvk_optimizer *sgd = cvk_sgd(&p, 1, NULL);
  cvk_backward(p, NULL);
  cvk_reshape(p, CVK_DIMS(2));
  expect_invalid(cvk_optimizer_step(sgd), "cvk_reshape");
  EXPECT_VALUES(p, 1);
}

TEST(bad_parameters_and_settings_are_refused) {
  cvk_tensor *p = noisy_leaf(CVK_DIMS(1));
  cvk_tensor *expanded = cvk_require_grad(cvk_expand(cvk_detach(p), CVK_DIMS(2)));
  expect_rejected(cvk_sgd((cvk_tensor *[]){p, cvk_relu(p)}, 2, NULL), "parameter 1 is not a leaf");
  expect_rejected(cvk_adam((cvk_tensor *[]){p, p}, 2, NULL), "0 and 1 are the same");
  expect_rejected(cvk_sgd(&expanded, 1, NULL), "overlap");
  expect_rejected(cvk_sgd(&p, 1, &(cvk_sgd_options){sizeof(cvk_sgd_options), 1, 1, 0}),
                  "momentum (1)");
  cvk_adam_options options = CVK_ADAM_OPTIONS_INIT;
  options.beta2 = NAN;
  expect_rejected(cvk_adam(&p, 1, &options), "beta2");
  expect_invalid(cvk_optimizer_set_learning_rate(cvk_sgd(&p, 1, NULL), -1), "learning_rate (-1)");
}

TEST(a_network_of_every_op_learns_its_batch) {
  const model m = model_create(context, 8);
  assert_true(model_step(&m) > 0.5);
  for (int step = 0; step < 60; step++) model_step(&m);
  assert_true(model_step(&m) < 0.05);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(sgd_with_momentum_and_decay_follows_its_rule),
      WITH_CONTEXT(adam_follows_its_rule_on_any_view),
      WITH_CONTEXT(a_parameter_without_a_gradient_is_left_alone),
      WITH_CONTEXT(a_gradient_set_by_hand_takes_a_step_and_one_only_read_takes_none),
      WITH_CONTEXT(a_failed_context_takes_no_step),
      WITH_CONTEXT(bad_parameters_and_settings_are_refused),
      WITH_CONTEXT(a_network_of_every_op_learns_its_batch),
  };
  return RUN_TESTS(tests);
}
