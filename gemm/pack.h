// Packing: copying a block of a matrix into panels, in the order that the microkernel reads it.
//
//   packed[j / width * panel_stride + k * width + j % width] = B[k, j]
//
// Wherever B lay, transposed or with any stride, the kernel now reads one stream.
#pragma once

#include "core/base.h"
#include "core/cpu.h"

// Element [i, j] is data[i * row_stride + j * column_stride].
typedef struct {
  const float *data;
  int64_t row_stride, column_stride;
} cvk_matrix;

static inline cvk_matrix cvk_matrix_from(cvk_matrix m, int64_t row, int64_t column) {
  m.data += row * m.row_stride + column * m.column_stride;
  return m;
}

static inline cvk_matrix cvk_transposed(cvk_matrix m) {
  return (cvk_matrix){m.data, m.column_stride, m.row_stride};
}

typedef struct {
  float *data;
  int64_t width, panel_stride;
} cvk_pack_target;

typedef struct {
  // Packs `rows` by `columns` of `from`, and fills up the last vector of each row with zeros.
  void (*pack)(cvk_matrix from, int64_t rows, int64_t columns, cvk_pack_target to);
  // Packs rows that lie anywhere, NULL standing for zeros, into the given columns of `to`.
  void (*gather)(const float *const *from, int64_t rows, cvk_range columns, cvk_pack_target to);
} cvk_packer;

const cvk_packer *cvk_packer_for(cvk_isa isa);

// The modelled cycles to pack `floats` floats that come from beyond the L2 cache.
double cvk_pack_cycles(double floats);
