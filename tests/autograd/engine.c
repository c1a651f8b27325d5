// Backward as a vector-Jacobian product, and the life of a graph.
#include <pthread.h>

#include "tests/autograd/fixture.h"

TEST(backward_multiplies_the_jacobian_by_the_given_vector) {
  cvk_tensor *x = cvk_require_grad(VECTOR(1, 2, 3));
  cvk_backward(cvk_mul(x, x), VECTOR(1, 10, 100));
  EXPECT_VALUES(cvk_grad(x), 2, 40, 600);
}

TEST(only_a_single_element_has_an_implicit_one) {
  cvk_tensor *x = cvk_require_grad(VECTOR(1, 2));
  cvk_tensor *y = cvk_mul(x, x);
  expect_invalid(cvk_backward(y, NULL), "y has the sizes [2], so it needs a dy");
  expect_invalid(cvk_backward(y, VECTOR(1)), "dy has the sizes [1], but y has [2]");
  cvk_backward(cvk_sum(y), NULL);
  EXPECT_VALUES(cvk_grad(x), 2, 4);
}

TEST(gradients_accumulate_over_branches) {
  cvk_tensor *x = cvk_require_grad(VECTOR(2));
  cvk_tensor *square = cvk_mul(x, x);
  cvk_backward(cvk_add(cvk_mul(square, square), cvk_add(square, x)), NULL);
  EXPECT_VALUES(cvk_grad(x), 4 * 8 + 2 * 2 + 1);  // of x^4 + x^2 + x
}

TEST(a_node_runs_once_however_many_paths_reach_it) {
  cvk_tensor *x = cvk_require_grad(VECTOR(1));
  cvk_tensor *y = x;
  for (int i = 0; i < 100; i++) y = cvk_add(y, y);  // 2^100 paths
  cvk_backward(y, NULL);
  EXPECT_VALUES(cvk_grad(x), 0x1p100F);
}

TEST(gradients_accumulate_over_calls_until_they_are_zeroed) {
  cvk_tensor *x = cvk_require_grad(VECTOR(1, 2));
  EXPECT_VALUES(cvk_grad(x), 0, 0);
  cvk_backward(cvk_sum(x), NULL);
  cvk_tensor *first = cvk_grad(x);
  cvk_backward(cvk_sum(cvk_mul(x, x)), NULL);
  EXPECT_VALUES(cvk_grad(x), 3, 5);
  EXPECT_VALUES(first, 1, 1);
  cvk_zero_grad(x);
  EXPECT_VALUES(cvk_grad(x), 0, 0);
}

TEST(a_gradient_that_does_not_exist_yet_can_be_set_in_any_way) {
  cvk_tensor *x = cvk_require_grad(VECTOR(1, 2));
  for (int way = 0; way < 4; way++) {  // first on a new leaf, and then on a zeroed one
    cvk_scope_begin(context);
    cvk_tensor *gradient = cvk_grad(x), *other_handle = cvk_grad(x);
    if (way == 0) cvk_fill(gradient, 7);
    if (way == 1) cvk_copy(gradient, VECTOR(7, 7));
    for (int64_t i = 0; way == 2 && i < 2; i++) cvk_fill(cvk_slice(gradient, 0, i, i + 1, 1), 7);
    for (int64_t i = 0; way == 3 && i < 2; i++) cvk_mutable_data(gradient)[i] = 7;
    EXPECT_VALUES(other_handle, 7, 7);
    cvk_scope_end(context);
    EXPECT_VALUES(cvk_grad(x), 7, 7);
    cvk_backward(x, VECTOR(1, 2));
    EXPECT_VALUES(cvk_grad(x), 8, 9);
    cvk_zero_grad(x);
  }
}

TEST(gradients_share_no_memory_with_each_other_or_with_dy) {
  cvk_tensor *a = noisy_leaf(CVK_DIMS(2));
  cvk_tensor *b = noisy_leaf(CVK_DIMS(2));
  cvk_tensor *dy = VECTOR(1, 2);
  cvk_backward(cvk_add(cvk_add(a, b), a), dy);
  cvk_backward(b, dy);
  cvk_fill(cvk_grad(a), 0);
  EXPECT_VALUES(cvk_grad(a), 0, 0);
  EXPECT_VALUES(cvk_grad(b), 2, 4);
  EXPECT_VALUES(dy, 1, 2);
}

// A random graph of adds and multiplies, against forward-mode differentiation in double.
TEST(random_graphs_agree_with_forward_mode) {
  enum { LEAVES = 3, NODES = 14 };
  for (int i = 0; i < 200; i++) {
    rng r = case_stream("graphs", i);
    cvk_tensor *nodes[NODES];
    double value[NODES];
    double slope[NODES][LEAVES] = {{0}};
    for (int n = 0; n < LEAVES; n++) {
      nodes[n] = cvk_require_grad(VECTOR(0.5F + random_unit(&r) / 2));
      value[n] = cvk_item(nodes[n]);
      slope[n][n] = 1;
    }
    for (int n = LEAVES; n < NODES; n++) {
      const int64_t a = random_between(&r, 0, n - 1);
      const int64_t b = random_between(&r, n - 3, n - 1);
      const bool product = one_in(&r, 3);
      nodes[n] = product ? cvk_mul(nodes[a], nodes[b]) : cvk_add(nodes[a], nodes[b]);
      value[n] = product ? value[a] * value[b] : value[a] + value[b];
      for (int l = 0; l < LEAVES; l++) {
        slope[n][l] =
            slope[a][l] * (product ? value[b] : 1) + slope[b][l] * (product ? value[a] : 1);
      }
    }
    cvk_backward(nodes[NODES - 1], NULL);
    for (int l = 0; l < LEAVES; l++) {
      expect_near(cvk_item(cvk_grad(nodes[l])), slope[NODES - 1][l], 1e-5 * slope[NODES - 1][l]);
    }
  }
}

TEST(a_no_grad_scope_records_nothing_and_ends) {
  cvk_tensor *x = noisy_leaf(CVK_DIMS(2));
  cvk_scope_begin_no_grad(context);
  cvk_scope_begin_no_grad(context);
  cvk_scope_end(context);
  cvk_scope_begin(context);  // inherits no-grad
  cvk_tensor *y = cvk_sum(cvk_mul(x, x));
  assert_false(cvk_requires_grad(y));
  assert_int_equal(stats().nodes, 1);
  expect_invalid(cvk_backward(y, NULL), "no history");
  cvk_scope_end(context);
  cvk_scope_end(context);
  assert_true(cvk_requires_grad(cvk_mul(x, x)));
}

TEST(detach_shares_the_values_and_stops_the_gradient) {
  cvk_tensor *x = cvk_require_grad(VECTOR(3));
  assert_ptr_equal(cvk_data(cvk_detach(x)), cvk_data(x));
  cvk_backward(cvk_mul(x, cvk_detach(cvk_mul(x, x))), NULL);
  EXPECT_VALUES(cvk_grad(x), 9);
}

TEST(only_leaves_have_gradients) {
  cvk_tensor *y = cvk_relu(noisy_leaf(CVK_DIMS(2)));
  expect_rejected(cvk_grad(y), "only a leaf");
  expect_rejected(cvk_grad(noise(CVK_DIMS(2))), "only a leaf");
  expect_invalid(cvk_zero_grad(y), "only a leaf");
  expect_rejected(cvk_require_grad(y), "result of cvk_relu is not a leaf");
}

TEST(a_retained_graph_runs_again_and_a_freed_one_does_not) {
  cvk_tensor *x = cvk_require_grad(VECTOR(3));
  cvk_tensor *y = cvk_mul(x, x);
  cvk_backward_retain(y, NULL);
  cvk_backward(y, NULL);
  EXPECT_VALUES(cvk_grad(x), 12);
  expect_invalid(cvk_backward(y, NULL), "freed the graph at cvk_mul");
  expect_invalid(cvk_backward(cvk_add(y, x), NULL), "freed the graph at cvk_mul");
  EXPECT_VALUES(cvk_grad(x), 12);

  y = cvk_add(x, x);  // saves nothing, and is freed all the same
  cvk_backward(y, NULL);
  expect_invalid(cvk_backward(y, NULL), "freed the graph at cvk_add");
}

TEST(a_view_of_a_leaf_serves_step_after_step) {
  cvk_tensor *w = cvk_require_grad(VECTOR(1, 2));
  cvk_tensor *second = cvk_slice(w, 0, 1, 2, 1);
  cvk_backward(cvk_mul(second, second), NULL);
  cvk_fill(w, 5);
  cvk_backward(cvk_mul(second, second), NULL);
  EXPECT_VALUES(cvk_grad(w), 0, 4 + 10);
}

// ---- Changes in place ----

typedef void change(cvk_tensor *x);
static void by_fill(cvk_tensor *x) { cvk_fill(x, 0); }
static void by_copy(cvk_tensor *x) { cvk_copy(x, cvk_scalar(context, 1)); }
static void by_pointer(cvk_tensor *x) { *cvk_mutable_data(x) = 1; }
static void by_detached(cvk_tensor *x) { cvk_fill(cvk_detach(x), 0); }
static void by_view(cvk_tensor *x) {
  cvk_fill(cvk_slice(cvk_reshape(x, CVK_DIMS(-1)), 0, 0, 1, 1), 0);
}
static void by_optimiser(cvk_tensor *x) {
  cvk_tensor *alias = cvk_require_grad(cvk_detach(x));
  cvk_backward(cvk_sum(alias), NULL);
  cvk_optimizer_step(cvk_sgd(&alias, 1, NULL));
}
static change *const CHANGES[] = {by_fill, by_copy, by_pointer, by_detached, by_view, by_optimiser};

TEST(a_saved_tensor_changed_in_any_way_is_an_error) {
  for (int64_t i = 0; i < COUNT_OF(CHANGES); i++) {
    cvk_tensor *x = noisy_leaf(CVK_DIMS(2, 2));
    cvk_tensor *factor = noise(CVK_DIMS(2, 2));
    cvk_tensor *y = cvk_sum(cvk_mul(x, cvk_permute(factor, CVK_DIMS(1, 0))));
    CHANGES[i](factor);
    expect_no_error();
    expect_invalid(cvk_backward(y, NULL), "[2, 2] that cvk_mul saved was changed in place");
  }
}

TEST(a_result_changed_in_any_way_loses_its_history) {
  for (int64_t i = 0; i < COUNT_OF(CHANGES); i++) {
    cvk_tensor *x = noisy_leaf(CVK_DIMS(2));
    cvk_tensor *y = cvk_add(x, x);
    cvk_tensor *view = cvk_slice(y, 0, 0, 1, 1);
    CHANGES[i](y);
    expect_no_error();
    expect_rejected(cvk_sum(y), "result of cvk_add was changed in place");
    expect_invalid(cvk_backward(view, NULL), "changed in place");
    assert_non_null(cvk_sum(cvk_detach(y)));
  }
}

TEST(every_op_notices_a_change_to_what_it_saved) {
  for (int changed = 0; changed < 8; changed++) {
    cvk_tensor *t[] = {noisy_leaf(CVK_DIMS(2, 3, 2)),
                       noisy_leaf(CVK_DIMS(2, 3, 2)),
                       noisy_leaf(CVK_DIMS(2)),
                       noisy_leaf(CVK_DIMS(2, 2)),
                       VECTOR(0, 1),
                       NULL,
                       NULL,
                       NULL};
    t[5] = cvk_reshape(cvk_conv(t[0], t[1], NULL, NULL), CVK_DIMS(2, 2));
    t[6] = cvk_relu(cvk_batch_norm(t[5], t[2], t[2], NULL));
    t[7] = cvk_matmul(cvk_clone(t[6]), t[3]);
    cvk_tensor *loss = cvk_cross_entropy(t[7], t[4]);
    cvk_fill(t[changed], 0);
    expect_invalid(cvk_backward(loss, NULL), "saved was changed in place");
  }
}

TEST(updating_running_statistics_is_a_change_in_place) {
  cvk_batch_norm_options options = CVK_BATCH_NORM_OPTIONS_INIT;
  options.running_mean = VECTOR(0);
  options.running_variance = VECTOR(1);
  cvk_tensor *y = cvk_mul(noisy_leaf(CVK_DIMS(1)), options.running_mean);
  cvk_batch_norm(noise(CVK_DIMS(4, 1)), VECTOR(1), VECTOR(0), &options);
  expect_invalid(cvk_backward(y, NULL), "saved was changed in place");
}

TEST(a_change_to_what_was_not_saved_is_harmless) {
  cvk_tensor *x = cvk_require_grad(VECTOR(1, 2));
  cvk_tensor *y = cvk_sum(cvk_mul(x, VECTOR(3, 4)));
  cvk_fill(x, 0);
  cvk_backward(y, NULL);
  EXPECT_VALUES(cvk_grad(x), 3, 4);
}

static void swap(float *a, float *b) {
  const float first = *a;
  *a = *b;
  *b = first;
}

TEST(unannounced_changes_to_wrapped_memory_are_noticed) {
  enum { COUNT = 20011 };
  float *memory = cvk_mutable_data(noise(CVK_DIMS(COUNT + 1)));
  cvk_tensor *x = noisy_leaf(CVK_DIMS(1));
  cvk_tensor *wrapped = cvk_slice(cvk_wrap(context, CVK_DIMS(COUNT + 1), memory), 0, 0, COUNT, 1);
  cvk_tensor *y = cvk_sum(cvk_mul(x, wrapped));
  const int64_t places[] = {0, 1, 15, 16, 1023, 1024, 16384, COUNT - 2, COUNT - 1};
  for (int64_t i = 0; i < COUNT_OF(places); i++) {
    float *a = memory + places[i];
    const float original = *a;
    *a = nextafterf(*a, 9);
    expect_invalid(cvk_backward_retain(y, NULL), "changed in place");
    *a = original;
    for (int64_t j = 0; j < i; j++) {  // changes that a plain sum, or a sum of bits, would miss
      float *b = memory + places[j];
      swap(a, b);
      expect_invalid(cvk_backward_retain(y, NULL), "changed in place");
      swap(a, b);
      *a = -*a, *b = -*b;
      expect_invalid(cvk_backward_retain(y, NULL), "changed in place");
      *a = -*a, *b = -*b;
    }
  }
  memory[COUNT] = 0;  // outside the view
  assert_int_equal(cvk_backward(y, NULL), CVK_OK);
}

TEST(a_pointer_taken_before_saving_is_watched_too) {
  cvk_tensor *x = noisy_leaf(CVK_DIMS(1));
  float *value = cvk_mutable_data(x);
  cvk_tensor *y = cvk_mul(x, x);
  *value += 1;
  expect_invalid(cvk_backward(y, NULL), "changed in place");
}

TEST(a_copy_in_place_refuses_to_lose_a_gradient) {
  cvk_tensor *x = cvk_require_grad(VECTOR(4));
  cvk_tensor *buffer = VECTOR(0);
  expect_invalid(cvk_copy(buffer, x), "requires a gradient");
  cvk_scope_begin_no_grad(context);
  cvk_copy(buffer, x);
  cvk_scope_end(context);
  EXPECT_VALUES(buffer, 4);
}

TEST(a_failed_backward_changes_no_gradient) {
  for (int side = 0; side < 2; side++) {  // whichever branch the engine takes first
    cvk_tensor *good = cvk_require_grad(VECTOR(1));
    cvk_tensor *factor = VECTOR(2);
    cvk_tensor *bad = cvk_mul(noisy_leaf(CVK_DIMS(1)), factor);
    cvk_backward(good, NULL);
    cvk_fill(factor, 0);
    expect_invalid(cvk_backward(side ? cvk_add(good, bad) : cvk_add(bad, good), NULL), "in place");
    EXPECT_VALUES(cvk_grad(good), 1);
    cvk_backward(cvk_add(good, good), NULL);
    EXPECT_VALUES(cvk_grad(good), 3);
  }
}

// ---- Depth ----

enum { CHAIN = 100000 };

static void *run_long_chains(void *leaf) {
  for (int with_backward = 0; with_backward < 2; with_backward++) {
    cvk_scope_begin(context);
    cvk_scope_begin(context);
    cvk_tensor *one = VECTOR(1);
    cvk_tensor *y = leaf;
    for (int i = 0; i < CHAIN / 2; i++) y = cvk_add(cvk_mul(y, one), leaf);
    cvk_keep(y);
    cvk_scope_end(context);  // now y alone holds the chain, so one release must free it all
    if (with_backward) cvk_backward(y, NULL);
    cvk_scope_end(context);
  }
  return NULL;
}

TEST(a_chain_of_100000_ops_needs_no_stack_and_leaks_nothing) {
  cvk_tensor *x = cvk_require_grad(VECTOR(1));
  pthread_attr_t attributes;
  pthread_t thread;
  assert_int_equal(pthread_attr_init(&attributes), 0);
  assert_int_equal(pthread_attr_setstacksize(&attributes, (size_t)256 * 1024), 0);
  assert_int_equal(pthread_create(&thread, &attributes, run_long_chains, x), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
  assert_int_equal(stats().nodes, 1);
  assert_int_equal(stats().bytes, 2 * sizeof(float));  // x and its gradient
  EXPECT_VALUES(cvk_grad(x), CHAIN * 0.5F + 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(backward_multiplies_the_jacobian_by_the_given_vector),
      WITH_CONTEXT(only_a_single_element_has_an_implicit_one),
      WITH_CONTEXT(gradients_accumulate_over_branches),
      WITH_CONTEXT(a_node_runs_once_however_many_paths_reach_it),
      WITH_CONTEXT(gradients_accumulate_over_calls_until_they_are_zeroed),
      WITH_CONTEXT(a_gradient_that_does_not_exist_yet_can_be_set_in_any_way),
      WITH_CONTEXT(gradients_share_no_memory_with_each_other_or_with_dy),
      WITH_CONTEXT(random_graphs_agree_with_forward_mode),
      WITH_CONTEXT(a_no_grad_scope_records_nothing_and_ends),
      WITH_CONTEXT(detach_shares_the_values_and_stops_the_gradient),
      WITH_CONTEXT(only_leaves_have_gradients),
      WITH_CONTEXT(a_retained_graph_runs_again_and_a_freed_one_does_not),
      WITH_CONTEXT(a_view_of_a_leaf_serves_step_after_step),
      WITH_CONTEXT(a_saved_tensor_changed_in_any_way_is_an_error),
      WITH_CONTEXT(a_result_changed_in_any_way_loses_its_history),
      WITH_CONTEXT(every_op_notices_a_change_to_what_it_saved),
      WITH_CONTEXT(updating_running_statistics_is_a_change_in_place),
      WITH_CONTEXT(a_change_to_what_was_not_saved_is_harmless),
      WITH_CONTEXT(unannounced_changes_to_wrapped_memory_are_noticed),
      WITH_CONTEXT(a_pointer_taken_before_saving_is_watched_too),
      WITH_CONTEXT(a_copy_in_place_refuses_to_lose_a_gradient),
      WITH_CONTEXT(a_failed_backward_changes_no_gradient),
      WITH_CONTEXT(a_chain_of_100000_ops_needs_no_stack_and_leaks_nothing),
  };
  return RUN_TESTS(tests);
}
