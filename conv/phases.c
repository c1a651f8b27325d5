// The input gradient as forward convolutions; conv/phases.h has the idea.
#include "conv/phases.h"

// Taps that lie a period apart fall in the same phase, which is known by its first.
static cvk_box first_taps(const cvk_shape *layer) {
  cvk_box box;
  for (int a = 0; a < CVK_AXES; a++)
    box.along[a] = (cvk_range){0, cvk_min(cvk_tap_period(&layer->axes[a]), layer->axes[a].kernel)};
  return box;
}

static int64_t first_input_of_phase(const cvk_axis *axis, int64_t first_tap) {
  const int64_t rest = cvk_reads(axis, 0, first_tap) % axis->stride;
  return rest < 0 ? rest + axis->stride : rest;
}

int64_t cvk_phase_count(const cvk_shape *layer) {
  const cvk_box box = first_taps(layer);
  return cvk_volume(&box);
}

cvk_shape cvk_phase(const cvk_shape *layer, int64_t index) {
  const cvk_box box = first_taps(layer);
  const cvk_point first_tap = cvk_point_at(&box, index);
  cvk_shape phase = *layer;
  phase.in_channels = layer->out_channels, phase.out_channels = layer->in_channels;
  phase.in_image = layer->out_image, phase.out_image = layer->in_image;
  phase.in_pitch = layer->out_pitch, phase.out_pitch = layer->in_pitch;
  phase.w_in = layer->w_out, phase.w_out = layer->w_in;
  for (int a = 0; a < CVK_AXES; a++) {
    const cvk_axis *axis = &layer->axes[a];
    const int64_t period = cvk_tap_period(axis);
    const int64_t taps = cvk_ceil_div(axis->kernel - first_tap.at[a], period);
    const int64_t last_tap = first_tap.at[a] + (taps - 1) * period;  // flipped, it comes first
    const int64_t first_input = first_input_of_phase(axis, last_tap);
    phase.axes[a] = (cvk_axis){
        .input = axis->output,
        .output = cvk_ceil_div(cvk_max(0, axis->input - first_input), axis->stride),
        .kernel = taps,
        .stride = 1,
        .dilation = taps > 1 ? period * axis->dilation / axis->stride : 1,
        .pad = (cvk_reads(axis, 0, last_tap) - first_input) / axis->stride,
        .in_step = axis->out_step,
        .out_step = axis->in_step * axis->stride,
        .w_step = taps > 1 ? -period * axis->w_step : 0,
    };
    phase.out_origin += first_input * axis->in_step;
    phase.w_origin += last_tap * axis->w_step;
  }
  return phase;
}

static bool lies_in_a_phase(const cvk_axis *axis, int64_t phases, int64_t input) {
  if (phases == axis->stride) return true;
  for (int64_t tap = 0; tap < phases; tap++)
    if ((input - cvk_reads(axis, 0, tap)) % axis->stride == 0) return true;
  return false;
}

static void plan_gaps(const cvk_request *request, cvk_schedule *schedule) {
  const cvk_shape *layer = request->shape;
  double covered = 1;
  const cvk_box phases = first_taps(layer);
  for (int a = 0; a < CVK_AXES; a++)
    covered *= (double)phases.along[a].end / (double)layer->axes[a].stride;
  if (covered == 1) return;
  schedule->work.tasks =
      cvk_min(cvk_in_pixels(layer), CVK_TASKS_PER_THREAD * (int64_t)request->target->threads);
  schedule->cost.cycles = cvk_l3_cycles(request->target, (1 - covered) * cvk_in_bytes(layer));
}

static void fill_gaps(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const cvk_epilogue *e = &task->result.epilogue;
  const cvk_box inputs = cvk_input_box(s), phases = first_taps(s);
  const cvk_range pixels = cvk_share(cvk_in_pixels(s), task->work->tasks, task->index);
  const int64_t channels = s->groups * s->in_channels;
  cvk_point point = cvk_point_at(&inputs, pixels.begin);
  for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel++, cvk_advance(&inputs, &point)) {
    bool is_gap = false;
    for (int a = 0; a < CVK_AXES && !is_gap; a++)
      is_gap = !lies_in_a_phase(&s->axes[a], phases.along[a].end, point.at[a]);
    if (!is_gap) continue;
    float *dx = task->result.data + pixel * s->in_pitch;
    if (e->bias || e->addend || e->clamps)
      for (int64_t c = 0; c < channels; c++) dx[c] = cvk_clamped(e, cvk_start_of_sum(e, pixel, c));
    else
      memset(dx, 0, (size_t)channels * sizeof(float));
  }
}

const cvk_method cvk_fill_gaps = {.plan = plan_gaps, .run = fill_gaps};
