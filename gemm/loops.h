// GEMM, C = A B, as five loops around the microkernel (Goto and van de Geijn; BLIS). A is m x k and
// B is k x n. Each loop cuts out a piece that stays in a cache while the loops inside use it again
// and again, so the FMAs seldom wait for memory.
//
//   loop  steps through   as          and so
//    5    the columns     jc += nc    A comes from L3, once for each step
//    4    the sum         pc += kc    a block of B, kc x nc, is packed and stays in L2
//    3    the rows        ic += mc    a block of A, mc x kc, joins it in L2, if it must be packed
//    2    those rows      ir += mr    a few rows of A, mr x kc, stay in L1
//    1    those columns   jr += nr    a panel of B, kc x nr, streams from L2
//         the microkernel             a tile of C, mr x nr, stays in registers
//
// Read from the last function up. No prefetch changes a result, so those lines can be skipped.
// The papers store matrices by column, so their A and B have each other's roles. Each thread runs
// all five loops on a share of its own, and packs the B that it uses, so none waits for another.
#pragma once

#include "gemm/gemm.h"
#include "gemm/strips.h"

// Loop 1. The caller has pointed `tile` at some rows of A and C; this takes it across the columns.
CVK_INLINE void cvk_multiply_tile_row(const cvk_microkernel *kernel, cvk_microtile *tile,
                                      const cvk_panels *b, int64_t nc) {
  if (kernel->format) {
    cvk_pack_and_multiply_row(kernel, tile, b, nc);
  } else {
    tile->b_step = b->step;
    for (int64_t j = 0, jr = 0; jr < nc; j++, jr += kernel->nr) {  // 1: B streams from L2
      tile->b = (const char *)b->data + j * b->panel_bytes;
      tile->column = jr, tile->columns = cvk_min(kernel->nr, nc - jr);
      cvk_prefetch_residual(tile);
      kernel->multiply(tile);  // C stays in registers
      cvk_prefetch_onward(tile->prefetch);
    }
  }
  const cvk_activator *activator = tile->epilogue->activator;
  if (activator) cvk_activate_rows(activator, tile->c.out, tile->rows, nc);
}

// Loop 2, which with loop 1 is the macrokernel. It leaves `prefetch` ready for another such block.
static inline void cvk_macrokernel(const cvk_gemm_block *block, cvk_prefetch *prefetch) {
  const cvk_a_block a = block->a;
  const cvk_output c = block->c;
  const cvk_segment whole_sum = {.length = block->kc};
  cvk_microtile tile;
  tile.a_step = a.step, tile.segments = &whole_sum, tile.segment_count = 1;
  tile.epilogue = &block->c.epilogue, tile.prefetch = prefetch;

  const int64_t done = cvk_multiply_short_sums(block, prefetch);  // a short cut; often 0
  cvk_a_row in_a = {done * a.row_stride, 0};
  for (int64_t ir = done; ir < block->mc; ir += tile.rows) {  // 2: A stays in L1
    tile.rows = cvk_first_height(block->mc - ir, block->kernel->mr);
    for (int r = 0; r < tile.rows; r++, cvk_next_a_row(&a, &in_a)) {
      tile.a[r] = a.data + in_a.offset;
      cvk_point_row_at(&tile.c, r, &c, ir + r);
    }
    cvk_prefetch_for_row(prefetch, ir, cvk_address_of(a.data, in_a.offset));
    cvk_multiply_tile_row(block->kernel, &tile, &block->b, block->nc);
  }
}

// The macrokernel for a caller that has one block, and may know what it will read `next`.
static inline void cvk_multiply_block(const cvk_gemm_block *block, cvk_upcoming next) {
  cvk_prefetch prefetch = cvk_plan_prefetch(block, next, CVK_NOTHING);
  cvk_macrokernel(block, &prefetch);
}

// Loops 5, 4 and 3. The convolutions have outer loops of their own.
static inline void cvk_multiply_share(const cvk_gemm *gemm, const cvk_gemm_share *share) {
  const cvk_range m = share->rows, n = share->columns, k = share->k;
  cvk_gemm_block block = {.kernel = share->kernel};
  for (int64_t jc = n.begin; jc < n.end; jc += share->nc) {  // 5: A comes from L3
    const cvk_range columns = cvk_block_at(jc, share->nc, n.end);
    for (int64_t pc = k.begin; pc < k.end; pc += share->kc) {  // 4: B stays in L2
      const cvk_range depth = cvk_block_at(pc, share->kc, k.end);
      const cvk_b_block b = cvk_block_of_b(gemm, share, depth, columns);
      for (int64_t ic = m.begin; ic < m.end; ic += share->mc) {  // 3: A joins it in L2
        const cvk_range rows = cvk_block_at(ic, share->mc, m.end);
        block.mc = cvk_length(rows), block.nc = cvk_length(columns), block.kc = cvk_length(depth);
        block.a = cvk_block_of_a(gemm, share, rows, depth, jc == 0);
        block.b = b.panels;
        block.c = cvk_output_for_block(cvk_c_from(gemm, ic, jc), pc == k.begin, depth.end == k.end);
        cvk_prefetch prefetch = cvk_prefetch_next_depth(gemm, share, &block, ic, pc, b.next);
        cvk_macrokernel(&block, &prefetch);
      }
    }
  }
}
