// The product of any number of rows of A with a block of B that fits the L2 cache. One tile of
// rows stays in L1 while the microkernel sweeps it across the block's panels.
#include "gemm/block.h"

// Each panel fetches one of the next tile's rows, or a share of all when they lie end to end.
static cvk_prefetch prefetch_of_rows(const cvk_block_product *p, int64_t rows, int64_t panels) {
  if (p->a.row_stride <= p->terms + CVK_LINE_FLOATS)
    return cvk_prefetch_over(NULL, rows * p->a.row_stride, 1, panels, p->terms);
  return (cvk_prefetch){0, p->a.row_stride * (int64_t)sizeof(float), CVK_STEPS * sizeof(float)};
}

// Gives span `i` its share of the tiles that are left, by its size, and notes where that ends. If
// it has rows, each panel fetches one, and fewer tiles may do.
static cvk_prefetch prefetch_of_span(const cvk_block_product *p, int i, int64_t tiles,
                                     int64_t panels, int64_t ends[2]) {
  const cvk_span span = p->next[i];
  const int64_t floats = cvk_span_floats(span), later = i == 0 ? cvk_span_floats(p->next[1]) : 0;
  int64_t share = floats > 0 ? tiles - ends[0] : 0;
  if (share == 0) return (cvk_prefetch){0};
  if (later > 0) share = cvk_max(1, share * floats / (floats + later));
  cvk_prefetch prefetch;
  if (span.pitch == 0) {
    prefetch = cvk_prefetch_over(span.data, floats, share, panels, p->terms);
  } else {
    prefetch = cvk_prefetch_over(span.data, span.floats, 1, 1, p->terms);
    prefetch.panel_bytes = span.pitch * (int64_t)sizeof(float);
    share = cvk_min(share, cvk_ceil_div(span.rows, panels));
  }
  ends[1] += share, ends[i] = ends[1];
  return prefetch;
}

void cvk_multiply_blocks(const cvk_block_product *p, cvk_batch batch) {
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

  // The tiles fetch one span and then the other, or else the rows of the tile after them.
  int64_t ends[2] = {0, 0};
  cvk_prefetch spans[2] = {prefetch_of_span(p, 0, tiles, panels, ends),
                           prefetch_of_span(p, 1, tiles, panels, ends)};
  const bool fetches_rows = ends[1] == 0 && p->a.panel_rows == 0;
  if (fetches_rows) spans[0] = prefetch_of_rows(p, height + 1, panels);

  const int64_t row_stride = p->a.row_stride, c_pitch = p->c_pitch;
  const int64_t to_next_panel = p->a.panel_stride - p->a.panel_rows * row_stride;
  for (int64_t i = 0; i < batch.count; i++) {
    const float *a = p->a.data + i * batch.a;
    strip.b.data = p->b.data + i * batch.b, strip.prefetch = spans[0];
    const float *addend = p->store.adds ? p->addend + i * batch.c : NULL;
    float *c = p->c + i * batch.c;
    int64_t in_a = 0, in_c = 0, row = 0, left_in_panel = p->a.panel_rows;
    for (int64_t tile = 0; tile < tiles; tile++) {
      const int rows = strip.rows = (int)(height + (tile < taller));
      for (int r = 0; r < rows && addend; r++)
        strip.to.addend[r] = addend + (row + r) * p->addend_pitch;
      CVK_UNROLL
      for (int r = 0; r < CVK_MOST_ROWS; r++) {
        if (r >= rows) break;
        strip.a[r] = a + in_a, strip.to.out[r] = c + in_c;
        in_a += row_stride, in_c += c_pitch;
        if (--left_in_panel == 0) in_a += to_next_panel, left_in_panel = p->a.panel_rows;
      }
      row += rows;
      if (fetches_rows)
        strip.prefetch.first = (uintptr_t)a + (uintptr_t)in_a * sizeof(float);
      else if (tile == ends[1])
        strip.prefetch = (cvk_prefetch){(uintptr_t)strip.b.data, 0, 0};  // nothing new
      else if (tile == ends[0])
        strip.prefetch = spans[1];
      kernel->multiply(&strip);
      cvk_prefetch_onward(&strip.prefetch, panels);
    }
    spans[0].first += (uintptr_t)p->next[0].floats * sizeof(float);
  }
}
