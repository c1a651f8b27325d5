// Each op's values, against its definition. derivatives.c checks the gradients.
#include "tests/autograd/fixture.h"

// The element of x that broadcasting pairs with this position of a tensor of the given sizes.
static int64_t source_of(int64_t position, cvk_dims sizes, cvk_dims x) {
  int64_t source = 0;
  for (int64_t back = 1, unit = 1; back <= x.rank; unit *= x.at[x.rank - back++]) {
    source += position % sizes.at[sizes.rank - back] % x.at[x.rank - back] * unit;
    position /= sizes.at[sizes.rank - back];
  }
  return source;
}

static cvk_dims random_sizes(rng *r) {
  cvk_dims sizes = {.rank = random_between(r, 0, 5)};
  for (int64_t i = 0; i < sizes.rank; i++) sizes.at[i] = random_between(r, 1, 4);
  if (sizes.rank > 0 && sizes.rank < 4 && one_in(r, 3))
    sizes.at[random_between(r, 0, sizes.rank - 1)] = 1100;
  return sizes;
}

static cvk_dims broadcasts_to(cvk_dims sizes, rng *r) {
  cvk_dims smaller = {.rank = random_between(r, 0, sizes.rank)};
  for (int64_t back = 1; back <= smaller.rank; back++) {
    smaller.at[smaller.rank - back] = one_in(r, 3) ? 1 : sizes.at[sizes.rank - back];
  }
  return smaller;
}

TEST(add_and_mul_broadcast_any_views) {
  for (int i = 0; i < 150; i++) {
    rng r = case_stream("broadcast", i);
    cvk_scope_begin(context);
    const cvk_dims sizes = random_sizes(&r);
    cvk_tensor *a = scattered(noise(sizes), &r);
    cvk_tensor *b = scattered(noise(broadcasts_to(sizes, &r)), &r);
    cvk_tensor *sum = cvk_add(a, b);
    cvk_tensor *product = cvk_mul(b, a);
    expect_dims(cvk_sizes(sum), sizes);
    for (int64_t j = 0; j < cvk_numel(a); j++) {
      const float other = at(b, source_of(j, sizes, cvk_sizes(b)));
      assert_true(at(sum, j) == at(a, j) + other);
      assert_true(at(product, j) == at(a, j) * other);
    }
    cvk_scope_end(context);
  }
  EXPECT_VALUES(cvk_add(counting(CVK_DIMS(2, 1)), VECTOR(10, 20, 30)), 10, 20, 30, 11, 21, 31);
  expect_rejected(cvk_add(noise(CVK_DIMS(2, 3)), noise(CVK_DIMS(2))),
                  "[2, 3] and [2] don't broadcast");
}

TEST(sum_to_undoes_broadcasting) {
  for (int i = 0; i < 150; i++) {
    rng r = case_stream("sum", i);
    cvk_scope_begin(context);
    cvk_tensor *x = scattered(counting(random_sizes(&r)), &r);
    const cvk_dims sizes = broadcasts_to(cvk_sizes(x), &r);
    cvk_tensor *sums = cvk_sum_to(x, sizes);
    expect_dims(cvk_sizes(sums), sizes);
    double *expected = test_calloc((size_t)cvk_numel(sums), sizeof(double));
    for (int64_t j = 0; j < cvk_numel(x); j++)
      expected[source_of(j, cvk_sizes(x), sizes)] += at(x, j);
    for (int64_t j = 0; j < cvk_numel(sums); j++)
      expect_near(at(sums, j), expected[j], 2e-7 * expected[j]);
    test_free(expected);
    cvk_scope_end(context);
  }
  expect_rejected(cvk_sum_to(noise(CVK_DIMS(2, 3)), CVK_DIMS(2)), "[2] don't broadcast");
}

TEST(sum_axis_drops_its_axis) {
  cvk_tensor *x = counting(CVK_DIMS(2, 1, 3));
  expect_dims(cvk_sizes(cvk_sum_axis(x, 0)), CVK_DIMS(1, 3));
  EXPECT_VALUES(cvk_sum_axis(x, 0), 3, 5, 7);
  EXPECT_VALUES(cvk_sum_axis(x, -1), 3, 12);
  assert_ptr_not_equal(cvk_data(cvk_sum_axis(x, 1)), cvk_data(x));
  assert_int_equal(cvk_sizes(cvk_sum(x)).rank, 0);
  expect_rejected(cvk_sum_axis(x, 3), "no axis 3");
}

TEST(sums_of_millions_of_terms_stay_accurate) {
  cvk_tensor *x = cvk_full(context, CVK_DIMS(1500000, 2), 0.1F);
  expect_near(cvk_item(cvk_sum(x)), 3e6 * 0.1F, 0.03);
  expect_near(at(cvk_sum_axis(x, 0), 1), 1.5e6 * 0.1F, 0.015);
}

TEST(relu_keeps_nan_and_has_no_slope_at_zero) {
  cvk_tensor *x = cvk_require_grad(VECTOR(-1, 0, 2, -INFINITY, NAN));
  cvk_tensor *y = cvk_relu(x);
  EXPECT_VALUES(y, 0, 0, 2, 0, NAN);
  cvk_backward(y, VECTOR(INFINITY, 1, 3, 1, 1));
  EXPECT_VALUES(cvk_grad(x), 0, 0, 3, 0, 1);
}

TEST(matmul_takes_any_view) {
  for (int i = 0; i < 100; i++) {
    rng r = case_stream("matmul", i);
    const int64_t m = random_between(&r, 0, 7);
    const int64_t k = random_between(&r, 0, 7);
    const int64_t n = random_between(&r, 0, 7);
    cvk_tensor *a = scattered(counting(CVK_DIMS(m, k)), &r);
    cvk_tensor *b = one_in(&r, 5) ? cvk_expand(counting(CVK_DIMS(n)), CVK_DIMS(k, n))
                                  : scattered(counting(CVK_DIMS(k, n)), &r);
    cvk_tensor *y = cvk_matmul(a, b);
    expect_dims(cvk_sizes(y), CVK_DIMS(m, n));
    for (int64_t j = 0; j < m * n; j++) {
      double sum = 0;
      for (int64_t l = 0; l < k; l++) sum += at(a, j / n * k + l) * at(b, l * n + j % n);
      expect_near(at(y, j), sum, 0);
    }
  }
}

TEST(matmul_copies_no_transposed_or_sliced_matrix) {
  cvk_tensor *a = cvk_slice(noisy_leaf(CVK_DIMS(3, 9)), 1, 2, 6, 1);
  cvk_tensor *b = cvk_permute(noisy_leaf(CVK_DIMS(5, 4)), CVK_DIMS(1, 0));
  assert_int_equal(cvk_backward(cvk_matmul(a, b), noise(CVK_DIMS(3, 5))), CVK_OK);
  assert_int_equal(stats().layout_copies, 0);
}

TEST(cross_entropy_is_the_mean_negative_log_probability) {
  cvk_tensor *logits = cvk_reshape(VECTOR(0, logf(3), logf(4), 5, 5, 5), CVK_DIMS(2, 3));
  expect_near(cvk_item(cvk_cross_entropy(logits, VECTOR(1, 0))), (log(8.0 / 3) + log(3)) / 2, 1e-6);
}

TEST(cross_entropy_survives_extreme_logits) {
  cvk_tensor *logits =
      cvk_require_grad(cvk_reshape(VECTOR(1e4F, -1e4F, -INFINITY), CVK_DIMS(1, 3)));
  cvk_tensor *loss = cvk_cross_entropy(logits, VECTOR(1));
  expect_near(cvk_item(loss), 2e4, 0);
  cvk_backward(loss, NULL);
  EXPECT_VALUES(cvk_grad(logits), 1, -1, 0);
}

TEST(cross_entropy_refuses_bad_labels) {
  cvk_tensor *logits = noise(CVK_DIMS(2, 3));
  expect_rejected(cvk_cross_entropy(logits, VECTOR(0, 3)),
                  "label 1 is 3, not a whole number from 0 to 2");
  expect_rejected(cvk_cross_entropy(logits, VECTOR(-1, 0)), "label 0 is -1");
  expect_rejected(cvk_cross_entropy(logits, VECTOR(0.5F, 0)), "label 0 is 0.5");
  expect_rejected(cvk_cross_entropy(logits, VECTOR(NAN, 0)), "label 0");
  expect_rejected(cvk_cross_entropy(logits, VECTOR(0)), "[2, 3] and [1]");
  expect_rejected(cvk_cross_entropy(logits, cvk_require_grad(VECTOR(0, 0))), "labels cannot");
}

// ---- Pooling ----

// Whether the element of x at one position lies in the window of the output at another.
static bool in_window(const cvk_pool_options *o, cvk_dims x, int64_t from, cvk_dims y, int64_t to) {
  for (int64_t i = x.rank - 1; i >= 0; from /= x.at[i], to /= y.at[i--]) {
    const int64_t input = from % x.at[i];
    const int64_t output = to % y.at[i];
    if (i == 0 || i == x.rank - 1) {
      if (input != output) return false;
      continue;
    }
    const int64_t tap = input + o->pad_before[i - 1] - output * o->stride[i - 1];
    if (tap < 0 || tap >= o->kernel[i - 1]) return false;
  }
  return true;
}

static void check_pooling(cvk_tensor *x, const cvk_pool_options *o, cvk_dims sizes, double taps) {
  cvk_tensor *largest = cvk_max_pool(x, o);
  cvk_tensor *average = cvk_avg_pool(x, o);
  expect_dims(cvk_sizes(largest), sizes);
  cvk_tensor *dy = counting(sizes);
  cvk_tensor *dx[2] = {cvk_zeros(context, cvk_sizes(x)), cvk_zeros(context, cvk_sizes(x))};
  for (int64_t to = 0; to < cvk_numel(largest); to++) {
    int64_t winner = -1;
    double sum = 0;
    for (int64_t from = 0; from < cvk_numel(x); from++) {
      if (!in_window(o, cvk_sizes(x), from, sizes, to)) continue;
      if (winner < 0 || at(x, from) > at(x, winner)) winner = from;
      sum += at(x, from);
      cvk_mutable_data(dx[1])[from] += (float)((double)to / taps);
    }
    expect_near(at(largest, to), at(x, winner), 0);
    expect_near(at(average, to), sum / taps, 1e-6);
    cvk_mutable_data(dx[0])[winner] += (float)to;
  }
  for (int i = 0; i < 2; i++) {
    cvk_zero_grad(x);
    cvk_backward(i ? average : largest, dy);
    expect_similar(cvk_grad(x), dx[i], 1e-6);
  }
}

TEST(pooling_follows_its_definition_in_one_to_three_dimensions) {
  for (int i = 0; i < 90; i++) {
    rng r = case_stream("pool", i);
    cvk_pool_options o = CVK_POOL_OPTIONS_INIT;
    cvk_dims x = {.rank = 3 + i % 3, .at = {random_between(&r, 1, 2)}};
    x.at[x.rank - 1] = i == 0 ? 300 : random_between(&r, 1, 5);
    cvk_dims y = x;
    int64_t taps = 1;
    for (int64_t d = 0; d < x.rank - 2; d++) {
      taps *= o.kernel[d] = random_between(&r, 1, 3);
      o.stride[d] = random_between(&r, 1, 3);
      o.pad_before[d] = random_between(&r, 0, o.kernel[d] - 1);
      o.pad_after[d] = random_between(&r, 0, o.kernel[d] - 1);
      x.at[d + 1] = random_between(&r, o.kernel[d], 5);
      y.at[d + 1] =
          (x.at[d + 1] + o.pad_before[d] + o.pad_after[d] - o.kernel[d]) / o.stride[d] + 1;
    }
    cvk_scope_begin(context);
    check_pooling(scattered(noisy_leaf(x), &r), &o, y, (double)taps);
    cvk_scope_end(context);
  }
}

TEST(max_pooling_keeps_nan_and_gives_a_tie_to_the_first) {
  cvk_tensor *values = VECTOR(1, 1, NAN, 5, 5, NAN, -INFINITY, -INFINITY, 9);
  cvk_tensor *x = cvk_require_grad(cvk_reshape(values, CVK_DIMS(1, 9, 1)));
  cvk_tensor *y = cvk_max_pool(x, NULL);
  EXPECT_VALUES(y, 1, NAN, NAN, -INFINITY);
  cvk_backward(cvk_sum(y), NULL);
  EXPECT_VALUES(cvk_grad(x), 1, 0, 1, 0, 0, 1, 1, 0, 0);
}

TEST(pooling_refuses_bad_windows) {
  cvk_tensor *x = noise(CVK_DIMS(1, 4, 1, 1));
  expect_rejected(cvk_max_pool(x, NULL),
                  "smaller than the kernel (spatial axis 1: input 1, kernel 2");
  expect_rejected(cvk_avg_pool(noise(CVK_DIMS(4, 4)), NULL), "not [4, 4]");
  cvk_pool_options o = CVK_POOL_OPTIONS_INIT;
  o.pad_after[0] = 2;
  expect_rejected(cvk_max_pool(x, &o), "padding must be");
  o.stride[0] = -1;
  expect_rejected(cvk_max_pool(x, &o), "stride is negative");
  o.kernel[0] = 0;
  expect_rejected(cvk_max_pool(x, &o), "kernel must be");
  expect_dims(cvk_sizes(cvk_max_pool(noise(CVK_DIMS(0, 4, 3)), NULL)), CVK_DIMS(0, 2, 3));
}

// ---- Batch norm ----

static void check_batch_norm(int64_t rows, int64_t channels, float centre) {
  cvk_tensor *x = cvk_add(noise(CVK_DIMS(rows, channels)), cvk_scalar(context, centre));
  cvk_fill(cvk_slice(x, 0, 0, 1, 1), centre + 50);  // the first row is an outlier
  cvk_tensor *scale = noisy_leaf(CVK_DIMS(channels));
  cvk_tensor *shift = noisy_leaf(CVK_DIMS(channels));
  cvk_tensor *dy = noise(cvk_sizes(x));
  cvk_tensor *y = cvk_batch_norm(cvk_require_grad(x), scale, shift, NULL);
  cvk_backward(y, dy);
  cvk_tensor *dx = cvk_grad(x);
  const double n = (double)rows;
  const double tolerance = 1e-5 + 4e-7 * centre;  // the mean is only as fine as x itself
  for (int64_t c = 0; c < channels; c++) {
    double mean = 0;
    double variance = 0;
    double dshift = 0;
    double dscale = 0;
    for (int64_t i = c; i < rows * channels; i += channels) mean += at(x, i) / n;
    for (int64_t i = c; i < rows * channels; i += channels) variance += pow(at(x, i) - mean, 2) / n;
    const double r = 1 / sqrt(variance + 1e-5);
    for (int64_t i = c; i < rows * channels; i += channels) {
      dshift += at(dy, i);
      dscale += at(dy, i) * (at(x, i) - mean) * r;
    }
    expect_near(at(cvk_grad(shift), c), dshift, 1e-5 * sqrt(n));
    expect_near(at(cvk_grad(scale), c), dscale, tolerance * sqrt(n));
    for (int64_t i = c; i < rows * channels; i += channels) {
      const double normal = (at(x, i) - mean) * r;
      const double slope = r * at(scale, c) * (at(dy, i) - dshift / n - normal * dscale / n);
      expect_near(at(y, i), normal * at(scale, c) + at(shift, c), tolerance * (1 + fabs(normal)));
      expect_near(at(dx, i), slope, tolerance);
    }
  }
}

TEST(batch_norm_follows_its_definition_even_far_from_zero) {
  check_batch_norm(2, 1, 0);
  check_batch_norm(131, 300, 0);
  check_batch_norm(40000, 3, 0);
  check_batch_norm(40000, 2, 1000);
}

TEST(batch_norm_keeps_running_statistics_and_uses_them_in_evaluation) {
  cvk_tensor *running = cvk_reshape(VECTOR(10, 1, 0, 2), CVK_DIMS(2, 2));  // two strided columns
  cvk_batch_norm_options o = CVK_BATCH_NORM_OPTIONS_INIT;
  o.running_mean = cvk_reshape(cvk_slice(running, 1, 0, 1, 1), CVK_DIMS(2));
  o.running_variance = cvk_reshape(cvk_slice(running, 1, 1, 2, 1), CVK_DIMS(2));
  o.momentum = 0.5;
  o.epsilon = 0;
  cvk_tensor *x = cvk_reshape(VECTOR(1, 0, 3, 8), CVK_DIMS(2, 2));
  EXPECT_VALUES(cvk_batch_norm(x, VECTOR(1, 2), VECTOR(0, 1), &o), -1, -1, 1, 3);
  EXPECT_VALUES(running, 6, 1.5F, 2, 17);  // towards means 2 and 4, unbiased variances 2 and 32

  cvk_copy(o.running_variance, VECTOR(4, 16));
  o.training = false;
  EXPECT_VALUES(cvk_batch_norm(x, VECTOR(1, 2), VECTOR(0, 1), &o), -2.5F, 0, -1.5F, 4);
  EXPECT_VALUES(running, 6, 4, 2, 16);
}

TEST(batch_norm_refuses_what_it_cannot_normalise) {
  cvk_tensor *x = noise(CVK_DIMS(4, 2));
  cvk_tensor *two = VECTOR(1, 1);
  expect_rejected(cvk_batch_norm(x, VECTOR(1), two, NULL), "scale has the sizes [1]");
  expect_rejected(cvk_batch_norm(two, two, two, NULL), "not [2]");
  expect_rejected(cvk_batch_norm(noise(CVK_DIMS(1, 2)), two, two, NULL), "two values per channel");
  cvk_batch_norm_options o = CVK_BATCH_NORM_OPTIONS_INIT;
  o.momentum = 2;
  expect_rejected(cvk_batch_norm(x, two, two, &o), "momentum (2)");
  o.training = false;
  expect_rejected(cvk_batch_norm(x, two, two, &o), "running_mean is NULL");
  o.running_mean = o.running_variance = noisy_leaf(CVK_DIMS(2));
  expect_rejected(cvk_batch_norm(x, two, two, &o), "cannot require a gradient");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(add_and_mul_broadcast_any_views),
      WITH_CONTEXT(sum_to_undoes_broadcasting),
      WITH_CONTEXT(sum_axis_drops_its_axis),
      WITH_CONTEXT(sums_of_millions_of_terms_stay_accurate),
      WITH_CONTEXT(relu_keeps_nan_and_has_no_slope_at_zero),
      WITH_CONTEXT(matmul_takes_any_view),
      WITH_CONTEXT(matmul_copies_no_transposed_or_sliced_matrix),
      WITH_CONTEXT(cross_entropy_is_the_mean_negative_log_probability),
      WITH_CONTEXT(cross_entropy_survives_extreme_logits),
      WITH_CONTEXT(cross_entropy_refuses_bad_labels),
      WITH_CONTEXT(pooling_follows_its_definition_in_one_to_three_dimensions),
      WITH_CONTEXT(max_pooling_keeps_nan_and_gives_a_tie_to_the_first),
      WITH_CONTEXT(pooling_refuses_bad_windows),
      WITH_CONTEXT(batch_norm_follows_its_definition_even_far_from_zero),
      WITH_CONTEXT(batch_norm_keeps_running_statistics_and_uses_them_in_evaluation),
      WITH_CONTEXT(batch_norm_refuses_what_it_cannot_normalise),
  };
  return RUN_TESTS(tests);
}
