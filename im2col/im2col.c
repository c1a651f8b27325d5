// im2col: copy the inputs under each output's kernel into a row, and convolution is a matrix
// product. With U for that unrolled matrix (im2col/unroll.h), and W for the weights, with a column
// for each output channel, and ' for a transpose:
//
//   y = U W        dw = dy' U        dx = col2im(dy W'), in im2col/col2im.c
//
// The copy costs time and saves none, but leaves a plain GEMM whatever the kernel and the padding.
#include "gemm/loops.h"
#include "gemm/lowering/gradient.h"
#include "gemm/lowering/shares.h"
#include "im2col/col2im.h"
#include "im2col/unroll.h"

typedef struct {
  cvk_weight_packing weights;
  cvk_shares shares;  // a task has one group
  int64_t nc;
} im2col_blocking;

static void im2col_forward(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const im2col_blocking *b = task->blocking;
  const cvk_weight_packing *w = &b->weights;
  const cvk_task_share share = cvk_share_of_task(s, &w->kernel, b->shares, task->index);
  const int64_t group = share.groups.begin;
  const cvk_output y = cvk_output_from(task->result, share.pixels.begin, group * s->out_channels);
  cvk_unrolled u = {.shape = s, .isa = task->isa, .pixels = share.pixels, .data = task->scratch};

  for (int64_t pc = 0; pc < w->k; pc += w->kc) {
    u.columns = cvk_block_at(pc, w->kc, w->k), u.pitch = cvk_unrolled_pitch(cvk_length(u.columns));
    cvk_switch_activity(task->watch, CVK_PACKING);
    cvk_unroll(&u, task->source + group * s->in_channels);
    cvk_switch_activity(task->watch, CVK_PRODUCTS);

    for (int64_t jc = share.channels.begin; jc < share.channels.end; jc += b->nc) {
      const cvk_gemm_block block = {
          .kernel = &w->kernel,
          .mc = cvk_length(u.pixels),
          .nc = cvk_min(b->nc, share.channels.end - jc),
          .kc = cvk_length(u.columns),
          .a = {.data = u.data, .row_stride = u.pitch, .step = 1},
          .b = cvk_panels_of(cvk_weight_block(w, task->packed, group, u.columns, jc)),
          .c = cvk_output_for_block(cvk_output_from(y, 0, jc), pc == 0, u.columns.end == w->k),
      };
      const int64_t bytes = block.nc * block.b.panel_bytes / w->kernel.nr;  // the next follows it
      cvk_multiply_block(&block,
                         (cvk_upcoming){(const char *)block.b.data + bytes, .bytes = bytes});
    }
  }
}

static void plan_im2col_forward(const cvk_request *request, cvk_schedule *schedule) {
  enum { MOST_KC = 512 };  // longer rows of U would leave L2 room for too few of them
  const cvk_shape *s = request->shape;
  const cvk_target *target = request->target;
  im2col_blocking b = {.weights = cvk_plan_weight_packing(request, s, MOST_KC, schedule)};
  const cvk_microkernel *kernel = &b.weights.kernel;
  const int64_t pixels = cvk_out_pixels(s), kc = b.weights.kc;
  const int64_t row_bytes = cvk_unrolled_pitch(kc) * CVK_FLOAT_BYTES;

  // The unrolled block and a block of weights take a quarter of L2 each. Threads share out the
  // pixels; when those are too few they share the channels, and each unrolls the same pixels.
  int64_t down = cvk_ceil_div(pixels, target->l2 / 4 / row_bytes);
  const int64_t wanted = cvk_ceil_div(target->threads, s->groups);
  if (down >= wanted || s->out_channels < pixels)
    down = cvk_min(pixels, cvk_round_up(down, wanted));
  b.shares = cvk_share_out(s, target, kernel,
                           (cvk_shares){down, s->groups, cvk_ceil_div(wanted, down)}, schedule);
  const cvk_task_share largest = cvk_share_of_task(s, kernel, b.shares, 0);
  const int64_t mc = cvk_length(largest.pixels);
  const int64_t widest = cvk_round_up(cvk_length(largest.channels), kernel->nr);
  b.nc = cvk_even_block(widest, target->l2 / 4 / (kc * kernel->element_bytes), kernel->nr);
  schedule->work.scratch_bytes = mc * row_bytes;
  CVK_KEEP_BLOCKING(schedule, b);

  const double k = (double)b.weights.k, blocks = (double)s->groups * (double)pixels / (double)mc;
  const double stores = cvk_tile_row_cycles(kernel) * ((double)mc / kernel->mr) +
                        cvk_store_cycles(kernel, mc, s->out_channels);
  const double products =
      blocks * (cvk_step_cycles(kernel, mc, s->out_channels) * k + stores * ceil(k / (double)kc));
  const int64_t column_blocks = b.shares.channels * cvk_ceil_div(widest, b.nc);
  const double formatting =
      cvk_pack_rows_cycles(kernel, (double)(s->groups * column_blocks) * (double)pixels,
                           b.weights.k, cvk_ceil_div(b.weights.k, kc));
  // With a task each, all threads wait for the widest share of the channels.
  const double uneven =
      b.shares.channels > 1 ? (double)(widest * b.shares.channels) / (double)s->out_channels : 1;
  schedule->cost.flops = 2 * (double)s->groups * (double)pixels * k *
                         (double)cvk_round_up(s->out_channels, kernel->lanes);
  schedule->cost.idle_fraction = 1 - cvk_filled_fraction(s->out_channels, kernel->lanes);
  schedule->cost.cycles =
      cvk_cycles_with_memory(target, uneven * products + formatting, s, schedule) +
      (double)b.shares.channels * cvk_unroll_cycles(s, target);
}

// The block is B as it stands: its rows are contiguous, and its pitch suits the cache.
static cvk_b_block unrolled_x(const void *context, cvk_range pixels, cvk_range columns,
                              cvk_pack_target room) {
  const cvk_gradient_source *source = context;
  const cvk_task *task = source->task;
  const int64_t pitch = cvk_unrolled_pitch(cvk_length(columns));
  cvk_unroll(&(cvk_unrolled){task->shape, task->isa, pixels, columns, room.data, pitch}, source->x);
  return (cvk_b_block){cvk_panels_in_place(room.data, pitch, room.width),
                       cvk_following_x(source, pixels, columns)};
}

static void im2col_backward_weights(const cvk_task *task) {
  cvk_run_gradient_gemm(task, unrolled_x);
}

static void plan_im2col_weights(const cvk_request *request, cvk_schedule *schedule) {
  const cvk_shape *s = request->shape;
  const double strided_b = 1.1;  // the microkernel is this much slower than on panels
  // GEMM's cost of packing B already covers half an unrolling. Groups, being scattered, cost two.
  const double unrolling = s->groups > 1 ? 1.5 : 0.5;
  const double times = (double)cvk_plan_gradient_gemm(request, schedule);
  schedule->cost.cycles =
      strided_b * schedule->cost.cycles + times * cvk_unroll_cycles(s, request->target) * unrolling;
}

const cvk_strategy cvk_im2col = {
    .name = "im2col",
    .multiplies_matrices = true,
    .forward = &(const cvk_method){.plan = plan_im2col_forward,
                                   .pack = cvk_pack_weights,
                                   .packs_oihw = cvk_weights_may_be_oihw,
                                   .run = im2col_forward,
                                   .activates = true},
    .backward_data = &cvk_col2im,
    .backward_weights =
        &(const cvk_method){.plan = plan_im2col_weights, .run = im2col_backward_weights},
};
