// im2col and col2im. Both walk the block in runs: neighbouring pixels of one output row that read
// the same taps, and so move the same segments.
#include "im2col/unroll.h"

#include "core/regions.h"
#include "gemm/lowering/segments.h"

typedef struct {
  int64_t pixels;
  int64_t first_input, input_step;  // in floats
  float *row;
  int64_t row_pitch;
  int64_t segment_count;
  cvk_segment segments[CVK_MOST_SEGMENTS];
} pixel_run;

typedef struct {
  void (*copy)(const pixel_run *s, const float *x);
  void (*add)(const pixel_run *s, float *dx);
} unroll_kernels;

#define CVK_TEMPLATE "im2col/unroll_kernel.h"
#include "core/simd/each_isa.h"

// Unrolls `columns` of the block from x or, if x is NULL, rolls them up into dx.
static void move_columns(const cvk_unrolled *block, cvk_range columns, const float *x, float *dx) {
  static const unroll_kernels *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(unroll_kernels);
  const cvk_shape *s = block->shape;
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const cvk_box outputs = cvk_output_box(s);
  cvk_point output = cvk_point_at(&outputs, block->pixels.begin);
  pixel_run run;
  run.input_step = width->stride * width->in_step * s->in_pitch;
  run.row = block->data + columns.begin - block->columns.begin, run.row_pitch = block->pitch;

  for (int64_t left = cvk_length(block->pixels); left > 0; left -= run.pixels) {
    cvk_box taps;
    for (int a = 0; a < CVK_AXES; a++) taps.along[a] = cvk_real_taps(&s->axes[a], output.at[a]);
    run.pixels =
        cvk_min(left, cvk_outputs_alike(width, output.at[CVK_WIDTH], taps.along[CVK_WIDTH]));
    run.first_input = cvk_first_pixel_read(s, &output, &taps) * s->in_pitch;
    run.segment_count = cvk_list_segments(s, &taps, columns, run.segments);
    if (x) {
      for (int64_t p = 0; p < run.pixels && cvk_volume(&taps) < cvk_taps(s); p++)
        memset(run.row + p * run.row_pitch, 0, (size_t)cvk_length(columns) * sizeof(float));
      kernels[block->isa]->copy(&run, x);
    } else {
      kernels[block->isa]->add(&run, dx);
    }
    run.row += run.pixels * run.row_pitch;
    output.at[CVK_WIDTH] += run.pixels - 1;
    cvk_advance(&outputs, &output);
  }
}

void cvk_unroll(const cvk_unrolled *block, const float *x) {
  const int64_t most = CVK_MOST_BLOCK_TAPS * block->shape->in_channels;
  for (int64_t j = block->columns.begin; j < block->columns.end; j += most)
    move_columns(block, cvk_block_at(j, most, block->columns.end), x, NULL);
}

void cvk_roll_up(const cvk_unrolled *block, float *dx) {
  move_columns(block, block->columns, NULL, dx);
}

double cvk_unroll_cycles(const cvk_shape *s, const cvk_target *target) {
  enum {
    SEGMENT_CYCLES = 3,  // to find both ends of a copy
    VECTOR_CYCLES = 2,   // a load and a store, which seldom start on a cache line
    RUN_CYCLES = 60,     // to find a run's pixels and real taps
    TAP_CYCLES = 10,     // to list its segments
  };
  const int64_t length = cvk_segment_length(s);
  const double pixels = (double)s->groups * (double)cvk_out_pixels(s);
  const double segments = (double)cvk_filter_size(s) / (double)length;
  const double vectors = (double)cvk_ceil_div(length, target->lanes);
  const cvk_axis *width = &s->axes[CVK_WIDTH];
  const double runs = (double)cvk_min(width->kernel, width->output) / (double)width->output;
  return target->rates->unrolling * pixels *
         (segments * (SEGMENT_CYCLES + VECTOR_CYCLES * vectors) +
          runs * (RUN_CYCLES + TAP_CYCLES * (double)cvk_taps(s)));
}
