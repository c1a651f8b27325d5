// The product of any number of rows of A with a block of B that fits the L2 cache.
#pragma once

#include "gemm/microkernel.h"

// A[i, k] is data[i / panel_rows * panel_stride + i % panel_rows * row_stride + k * step]. A matrix
// that is read where it lies has panel_rows = 0, and is one endless panel.
typedef struct {
  const float *data;
  int64_t row_stride, step;
  int64_t panel_rows, panel_stride;
} cvk_rows;

// Memory to fetch: one stretch of `floats`, or `rows` of them if they have a pitch.
typedef struct {
  const float *data;
  int64_t floats;
  int64_t rows, pitch;
} cvk_span;

static inline int64_t cvk_span_floats(cvk_span span) {
  return span.pitch > 0 ? span.rows * span.floats : span.floats;
}

typedef struct {
  const cvk_microkernel *kernel;
  int64_t rows, columns, terms;
  cvk_rows a;
  cvk_panels b;
  cvk_store store;
  float *c;
  const float *addend;
  int64_t c_pitch, addend_pitch;
  // Memory that the caller will need next, to be fetched meanwhile. If there is none, A is fetched
  // a tile ahead.
  cvk_span next[2];
} cvk_block_product;

// More products like a first, whose matrices lie so many floats apart. The addend moves on with C,
// and what is needed next moves on by its own length.
typedef struct {
  int64_t count, a, b, c;
} cvk_batch;

void cvk_multiply_blocks(const cvk_block_product *product, cvk_batch batch);

static inline void cvk_multiply_block(const cvk_block_product *product) {
  cvk_multiply_blocks(product, (cvk_batch){.count = 1});
}

// Makes a product add to what is already in C, as every block of a sum but the first must.
static inline void cvk_add_to_c(cvk_block_product *product) {
  product->store.adds = true, product->store.addend_scale = 1;
  product->addend = product->c, product->addend_pitch = product->c_pitch;
}
