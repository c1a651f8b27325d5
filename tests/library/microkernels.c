// A microkernel is one file and one line. This file adds two, in plain C and with odd tiles, and
// every strategy and cvk_sgemm must then be right with them.
#define CVK_MICROKERNELS(each) each(offer_odd_sums) each(offer_doubles) each(cvk_offer_fma)

#include <stdatomic.h>
#include <string.h>

#include "gemm/microkernel.c"
#include "tests/support/product.h"
#include "tests/support/sweep.h"

static _Atomic int64_t float_tiles, double_tiles;

static void store_sum(const cvk_microtile *t, int r, int64_t j, float sum) {
  const cvk_epilogue *e = t->epilogue;
  j += t->column;
  if (e->scales) sum *= e->scale;
  if (e->bias) sum += e->bias[j];
  if (e->addend) sum += e->addend_scale * t->c.addend[r][j];
  t->c.out[r][j] = cvk_clamped(e, sum);
}

// Another format: A and B are packed as doubles, after a header that is not used.
enum { HEADER = 2 };

static void put(float *words, int64_t step, int64_t k, double element) {
  const char *bytes = (const char *)&element;
  for (int64_t half = 0; half < 2; half++)
    memcpy(words + (HEADER + 2 * k + half) * step, bytes + 4 * half, 4);
}

static double get(const float *words, int64_t step, int64_t k) {
  double element;
  char *bytes = (char *)&element;
  for (int64_t half = 0; half < 2; half++)
    memcpy(bytes + 4 * half, words + (HEADER + 2 * k + half) * step, 4);
  return element;
}

static uint64_t pack_rows_as_doubles(const cvk_a_rows *from, float *to, int64_t pitch) {
  for (int r = 0; r < from->count; r++)
    for (const cvk_segment *s = from->segments; s < from->segments + from->segment_count; s++)
      for (int64_t k = 0; k < s->length; k++)
        put(to + r * pitch, 1, s->b + k, from->rows[r][s->a + k]);
  return 0;
}

static bool pack_columns_as_doubles(const cvk_columns *from, float *to, int64_t width) {
  for (int64_t k = 0; k < from->kc; k++)
    for (int64_t j = 0; j < from->columns; j++)
      put(to + j, width, k, from->data[k * from->step + j]);
  return true;
}

static void multiply_doubles(const cvk_microtile *t) {
  const cvk_segment *s = t->segments;
  double_tiles++;
  for (int r = 0; r < t->rows; r++)
    for (int64_t j = 0; j < t->columns; j++) {
      double sum = 0;
      for (int64_t k = s->b; k < s->b + s->length; k++)
        sum += get(t->a[r], t->a_step, k) * get((const float *)t->b + j, t->b_step, k);
      store_sum(t, r, j, (float)sum);
    }
}

bool offer_doubles(const cvk_target *target, cvk_product_kind product, cvk_microkernel *kernel) {
  static const cvk_format doubles = {HEADER, 1, .pack_rows = pack_rows_as_doubles,
                                     .pack_columns = pack_columns_as_doubles};
  cvk_offer_fma(target, product, kernel);
  kernel->mr = 3, kernel->most_kc = CVK_MOST_PACKED_ROW_BYTES / sizeof(double);
  kernel->element_bytes = sizeof(double), kernel->format = &doubles,
  kernel->multiply = multiply_doubles;
  return true;
}

// Another tile, for sums of an odd length only. It reads plain floats.
static void multiply_odd_sums(const cvk_microtile *t) {
  const float *b = t->b;
  float_tiles++;
  for (int r = 0; r < t->rows; r++)
    for (int64_t j = 0; j < t->columns; j++) {
      float sum = 0;
      for (const cvk_segment *s = t->segments; s < t->segments + t->segment_count; s++)
        for (int64_t k = 0; k < s->length; k++)
          sum += t->a[r][s->a + k * t->a_step] * b[(s->b + k) * t->b_step + j];
      store_sum(t, r, j, sum);
    }
}

bool offer_odd_sums(const cvk_target *target, cvk_product_kind product, cvk_microkernel *kernel) {
  cvk_offer_fma(target, product, kernel);
  kernel->mr = 7, kernel->nr = target->lanes,
  kernel->multiply = kernel->multiply_floats = multiply_odd_sums;
  return product.k % 2 == 1;
}

static void expect_both_were_used(void) {
  assert_true(run_is_narrowed() || (float_tiles > 0 && double_tiles > 0));
  float_tiles = double_tiles = 0;
}

TEST(every_strategy_is_right_with_them) {
  const sweep layers = {.test = __func__, .best_isa_only = true, .naive_limit = 1};
  sweep_random(&layers, EVERY_FAMILY, SMALL_LAYERS, 90);
  expect_both_were_used();
}

TEST(sgemm_is_right_with_them) {
  const case_range cases = random_cases(60);
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(__func__, i);
    const int64_t m = random_between(&r, 1, 60), n = random_between(&r, 1, 90);
    const product_shape shape = random_product(m, n, random_between(&r, 1, 1500), &r);
    sweep_product(__func__, i, &shape);
  }
  expect_both_were_used();
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_strategy_is_right_with_them),
                                     cmocka_unit_test(sgemm_is_right_with_them)};
  return RUN_TESTS(tests);
}
