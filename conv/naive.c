// Naive convolution: the definitions of the three passes, one result at a time.
//
//   y[o, k]     = sum over t, c of  x[o * stride + t * dilation - pad, c] * w[k, t, c]
//   dx[i, c]    = sum over t, k of dy[(i + pad - t * dilation) / stride, k] * w[k, t, c]
//   dw[k, t, c] = sum over o of     x[o * stride + t * dilation - pad, c] * dy[o, k]
//
// It is the specification of the other strategies, and sums in double so that it can judge them.
// It is slow because each sum is one chain of scalar additions, and no load is used twice.
#include <string.h>

#include "conv/strategies.h"

static double naive_dot(const float *a, int64_t a_step, const float *b, int64_t b_step, int64_t n) {
  double sum = 0;
  for (int64_t i = 0; i < n; i++) sum += (double)a[i * a_step] * b[i * b_step];
  return sum;
}

static void naive_store(const cvk_task *task, int64_t pixel, int64_t pitch, int64_t channel,
                        double sum) {
  task->result[pixel * pitch + channel] =
      cvk_fused_clamp(&task->fusion, (float)(sum + cvk_fused_start(task, pixel, channel)));
}

static void naive_forward(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_box outputs = cvk_output_box(s), kernel = cvk_kernel_box(s);
  const cvk_range pixels = cvk_share(cvk_out_pixels(s), task->schedule->tasks, task->index);
  for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel++) {
    const cvk_point output = cvk_point_at(&outputs, pixel);
    for (int64_t k = 0; k < s->groups * s->out_channels; k++) {
      const float *x = task->source + k / s->out_channels * s->in_channels;
      const float *w = task->operand + k * s->w_out;
      double sum = 0;
      for (cvk_point tap = {0}; tap.image == 0; cvk_advance(&kernel, &tap)) {
        const int64_t read = cvk_pixel_read(s, &output, &tap);
        if (read < 0) continue;
        sum += naive_dot(x + read * s->in_pitch, 1, w + cvk_tap_offset(s, &tap), 1, s->in_channels);
      }
      naive_store(task, pixel, s->out_pitch, k, sum);
    }
  }
}

// The output pixel that reads `input` with `tap`, or -1 if none does.
static int64_t pixel_reading(const cvk_shape *s, const cvk_point *input, const cvk_point *tap) {
  cvk_point output = {.image = input->image};
  for (int a = 0; a < CVK_AXES; a++) {
    const cvk_axis *axis = &s->axes[a];
    const int64_t distance = input->at[a] - cvk_reads(axis, 0, tap->at[a]);
    output.at[a] = distance / axis->stride;
    if (distance < 0 || distance % axis->stride != 0 || output.at[a] >= axis->output) return -1;
  }
  return cvk_out_pixel(s, &output);
}

static void naive_backward_data(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_box inputs = cvk_input_box(s), kernel = cvk_kernel_box(s);
  const cvk_range pixels = cvk_share(cvk_in_pixels(s), task->schedule->tasks, task->index);
  for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel++) {
    const cvk_point input = cvk_point_at(&inputs, pixel);
    for (int64_t c = 0; c < s->groups * s->in_channels; c++) {
      const int64_t group = c / s->in_channels;
      const float *dy = task->source + group * s->out_channels;
      const float *w = task->operand + group * s->w_group + c % s->in_channels;
      double sum = 0;
      for (cvk_point tap = {0}; tap.image == 0; cvk_advance(&kernel, &tap)) {
        const int64_t reader = pixel_reading(s, &input, &tap);
        if (reader < 0) continue;
        sum += naive_dot(dy + reader * s->out_pitch, 1, w + cvk_tap_offset(s, &tap), s->w_out,
                         s->out_channels);
      }
      naive_store(task, pixel, s->in_pitch, c, sum);
    }
  }
}

static void naive_backward_weights(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_box outputs = cvk_output_box(s), kernel = cvk_kernel_box(s);
  const cvk_range weights = cvk_share(cvk_weight_count(s), task->schedule->tasks, task->index);
  for (int64_t i = weights.begin; i < weights.end; i++) {
    const int64_t k = i / s->w_out, c = k / s->out_channels * s->in_channels + i % s->in_channels;
    const cvk_point tap = cvk_point_at(&kernel, i % s->w_out / s->in_channels);
    double sum = 0;
    for (cvk_point output = {0}; output.image < s->batch; cvk_advance(&outputs, &output)) {
      const int64_t read = cvk_pixel_read(s, &output, &tap);
      if (read < 0) continue;
      sum += (double)task->source[read * s->in_pitch + c] *
             task->operand[cvk_out_pixel(s, &output) * s->out_pitch + k];
    }
    task->result[i] = (float)sum;
  }
}

static void naive_pack(const cvk_task *task) {
  memcpy(task->result, task->source, (size_t)cvk_weight_count(task->shape) * sizeof(float));
}

// `results` are dealt out among the tasks, and `lookups` times a tap is turned into an address.
static void naive_plan(const cvk_shape *s, const cvk_target *target, int64_t results,
                       double lookups, cvk_schedule *schedule) {
  schedule->tasks = cvk_min(results, 16 * (int64_t)target->threads);
  schedule->flops = 2 * cvk_direct_products(s) * cvk_real_tap_share(s);
  schedule->cycles = 2 * schedule->flops + 20 * lookups;
  schedule->error = cvk_sum_error(1, 1);
}

static void naive_plan_pack(const cvk_shape *s, cvk_schedule *schedule) {
  schedule->pack_tasks = 1;
  schedule->packed_floats = cvk_weight_count(s);
  schedule->pack_cycles = (double)cvk_weight_count(s);
}

static void naive_plan_forward(const cvk_shape *s, const cvk_target *target, cvk_schedule *out) {
  naive_plan(s, target, cvk_out_pixels(s), cvk_out_floats(s) * (double)cvk_taps(s), out);
  naive_plan_pack(s, out);
}

static void naive_plan_data(const cvk_shape *s, const cvk_target *target, cvk_schedule *out) {
  naive_plan(s, target, cvk_in_pixels(s), cvk_in_floats(s) * (double)cvk_taps(s), out);
  naive_plan_pack(s, out);
}

static void naive_plan_weights(const cvk_shape *s, const cvk_target *target, cvk_schedule *out) {
  naive_plan(s, target, cvk_weight_count(s), cvk_direct_products(s), out);
}

const cvk_strategy cvk_naive = {
    .name = "naive",
    .forward = &(const cvk_method){naive_plan_forward, naive_pack, naive_forward},
    .backward_data = &(const cvk_method){naive_plan_data, naive_pack, naive_backward_data},
    .backward_weights = &(const cvk_method){naive_plan_weights, NULL, naive_backward_weights},
};
