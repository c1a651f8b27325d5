// Tensors as views of shared storage.
#include "tests/autograd/fixture.h"

TEST(a_new_tensor_is_row_major) {
  cvk_tensor *x = counting(CVK_DIMS(2, 3, 4));
  expect_dims(cvk_strides(x), CVK_DIMS(12, 4, 1));
  assert_int_equal(cvk_offset(x), 0);
  assert_int_equal(cvk_numel(x), 24);
  assert_true(cvk_is_contiguous(x));
  assert_int_equal(cvk_sizes(cvk_scalar(context, 2)).rank, 0);
}

TEST(views_only_change_sizes_strides_and_offset) {
  cvk_tensor *x = counting(CVK_DIMS(2, 3, 4));
  const int64_t bytes = stats().bytes;
  cvk_tensor *permuted = cvk_permute(x, CVK_DIMS(-1, 0, 1));
  cvk_tensor *sliced = cvk_slice(x, 2, 1, 4, 2);
  cvk_tensor *reshaped = cvk_reshape(sliced, CVK_DIMS(-1, 2));
  cvk_tensor *expanded = cvk_expand(cvk_slice(x, 1, 2, 3, 1), CVK_DIMS(5, 2, 7, 4));
  assert_int_equal(stats().bytes, bytes);

  expect_dims(cvk_sizes(permuted), CVK_DIMS(4, 2, 3));
  expect_dims(cvk_strides(permuted), CVK_DIMS(1, 12, 4));
  expect_dims(cvk_strides(sliced), CVK_DIMS(12, 4, 2));
  expect_dims(cvk_strides(expanded), CVK_DIMS(0, 12, 0, 1));
  assert_int_equal(cvk_offset(expanded), 8);
  assert_ptr_equal(cvk_data(reshaped), cvk_data(x) + 1);
  EXPECT_VALUES(reshaped, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23);
}

static cvk_dims random_factors(int64_t count, rng *r) {
  cvk_dims sizes = {.rank = random_between(r, 1, 5)};
  for (int64_t i = 0; i + 1 < sizes.rank; i++) {
    do sizes.at[i] = random_between(r, 1, count);
    while (count % sizes.at[i] != 0);
    count /= sizes.at[i];
  }
  sizes.at[sizes.rank - 1] = count;
  return sizes;
}

// The elements of `addresses` are their own offsets. Strides exist if those are linear in the
// index.
static bool strides_exist(const cvk_tensor *addresses, cvk_dims sizes) {
  for (int64_t position = 0; position < cvk_numel(addresses); position++) {
    float predicted = at(addresses, 0);
    for (int64_t i = sizes.rank - 1, unit = 1; i >= 0; unit *= sizes.at[i--]) {
      const int64_t index = position / unit % sizes.at[i];
      if (index > 0) predicted += (float)index * (at(addresses, unit) - at(addresses, 0));
    }
    if (predicted != at(addresses, position)) return false;
  }
  return true;
}

TEST(reshape_keeps_the_order_and_copies_only_when_no_strides_exist) {
  int views = 0;
  enum { CASES = 600 };
  for (int i = 0; i < CASES; i++) {
    rng r = case_stream("reshape", i);
    cvk_scope_begin(context);
    cvk_tensor *x = scattered(noise(random_factors(24, &r)), &r);
    if (one_in(&r, 4))
      x = cvk_expand(cvk_reshape(counting(CVK_DIMS(6)), CVK_DIMS(2, 1, 3)), CVK_DIMS(2, 4, 3));
    const cvk_dims sizes = random_factors(24, &r);
    cvk_tensor *y = cvk_reshape(x, sizes);
    expect_dims(cvk_sizes(y), sizes);
    for (int64_t j = 0; j < 24; j++) assert_true(at(y, j) == at(x, j));

    cvk_tensor *addresses = cvk_wrap_strided(context, cvk_sizes(x), cvk_strides(x),
                                             cvk_mutable_data(counting(CVK_DIMS(20000))));
    assert_int_equal(cvk_data(y) == cvk_data(x), strides_exist(addresses, sizes));
    views += cvk_data(y) == cvk_data(x);
    cvk_scope_end(context);
  }
  assert_in_range(views, CASES / 5, CASES * 4 / 5);
}

TEST(a_change_shows_through_every_view) {
  cvk_tensor *x = cvk_zeros(context, CVK_DIMS(2, 3));
  cvk_tensor *transposed = cvk_permute(x, CVK_DIMS(1, 0));
  cvk_fill(cvk_slice(transposed, 0, 1, 2, 1), 7);
  cvk_copy(cvk_slice(x, 1, 0, 3, 2), VECTOR(1, 2));
  EXPECT_VALUES(x, 1, 7, 2, 1, 7, 2);
}

TEST(storage_outlives_the_tensor_that_made_it) {
  cvk_scope_begin(context);
  cvk_tensor *tail = cvk_keep(cvk_slice(counting(CVK_DIMS(6)), 0, 4, 6, 1));
  cvk_scope_end(context);
  EXPECT_VALUES(tail, 4, 5);
}

TEST(a_tensor_wraps_the_callers_memory) {
  float memory[] = {1, 2, 3, 4, 5, 6};
  cvk_tensor *x = cvk_wrap(context, CVK_DIMS(2, 3), memory);
  cvk_tensor *columns = cvk_wrap_strided(context, CVK_DIMS(3, 2), CVK_DIMS(1, 3), memory);
  assert_ptr_equal(cvk_data(x), memory);
  assert_int_equal(stats().bytes, 0);
  memory[0] = 9;
  EXPECT_VALUES(columns, 9, 4, 2, 5, 3, 6);
  cvk_fill(cvk_slice(x, 0, 1, 2, 1), 0);
  assert_memory_equal(memory, VALUES(9, 2, 3, 0, 0, 0), sizeof memory);
}

TEST(a_copy_between_overlapping_views_reads_the_old_values) {
  cvk_tensor *x = counting(CVK_DIMS(2, 2));
  cvk_copy(x, cvk_permute(x, CVK_DIMS(1, 0)));
  EXPECT_VALUES(x, 0, 2, 1, 3);

  enum { COUNT = 50000 };  // several rows and tasks
  float *memory = cvk_mutable_data(counting(CVK_DIMS(COUNT + 1)));
  cvk_copy(cvk_wrap(context, CVK_DIMS(COUNT), memory + 1),
           cvk_wrap(context, CVK_DIMS(COUNT), memory));
  for (int i = 1; i <= COUNT; i++) assert_true(memory[i] == (float)(i - 1));
}

TEST(overlapping_elements_cannot_be_changed) {
  cvk_tensor *expanded = cvk_expand(VECTOR(1, 2), CVK_DIMS(3, 2));
  expect_invalid(cvk_fill(expanded, 0), "overlap");
  expect_invalid(cvk_copy(expanded, noise(CVK_DIMS(3, 2))), "overlap");
  expect_rejected(cvk_mutable_data(expanded), "overlap");
  EXPECT_VALUES(expanded, 1, 2, 1, 2, 1, 2);
  float memory[4] = {0};
  cvk_tensor *windows = cvk_wrap_strided(context, CVK_DIMS(3, 2), CVK_DIMS(1, 1), memory);
  expect_invalid(cvk_fill(windows, 1), "overlap");
  assert_int_equal(cvk_fill(cvk_slice(expanded, 0, 1, 2, 1), 0), CVK_OK);  // one row is distinct
}

TEST(large_views_are_read_in_row_major_order) {
  for (int i = 0; i < 12; i++) {
    rng r = case_stream("read", i);
    cvk_scope_begin(context);
    cvk_tensor *x = counting(CVK_DIMS(3, random_between(&r, 1, 9), random_between(&r, 1000, 2500)));
    cvk_tensor *copy = cvk_zeros(context, cvk_sizes(x));
    cvk_read(scattered(x, &r), cvk_mutable_data(copy), cvk_numel(x));
    expect_equal(copy, x);
    cvk_scope_end(context);
  }
}

TEST(gradients_flow_back_through_each_view) {
  cvk_tensor *x = noisy_leaf(CVK_DIMS(2, 3));
  cvk_backward(cvk_permute(x, CVK_DIMS(1, 0)), counting(CVK_DIMS(3, 2)));
  EXPECT_VALUES(cvk_grad(x), 0, 2, 4, 1, 3, 5);
  cvk_zero_grad(x);
  cvk_backward(cvk_slice(cvk_reshape(x, CVK_DIMS(6)), 0, 1, 6, 2), VECTOR(7, 8, 9));
  EXPECT_VALUES(cvk_grad(x), 0, 7, 0, 8, 0, 9);
  cvk_zero_grad(x);
  cvk_backward(cvk_expand(x, CVK_DIMS(2, 2, 3)), counting(CVK_DIMS(2, 2, 3)));
  EXPECT_VALUES(cvk_grad(x), 6, 8, 10, 12, 14, 16);
}

TEST(empty_tensors_are_valid) {
  cvk_tensor *x = noisy_leaf(CVK_DIMS(2, 3));
  cvk_tensor *none = cvk_reshape(cvk_slice(x, 1, 3, 3, 1), CVK_DIMS(0, 5));
  cvk_tensor *sum = cvk_sum(cvk_relu(cvk_add(none, cvk_wrap(context, CVK_DIMS(0, 1), NULL))));
  expect_near(cvk_item(sum), 0, 0);
  cvk_backward(sum, NULL);
  EXPECT_VALUES(cvk_grad(x), 0, 0, 0, 0, 0, 0);
  assert_int_equal(cvk_read(none, NULL, 0), CVK_OK);
}

TEST(bad_views_are_refused_with_their_sizes) {
  cvk_tensor *x = noise(CVK_DIMS(2, 3));
  expect_rejected(cvk_reshape(x, CVK_DIMS(4, -1)), "[2, 3] to [4, -1]");
  expect_rejected(cvk_reshape(x, CVK_DIMS(-1, -1)), "negative");
  expect_rejected(cvk_reshape(cvk_zeros(context, CVK_DIMS(0)), CVK_DIMS(0, -1)), "[0] to [0, -1]");
  expect_rejected(cvk_permute(x, CVK_DIMS(0, 0)), "each axis of [2, 3] once");
  expect_rejected(cvk_permute(x, CVK_DIMS(0)), "each axis");
  expect_rejected(cvk_permute(x, CVK_DIMS(0, 2)), "no axis 2");
  expect_rejected(cvk_slice(x, -3, 0, 1, 1), "no axis -3");
  expect_rejected(cvk_slice(x, 1, 0, 4, 1), "end (4) <= size (3)");
  expect_rejected(cvk_slice(x, 1, 0, 3, 0), "step (0)");
  expect_rejected(cvk_expand(x, CVK_DIMS(4, 3)), "[2, 3] to [4, 3]");
  expect_invalid(cvk_copy(x, noise(CVK_DIMS(2))), "[2] to [2, 3]");
  EXPECT_VALUES(cvk_slice(counting(CVK_DIMS(3)), 0, 1, 3, INT64_MAX), 1);
}

TEST(bad_tensors_are_refused) {
  float memory[2];
  expect_rejected(cvk_zeros(context, CVK_DIMS(2, -3)), "[2, -3] are negative");
  expect_rejected(cvk_zeros(context, CVK_DIMS(INT64_MAX, 0, INT64_MAX)), "too large");
  expect_rejected(cvk_zeros(context, (cvk_dims){.rank = 9}), "rank (9)");
  expect_rejected(cvk_randn(context, CVK_DIMS(2), NAN), "deviation");
  expect_rejected(cvk_from_values(context, CVK_DIMS(2), NULL), "NULL");
  expect_rejected(cvk_wrap(context, CVK_DIMS(2), NULL), "NULL");
  expect_rejected(cvk_wrap_strided(context, CVK_DIMS(2), CVK_DIMS(-1), memory), "strides [-1]");
  expect_rejected(cvk_wrap_strided(context, CVK_DIMS(3), CVK_DIMS(INT64_MAX), memory), "strides");
  expect_invalid(cvk_read(noise(CVK_DIMS(3)), memory, 2), "count is 2");
  assert_true(isnan(cvk_item(noise(CVK_DIMS(3)))));
  expect_error(CVK_INVALID, "not one element");
}

TEST(random_numbers_are_normal_and_follow_the_seed) {
  enum { COUNT = 40000 };
  cvk_context_seed(context, 5);
  cvk_tensor *x = cvk_randn(context, CVK_DIMS(COUNT), 2);
  expect_near(cvk_item(cvk_sum(x)) / COUNT, 0, 0.04);  // each bound is four standard errors
  expect_near(dot(x, x) / COUNT, 4, 0.12);
  expect_near(dot(cvk_mul(x, x), cvk_mul(x, x)) / COUNT, 3 * 16, 3.2);
  cvk_context_seed(context, 5);
  expect_equal(cvk_randn(context, CVK_DIMS(COUNT), 2), x);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_new_tensor_is_row_major),
      WITH_CONTEXT(views_only_change_sizes_strides_and_offset),
      WITH_CONTEXT(reshape_keeps_the_order_and_copies_only_when_no_strides_exist),
      WITH_CONTEXT(a_change_shows_through_every_view),
      WITH_CONTEXT(storage_outlives_the_tensor_that_made_it),
      WITH_CONTEXT(a_tensor_wraps_the_callers_memory),
      WITH_CONTEXT(a_copy_between_overlapping_views_reads_the_old_values),
      WITH_CONTEXT(overlapping_elements_cannot_be_changed),
      WITH_CONTEXT(large_views_are_read_in_row_major_order),
      WITH_CONTEXT(gradients_flow_back_through_each_view),
      WITH_CONTEXT(empty_tensors_are_valid),
      WITH_CONTEXT(bad_views_are_refused_with_their_sizes),
      WITH_CONTEXT(bad_tensors_are_refused),
      WITH_CONTEXT(random_numbers_are_normal_and_follow_the_seed),
  };
  return RUN_TESTS(tests);
}
