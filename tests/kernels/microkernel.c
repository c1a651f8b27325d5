// GEMM's microkernel: C[r, j] = sum over k of A[r, k] * B[k, j], and then the epilogue. It is
// called for a row of tiles.
#include "gemm/loops.h"
#include "tests/kernels/epilogue.h"

enum { MOST_SEGMENTS = 3 };

static void plain_multiply(const cvk_microtile *s, const cvk_panels *panels, int64_t columns,
                           int64_t width) {
  for (int r = 0; r < s->rows; r++)
    for (int64_t j = 0; j < columns; j++) {
      const float *b =
          (const float *)((const char *)panels->data + j / width * panels->panel_bytes) + j % width;
      float sum = 0;
      for (const cvk_segment *g = s->segments; g < s->segments + s->segment_count; g++)
        for (int64_t k = 0; k < g->length; k++)
          sum += s->a[r][g->a + k * s->a_step] * b[(g->b + k) * panels->step];
      plain_store(s->epilogue, sum, s->c.out[r], s->c.addend[r], j);
    }
}

typedef struct {
  cvk_microkernel kernel;
  int rows;
  int64_t columns;
  int64_t segments, k;  // of each segment
  int64_t layout, epilogue;
} row_case;

enum { A_TRANSPOSED = 1, B_UNPACKED = 2, EVERY_LAYOUT = 3 };

// Two blank steps lie between segments in A, and one in B. A is read exactly.
static void make_a(const row_case *c, cvk_microtile *s, cvk_segment *segments) {
  const int64_t depth = cvk_max(0, c->segments * (c->k + 2) - 2);
  const int64_t row_stride = c->layout & A_TRANSPOSED ? 1 : depth + 1;
  s->a_step = c->layout & A_TRANSPOSED ? c->rows + 1 : 1;
  float *a = blank("A", (c->rows - 1) * row_stride + floats_in((extent){depth, 1, s->a_step}));
  for (int r = 0; r < c->rows; r++) s->a[r] = a + r * row_stride;
  for (int64_t i = 0; i < c->segments; i++) {
    segments[i] = (cvk_segment){i * (c->k + 2) * s->a_step, i * (c->k + 1), c->k};
    fill(a + segments[i].a, c->layout & A_TRANSPOSED ? (extent){c->k, c->rows, s->a_step}
                                                     : (extent){c->rows, c->k, row_stride});
  }
}

// B may be read to the end of the vector that holds its last column.
static cvk_panels make_b(const row_case *c, const cvk_microtile *s, int64_t lanes) {
  const int64_t depth = cvk_max(1, c->segments * (c->k + 1) - 1), width = c->kernel.nr;
  const int64_t step = c->layout & B_UNPACKED ? c->columns + 1 : width;
  const int64_t panel_stride = c->layout & B_UNPACKED ? width : depth * width;
  float *b = blank("B", (c->columns - 1) / width * panel_stride + (depth - 1) * step +
                            cvk_round_up((c->columns - 1) % width + 1, lanes));
  for (int64_t j = 0; j < c->columns; j += width)
    for (int64_t i = 0; i < c->segments; i++)
      fill(b + j / width * panel_stride + s->segments[i].b * step,
           (extent){c->k, cvk_min(width, c->columns - j), step});
  return (cvk_panels){b, step, panel_stride * CVK_FLOAT_BYTES};
}

static void multiply(int64_t lanes, const row_case *c) {
  cvk_segment segments[MOST_SEGMENTS];
  cvk_microtile s;
  s.rows = c->rows, s.segments = segments, s.segment_count = c->segments;
  make_a(c, &s, segments);
  const cvk_panels b = make_b(c, &s, lanes);
  const cvk_epilogue epilogue = make_epilogue(c->epilogue, c->columns, lanes);
  s.epilogue = &epilogue, s.c = make_rows(&epilogue, s.rows, c->columns);
  // How much is prefetched decides which copy of the loop runs.
  s.prefetch = &(cvk_prefetch){.cursor = {(uintptr_t)b.data, 0, any("prefetch", 0, 3) / 3 * 1024}};
  CALL(plain_multiply(&s, &b, c->columns, c->kernel.nr),
       cvk_multiply_tile_row(&c->kernel, &s, &b, c->columns));
  count_flops(2 * c->columns * s.rows * c->segments * c->k);
}

// Asked for so many vectors of columns, it takes a tile of that width if it has one.
static row_case each_tile(cvk_isa isa, int64_t lanes) {
  const cvk_target target = {isa, (int)lanes, .threads = 1};
  row_case c;
  cvk_offer_fma(&target, (cvk_product_kind){.n = 4 * lanes}, &c.kernel);
  const int64_t vectors = each("vectors", 1, c.kernel.nr == 4 * lanes ? 4 : 3);
  cvk_offer_fma(&target, (cvk_product_kind){.n = vectors * lanes}, &c.kernel);
  c.rows = (int)each("rows", 1, c.kernel.mr);
  return c;
}

KERNEL_TEST(microkernel, "vectors=2 rows=8 columns=192 k=128", "vectors=4 rows=8 columns=192 k=128",
            "vectors=4 rows=8 columns=192 k=8") {
  row_case c = each_tile(isa, lanes);
  c.columns = each_remainder("columns", c.kernel.nr);
  c.epilogue = each("epilogue", 0, EVERY_STEP);
  c.layout = any("layout", 0, EVERY_LAYOUT);
  c.segments = 1, c.k = any("k", 1, CVK_K_UNROLL + 1);
  multiply(lanes, &c);
}

// Every remainder of the unrolled loop, after no iteration of it, one and two; and then a long sum.
KERNEL_TEST(microkernel_sums, NULL) {
  row_case c = each_tile(isa, lanes);
  c.layout = each("layout", 0, EVERY_LAYOUT);
  c.segments = each("segments", 0, MOST_SEGMENTS);
  const int64_t long_sum = (int64_t)3 * CVK_K_UNROLL;
  c.k = c.segments > 0 ? each("k", 1, long_sum) : 0;
  if (c.k == long_sum) c.k += any("more_k", 0, 300 / c.segments);
  c.columns = any("columns", 1, (int64_t)3 * c.kernel.nr);
  c.epilogue = any("epilogue", 0, EVERY_STEP & ~CLAMPS);
  multiply(lanes, &c);
}

static void plain_strips(const cvk_strip *s, const cvk_panels *b, const row_case *c) {
  for (int64_t i = 0; i < s->tiles * c->kernel.mr; i++) {
    cvk_microtile row = {.rows = 1,
                         .a = {s->a + i * s->a_pitch},
                         .a_step = 1,
                         .segments = s->segments,
                         .segment_count = s->segment_count,
                         .epilogue = &s->c->epilogue};
    cvk_point_row_at(&row.c, 0, s->c, i);
    plain_multiply(&row, b, c->columns, c->kernel.nr);
  }
}

// As in a convolution, neighbouring rows of A overlap.
KERNEL_TEST(strips, "vectors=2 tiles=16 segments=3 k=9", "vectors=1 tiles=16 segments=1 k=32") {
  const cvk_target target = {isa, (int)lanes, .threads = 1};
  row_case c = {.segments = each("segments", 1, MOST_SEGMENTS), .k = any("k", 1, 10)};
  cvk_offer_fma(&target, (cvk_product_kind){.n = each("vectors", 1, 4) * lanes}, &c.kernel);
  c.columns = each("panels", 1, 2) * c.kernel.nr - each("fewer", 0, lanes - 1);
  c.layout = any("unpacked", 0, 1) * B_UNPACKED;
  cvk_segment segments[MOST_SEGMENTS];
  cvk_strip s = {.tiles = any("tiles", 1, 3),
                 .a_pitch = any("a_pitch", 1, c.k),
                 .segments = segments,
                 .segment_count = c.segments,
                 .ahead = &(cvk_cursor){0}};
  const int64_t rows = s.tiles * c.kernel.mr, span = (rows - 1) * s.a_pitch + c.k;
  s.a = filled("A", (extent){c.segments, span, span + 2});
  for (int64_t i = 0; i < c.segments; i++)
    segments[i] = (cvk_segment){i * (span + 2), i * (c.k + 1), c.k};
  const cvk_panels b = make_b(&c, &(cvk_microtile){.segments = segments}, lanes);
  const cvk_output out =
      make_output(any("epilogue", 0, EVERY_STEP), (extent){rows, c.columns, c.columns + 1}, lanes);
  s.c = &out;
  CALL(plain_strips(&s, &b, &c), cvk_multiply_strips(&c.kernel, &s, &b, c.columns));
  count_flops(2 * c.columns * rows * c.segments * c.k);
}
