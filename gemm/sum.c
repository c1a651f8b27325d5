// Adding up the rows of a matrix.
#include "gemm/sum.h"

#include "core/schedule.h"
#include "core/threads.h"

#define CVK_TEMPLATE "gemm/sum_kernel.h"
#include "core/simd/each_isa.h"

cvk_add_rows_kernel *cvk_add_rows_for(cvk_isa isa) {
  static cvk_add_rows_kernel *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(add_rows);
  return kernels[isa];
}

enum {
  ROWS_AT_ONCE = 8,          // as many streams as the hardware prefetches well
  SHORT_ROWS_AT_ONCE = 256,  // which share their lines, and so are one stream
  COPY_BLOCK = 4096,         // floats of each copy that one task adds
};

static int threads_to_read(const cvk_target *target, int64_t rows, int64_t columns) {
  return cvk_threads_worthwhile(
      target->threads, cvk_l3_cycles(target, (double)rows * (double)columns * sizeof(float)));
}

typedef struct {
  cvk_add_rows_kernel *add_rows;
  const float *copies;
  int64_t count, rows, columns;
  float *total;
  int64_t total_pitch;
} copies_call;

static void add_block_of_copies(const void *context, int64_t task, int worker) {
  (void)worker;
  const copies_call *call = context;
  const int64_t blocks = cvk_ceil_div(call->columns, COPY_BLOCK), row = task / blocks;
  const cvk_range block = cvk_block(call->columns, COPY_BLOCK, task % blocks);
  const cvk_summands in = {.data = call->copies + row * call->columns + block.begin,
                           .rows = call->count,
                           .columns = cvk_length(block),
                           .pitch = call->rows * call->columns};
  call->add_rows(&in, true, call->total + row * call->total_pitch + block.begin);
}

void cvk_add_copies(const cvk_target *target, const float *copies, int64_t count, int64_t rows,
                    int64_t columns, float *total, int64_t total_pitch) {
  if (total_pitch == columns) columns *= rows, rows = 1;
  copies_call call = {
      cvk_add_rows_for(target->isa), copies, count, rows, columns, NULL, total_pitch};
  call.total = total;
  cvk_parallel_for(&target->host, threads_to_read(target, (count + 1) * rows, columns),
                   rows * cvk_ceil_div(columns, COPY_BLOCK), add_block_of_copies, &call);
}

static int64_t splits_of_rows(const cvk_target *target, int64_t rows, int64_t columns) {
  return cvk_fit_k_splits(target, threads_to_read(target, rows, columns),
                          cvk_ceil_div(rows, ROWS_AT_ONCE), columns * CVK_FLOAT_BYTES);
}

int64_t cvk_sum_rows_scratch_bytes(const cvk_target *target, int64_t rows, int64_t columns) {
  return (splits_of_rows(target, rows, columns) - 1) * columns * CVK_FLOAT_BYTES;
}

typedef struct {
  cvk_add_rows_kernel *add_rows;
  const cvk_summands *in;
  int64_t splits;
  float *out, *copies;
} rows_call;

static void sum_split_of_rows(const void *context, int64_t split, int worker) {
  (void)worker;
  const rows_call *call = context;
  const cvk_range rows = cvk_share(call->in->rows, call->splits, split);
  cvk_summands few = *call->in;
  float *out = split == 0 ? call->out : call->copies + (split - 1) * few.columns;
  const int64_t at_once = few.pitch < CVK_LINE_FLOATS ? SHORT_ROWS_AT_ONCE : ROWS_AT_ONCE;
  for (int64_t row = rows.begin; row < rows.end; row += at_once) {
    few.data = call->in->data + row * few.pitch, few.rows = cvk_min(at_once, rows.end - row);
    if (few.weights) few.weights = call->in->weights + row * few.weight_step;
    call->add_rows(&few, row > rows.begin, out);
  }
}

void cvk_sum_rows(const cvk_target *target, const cvk_summands *in, float *out, float *scratch) {
  const int64_t splits = splits_of_rows(target, in->rows, in->columns);
  const rows_call call = {cvk_add_rows_for(target->isa), in, splits, out, scratch};
  cvk_parallel_for(&target->host, threads_to_read(target, in->rows, in->columns), splits,
                   sum_split_of_rows, &call);
  if (splits > 1) cvk_add_copies(target, scratch, splits - 1, 1, in->columns, out, 0);
}
