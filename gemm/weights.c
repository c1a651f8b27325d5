// A convolution's weights as the B of a matrix product.
#include "gemm/weights.h"

#include "gemm/pack.h"

enum { PACKED_PANELS_PER_TASK = 8 };  // long enough runs when the channels are contiguous

static int64_t panel_width(const cvk_task *task) {
  return (int64_t)task->schedule->vectors * cvk_isa_lanes(task->isa);
}

static int64_t packed_offset(const cvk_task *task, int64_t group, cvk_range terms,
                             int64_t channel) {
  const int64_t channels = cvk_round_up(task->shape->out_channels, panel_width(task));
  return (group * cvk_terms(task->shape) + terms.begin) * channels + channel * cvk_length(terms);
}

cvk_panels cvk_packed_weights(const cvk_task *task, int64_t group, cvk_range terms,
                              int64_t channel) {
  const int64_t width = panel_width(task);
  return (cvk_panels){task->operand + packed_offset(task, group, terms, channel),
                      task->schedule->vectors, width, width * cvk_length(terms)};
}

void cvk_plan_packed_weights(const cvk_shape *s, const cvk_target *target, int64_t most_terms,
                             cvk_schedule *schedule) {
  schedule->vectors = cvk_best_vectors(cvk_microkernel_for(target->isa), s->out_channels);
  const int64_t width = (int64_t)schedule->vectors * target->lanes;
  // Whole taps where they fit, and never so many terms that one panel overflows a quarter of L2.
  most_terms = cvk_min(cvk_min(most_terms, CVK_LONGEST_CHAIN), target->l2 / 4 / width);
  const int64_t unit = s->in_channels <= most_terms ? s->in_channels : CVK_LINE_FLOATS;
  schedule->block_terms = cvk_even_block(cvk_terms(s), most_terms, unit);
  schedule->packed_floats = s->groups * cvk_terms(s) * cvk_round_up(s->out_channels, width);
  schedule->pack_tasks = s->groups * cvk_ceil_div(cvk_terms(s), schedule->block_terms) *
                         cvk_ceil_div(s->out_channels, PACKED_PANELS_PER_TASK * width);
  schedule->pack_cycles = 2 * (double)schedule->packed_floats / CVK_MEMORY_FLOATS_PER_CYCLE;
  schedule->error = cvk_sum_error(cvk_terms(s), schedule->block_terms);
}

// Whether term i of an output channel lies i floats after its first, as it does in OHWI.
static bool terms_are_contiguous(const cvk_shape *s) {
  int64_t expected = s->in_channels;
  for (int a = CVK_WIDTH; a >= 0; expected *= s->axes[a--].kernel)
    if (s->axes[a].kernel > 1 && s->axes[a].w_step != expected) return false;
  return s->w_in == 1;
}

typedef struct {
  cvk_matrix w;  // of the first tap; the others follow each element
  int64_t rows, columns, taps;
  const float *end;  // of the group's weights
  float *const *panels;
  int64_t width;
} oihw_block;

// They do in the forward pass. For dx, where I and O change places, the columns do.
static inline bool rows_adjoin(const oihw_block *b) { return b->w.row_stride == b->taps; }

typedef struct {
  int64_t tap, offset;  // into that tap's panel
} oihw_place;

#define CVK_TEMPLATE "gemm/weights_kernel.h"
#include "core/simd/each_isa.h"

void cvk_pack_oihw(const cvk_task *task, int64_t group, cvk_range rows, cvk_range columns,
                   float *const *panels) {
  static void (*const kernels[CVK_ISA_COUNT])(const oihw_block *) = CVK_BY_ISA(pack_oihw);
  const cvk_shape *s = task->shape;
  const cvk_matrix w = {task->source + group * s->w_group, s->w_in, s->w_out};
  kernels[task->isa](&(oihw_block){cvk_matrix_from(w, rows.begin, columns.begin), cvk_length(rows),
                                   cvk_length(columns), cvk_taps(s), w.data + s->w_group, panels,
                                   panel_width(task)});
}

// Packs every tap of the input channels `rows`, in runs that cross no border between blocks of
// terms.
static void pack_oihw_rows(const cvk_task *task, int64_t group, cvk_range rows,
                           cvk_range channels) {
  const cvk_shape *s = task->shape;
  const int64_t width = panel_width(task), block_terms = task->schedule->block_terms;
  const cvk_box kernel = cvk_kernel_box(s);
  for (int64_t k = channels.begin; k < channels.end; k += width)
    for (cvk_range run = rows; run.begin < rows.end; run = (cvk_range){run.end, rows.end}) {
      float *panels[CVK_MOST_OIHW_TAPS];
      int64_t term = run.begin;
      for (cvk_point tap = {0}; tap.image == 0;
           cvk_advance(&kernel, &tap), term += s->in_channels) {
        const cvk_range block = cvk_block(cvk_terms(s), block_terms, term / block_terms);
        panels[cvk_tap_offset(s, &tap)] =
            task->result + packed_offset(task, group, block, k) + (term - block.begin) * width;
        run.end = cvk_min(run.end, run.begin + block.end - term);
      }
      cvk_pack_oihw(task, group, run, (cvk_range){k, cvk_min(k + width, channels.end)}, panels);
    }
}

static void pack_ohwi_terms(const cvk_task *task, int64_t group, cvk_range terms,
                            cvk_range channels) {
  const cvk_shape *s = task->shape;
  const int64_t width = panel_width(task);
  const cvk_box kernel = cvk_kernel_box(s);
  const bool contiguous = terms_are_contiguous(s);

  cvk_pack_target to = {task->result + packed_offset(task, group, terms, channels.begin), width,
                        width * cvk_length(terms)};
  for (int64_t term = terms.begin, count; term < terms.end; term += count) {
    const cvk_point tap = cvk_point_at(&kernel, term / s->in_channels);
    const int64_t channel = term % s->in_channels;
    count = contiguous ? terms.end - term : cvk_min(terms.end - term, s->in_channels - channel);
    const cvk_matrix w = {task->source + group * s->w_group + cvk_tap_offset(s, &tap), s->w_in,
                          s->w_out};
    cvk_packer_for(task->isa)->pack(cvk_matrix_from(w, channel, channels.begin), count,
                                    cvk_length(channels), to);
    to.data += count * width;
  }
}

// A task takes what lies together: a block of terms of OHWI, or a share of the I of OIHW.
void cvk_pack_weights(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const int64_t block_channels = PACKED_PANELS_PER_TASK * panel_width(task);
  const int64_t channel_blocks = cvk_ceil_div(s->out_channels, block_channels);
  const int64_t block_terms = task->schedule->block_terms;
  const int64_t term_blocks = cvk_ceil_div(cvk_terms(s), block_terms);
  const cvk_range channels =
      cvk_block(s->out_channels, block_channels, task->index % channel_blocks);
  const int64_t block = task->index / channel_blocks % term_blocks;
  const int64_t group = task->index / channel_blocks / term_blocks;
  if (cvk_has_oihw_weights(s))
    pack_oihw_rows(task, group, cvk_share(s->in_channels, term_blocks, block), channels);
  else
    pack_ohwi_terms(task, group, cvk_block(cvk_terms(s), block_terms, block), channels);
}

void cvk_share_out(const cvk_shape *s, const cvk_target *target, cvk_shares shares,
                   cvk_schedule *schedule) {
  const int64_t rows = cvk_microkernel_for(target->isa)->most_rows[schedule->vectors];
  const int64_t width = (int64_t)schedule->vectors * target->lanes;
  const int64_t tiles = cvk_ceil_div(cvk_out_pixels(s), rows),
                panels = cvk_ceil_div(s->out_channels, width);
  const int64_t pixel_shares = cvk_min(shares.pixels, tiles),
                channel_shares = cvk_min(shares.channels, panels);
  schedule->group_shares = shares.groups;
  schedule->channel_shares = channel_shares;
  schedule->tasks = pixel_shares * shares.groups * channel_shares;
  schedule->block_pixels = cvk_min(cvk_out_pixels(s), cvk_ceil_div(tiles, pixel_shares) * rows);
  schedule->block_channels = cvk_ceil_div(panels, channel_shares) * width;
  if (schedule->packed_floats > target->l2 / 2)
    schedule->reread_floats = (double)schedule->packed_floats * (double)(pixel_shares - 1);
}

cvk_weight_task cvk_share_of_task(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_schedule *schedule = task->schedule;
  const int64_t rows = cvk_microkernel_for(task->isa)->most_rows[schedule->vectors];
  const int64_t weight_shares = schedule->group_shares * schedule->channel_shares,
                share = task->index % weight_shares;
  return (cvk_weight_task){
      .groups = cvk_share(s->groups, schedule->group_shares, share / schedule->channel_shares),
      .pixels = cvk_share_in_units(cvk_out_pixels(s), rows, schedule->tasks / weight_shares,
                                   task->index / weight_shares),
      .channels = cvk_share_in_units(s->out_channels, panel_width(task), schedule->channel_shares,
                                     share % schedule->channel_shares),
  };
}

cvk_block_store cvk_store_for_block(const cvk_task *task, bool first, bool last, int64_t channel) {
  const cvk_shape *s = task->shape;
  const cvk_fusion *f = &task->fusion;
  cvk_block_store block = {.store = cvk_fused_store(f, channel)};
  block.store.clamps = f->clamps && last;
  if (!first) {
    block.store.bias = NULL, block.store.adds = true;
    block.addend = task->result + channel, block.addend_pitch = s->out_pitch;
  } else if (f->residual) {
    block.addend = f->residual + channel, block.addend_pitch = s->residual_pitch;
  }
  return block;
}
