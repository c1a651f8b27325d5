// A view says where the elements of a value lie:
//
//   element [i, j, ...] is float number offset + i * strides[0] + j * strides[1] + ... of a buffer
//
// So slicing, transposing, broadcasting and most reshaping only make another view, and cost nothing
// when the network runs. An *order* lists the axes from the outermost in memory to the innermost.
#pragma once

#include "convkit.h"
#include "core/base.h"

typedef struct cvk_buffer {
  enum { CVK_IN_ARENA, CVK_IN_INPUT, CVK_IN_OUTPUT, CVK_IN_CONSTANT } place;
  int64_t floats;
  int64_t at;         // floats into the arena, or the number of the caller's input or output
  const float *data;  // of a constant
  bool is_callers;    // those data, so that they must be copied if a stage reads them

  int64_t first_use, last_use;    // the numbers of stages, from 1
  struct cvk_buffer *overwrites;  // another, whose memory it takes over; or NULL
  struct cvk_buffer *next, *next_slot, *next_in_slot;  // see net/arena.c for the last two
} cvk_buffer;

typedef struct {
  cvk_buffer *buffer;  // NULL for no view, or one without elements
  int64_t offset;
  cvk_dims sizes;
  int64_t strides[CVK_MAX_RANK];
} cvk_view;

// The product of the sizes from axis `begin` up to `end`, and of them all.
int64_t cvk_count_between(const cvk_dims *sizes, int64_t begin, int64_t end);
int64_t cvk_count(const cvk_dims *sizes);

bool cvk_same_dims(const cvk_dims *a, const cvk_dims *b);

cvk_dims cvk_row_major(int64_t rank);
cvk_dims cvk_channels_last(int64_t rank);
cvk_dims cvk_inverse_order(const cvk_dims *order);

// The same order, with one axis moved to its end.
cvk_dims cvk_with_innermost(const cvk_dims *order, int64_t axis);

// Axes that take no room come first: those of size 1, and broadcast ones.
cvk_dims cvk_order_of(const cvk_view *v);

// The whole of a buffer, without gaps.
cvk_view cvk_dense_view(cvk_buffer *buffer, const cvk_dims *sizes, const cvk_dims *order);

cvk_view cvk_permuted(const cvk_view *v, const cvk_dims *axes);
cvk_view cvk_sliced(const cvk_view *v, int64_t axis, int64_t begin, int64_t count, int64_t every);
cvk_view cvk_broadcast(const cvk_view *v, const cvk_dims *sizes);

// Fails if it would join axes that do not follow each other in memory. `reshaped` may be `v`.
bool cvk_reshape_view(const cvk_view *v, const cvk_dims *sizes, cvk_view *reshaped);

// Whether each element has the same number in both, whatever their buffers.
bool cvk_same_geometry(const cvk_view *a, const cvk_view *b);

// Most kernels want a matrix. Its columns are the last `inner` axes of `order`, and must adjoin.
// Its rows are the other axes, and must be evenly spaced.
typedef struct {
  cvk_dims order;
  int64_t inner;
} cvk_layout;

// The pixels of an image, as rows of channels.
cvk_layout cvk_pixel_layout(int64_t rank);

// The same layout, for a value whose axes are transposed by `axes`.
cvk_layout cvk_layout_after(const cvk_layout *layout, const cvk_dims *axes);

// Fails if the view is no such matrix. A matrix's strides[0] is its pitch.
bool cvk_as_matrix(const cvk_view *v, const cvk_layout *layout, cvk_view *matrix);
