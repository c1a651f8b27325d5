// Tensors past 2^31 elements, where a 32-bit offset wraps around. This suite takes minutes, and
// runs only when asked for. Huge inputs need almost no memory; a huge output needs 9 GB.
#include <unistd.h>

#include "tests/support/edge_cases.h"
#include "tests/support/product.h"

enum {
  FORWARD = 1U << CVK_FORWARD,
  DATA = 1U << CVK_BACKWARD_DATA,
  WEIGHTS = 1U << CVK_BACKWARD_WEIGHTS
};

typedef struct {
  unsigned passes;
  const char *layer;
  int64_t x_pixel_stride, y_pixel_stride;
} huge_layer;

static void sweep_huge(const char *test, const huge_layer *layers, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    scenario setup = {.desc = parse_layer(layers[i].layer), .bias = true};
    setup.desc.x_pixel_stride = layers[i].x_pixel_stride;
    setup.desc.y_pixel_stride = layers[i].y_pixel_stride;
    const extent x = x_extent(&setup.desc);
    const extent y = y_extent(&setup.desc);
    assert_true((x.rows - 1) * x.stride > INT32_MAX || (y.rows - 1) * y.stride > INT32_MAX);
    const sweep s = {.test = test,
                     .threads = 3,
                     .naive_limit = 1e9,
                     .passes = layers[i].passes,
                     .best_isa_only = true};
    sweep_scenario(&s, i, &setup);
  }
}

static void skip_without_memory(void) {
  if ((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) < 14e9) skip();
}

TEST(the_large_edge_cases) {
  const sweep s = {.test = __func__, .threads = 3, .naive_limit = 1e9, .best_isa_only = true};
  sweep_edge_cases(&s, QUICK_EDGE_CASE, HUGE_VAL);
}

TEST(huge_inputs) {
  static const huge_layer layers[] = {
      {FORWARD | WEIGHTS, "in=256,out=2,size=3000x3000,kernel=3,pad=1", 0, 0},
      {DATA | WEIGHTS, "batch=3000,in=2,out=256,size=56x56,kernel=3,pad=1", 0, 0},
      {FORWARD | WEIGHTS, "in=64,out=64,groups=64,size=8400x8400,kernel=3,stride=5", 0, 0},
      {FORWARD | WEIGHTS, "in=1,out=3,size=5000000000,kernel=3,stride=1001", 0, 0},
      {FORWARD | WEIGHTS, "in=17,out=9,size=7x7,kernel=3,pad=1", 1 << 27, 0},
      {DATA | WEIGHTS, "in=17,out=17,groups=17,size=7x7,kernel=3,pad=1", 0, 1 << 27},
  };
  sweep_huge(__func__, layers, COUNT_OF(layers));
}

TEST(huge_outputs) {
  static const huge_layer layers[] = {
      {FORWARD, "in=2,out=256,size=2900x2900,kernel=3,pad=1", 0, 0},
      {DATA, "batch=10800,in=64,out=64,groups=64,size=56x56,kernel=3,stride=2,pad=1", 0, 0},
  };
  skip_without_memory();
  sweep_huge(__func__, layers, COUNT_OF(layers));
}

TEST(gemm_with_huge_factors) {
  for (int i = 0; i < 4; i++) {
    product_shape shape = {.trans_a = i % 2, .trans_b = i % 2, .k = 47000, .alpha = 1};
    shape.m = i < 2 ? 47000 : 3;
    shape.n = i < 2 ? 3 : 47000;
    sweep_product(__func__, i, &shape);
  }
}

TEST(gemm_with_a_huge_result) {
  skip_without_memory();
  sweep_product(__func__, 0, &(product_shape){.m = 46400, .n = 46400, .k = 2, .alpha = 1});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_large_edge_cases),
      cmocka_unit_test(huge_inputs),
      cmocka_unit_test(huge_outputs),
      cmocka_unit_test(gemm_with_huge_factors),
      cmocka_unit_test(gemm_with_a_huge_result),
  };
  return RUN_TESTS(tests);
}
