// Converting between NCHW and NHWC, and between OIHW and OHWI. Each image or filter is a matrix of
// channels by pixels, and is transposed: in blocks that fit L2, and those in squares of vectors.
#include "conv/layout.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/model.h"
#include "core/threads.h"

#define CVK_TEMPLATE "conv/layout_kernel.h"
#include "core/simd/each_isa.h"

void cvk_transpose_block(cvk_isa isa, const cvk_transposed_block *block) {
  static void (*const kernels[CVK_ISA_COUNT])(const cvk_transposed_block *) =
      CVK_BY_ISA(transpose_block);
  kernels[isa](block);
}

typedef struct {
  cvk_isa isa;
  cvk_transposed_block matrix;  // the first
  int64_t block_rows, block_columns;
  int64_t blocks, tasks;  // of all the matrices
} transposition;

static void transpose_blocks(const void *context, int64_t task, int worker) {
  (void)worker;
  const transposition *t = context;
  const cvk_transposed_block *m = &t->matrix;
  const int64_t down = cvk_ceil_div(m->rows, t->block_rows),
                across = cvk_ceil_div(m->columns, t->block_columns);
  // The short side runs fastest, so a thread takes a band of pixels, as it does in a convolution.
  const bool wide = m->columns > m->rows;
  const cvk_range blocks = cvk_share(t->blocks, t->tasks, task);
  for (int64_t i = blocks.begin; i < blocks.end; i++) {
    const int64_t first = i / (down * across) * m->rows * m->columns;
    const cvk_range rows = cvk_block(m->rows, t->block_rows, wide ? i % down : i / across % down);
    const cvk_range columns =
        cvk_block(m->columns, t->block_columns, wide ? i / down % across : i % across);
    cvk_transpose_block(
        t->isa, &(const cvk_transposed_block){
                    m->from + first + rows.begin * m->from_pitch + columns.begin,
                    m->to + first + columns.begin * m->to_pitch + rows.begin, cvk_length(rows),
                    cvk_length(columns), m->from_pitch, m->to_pitch});
  }
}

static void transpose_all(const cvk_target *target, int64_t count, cvk_transposed_block matrix) {
  // A block is 64 by at least 256, so that its rows are long enough for the CPU to prefetch.
  enum { BLOCK_FLOATS = 64 * 256, SHORT_SIDE = 64 };
  const int64_t short_side = cvk_min(cvk_min(matrix.rows, matrix.columns), SHORT_SIDE);
  const int64_t long_side = cvk_round_up(BLOCK_FLOATS / short_side, SHORT_SIDE);
  const bool wide = matrix.columns > matrix.rows;
  transposition t = {.isa = target->isa,
                     .matrix = matrix,
                     .block_rows = wide ? short_side : long_side,
                     .block_columns = wide ? long_side : short_side};
  t.blocks = count * cvk_ceil_div(matrix.rows, t.block_rows) *
             cvk_ceil_div(matrix.columns, t.block_columns);
  const double bytes = (double)(count * matrix.rows * matrix.columns) * sizeof(float);
  const int threads = cvk_threads_worthwhile(target->threads, cvk_l3_cycles(target, 2 * bytes));
  t.tasks = cvk_min(t.blocks, CVK_TASKS_PER_THREAD * (int64_t)threads);
  cvk_parallel_for(&target->host, threads, t.tasks, transpose_blocks, &t);
}

typedef struct {
  const char *name;
  int64_t value;
} named_size;

// The sizes are those of `from`, outermost first.
static cvk_status convert_layout(const cvk_options *options, const named_size sizes[3],
                                 const void *from, void *to) {
  int64_t floats = 1;
  for (const named_size *size = sizes; size < sizes + 3; size++) {
    if (size->value < 0)
      return cvk_fail(CVK_INVALID, "%s (%" PRId64 ") must not be negative", size->name,
                      size->value);
    if (__builtin_mul_overflow(floats, size->value, &floats) || floats > CVK_MOST_FLOATS)
      return cvk_fail(CVK_INVALID, "%s (%" PRId64 ") is too large: sizes would overflow",
                      size->name, size->value);
  }
  cvk_target target;
  CVK_TRY(cvk_target_from(options, &target));
  if (floats == 0) return CVK_OK;
  if (!from || !to) return cvk_fail(CVK_INVALID, "%s is NULL", from ? "to" : "from");
  const uintptr_t bytes = (uintptr_t)floats * sizeof(float);
  if ((uintptr_t)from < (uintptr_t)to + bytes && (uintptr_t)to < (uintptr_t)from + bytes)
    return cvk_fail(CVK_INVALID, "from and to overlap; a layout cannot be converted in place");

  const int64_t rows = sizes[1].value, columns = sizes[2].value;
  if (rows == 1 || columns == 1)
    memcpy(to, from, bytes);
  else
    transpose_all(
        &target, sizes[0].value,
        (cvk_transposed_block){from, to, rows, columns, .from_pitch = columns, .to_pitch = rows});
  return CVK_OK;
}

cvk_status cvk_nchw_to_nhwc(const cvk_options *options, int64_t batch, int64_t channels,
                            int64_t pixels, const void *from, void *to) {
  const named_size sizes[] = {{"batch", batch}, {"channels", channels}, {"pixels", pixels}};
  return convert_layout(options, sizes, from, to);
}

cvk_status cvk_nhwc_to_nchw(const cvk_options *options, int64_t batch, int64_t channels,
                            int64_t pixels, const void *from, void *to) {
  const named_size sizes[] = {{"batch", batch}, {"pixels", pixels}, {"channels", channels}};
  return convert_layout(options, sizes, from, to);
}

cvk_status cvk_oihw_to_ohwi(const cvk_options *options, int64_t filters, int64_t channels,
                            int64_t taps, const void *from, void *to) {
  const named_size sizes[] = {{"filters", filters}, {"channels", channels}, {"taps", taps}};
  return convert_layout(options, sizes, from, to);
}

cvk_status cvk_ohwi_to_oihw(const cvk_options *options, int64_t filters, int64_t channels,
                            int64_t taps, const void *from, void *to) {
  const named_size sizes[] = {{"filters", filters}, {"taps", taps}, {"channels", channels}};
  return convert_layout(options, sizes, from, to);
}
