// Small matrix products; gemm/small.h has the idea.
#include "gemm/small.h"

typedef void small_kernel(const cvk_small_product *product);

#define CVK_TEMPLATE "gemm/small_kernel.h"
#include "core/simd/each_isa.h"

static small_kernel *const small_kernels[CVK_ISA_COUNT] = CVK_BY_ISA(multiply_small);

// The kernel reads B along its rows. Apart, so that other products do without its stack.
__attribute__((noinline)) static void multiply_by_transposed(const cvk_small_product *product,
                                                             cvk_isa isa) {
  CVK_ASSERT(cvk_small_can_transpose(product->k, product->n));
  _Alignas(CVK_LINE_BYTES) float rows[CVK_SMALL_STACK_FLOATS];
  const int64_t pitch = cvk_round_up(product->n, CVK_LINE_FLOATS);
  cvk_small_product p = *product;
  cvk_float_packer(isa)->pack(p.b, p.k, p.n, cvk_float_panels(rows, pitch, p.k));
  p.b = (cvk_matrix){rows, pitch, 1};
  small_kernels[isa](&p);
}

void cvk_multiply_small(const cvk_small_product *product, cvk_isa isa) {
  if (product->b.column_stride == 1)
    small_kernels[isa](product);
  else
    multiply_by_transposed(product, isa);
}
