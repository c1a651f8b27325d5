// Short sums. Pointing the microkernel at a tile takes about 90 cycles, which is most of what the
// FMAs of a 3-channel stem take. But where the rows are evenly spaced, the next tile is just one
// step further on. So a microkernel may also take a strip: whole tiles, one below the other.
#pragma once

#include "gemm/block.h"

typedef struct cvk_strip {
  int64_t tiles, column, columns;  // the last two as in a cvk_microtile
  const float *a, *b;              // the rows of A are contiguous within each segment
  int64_t a_pitch, b_step;
  const cvk_segment *segments;
  int64_t segment_count;
  const cvk_output *c;
  cvk_cursor *ahead;  // it prefetches from here, and moves this on
} cvk_strip;

// Whether strips are quicker, for sums of kc and so many columns. All panels must be equally wide.
static inline bool cvk_prefers_strips(const cvk_microkernel *kernel, int64_t kc, int64_t columns) {
  enum { MOST_ROW_FMAS = 1500 };  // with more for each row of C, starting tiles is nothing; fitted
  return kernel->multiply_strip && kc * columns <= (int64_t)MOST_ROW_FMAS * kernel->lanes &&
         cvk_round_up(columns, kernel->lanes) % kernel->nr == 0;
}

// Loop 1 of gemm/loops.h, which for strips is outside loop 2.
CVK_INLINE void cvk_multiply_strips(const cvk_microkernel *kernel, cvk_strip *strip,
                                    const cvk_panels *b, int64_t nc) {
  strip->b_step = b->step;
  for (int64_t j = 0, jr = 0; jr < nc; j++, jr += kernel->nr) {
    strip->b = (const float *)((const char *)b->data + j * b->panel_bytes);
    strip->column = jr, strip->columns = cvk_min(kernel->nr, nc - jr);
    kernel->multiply_strip(strip);
  }
  const cvk_output *c = strip->c;
  if (c->epilogue.activator)
    cvk_activate_part(c->epilogue.activator, c->data, strip->tiles * kernel->mr, c->pitch, nc);
}

// Multiplies the upper rows of a block in strips, if those are quicker. Returns how many.
static inline int64_t cvk_multiply_short_sums(const cvk_gemm_block *block, cvk_prefetch *prefetch) {
  const cvk_a_block *a = &block->a;
  const int64_t mr = block->kernel->mr;
  if (a->step != 1 || !cvk_prefers_strips(block->kernel, block->kc, block->nc)) return 0;
  const int64_t rest = block->mc % mr;  // if that is a very short tile, it shares with a whole one
  const int64_t tiles = block->mc / mr - (rest > 0 && 2 * rest < mr);
  if (tiles <= 0) return 0;
  cvk_prefetch_for_row(prefetch, 0, cvk_address_of(a->data, 2 * mr * a->row_stride));
  if (prefetch->cursor.step_bytes > (int64_t)CVK_K_UNROLL * CVK_LINE_BYTES)
    return 0;  // too fast for it
  cvk_strip strip = {.tiles = tiles,
                     .a = a->data,
                     .a_pitch = a->row_stride,
                     .segments = &(cvk_segment){.length = block->kc},
                     .segment_count = 1,
                     .c = &block->c,
                     .ahead = &prefetch->cursor};
  cvk_multiply_strips(block->kernel, &strip, &block->b, block->nc);
  return tiles * mr;
}
