// The steps that a format (gemm/format.h) adds to GEMM's loops: packing a block of B, and packing
// the A under each row of tiles.
#include <string.h>

#include "core/model.h"
#include "gemm/loops.h"

// The first line of a panel. Its words follow.
typedef struct {
  const float *floats;  // that it was packed from
  int64_t step, kc;
  bool holds_them;
} panel_header;

void cvk_pack_format(const cvk_microkernel *kernel, cvk_panels floats, int64_t kc, int64_t nc,
                     cvk_pack_target to) {
  for (int64_t j = 0, jr = 0; jr < nc; j++, jr += kernel->nr) {
    char *panel = (char *)to.data + j * to.panel_bytes;
    const cvk_columns from = {(const float *)((const char *)floats.data + j * floats.panel_bytes),
                              floats.step, kc, cvk_min(kernel->nr, nc - jr), .of_a = false};
    const bool holds =
        kernel->format->pack_columns(&from, (float *)(panel + CVK_LINE_BYTES), kernel->nr);
    *(panel_header *)panel = (panel_header){from.data, from.step, kc, holds};
  }
}

static const panel_header *header_of(const cvk_panels *b, int64_t panel) {
  return (const panel_header *)((const char *)b->data + panel * b->panel_bytes);
}

// Loop 1 again. A panel that the format does not hold, or all if `floats_only`, goes as floats.
CVK_INLINE void multiply_panels(const cvk_microkernel *kernel, cvk_microtile *tile,
                                cvk_microtile *packed, const cvk_panels *b, int64_t nc,
                                bool floats_only) {
  for (int64_t j = 0, jr = 0; jr < nc; j++, jr += kernel->nr) {
    const panel_header *header = header_of(b, j);
    cvk_microtile *t = header->holds_them && !floats_only ? packed : tile;
    t->column = jr, t->columns = cvk_min(kernel->nr, nc - jr);
    cvk_prefetch_residual(t);
    if (t == packed) {
      t->b = (const char *)header + CVK_LINE_BYTES;
      kernel->multiply(t);
    } else {
      t->b = header->floats, t->b_step = header->step;
      kernel->multiply_floats(t);
    }
    cvk_prefetch_onward(tile->prefetch);
  }
}

// The rows of a tile whose bits are set.
static cvk_microtile some_rows(const cvk_microtile *tile, uint64_t rows) {
  cvk_microtile some = *tile;
  some.rows = 0;
  for (int r = 0; r < tile->rows; r++) {
    if (!(rows >> r & 1)) continue;
    some.a[some.rows] = tile->a[r];
    some.c.addend[some.rows] = tile->epilogue->addend ? tile->c.addend[r] : NULL;
    some.c.out[some.rows++] = tile->c.out[r];
  }
  return some;
}

// Copies the segments of each row of A to their places in the sum.
static void join_segments(const cvk_microtile *tile, float *to, int64_t pitch,
                          const float **joined) {
  for (int r = 0; r < tile->rows; r++, to += pitch) {
    joined[r] = to;
    for (const cvk_segment *s = tile->segments; s < tile->segments + tile->segment_count; s++)
      memcpy(to + s->b, tile->a[r] + s->a, (size_t)s->length * sizeof(float));
  }
}

void cvk_pack_and_multiply_row(const cvk_microkernel *kernel, cvk_microtile *tile,
                               const cvk_panels *b, int64_t nc) {
  if (tile->segment_count == 0) {  // all padding, which leaves only the epilogue
    multiply_panels(kernel, tile, NULL, b, nc, true);
    return;
  }
  // Each row's elements start on a line, after its header, and have a line to spill into.
  enum { PITCH = CVK_MOST_PACKED_ROW_BYTES / (int)sizeof(float) + 3 * CVK_LINE_FLOATS };
  _Alignas(CVK_LINE_BYTES) float room[CVK_MOST_ROWS * PITCH];
  const int64_t kc = header_of(b, 0)->kc, words = cvk_packed_words(kernel, kc);
  const int64_t pitch = (cvk_ceil_div(words, CVK_LINE_FLOATS) + 1) * CVK_LINE_FLOATS;
  float *rows = room + CVK_LINE_FLOATS - kernel->format->header_words;
  CVK_ASSERT(kc <= kernel->most_kc && pitch < PITCH && tile->a_step == 1);

  // The packed sum is one segment, with zeros where the tile has padding.
  int64_t covered = 0;
  cvk_segment whole = {0};
  for (int64_t i = 0; i < tile->segment_count; i++) {
    covered += tile->segments[i].length;
    whole.b = tile->segments[0].b;
    whole.length = tile->segments[i].b + tile->segments[i].length - whole.b;
  }
  if (covered < kc) memset(rows, 0, (size_t)(tile->rows * pitch) * sizeof(float));
  cvk_a_rows from = {tile->a, tile->rows, tile->segments, tile->segment_count};
  const float *joined[CVK_MOST_ROWS];
  if (kernel->format->needs_whole_rows && (covered < kc || tile->segment_count > 1)) {
    join_segments(tile, rows + kernel->format->header_words, pitch, joined);
    whole = (cvk_segment){.length = kc}, from = (cvk_a_rows){joined, tile->rows, &whole, 1};
  }
  const uint64_t not_held = kernel->format->pack_rows(&from, rows, pitch);

  cvk_microtile packed;
  packed.rows = tile->rows, packed.a_step = 1, packed.b_step = b->step;
  packed.segments = &whole, packed.segment_count = 1;
  packed.epilogue = tile->epilogue, packed.prefetch = tile->prefetch;
  for (int r = 0; r < tile->rows; r++) {
    packed.a[r] = rows + r * pitch, packed.c.out[r] = tile->c.out[r];
    if (tile->epilogue->addend) packed.c.addend[r] = tile->c.addend[r];
  }
  if (!not_held) {
    multiply_panels(kernel, tile, &packed, b, nc, false);
    return;
  }
  // Rows go their own ways, so that none's bits depend on its neighbours.
  cvk_microtile odd = some_rows(tile, not_held), others = some_rows(tile, ~not_held);
  packed = some_rows(&packed, ~not_held);
  multiply_panels(kernel, &odd, NULL, b, nc, true);
  if (others.rows > 0) multiply_panels(kernel, &others, &packed, b, nc, false);
}

double cvk_pack_rows_cycles(const cvk_microkernel *kernel, double rows, int64_t k, int64_t pieces) {
  const cvk_format *f = kernel->format;
  if (!f) return 0;
  const double vectors = (double)(pieces * cvk_ceil_div(cvk_ceil_div(k, pieces), kernel->lanes));
  return rows * (f->row_cycles * (double)pieces + f->row_vector_cycles * vectors);
}

double cvk_pack_columns_cycles(const cvk_microkernel *kernel, double elements) {
  return kernel->format ? kernel->format->column_vector_cycles * elements / kernel->lanes : 0;
}

double cvk_format_error(const cvk_microkernel *kernel, int64_t kc) {
  return kernel->format ? kernel->format->error * sqrt((double)kc) : 0;
}
