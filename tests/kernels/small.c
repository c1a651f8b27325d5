// The kernel for small products, which reads no float beyond its matrices.
#include "gemm/small.h"

#include "tests/kernels/epilogue.h"

static void plain_product(const cvk_small_product *p) {
  for (int64_t i = 0; i < p->m; i++)
    for (int64_t j = 0; j < p->n; j++) {
      float sum = 0, *c = p->c.data + i * p->c.pitch;
      for (int64_t k = 0; k < p->k; k++)
        sum += *cvk_matrix_from(p->a, i, k).data * *cvk_matrix_from(p->b, k, j).data;
      plain_store(&p->c.epilogue, sum, c, c, j);
    }
}

static cvk_matrix make_matrix(const char *name, int64_t rows, int64_t columns, bool transposed) {
  const int64_t length = transposed ? rows : columns;
  const cvk_matrix stored = {
      filled(name, (extent){transposed ? columns : rows, length, length + 1}), length + 1, 1};
  return transposed ? cvk_transposed(stored) : stored;
}

KERNEL_TEST(small_product, "m=16 vectors=1 more=16 k=16", "m=16 vectors=4 more=16 k=64") {
  cvk_small_product p = {.m = each("m", 1, 2 * CVK_MOST_ROWS + 1), .k = any("k", 1, 20)};
  p.n = (each("vectors", 1, 2 * CVK_MOST_VECTORS + 1) - 1) * lanes + any("more", 1, lanes);
  p.a = make_matrix("A", p.m, p.k, each("trans_a", 0, 1));
  p.b = make_matrix("B", p.k, p.n, each("trans_b", 0, 1));
  const bool adds = any("adds", 0, 1);
  const extent c = {p.m, p.n, p.n + any("c_gap", 0, 2)};
  p.c =
      (cvk_output){adds ? filled("C", c) : blank("C", floats_in(c)), c.stride,
                   make_epilogue(any("scales", 0, 1) * SCALES + (int64_t)adds * ADDS, p.n, lanes)};
  CALL(plain_product(&p), cvk_multiply_small(&p, isa));
  count_flops(2 * p.m * p.n * p.k);
}
