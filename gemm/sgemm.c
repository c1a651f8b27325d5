// cvk_sgemm: C = alpha A B + beta C, where A is m x k and B is k x n. multiply_matrices picks the
// way. Most products take multiply_by_blocks, to the five loops of gemm/loops.h; the other ways are
// short cuts for small and skinny products, which a first reading can skip.
#include <inttypes.h>

#include "core/error.h"
#include "core/memory.h"
#include "core/threads.h"
#include "gemm/dot.h"
#include "gemm/loops.h"
#include "gemm/small.h"
#include "gemm/sum.h"

typedef struct {
  cvk_gemm gemm;
  cvk_matrix b;
  cvk_target target;
  cvk_gemm_blocking blocking;
  char *scratch;
  int64_t scratch_bytes;             // for each thread
  float *copies;                     // of C, for split-k
  const cvk_sgemm_watcher *watcher;  // or NULL
} sgemm_call;

enum { SMALL_B_IN_L1S = 4 };  // a B up to so many times the size of L1 is small; fitted

// Whether a block of B can go unpacked. Its rows must be contiguous, and safe to read in whole
// vectors. It is then quicker so if it spreads over the cache as it lies, or only a few rows of A
// use it.
static bool reads_b_in_place(const sgemm_call *call, cvk_range depth, cvk_range columns) {
  const cvk_gemm *gemm = &call->gemm;
  const int64_t pitch = call->b.row_stride, width = cvk_length(columns);
  const int64_t beyond = -width & (call->target.lanes - 1);  // floats to the last vector's end
  if (call->b.column_stride != 1) return false;
  if (columns.end + beyond > gemm->n &&
      (pitch != gemm->n || (gemm->k - depth.end) * pitch < beyond))
    return false;
  if (call->blocking.kernel.format) return true;  // which will pack it anyway
  enum { MANY_ROWS = 256 };  // more rows of A than this repay packing any B that overflows L1
  const int64_t room = (gemm->m <= MANY_ROWS ? SMALL_B_IN_L1S : 1) * call->target.l1;
  enum { WAY_FLOATS = 1024, MOST_ALIGNED = 128 };  // rows that are further aligned share few sets
  const bool spreads = gemm->m > CVK_FEW_ROWS && cvk_gcd(pitch, WAY_FLOATS) <= MOST_ALIGNED;
  return (spreads && gemm->m <= MANY_ROWS) || cvk_length(depth) * pitch * CVK_FLOAT_BYTES <= room ||
         gemm->m <= (cvk_b_is_cached(gemm, &call->target) ? CVK_FEW_ROWS : CVK_ONE_TILE_ROWS);
}

// The cvk_b_source of a B that is a plain matrix.
static cvk_b_block panels_of_b(const void *context, cvk_range depth, cvk_range columns,
                               cvk_pack_target room) {
  const sgemm_call *call = context;
  const cvk_matrix b = cvk_matrix_from(call->b, depth.begin, columns.begin);
  const bool rows_adjoin = b.column_stride == 1;
  const cvk_upcoming next =
      cvk_following_rows(cvk_matrix_from(call->b, 0, columns.begin).data, b.row_stride,
                         call->gemm.k, depth, rows_adjoin ? cvk_length(columns) : 0);
  if (reads_b_in_place(call, depth, columns))
    return (cvk_b_block){cvk_panels_in_place(b.data, b.row_stride, room.width), next};
  cvk_float_packer(call->target.isa)->pack(b, cvk_length(depth), cvk_length(columns), room);
  return (cvk_b_block){cvk_panels_of(room), next};
}

static void run_sgemm_task(const void *context, int64_t index, int worker) {
  const sgemm_call *call = context;
  const int64_t task = index % call->blocking.tasks, k_split = index / call->blocking.tasks;
  cvk_gemm gemm = call->gemm;
  if (k_split > 0)  // only the first split of the sum writes C itself
    gemm.c = call->copies + (k_split - 1) * gemm.m * gemm.n, gemm.c_pitch = gemm.n, gemm.beta = 0;
  const cvk_worker who = {call->target.isa, call->scratch + worker * call->scratch_bytes,
                          call->watcher ? call->watcher->watches + worker : NULL};
  cvk_start_watch(who.watch, CVK_PRODUCTS);
  cvk_run_gemm_task(&gemm, &call->blocking, task, k_split, who);
  cvk_switch_activity(who.watch, CVK_PRODUCTS);
}

static void plan_blocks(sgemm_call *call) {
  cvk_estimate unused;
  call->blocking = cvk_plan_gemm(&call->gemm, 1, &call->target, CVK_FP32, &unused);
}

// Plans the product in the cheapest arithmetic that the limit on error allows, and returns whether
// that is another than fp32. A product of a few microseconds is not worth the planning.
static bool gains_by_arithmetic(sgemm_call *call, double cycles) {
  enum { LEAST_CYCLES = 30000 };
  if (call->target.error_limit <= CVK_PROMISED_ERROR || cycles < LEAST_CYCLES ||
      call->gemm.m <= CVK_FEW_ROWS)
    return false;
  plan_blocks(call);
  double least = call->blocking.cycles / CVK_LEAST_GAIN;
  for (cvk_arithmetic other = CVK_FP32 + 1; other < CVK_ARITHMETICS; other++) {
    if (!cvk_allows(&call->target, other) || !cvk_has_arithmetic(&call->target, other)) continue;
    cvk_estimate unused;
    const cvk_gemm_blocking b = cvk_plan_gemm(&call->gemm, 1, &call->target, other, &unused);
    if (b.cycles < least) least = b.cycles, call->blocking = b;
  }
  return call->blocking.kernel.arithmetic != CVK_FP32;
}

static cvk_status multiply_by_blocks(sgemm_call *call) {
  const cvk_gemm *gemm = &call->gemm;
  const cvk_target *target = &call->target;
  call->scratch_bytes = cvk_gemm_scratch_bytes(gemm, &call->blocking);

  const int64_t all_scratch = target->threads * call->scratch_bytes;
  const int64_t copies = call->blocking.k_splits - 1;
  const size_t bytes = (size_t)(all_scratch + copies * gemm->m * gemm->n * CVK_FLOAT_BYTES);
  call->scratch = cvk_allocate(&target->host, bytes);
  if (!call->scratch) return cvk_fail(CVK_NO_MEMORY, "no memory for %zu bytes of scratch", bytes);
  call->copies = (float *)(call->scratch + all_scratch);
  if (call->watcher) call->watcher->meet_kernel(&call->blocking.kernel);

  cvk_parallel_for(&target->host, target->threads, call->blocking.tasks * call->blocking.k_splits,
                   run_sgemm_task, call);
  if (copies > 0)
    cvk_add_copies(target, call->copies, copies, gemm->m, gemm->n, gemm->c, gemm->c_pitch);
  cvk_free(&target->host, call->scratch);
  return CVK_OK;
}

// Whether the threads can each take a part as a small product. That is quicker than planning and
// packing as long as B stays near, and its sums round little when they are added up in one go.
static bool is_small(const sgemm_call *call) {
  const cvk_gemm *g = &call->gemm;
  return g->k <= CVK_LONGEST_CHAIN && g->m * g->k * CVK_FLOAT_BYTES <= call->target.l2 &&
         g->k * g->n * CVK_FLOAT_BYTES <= call->target.l2 * 5 / 8 &&
         (call->b.column_stride == 1 || cvk_small_can_transpose(g->k, g->n));
}

static void multiply_part(const void *context, int64_t task, int worker) {
  (void)worker;
  const sgemm_call *call = context;
  const cvk_gemm *g = &call->gemm;
  cvk_range rows = {0, g->m}, columns = {0, g->n};
  if (g->n > 4 * g->m)
    columns = cvk_share_in_units(g->n, CVK_LINE_FLOATS, call->target.threads, task);
  else
    rows = cvk_share(g->m, call->target.threads, task);
  if (cvk_length(rows) <= 0 || cvk_length(columns) <= 0) return;
  const cvk_small_product part = {cvk_length(rows),
                                  cvk_length(columns),
                                  g->k,
                                  cvk_matrix_from(g->a, rows.begin, 0),
                                  cvk_matrix_from(call->b, 0, columns.begin),
                                  cvk_c_from(g, rows.begin, columns.begin)};
  cvk_multiply_small(&part, call->target.isa);
}

static void scale_c(const cvk_gemm *gemm) {
  for (int64_t i = 0; i < gemm->m && gemm->beta != 1; i++) {
    float *row = gemm->c + i * gemm->c_pitch;
    for (int64_t j = 0; j < gemm->n; j++) row[j] = gemm->beta == 0 ? 0 : gemm->beta * row[j];
  }
}

// One row of C is a weighted sum of the rows of B.
static cvk_status multiply_one_row(const sgemm_call *call) {
  const cvk_gemm *g = &call->gemm;
  const size_t bytes =
      (size_t)(g->n * CVK_FLOAT_BYTES + cvk_sum_rows_scratch_bytes(&call->target, g->k, g->n));
  float *sum = cvk_allocate(&call->target.host, bytes);
  if (!sum) return cvk_fail(CVK_NO_MEMORY, "no memory for %zu bytes of scratch", bytes);
  cvk_summands rows = {call->b.data, .rows = g->k, .columns = g->n, .pitch = call->b.row_stride};
  rows.weights = g->a.data, rows.weight_step = g->a.column_stride;
  cvk_sum_rows(&call->target, &rows, sum, sum + g->n);
  scale_c(g);
  const cvk_summands alpha_times_sum = {sum, .rows = 1, .columns = g->n, .weights = &g->alpha};
  cvk_add_rows_for(call->target.isa)(&alpha_times_sum, true, g->c);
  cvk_free(&call->target.host, sum);
  return CVK_OK;
}

// A matrix times a vector is also that vector, as a row, times the transposed matrix.
static void transpose_product(sgemm_call *call) {
  cvk_gemm *gemm = &call->gemm;
  const cvk_matrix a = gemm->a;
  gemm->a = cvk_transposed(call->b), call->b = cvk_transposed(a);
  gemm->n = gemm->c_pitch = gemm->m, gemm->m = 1;
}

// Transposes a B of a few columns, which is small beside A, so that gemm/dot.h can take it.
static cvk_status multiply_few_columns(const sgemm_call *call) {
  const cvk_gemm *g = &call->gemm;
  const size_t bytes = (size_t)(g->n * g->k) * sizeof(float);
  float *columns = cvk_allocate(&call->target.host, bytes);
  if (!columns) return cvk_fail(CVK_NO_MEMORY, "no memory for %zu bytes of scratch", bytes);
  for (int64_t j = 0; j < g->n; j++)
    for (int64_t i = 0; i < g->k; i++)
      columns[j * g->k + i] = call->b.data[i * call->b.row_stride + j];
  cvk_multiply_by_dots(g, (cvk_matrix){columns, 1, g->k}, &call->target);
  cvk_free(&call->target.host, columns);
  return CVK_OK;
}

static cvk_status multiply_matrices(sgemm_call *call) {
  enum { ROWS_PER_LANE = 8 };  // of A, that repay transposing a B narrower than a vector; fitted
  const cvk_gemm *gemm = &call->gemm;
  if (gemm->n == 1 && gemm->c_pitch == 1 && gemm->a.column_stride != 1) transpose_product(call);
  cvk_target *target = &call->target;
  const double m = (double)gemm->m, n = (double)gemm->n, k = (double)gemm->k;
  const double cycles = m * n * k / (CVK_FMAS_PER_CYCLE * target->lanes) +
                        cvk_l3_cycles(target, (m + n) * k * sizeof(float));
  target->threads = cvk_threads_worthwhile(target->threads, cycles);
  const bool dots_pay = cvk_dots_pay(gemm, target);
  if (dots_pay && call->b.row_stride == 1)
    cvk_multiply_by_dots(gemm, call->b, target);
  else if (dots_pay && gemm->n < target->lanes && gemm->m / ROWS_PER_LANE >= target->lanes)
    return multiply_few_columns(call);
  else if (gains_by_arithmetic(call, cycles))
    return multiply_by_blocks(call);
  else if (is_small(call))
    cvk_parallel_for(&target->host, target->threads, target->threads, multiply_part, call);
  else if (gemm->m == 1 && call->b.column_stride == 1)
    return multiply_one_row(call);
  else
    return plan_blocks(call), multiply_by_blocks(call);
  return CVK_OK;
}

// Checks a matrix as it is stored. `data` may be NULL if the matrix is not `used`.
CVK_INLINE cvk_status check_matrix(char name, const void *data, bool used, int64_t rows,
                                   int64_t columns, int64_t pitch) {
  if (pitch < columns)
    return cvk_fail(CVK_INVALID,
                    "ld%c (%" PRId64 ") must be at least the length of a row of %c (%" PRId64 ")",
                    name, pitch, name, columns);
  int64_t floats;
  if (__builtin_mul_overflow(rows, pitch, &floats) || floats > CVK_MOST_FLOATS)
    return cvk_fail(CVK_INVALID,
                    "the size of %c would overflow: m, n or k gives it %" PRId64
                    " rows of ld%c (%" PRId64 ")",
                    name, rows, name, pitch);
  return used && !data ? cvk_fail(CVK_INVALID, "%c is NULL", name) : CVK_OK;
}

static cvk_status check_size(char name, int64_t size) {
  return size >= 0 ? CVK_OK
                   : cvk_fail(CVK_INVALID, "%c (%" PRId64 ") must not be negative", name, size);
}

// A tiny product is a small one that takes less time than asking about the machine would. But a few
// rows take dot products with a transposed B sooner than it could be turned round.
static bool is_tiny(const cvk_gemm *g, bool trans_b) {
  enum { TINY_SIDE = 72 };  // beyond it, a second thread starts to pay
  return g->m <= TINY_SIDE && g->n <= TINY_SIDE && g->k <= TINY_SIDE &&
         !(trans_b && g->m <= CVK_ONE_TILE_ROWS && g->k > (int64_t)2 * CVK_LINE_FLOATS);
}

static cvk_status multiply_planned(cvk_gemm gemm, cvk_matrix b, bool multiplies,
                                   const cvk_options *options, const cvk_sgemm_watcher *watcher) {
  sgemm_call call;
  CVK_TRY(cvk_target_from(options, &call.target));
  call.b = b, call.gemm = gemm, call.gemm.b = panels_of_b, call.gemm.b_context = &call;
  call.watcher = watcher;
  if (multiplies) return multiply_matrices(&call);
  if (gemm.n > 0) scale_c(&call.gemm);
  return CVK_OK;
}

cvk_status cvk_sgemm_watched(const cvk_sgemm_watcher *watcher, const cvk_options *options,
                             bool trans_a, bool trans_b, int64_t m, int64_t n, int64_t k,
                             float alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
                             float beta, void *c, int64_t ldc) {
  CVK_TRY(check_size('m', m));
  CVK_TRY(check_size('n', n));
  CVK_TRY(check_size('k', k));
  const bool writes = m > 0 && n > 0, multiplies = writes && k > 0 && alpha != 0;
  CVK_TRY(check_matrix('a', a, multiplies, trans_a ? k : m, trans_a ? m : k, lda));
  CVK_TRY(check_matrix('b', b, multiplies, trans_b ? n : k, trans_b ? k : n, ldb));
  CVK_TRY(check_matrix('c', c, writes, m, n, ldc));

  const cvk_matrix a_stored = {a, .row_stride = lda, .column_stride = 1};
  const cvk_matrix b_stored = {b, .row_stride = ldb, .column_stride = 1};
  const cvk_matrix b_used = trans_b ? cvk_transposed(b_stored) : b_stored;
  const cvk_gemm gemm = {m,
                         n,
                         k,
                         .alpha = alpha,
                         .beta = beta,
                         .c = c,
                         .c_pitch = ldc,
                         .a = trans_a ? cvk_transposed(a_stored) : a_stored};
  if (!multiplies || !is_tiny(&gemm, trans_b))
    return multiply_planned(gemm, b_used, multiplies, options, watcher);
  cvk_isa isa;
  CVK_TRY(cvk_isa_from(options, &isa));
  cvk_multiply_small(&(cvk_small_product){m, n, k, gemm.a, b_used, cvk_c_from(&gemm, 0, 0)}, isa);
  return CVK_OK;
}

cvk_status cvk_sgemm_with(const cvk_options *options, bool trans_a, bool trans_b, int64_t m,
                          int64_t n, int64_t k, float alpha, const void *a, int64_t lda,
                          const void *b, int64_t ldb, float beta, void *c, int64_t ldc) {
  return cvk_sgemm_watched(NULL, options, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c,
                           ldc);
}

cvk_status cvk_sgemm(bool trans_a, bool trans_b, int64_t m, int64_t n, int64_t k, float alpha,
                     const void *a, int64_t lda, const void *b, int64_t ldb, float beta, void *c,
                     int64_t ldc) {
  return cvk_sgemm_with(NULL, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
