// Fails each allocation of a training step in turn. The linker sends the libraries' calls here.
#include <stdlib.h>

#include "tests/autograd/fixture.h"
#include "tests/autograd/model.h"

static int64_t countdown;  // the allocation that brings it to zero fails

static bool must_fail(void) { return countdown > 0 && --countdown == 0; }

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);

void *__wrap_malloc(size_t size) { return must_fail() ? NULL : __real_malloc(size); }

void *__wrap_calloc(size_t count, size_t size) {
  return must_fail() ? NULL : __real_calloc(count, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return must_fail() ? NULL : __real_aligned_alloc(alignment, size);
}

static cvk_tensor *square(cvk_tensor *const *inputs, void *user) {
  (void)user;
  return cvk_mul(inputs[0], inputs[0]);
}

static void run_everything(void) {
  cvk_context_seed(context, 0);
  cvk_context_set_threads(context, 1);
  const model m = model_create(context, 12);
  model_step(&m);
  cvk_tensor *x = noisy_leaf(CVK_DIMS(1));
  cvk_fill(cvk_grad(x), 1);
  cvk_gradcheck(square, NULL, &x, 1, NULL);
}

TEST(any_allocation_may_fail_without_a_leak) {
  int64_t failures = 0;
  for (int64_t nth = 1; countdown == 0; nth++) {
    cvk_scope_begin(context);
    countdown = nth;
    run_everything();
    if (cvk_scope_end(context) != CVK_OK) {
      expect_error(CVK_NO_MEMORY, "");
      failures++;
    }
    cvk_context_trim(context);
    assert_int_equal(stats().bytes, 0);
    assert_int_equal(stats().nodes, 0);
  }
  countdown = 0;
  assert_true(failures > 300);
}

TEST(a_backward_call_that_runs_out_of_memory_changes_no_gradient) {
  cvk_context_set_threads(context, 1);
  const model m = model_create(context, 4);
  cvk_tensor *loss = model_loss(&m);
  cvk_backward_retain(loss, NULL);
  cvk_tensor *once[] = {cvk_clone(cvk_grad(m.kernel)), cvk_clone(cvk_grad(m.classifier))};
  int64_t nth = 1;
  for (countdown = nth; cvk_backward_retain(loss, NULL) != CVK_OK; countdown = ++nth) {
    expect_error(CVK_NO_MEMORY, "");
    expect_equal(cvk_grad(m.kernel), once[0]);
    expect_equal(cvk_grad(m.classifier), once[1]);
  }
  countdown = 0;
  assert_true(nth > 100);
  expect_equal(cvk_grad(m.kernel), cvk_add(once[0], once[0]));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(any_allocation_may_fail_without_a_leak),
      WITH_CONTEXT(a_backward_call_that_runs_out_of_memory_changes_no_gradient),
  };
  return RUN_TESTS(tests);
}
