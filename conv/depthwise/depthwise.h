// Depthwise convolution: each channel has a filter of its own, so there is no sum over channels and
// no matrix product. The lanes of a vector are channels instead.
//
// A tile is 4 x 4 outputs, which stay in registers, and a piece is up to 3 x 3 taps of the kernel.
// Tap t of output p reads input p + t, so each input is loaded once for all the taps of a piece: 36
// loads feed 144 FMAs. That needs taps spaced like the outputs. At stride 2 the even taps and the
// odd ones are therefore in different pieces; at dilation 2 a tile takes every other output. Only
// 3 x 3 at stride 2, which is common and waits for memory, has a tile that steps over inputs
// itself.
//
// Small groups, as in ResNeXt, fit several to a vector. A group of n channels is n depthwise
// convolutions, or rotations: before each, the sums move on by one lane within their group, and so
// meet another input channel. Where each input channel has several outputs (a channel multiplier),
// it is spread over their lanes.
#pragma once

#include "core/strategy.h"

enum {
  CVK_TILE_SIDE = 4,   // 16 sums + 9 weights + 1 input, of 32 registers. With 16, it has two rows.
  CVK_PIECE_SIDE = 3,  // at most
  CVK_PATCH_SIDE = CVK_TILE_SIDE + CVK_PIECE_SIDE - 1,  // of the inputs that those two meet
  CVK_MOST_PIECES = 16,                                 // in one call of a kernel
  CVK_MANY_ROTATIONS = 8,  // so many repay copying the inputs together first
};

struct cvk_slide;

// A task takes one block of the channels, and a share of the tiles.
typedef struct {
  void (*kernel)(const struct cvk_slide *call);  // see conv/depthwise/slide.h
  int64_t block_channels, channel_blocks;
  bool prefetches;  // x and y
} cvk_depthwise_blocking;

void cvk_plan_depthwise_forward(const cvk_request *request, cvk_schedule *schedule);
void cvk_plan_depthwise_gradient(const cvk_request *request, cvk_schedule *schedule);

// Whether it is one of the phases of dx (conv/phases.h), whose outputs have others between them.
static inline bool cvk_is_phase(const cvk_shape *s) {
  return s->out_image * s->batch > cvk_out_pixels(s);
}

// How the outputs are cut into tiles.
typedef struct {
  // The layer, with the steps of its packed weights. If it is one column wide, it lies on its side.
  cvk_shape shape;
  int rows, stride;  // of a tile; the inputs of a piece from one of its outputs to the next
  void (*kernel)(const struct cvk_slide *call);
  bool is_folded;  // the image is one row, so a tile's rows follow each other along it
  int64_t sizes[CVK_AXES], periods[CVK_AXES];  // of a tile, in outputs; and their spacing
  int64_t tap_periods[CVK_AXES];               // the spacing of the taps in a piece
  cvk_box tiles;                               // of one image
  int64_t count;                               // in the batch
} cvk_depthwise_tiling;

cvk_depthwise_tiling cvk_tile_depthwise(const cvk_shape *shape, cvk_pass pass, cvk_isa isa);

// The most taps that a piece has along an axis. Folded rows share no inputs.
static inline int cvk_piece_side(const cvk_depthwise_tiling *t, int axis) {
  return t->sizes[axis] > 1 ? CVK_PIECE_SIDE : 1;
}

// The inputs that a row of `outputs` reads with a row of `taps`.
CVK_INLINE int cvk_patch_side(int outputs, int stride, int taps) {
  return (outputs - 1) * stride + taps;
}

CVK_INLINE int cvk_most_pieces(int stride) { return CVK_MOST_PIECES / (stride * stride); }

// The pieces that a call takes, so that its sums stay short enough.
static inline int64_t cvk_pieces_at_once(const cvk_depthwise_tiling *t) {
  return cvk_min(cvk_most_pieces(t->stride),
                 CVK_LONGEST_CHAIN / (t->shape.in_channels * CVK_PIECE_SIDE * CVK_PIECE_SIDE));
}

// Computes y on `tiles` and `channels`, or adds their share to the weight gradient and dbias. The
// weights or their gradient, from the first of the channels, are at `w`, in the order
// [vector of channels][rotation][tap][lane].
void cvk_slide_over_tiles(const cvk_task *task, cvk_pass pass, const cvk_depthwise_tiling *tiling,
                          cvk_range tiles, cvk_range channels, float *w);
