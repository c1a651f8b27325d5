// The kernels of depthwise convolution, for each instruction set.
#include "conv/depthwise/slide.h"

// A tile that hangs over the border is ragged. That matters to dw: a zero in place of the missing
// dy would let a NaN in x through to taps that do not read it.
typedef enum { SLIDE_FORWARD, SLIDE_GRADIENT, SLIDE_RAGGED_GRADIENT } slide_kind;

// The constants that a kernel is compiled for.
typedef struct {
  slide_kind kind;
  int rows, stride;  // of a tile
  bool is_whole;     // as in a cvk_piece
} slide_form;

typedef struct {
  cvk_slide_kernel forward[2], gradient[2];  // at strides of 1 and 2
} slide_kernels;

// Of a tile that halves the image. It waits for memory, which serves fewer rows of x faster.
enum { STRIDED_ROWS = 2 };

// Which of `count` outputs lies so many inputs from the first; or -1.
CVK_INLINE int output_at(int inputs, int stride, int count) {
  return inputs >= 0 && inputs % stride == 0 && inputs / stride < count ? inputs / stride : -1;
}

CVK_INLINE int staged_side(slide_form form) {
  return cvk_patch_side(CVK_TILE_SIDE, form.stride, CVK_PIECE_SIDE);
}

enum { WEIGHTS_AHEAD = 1024 };  // floats, when they are prefetched; fitted

// Where a tile's inputs lie, in bytes: in x, or in a copy.
typedef struct {
  uintptr_t first, row_step, column_step;
} input_grid;

CVK_INLINE input_grid inputs_of_tile(const cvk_slide *s, int64_t tile) {
  return (input_grid){s->x + (uintptr_t)(tile * s->x_tile_step) * sizeof(float),
                      (uintptr_t)s->x_row_step * sizeof(float),
                      (uintptr_t)s->x_column_step * sizeof(float)};
}

CVK_INLINE void fetch_onward(cvk_stream *stream) {
  const uintptr_t end = stream->at + (uintptr_t)stream->bytes;
  for (uintptr_t at = stream->at; at < end; at += (uintptr_t)2 * CVK_LINE_BYTES)
    cvk_prefetch_line(at), cvk_prefetch_line(at + CVK_LINE_BYTES);
  stream->at = end;
}

// The input channels that one vector of outputs reads.
typedef struct {
  int64_t channel, count;
  const int32_t *spread;  // which of them each lane takes
} input_lanes;

// Under a large multiplier, a vector holds the last outputs of one input and the first of the next.
CVK_INLINE input_lanes spread_inputs(const cvk_slide *s, int64_t output, int64_t lanes) {
  const int64_t place = (s->first_output + output) % s->multiplier;
  const int32_t *spread =
      s->quotients + cvk_max(0, place - cvk_max(0, s->multiplier - CVK_LINE_FLOATS));
  return (input_lanes){(s->first_output + output) / s->multiplier, spread[lanes - 1] + 1, spread};
}

__attribute__((noinline)) static void activate_slid_tile(const cvk_slide *s, int rows,
                                                         int64_t pixel) {
  for (int i = 0; i < rows; i++, pixel += s->y_row_step)
    if (s->columns[i] > 0)
      cvk_activate_part(s->y.epilogue.activator, s->y.data + pixel * s->y.pitch, s->columns[i],
                        s->y_column_step * s->y.pitch, s->channels);
}

#define CVK_TEMPLATE "conv/depthwise/slide_kernel.h"
#include "core/simd/each_isa.h"

cvk_slide_kernel cvk_slide_kernel_for(cvk_isa isa, cvk_pass pass, int stride) {
  static const slide_kernels *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(slide_kernels);
  return (pass == CVK_FORWARD ? kernels[isa]->forward : kernels[isa]->gradient)[stride - 1];
}
