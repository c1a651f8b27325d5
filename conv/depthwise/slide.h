// The kernels of depthwise convolution (conv/depthwise/depthwise.h), and their arguments.
#pragma once

#include "conv/depthwise/depthwise.h"

// A piece as one tile meets it.
typedef struct {
  int rows, taps;  // its height and width
  int64_t x, w;    // floats to its first input from the tile's, and to its weights
  uint16_t
      real[CVK_PATCH_SIDE + 3];  // in each row of its inputs, a bit for each that is not padding
  bool is_whole;                 // it is 3 x 3, and meets no padding
} cvk_piece;

// A tensor that is prefetched from end to end, so many bytes for each vector of channels in a tile.
typedef struct {
  uintptr_t at;
  int64_t bytes;
} cvk_stream;

// One call: a few tiles that follow each other along a row, some pieces, and a block of channels.
typedef struct cvk_slide {
  uintptr_t x;   // the first tile's first input. It may be padding, where a pointer may not point.
  cvk_output y;  // or dy, from the first tile's first output on
  float *w, *dbias;
  int64_t tiles;
  int64_t x_tile_step, x_row_step, x_column_step;  // in floats
  int64_t y_tile_step, y_row_step, y_column_step;  // in pixels
  int columns[CVK_TILE_SIDE];                      // that exist, in each row of a tile
  int64_t taps, w_row_step, w_column_step;         // of the whole kernel; floats within a piece
  int64_t channels, rotations;
  int64_t multiplier, first_output;  // outputs of each input; and the first's place among them
  int32_t next_in_group[CVK_LINE_FLOATS];  // the shuffle of lanes that is one rotation
  int32_t quotients[2 * CVK_LINE_FLOATS];  // by the multiplier, or by 16 if that is less
  bool reads_on;         // from a pixel's last channels into the next pixel, to make a whole vector
  bool fetches_weights;  // which the first tile would otherwise wait for
  cvk_stream x_ahead, y_ahead;
  int64_t piece_count;
  cvk_piece pieces[CVK_MOST_PIECES];
} cvk_slide;

typedef struct {
  void (*run)(const cvk_slide *s);
  int rows;  // of a tile
} cvk_slide_kernel;

// At a stride of 2, every piece must be 3 x 3.
cvk_slide_kernel cvk_slide_kernel_for(cvk_isa isa, cvk_pass pass, int stride);
