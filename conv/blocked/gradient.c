// The blocked weight gradient: the product of gemm/lowering/gradient.h, with x gathered tap by tap
// straight into the panels that the microkernel reads. GEMM would have had to pack them anyway.
#include "gemm/lowering/gradient.h"

#include "conv/blocked/blocked.h"
#include "conv/blocked/tap_gradient.h"

static cvk_b_block gather_x(const void *context, cvk_range pixels, cvk_range columns,
                            cvk_pack_target panels) {
  enum { PIXELS_AT_ONCE = 16 };  // rows of x that one call of the packer reads side by side
  const cvk_gradient_source *source = context;
  const cvk_shape *s = source->task->shape;
  const cvk_box outputs = cvk_output_box(s), taps = cvk_kernel_box(s);
  const cvk_upcoming next = cvk_following_x(source, pixels, columns);
  // In a pointwise layer x is B already, and a format packs it from where it lies.
  const cvk_microkernel *kernel = &((const cvk_gemm_blocking *)source->task->blocking)->kernel;
  if (kernel->format && cvk_is_pointwise(s) && cvk_length(columns) % kernel->lanes == 0) {
    const float *x = source->x + pixels.begin * s->in_pitch + columns.begin;
    return (cvk_b_block){cvk_panels_in_place(x, s->in_pitch, panels.width), next};
  }

  for (int64_t j = columns.begin, channels; j < columns.end; j += channels) {
    const cvk_point tap = cvk_point_at(&taps, j / s->in_channels);
    const int64_t channel = j % s->in_channels;
    channels = cvk_min(columns.end - j, s->in_channels - channel);
    const cvk_range of_tap = {j - columns.begin, j - columns.begin + channels};
    cvk_point output = cvk_point_at(&outputs, pixels.begin);
    for (int64_t done = 0; done < cvk_length(pixels); done += PIXELS_AT_ONCE) {
      const float *rows[PIXELS_AT_ONCE];
      const int64_t count = cvk_min(cvk_length(pixels) - done, PIXELS_AT_ONCE);
      for (int64_t i = 0; i < count; i++, cvk_advance(&outputs, &output)) {
        const int64_t read = cvk_pixel_read(s, &output, &tap);
        rows[i] = read < 0 ? NULL : source->x + read * s->in_pitch + channel;
      }
      cvk_float_packer(source->task->isa)
          ->gather(rows, count, of_tap, cvk_panels_below(panels, done));
    }
  }
  return (cvk_b_block){cvk_panels_of(panels), next};
}

static void plan_gathered_gradient(const cvk_request *request, cvk_schedule *schedule) {
  // To find what one tap of one pixel reads. Channels that end within a vector need masked copies.
  enum { LOOKUP_CYCLES = 8, MASKED_LOOKUP_CYCLES = 20 };
  const cvk_shape *s = request->shape;
  const int64_t gatherings = s->groups * cvk_plan_gradient_gemm(request, schedule);
  const double lookups = (double)gatherings * (double)cvk_out_pixels(s) * (double)cvk_taps(s);
  const bool masked = s->in_channels % request->target->lanes != 0;
  schedule->cost.cycles +=
      request->target->rates->gathering * lookups * (masked ? MASKED_LOOKUP_CYCLES : LOOKUP_CYCLES);
}

// Which of the two ways a plan has taken. That of GEMM comes first, where the lowering expects it.
typedef struct {
  union {
    cvk_gemm_blocking gemm;
    cvk_tap_blocking taps;
  };
  bool by_taps;
} gradient_blocking;

static double cycles_to_the_end(const cvk_request *request, const cvk_schedule *schedule) {
  const cvk_division *work = &schedule->work;
  const double copies = cvk_split_k_bytes(work->k_splits, (double)cvk_weight_bytes(request->shape));
  return cvk_parallel_cycles(request->target, work->tasks * work->k_splits,
                             schedule->cost.cycles + cvk_l3_cycles(request->target, copies));
}

static void plan_blocked_gradient(const cvk_request *request, cvk_schedule *schedule) {
  cvk_schedule in_place = *schedule;
  plan_gathered_gradient(request, schedule);
  gradient_blocking b = {.by_taps = true};
  if (request->arithmetic != CVK_FP32 || !cvk_plan_tap_gradient(request, &b.taps, &in_place) ||
      cycles_to_the_end(request, &in_place) >= cycles_to_the_end(request, schedule))
    return;
  *schedule = in_place;
  CVK_KEEP_BLOCKING(schedule, b);
}

static void blocked_gradient(const cvk_task *task) {
  const gradient_blocking *b = task->blocking;
  if (b->by_taps)
    cvk_run_tap_gradient(task, &b->taps);
  else
    cvk_run_gradient_gemm(task, gather_x);
}

const cvk_method cvk_blocked_weight_gradient = {.plan = plan_blocked_gradient,
                                                .run = blocked_gradient};
