// The blocked weight gradient: the product of gemm/gradient.h, with x gathered tap by tap straight
// into the panels that the microkernel reads. GEMM would have had to pack them anyway.
#include "conv/blocked.h"
#include "gemm/gradient.h"

static cvk_b_block gather_x(const void *context, cvk_range pixels, cvk_range terms,
                            cvk_pack_target panels) {
  enum { PIXELS_AT_ONCE = 16 };
  const cvk_gradient_source *source = context;
  const cvk_shape *s = source->task->shape;
  const cvk_packer *packer = cvk_packer_for(source->task->isa);
  const cvk_box outputs = cvk_output_box(s), kernel = cvk_kernel_box(s);

  for (int64_t term = terms.begin, channels; term < terms.end; term += channels) {
    const cvk_point tap = cvk_point_at(&kernel, term / s->in_channels);
    const int64_t channel = term % s->in_channels;
    channels = cvk_min(terms.end - term, s->in_channels - channel);
    const cvk_range columns = {term - terms.begin, term - terms.begin + channels};
    cvk_point output = cvk_point_at(&outputs, pixels.begin);
    cvk_pack_target to = panels;
    for (int64_t left = cvk_length(pixels); left > 0; left -= PIXELS_AT_ONCE) {
      const float *rows[PIXELS_AT_ONCE];
      const int64_t count = cvk_min(left, PIXELS_AT_ONCE);
      for (int64_t i = 0; i < count; i++, cvk_advance(&outputs, &output)) {
        const int64_t read = cvk_pixel_read(s, &output, &tap);
        rows[i] = read < 0 ? NULL : source->x + read * s->in_pitch + channel;
      }
      packer->gather(rows, count, columns, to);
      to.data += count * to.width;
    }
  }
  return (cvk_b_block){panels.data, panels.width, panels.panel_stride,
                       cvk_following_x(source, pixels, terms)};
}

static void plan_blocked_gradient(const cvk_shape *s, const cvk_target *target,
                                  cvk_schedule *schedule) {
  cvk_plan_gradient_gemm(s, target, schedule);
  const double lookups =
      (double)(s->groups * cvk_ceil_div(s->out_channels, schedule->block_pixels)) *
      (double)cvk_out_pixels(s) * (double)cvk_taps(s);
  schedule->cycles += lookups * (s->in_channels % target->lanes == 0 ? 8 : 20);
}

static void blocked_gradient(const cvk_task *task) { cvk_run_gradient_gemm(task, gather_x); }

const cvk_method cvk_blocked_weight_gradient = {.plan = plan_blocked_gradient,
                                                .run = blocked_gradient};
