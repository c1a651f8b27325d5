// The product of any number of rows of A with a block of B that fits the L2 cache. One tile of
// rows stays in L1 while the microkernel sweeps it across the block's panels.
#include "gemm/block.h"

// Each panel fetches one of the next tile's rows, or a share of all when they lie end to end.
static cvk_prefetch prefetch_of_rows(const cvk_block_product *p, int64_t rows, int64_t panels) {
  if (p->a.panel_rows > 0) return (cvk_prefetch){(uintptr_t)p->a.data, 0, 0};  // just packed
  if (p->a.row_stride <= p->terms + CVK_LINE_FLOATS)
    return cvk_prefetch_over(NULL, rows * p->a.row_stride, 1, panels, p->terms);
  return (cvk_prefetch){0, p->a.row_stride * (int64_t)sizeof(float), CVK_STEPS * sizeof(float)};
}

void cvk_multiply_block(const cvk_block_product *p) {
  const cvk_microkernel *kernel = p->kernel;
  const int64_t tiles = cvk_ceil_div(p->rows, kernel->most_rows[p->b.vectors]);
  const int64_t height = p->rows / tiles, taller = p->rows % tiles;  // 49 is 4 x 6 + 5 x 5
  const int64_t panels = cvk_ceil_div(p->columns, (int64_t)p->b.vectors * kernel->lanes);
  const cvk_segment whole_sum = {0, 0, p->terms};

  cvk_strip strip;
  strip.a_step = p->a.step, strip.b = p->b, strip.columns = p->columns;
  strip.segments = &whole_sum, strip.segment_count = 1;
  strip.store = p->store;
  // Long rows of C are fetched further along themselves: they often lie a power of two apart, and
  // the next strip's would then fall into the cache sets that this one is using.
  strip.next_out = p->columns >= 256 ? (int64_t)4 * CVK_LINE_FLOATS : height * p->c_pitch;

  // The tiles are shared between the two spans by their sizes.
  const int64_t next_floats = p->next[0].floats + p->next[1].floats;
  const int64_t first_tiles =
      p->next[1].floats == 0 ? tiles : (tiles - 1) * p->next[0].floats / next_floats + 1;
  strip.prefetch = next_floats > 0 ? cvk_prefetch_over(p->next[0].data, p->next[0].floats,
                                                       first_tiles, panels, p->terms)
                                   : prefetch_of_rows(p, height + 1, panels);

  int64_t row = 0, panel = 0, row_in_panel = 0;
  for (int64_t tile = 0; tile < tiles; tile++) {
    strip.rows = (int)(height + (tile < taller));
    for (int r = 0; r < strip.rows; r++, row++) {
      strip.a[r] = p->a.data + panel + row_in_panel * p->a.row_stride;
      if (++row_in_panel == p->a.panel_rows) row_in_panel = 0, panel += p->a.panel_stride;
      strip.to.out[r] = p->c + row * p->c_pitch;
      if (p->store.adds) strip.to.addend[r] = p->addend + row * p->addend_pitch;
    }
    if (tile == first_tiles)
      strip.prefetch =
          cvk_prefetch_over(p->next[1].data, p->next[1].floats, tiles - tile, panels, p->terms);
    if (next_floats == 0 && p->a.panel_rows == 0)
      strip.prefetch.first =
          (uintptr_t)p->a.data + (uintptr_t)(row * p->a.row_stride) * sizeof(float);
    kernel->multiply(&strip);
    if (next_floats > 0) cvk_prefetch_onward(&strip.prefetch, panels);
  }
}
