// The block sizes of gemm/loops.h, the tasks for its threads, and its cost. The tasks form a grid
// over C, with so many `down` its rows and so many `across` its columns.
#include "core/schedule.h"
#include "gemm/gemm.h"

// Fills in the cost of `count` products, and returns the cycles from start to end. Each task takes
// one block of columns.
static double cost_gemm(const cvk_gemm *gemm, int64_t count, const cvk_target *target,
                        const cvk_gemm_blocking *b, cvk_estimate *cost) {
  const double unpacked_a = 0.25;  // an A that is only prefetched costs this much of a packed one
  // For each further thread that writes a row of C at once: they prefetch each other's lines away.
  const double shared_row_cycles = 150;
  const cvk_microkernel *kernel = &b->kernel;
  const int64_t down = cvk_ceil_div(gemm->m, b->task_rows), across = cvk_ceil_div(gemm->n, b->nc);
  const int64_t tasks = count * down * across;
  const double k = (double)count * (double)gemm->k;
  const double a_bytes = sizeof(float) * k * (double)(gemm->m * across);
  const double b_bytes = sizeof(float) * k * (double)(gemm->n * down);
  const double c_bytes = sizeof(float) * (double)count * (double)(gemm->m * gemm->n);

  const double steps = cvk_step_cycles(kernel, b->task_rows, b->nc) * (double)gemm->k;
  const double stores =
      cvk_store_cycles(kernel, b->task_rows, b->nc) * (double)cvk_ceil_div(gemm->k, b->kc);
  const double packing =
      cvk_pack_cycles(target, b_bytes + a_bytes * (cvk_packs_a(gemm) ? 1 : unpacked_a));
  const double formatting = cvk_pack_columns_cycles(kernel, b_bytes / sizeof(float)) +
                            cvk_pack_rows_cycles(kernel, (double)(count * gemm->m * across),
                                                 gemm->k, cvk_ceil_div(gemm->k, b->kc));
  const int64_t sharers =
      cvk_min(across, cvk_ceil_div(target->threads, count * down * b->k_splits));
  *cost = (cvk_estimate){
      .flops = 2 * k * (double)gemm->m * (double)cvk_round_up(gemm->n, kernel->lanes),
      .idle_fraction = 1 - cvk_filled_fraction(gemm->n, kernel->lanes),
      .cycles = (double)tasks * (steps + stores) + packing + formatting +
                shared_row_cycles * (double)((sharers - 1) * count) * (double)gemm->m,
      .reread_bytes = a_bytes + b_bytes - sizeof(float) * k * (double)(gemm->m + gemm->n),
      .error = hypot(cvk_sum_error(cvk_ceil_div(gemm->k, b->k_splits), b->kc),
                     cvk_format_error(kernel, b->kc)),
  };
  const double adding_copies = cvk_l3_cycles(target, cvk_split_k_bytes(b->k_splits, c_bytes));
  const bool forks_again = b->k_splits > 1 && target->threads > 1;  // to add them
  return cvk_parallel_cycles(target, tasks * b->k_splits, cost->cycles + adding_copies) +
         (forks_again ? CVK_FORK_JOIN_CYCLES : 0);
}

// C is visited once for each block of the sum, so kc is as long as it can be: until the rows of A
// that one tile reads fill half of L1.
static int64_t longest_kc(const cvk_gemm *gemm, const cvk_target *target,
                          const cvk_microkernel *kernel) {
  const int64_t longest = target->l1 / 2 / (CVK_MOST_ROWS * CVK_FLOAT_BYTES);
  // When A is packed, L2 must hold a block of that too, and a panel of B should not flush L1.
  if (cvk_packs_a(gemm)) return cvk_min(longest / 2, target->l1 / cvk_row_bytes(kernel));
  if (gemm->m > CVK_FEW_ROWS || gemm->n <= longest || cvk_b_is_cached(gemm, target)) return longest;
  // With few rows of A, the time goes on fetching B from memory, which delivers long rows best. So
  // the blocks are wide and shallow.
  enum { MOST_STREAMS = 16 };  // rows of an unpacked B that the CPU's prefetcher can follow at once
  enum { SHALLOWER = 8 };      // than usual, for a packed B; fitted
  return gemm->m <= CVK_ONE_TILE_ROWS ? MOST_STREAMS : longest / SHALLOWER;
}

// The block of B takes half of L2, or a quarter if it is packed while the next is being fetched.
static int64_t widest_nc(const cvk_gemm *gemm, const cvk_target *target,
                         const cvk_gemm_blocking *b) {
  const bool two_blocks = gemm->m > CVK_ONE_TILE_ROWS && gemm->m <= CVK_FEW_ROWS;
  // Under a format, some of its floats linger too.
  const int64_t bytes =
      cvk_panel_bytes(&b->kernel, b->kc) + (b->kernel.format ? b->kc * b->kernel.nr : 0);
  const int64_t panels = target->l2 / (two_blocks ? 4 : 2) / bytes;
  return cvk_max(1, panels) * b->kernel.nr;
}

// Tasks can divide the columns, which reads A again; the rows, which packs B again; or the sum,
// which needs copies of C. Every mixture in powers of two is costed.
cvk_gemm_blocking cvk_plan_gemm(const cvk_gemm *gemm, int64_t count, const cvk_target *target,
                                cvk_arithmetic arithmetic, cvk_estimate *best_cost) {
  enum { LONG_CYCLES = 200000 };  // a quicker plan ends the search, which cvk_sgemm pays each call
  cvk_gemm_blocking b = {
      .kernel = cvk_choose_microkernel(target, (cvk_product_kind){gemm->n, gemm->k, arithmetic})};
  b.kc = cvk_even_block(gemm->k, cvk_min(longest_kc(gemm, target, &b.kernel), b.kernel.most_kc),
                        CVK_K_UNROLL);
  const int64_t k_blocks = cvk_ceil_div(gemm->k, b.kc);
  const int64_t least_across = cvk_ceil_div(gemm->n, widest_nc(gemm, target, &b));
  const int64_t c_bytes = count * gemm->m * gemm->n * CVK_FLOAT_BYTES;

  cvk_gemm_blocking best = b;
  double least = HUGE_VAL;
  for (int64_t tasks = target->threads; tasks <= cvk_tasks_wanted(target) && least > LONG_CYCLES;
       tasks *= 2)
    for (int64_t splits = 1; splits < 2 * tasks && splits <= k_blocks; splits *= 2) {
      b.k_splits = cvk_fit_k_splits(target, splits, k_blocks, c_bytes);
      for (int64_t down = 1; down * splits < 2 * tasks; down *= 2) {
        const int64_t across =
            cvk_round_up(least_across, cvk_ceil_div(tasks, count * down * b.k_splits));
        b.task_rows = cvk_min(gemm->m, cvk_round_up(cvk_ceil_div(gemm->m, down), b.kernel.mr));
        b.nc = cvk_min(gemm->n, cvk_round_up(cvk_ceil_div(gemm->n, across), b.kernel.nr));
        cvk_estimate cost;
        const double cycles = cost_gemm(gemm, count, target, &b, &cost);
        if (cycles < least) least = cycles, best = b, *best_cost = cost;
      }
    }
  best.cycles = least;
  best.nc = cvk_round_up(best.nc, best.kernel.nr);
  best.task_columns = target->threads > 1 ? best.nc : gemm->n;  // a lone thread takes every block
  best.tasks = cvk_ceil_div(gemm->m, best.task_rows) * cvk_ceil_div(gemm->n, best.task_columns);
  return best;
}
