// Planning what a block of GEMM prefetches; gemm/prefetch.h has the idea.
#include "gemm/prefetch.h"

#include "gemm/block.h"

cvk_upcoming cvk_following_rows(const float *data, int64_t pitch, int64_t all_rows, cvk_range rows,
                                int64_t columns) {
  const int64_t count = cvk_min(cvk_length(rows), all_rows - rows.end);
  if (count <= 0 || columns == 0) return CVK_NOTHING;
  data += rows.end * pitch;
  if (pitch <= columns + CVK_LINE_FLOATS)
    return (cvk_upcoming){.data = data, .bytes = count * pitch * CVK_FLOAT_BYTES};
  return (cvk_upcoming){data, .bytes = columns * CVK_FLOAT_BYTES, .rows = count,
                        .pitch = pitch * CVK_FLOAT_BYTES};
}

cvk_upcoming cvk_share_of_upcoming(cvk_upcoming all, int64_t shares, int64_t index) {
  int64_t *count = all.pitch > 0 ? &all.rows : &all.bytes;
  const cvk_range share = cvk_share(*count, shares, index);
  *count = cvk_length(share);
  if (all.data) all.data = (const char *)all.data + share.begin * cvk_max(1, all.pitch);
  return all;
}

static int64_t all_bytes_of(cvk_upcoming next) {
  return next.pitch > 0 ? next.rows * next.bytes : next.bytes;
}

// The upper rows of tiles fetch `first` and the lower ones `second`, in proportion to their bytes.
// Memory that has a pitch is fetched one piece during each tile, and so may need fewer rows.
cvk_prefetch cvk_plan_prefetch(const cvk_gemm_block *block, cvk_upcoming first,
                               cvk_upcoming second) {
  // Long rows of C often lie a power of two apart, so those of the next tiles down would fall into
  // the cache sets that are in use. Such rows are fetched further along themselves.
  enum { LONG_ROW = 256, ALONG_THE_ROW = 4 * CVK_LINE_FLOATS };
  const cvk_even_tiles down = cvk_cut_evenly(block->mc, block->kernel->mr);
  const int64_t across = cvk_ceil_div(block->nc, block->kernel->nr), kc = block->kc;
  cvk_prefetch p;
  p.taken = p.count = 0, p.cursor = (cvk_cursor){0};
  p.c_ahead = block->nc >= LONG_ROW ? ALONG_THE_ROW : down.height * block->c.pitch;

  int64_t bytes_left = all_bytes_of(first) + all_bytes_of(second), used = 0, row = 0;
  if (bytes_left == 0 && block->a.panel_rows == 0) {
    p.cursor = cvk_cursor_over_rows(down.height + 1, block->a.row_stride, kc, across, kc);
    return p;
  }
  for (int i = 0; i < 2 && used < down.count; i++) {
    const cvk_upcoming next = i == 0 ? first : second;
    const int64_t bytes = all_bytes_of(next);
    if (bytes <= 0) continue;
    int64_t share = down.count - used;
    if (bytes < bytes_left) share = cvk_max(1, share * bytes / bytes_left);
    cvk_cursor to = cvk_cursor_over(next.data, next.bytes, next.pitch > 0 ? 1 : share * across, kc);
    if (next.pitch > 0)
      to.tile_bytes = next.pitch, share = cvk_min(share, cvk_ceil_div(next.rows, across));
    cvk_add_jump(&p, row, to);
    bytes_left -= bytes, used += share, row = used * down.height + cvk_min(used, down.taller);
  }
  cvk_add_jump(&p, row, (cvk_cursor){.at = (uintptr_t)block->b.data});  // rests on what is cached
  return p;
}

__attribute__((noinline)) void cvk_prefetch_addend(const cvk_microtile *t) {
  for (int r = 0; r < t->rows && t->c.addend[r] != t->c.out[r]; r++)
    for (int64_t j = 0; j < t->columns; j += CVK_LINE_FLOATS)
      cvk_prefetch_line(cvk_address_of(t->c.addend[r], t->column + t->prefetch->c_ahead + j));
}
