// Adding up the rows of a matrix.
#include "gemm/sum.h"

#include "core/strategy.h"
#include "core/threads.h"

#define CVK_TEMPLATE "gemm/sum_kernel.h"
#include "core/simd/each_isa.h"

cvk_add_rows_kernel *cvk_add_rows_for(cvk_isa isa) {
  static cvk_add_rows_kernel *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(add_rows);
  return kernels[isa];
}

enum {
  ROWS_AT_ONCE = 16,  // as many streams as the hardware prefetches well
  COPY_BLOCK = 4096,  // floats of each copy that one task adds
};

typedef struct {
  cvk_add_rows_kernel *add_rows;
  const float *in;
  int64_t rows, columns, pitch, parts;
  float *out, *copies;
} sum_call;

static int threads_to_read(const cvk_target *target, int64_t rows, int64_t columns) {
  const double cycles = (double)rows * (double)columns / CVK_L3_FLOATS_PER_CYCLE;
  return cvk_threads_worthwhile(target->threads, cycles) > 1 ? target->threads : 1;
}

static void add_block_of_copies(const void *context, int64_t task, int worker) {
  (void)worker;
  const sum_call *call = context;
  const int64_t blocks = cvk_ceil_div(call->columns, COPY_BLOCK), row = task / blocks;
  const cvk_range block = cvk_block(call->columns, COPY_BLOCK, task % blocks);
  call->add_rows(call->in + row * call->columns + block.begin, call->parts,
                 call->rows * call->columns, cvk_length(block), true,
                 call->out + row * call->pitch + block.begin);
}

void cvk_add_copies(const cvk_target *target, const float *copies, int64_t count, int64_t rows,
                    int64_t columns, float *total, int64_t total_pitch) {
  if (total_pitch == columns) columns *= rows, rows = 1;
  const sum_call call = {
      cvk_add_rows_for(target->isa), copies, rows, columns, total_pitch, count, total, NULL};
  cvk_parallel_for(threads_to_read(target, (count + 1) * rows, columns),
                   rows * cvk_ceil_div(columns, COPY_BLOCK), add_block_of_copies, &call);
}

cvk_column_sum cvk_plan_column_sum(const cvk_target *target, int64_t rows, int64_t columns,
                                   int64_t pitch) {
  cvk_target reading = *target;
  reading.threads = threads_to_read(target, rows, columns);
  // Claiming larger copies than it has keeps them small beside the copies of dw.
  const int64_t parts =
      cvk_choose_parts(&reading, 1, cvk_ceil_div(rows, ROWS_AT_ONCE), 8 * columns);
  return (cvk_column_sum){target, rows, columns, pitch, parts, (parts - 1) * columns};
}

static void sum_part_of_rows(const void *context, int64_t part, int worker) {
  (void)worker;
  const sum_call *call = context;
  const cvk_range rows = cvk_share(call->rows, call->parts, part);
  float *out = part == 0 ? call->out : call->copies + (part - 1) * call->columns;
  for (int64_t row = rows.begin; row < rows.end; row += ROWS_AT_ONCE)
    call->add_rows(call->in + row * call->pitch, cvk_min(ROWS_AT_ONCE, rows.end - row), call->pitch,
                   call->columns, row > rows.begin, out);
}

void cvk_sum_columns(const cvk_column_sum *sum, const float *in, float *out, float *scratch) {
  const cvk_target *target = sum->target;
  const sum_call call = {cvk_add_rows_for(target->isa),
                         in,
                         sum->rows,
                         sum->columns,
                         sum->pitch,
                         sum->parts,
                         out,
                         scratch};
  cvk_parallel_for(target->threads, sum->parts, sum_part_of_rows, &call);
  if (sum->parts > 1) cvk_add_copies(target, scratch, sum->parts - 1, 1, sum->columns, out, 0);
}
