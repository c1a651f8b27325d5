// Packing: copying a block of B into panels, in the order that the microkernel reads it. A panel is
// as wide as the microkernel's tile, and holds its rows end to end:
//
//        B             packed, in panels of width 2
//     a b c d
//     e f g h    ->    a b e f i j    c d g h k l
//     i j k l
//
// Wherever B lay, transposed or with any stride, the microkernel now reads one stream.
#pragma once

#include "core/base.h"
#include "core/target.h"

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

// Panels to be written: B[k, j] is element k * width + j % width of panel j / width.
typedef struct {
  void *data;
  int64_t width, panel_bytes;
} cvk_pack_target;

// Panels to be read. Their rows are `step` elements apart, so a B that was left where it lies is
// panels too. Each row may be read to the end of the vector that holds its last column.
typedef struct {
  const void *data;
  int64_t step, panel_bytes;
} cvk_panels;

static inline cvk_pack_target cvk_float_panels(void *data, int64_t width, int64_t rows) {
  return (cvk_pack_target){data, width, rows * width * CVK_FLOAT_BYTES};
}

// The same panels of floats, from so many rows further down.
static inline cvk_pack_target cvk_panels_below(cvk_pack_target to, int64_t rows) {
  to.data = (float *)to.data + rows * to.width;
  return to;
}

static inline cvk_panels cvk_panels_of(cvk_pack_target packed) {
  return (cvk_panels){packed.data, packed.width, packed.panel_bytes};
}

static inline cvk_panels cvk_panels_in_place(const float *b, int64_t pitch, int64_t width) {
  return (cvk_panels){b, pitch, width * CVK_FLOAT_BYTES};
}

// Two ways to pack. Both fill up the last vector of each row with zeros.
typedef struct {
  // Packs `rows` by `columns` of `from`, one of whose strides is 1.
  void (*pack)(cvk_matrix from, int64_t rows, int64_t columns, cvk_pack_target to);
  // Packs rows that lie anywhere, NULL standing for zeros, into the given columns of `to`.
  void (*gather)(const float *const *from, int64_t rows, cvk_range columns, cvk_pack_target to);
} cvk_packer;

const cvk_packer *cvk_float_packer(cvk_isa isa);

// The modelled cycles to pack `bytes` that come from beyond the L2 cache.
double cvk_pack_cycles(const cvk_target *target, double bytes);
