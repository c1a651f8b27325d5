// The weight gradient as one matrix product for each group.
#include "gemm/lowering/gradient.h"

static cvk_gemm gradient_gemm(const cvk_shape *s) {
  return (cvk_gemm){
      .m = s->out_channels,
      .n = cvk_filter_size(s),
      .k = cvk_out_pixels(s),
      .alpha = 1,
      .a = {.row_stride = 1, .column_stride = s->out_pitch},
      .c_pitch = s->w_out,
  };
}

int64_t cvk_plan_gradient_gemm(const cvk_request *request, cvk_schedule *schedule) {
  const cvk_shape *s = request->shape;
  const cvk_gemm gemm = gradient_gemm(s);
  const cvk_gemm_blocking b =
      cvk_plan_gemm(&gemm, s->groups, request->target, request->arithmetic, &schedule->cost);
  CVK_KEEP_BLOCKING(schedule, b);
  schedule->work = (cvk_division){.tasks = s->groups * b.tasks,
                                  .k_splits = b.k_splits,
                                  .sums_dy = true,
                                  .scratch_bytes = cvk_gemm_scratch_bytes(&gemm, &b)};
  schedule->cost.cycles =
      cvk_cycles_with_memory(request->target, schedule->cost.cycles, s, schedule) +
      cvk_scattered_group_cycles(s);
  return cvk_ceil_div(gemm.m, b.task_rows);
}

// About the pixels of x that lie at the same place in the batch as those outputs do.
cvk_upcoming cvk_following_x(const cvk_gradient_source *source, cvk_range pixels,
                             cvk_range columns) {
  const cvk_shape *s = source->task->shape;
  const double inputs_per_output = (double)s->in_image / (double)s->out_image;
  const cvk_range inputs = {
      (int64_t)((double)pixels.begin * inputs_per_output),
      cvk_min(cvk_in_pixels(s), (int64_t)((double)pixels.end * inputs_per_output))};
  if (cvk_taps(s) == 1 && s->in_image == s->out_image)
    return cvk_following_rows(source->x + columns.begin, s->in_pitch, cvk_in_pixels(s), inputs,
                              cvk_length(columns));
  // Otherwise whole pixels are fetched, if the block uses most of them.
  const bool uses_most =
      2 * (double)cvk_length(columns) >= (double)s->in_channels * inputs_per_output;
  return cvk_following_rows(source->x, s->in_pitch, cvk_in_pixels(s), inputs,
                            uses_most ? s->in_channels : 0);
}

void cvk_run_gradient_gemm(const cvk_task *task, cvk_b_source *source_of_b) {
  const cvk_shape *s = task->shape;
  const cvk_gemm_blocking *blocking = task->blocking;
  const int64_t group = task->index / blocking->tasks;
  const cvk_gradient_source source = {task, task->source + group * s->in_channels};
  cvk_gemm gemm = gradient_gemm(s);
  gemm.a.data = task->dy + group * s->out_channels;
  gemm.b = source_of_b, gemm.b_context = &source;
  gemm.c = task->result.data + group * s->w_group;
  gemm.a_sums = task->dbias ? task->dbias + group * s->out_channels : NULL;
  cvk_run_gemm_task(&gemm, blocking, task->index % blocking->tasks, task->k_split,
                    (cvk_worker){task->isa, task->scratch, task->watch});
}
