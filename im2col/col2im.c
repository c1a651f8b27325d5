// The input gradient by col2im: multiply dy by the weights to get the gradient of the unrolled
// matrix, then add each of its elements to the input that it was copied from.
//
// The product's columns are all the elements of a filter, and not just input channels, so its
// vectors are full even on a 3-channel image, where a direct gradient leaves most lanes idle.
//
// Neighbouring outputs add to the same inputs. So a task owns a slab of one image's dx, and takes
// every output that touches it; outputs on a border are multiplied by two tasks.
#include "im2col/col2im.h"

#include "gemm/loops.h"
#include "gemm/lowering/segments.h"
#include "gemm/lowering/weights.h"
#include "im2col/unroll.h"

typedef struct {
  cvk_weight_packing weights;
  int64_t mc, nc;  // the pixels and the columns in a block of the unrolled matrix
  int64_t slabs;   // in each image
} col2im_blocking;

// The product as a pointwise convolution, from the channels of dy to those columns.
static cvk_shape product_shape(const cvk_shape *s) {
  cvk_shape product = *s;
  product.in_channels = s->out_channels, product.out_channels = cvk_filter_size(s);
  product.w_in = s->w_out, product.w_out = 1;
  for (int a = 0; a < CVK_AXES; a++) product.axes[a].kernel = 1;
  return product;
}

static void pack_for_col2im(const cvk_task *task) {
  const cvk_shape shape = product_shape(task->shape);
  cvk_task product = *task;
  product.shape = &shape;
  cvk_pack_weights(&product);
}

// Slabs are cut across the outermost axis that has any extent, so their pixels are contiguous.
static int slab_axis(const cvk_shape *s) {
  int a = 0;
  while (a < CVK_WIDTH && s->axes[a].input == 1 && s->axes[a].output == 1) a++;
  return a;
}

typedef struct {
  cvk_shape shape;              // one image, of the slab and the outputs that touch it
  int64_t in_pixel, out_pixel;  // where those start in dx and dy
} slab;

static slab slab_of(const cvk_shape *s, int64_t slabs, int64_t index) {
  const int a = slab_axis(s);
  const cvk_axis *axis = &s->axes[a];
  const cvk_range inputs = cvk_share(axis->input, slabs, index % slabs);
  const int64_t border = (axis->kernel - 1) * axis->dilation;
  const cvk_range outputs = cvk_inside(border - axis->pad - inputs.begin, axis->stride,
                                       axis->output, cvk_length(inputs) + border);
  slab own = {*s, index / slabs * s->in_image + inputs.begin * axis->in_step,
              index / slabs * s->out_image + outputs.begin * axis->out_step};
  own.shape.batch = 1;
  own.shape.axes[a].input = cvk_length(inputs), own.shape.axes[a].output = cvk_length(outputs);
  own.shape.axes[a].pad += inputs.begin - outputs.begin * axis->stride;
  return own;
}

// A transposed convolution has an epilogue. Its sums start from the bias and the residual.
static void start_sums(const cvk_output *dx, int64_t pixels, int64_t channels) {
  if (!dx->epilogue.bias && !dx->epilogue.addend && channels == dx->pitch) {
    memset(dx->data, 0, (size_t)(pixels * channels) * sizeof(float));
    return;
  }
  for (int64_t i = 0; i < pixels; i++)
    for (int64_t c = 0; c < channels; c++)
      dx->data[i * dx->pitch + c] = cvk_start_of_sum(&dx->epilogue, i, c);
}

static void clamp_sums(const cvk_output *dx, int64_t pixels, int64_t channels) {
  for (int64_t i = 0; i < pixels; i++)
    for (int64_t c = 0; c < channels; c++)
      dx->data[i * dx->pitch + c] = cvk_clamped(&dx->epilogue, dx->data[i * dx->pitch + c]);
}

// u = dy W', where `dy` points to the group's channels of the block's first pixel.
static void multiply_dy(const cvk_task *task, int64_t group, const float *dy,
                        const cvk_unrolled *u) {
  const cvk_weight_packing *w = task->blocking;
  cvk_switch_activity(task->watch, CVK_PRODUCTS);
  for (int64_t pc = 0; pc < w->k; pc += w->kc) {
    const cvk_range depth = cvk_block_at(pc, w->kc, w->k);
    const cvk_gemm_block block = {
        .kernel = &w->kernel,
        .mc = cvk_length(u->pixels),
        .nc = cvk_length(u->columns),
        .kc = cvk_length(depth),
        .a = {.data = dy + pc, .row_stride = task->shape->out_pitch, .step = 1},
        .b = cvk_panels_of(cvk_weight_block(w, task->packed, group, depth, u->columns.begin)),
        .c = cvk_output_for_block((cvk_output){.data = u->data, .pitch = u->pitch}, pc == 0, false),
    };
    cvk_multiply_block(&block, CVK_NOTHING);
  }
  cvk_switch_activity(task->watch, CVK_PACKING);
}

static void col2im_backward_data(const cvk_task *task) {
  const cvk_shape *s = task->shape;
  const col2im_blocking *b = task->blocking;
  const int64_t group = task->index % s->groups;
  const slab own = slab_of(s, b->slabs, task->index / s->groups);
  const int64_t inputs = cvk_in_pixels(&own.shape), outputs = cvk_out_pixels(&own.shape);
  const float *dy = task->source + own.out_pixel * s->out_pitch + group * s->out_channels;
  const cvk_output dx = cvk_output_from(task->result, own.in_pixel, group * s->in_channels);
  cvk_unrolled u = {&own.shape, task->isa, .data = task->scratch,
                    .pitch = cvk_unrolled_pitch(b->nc)};

  start_sums(&dx, inputs, s->in_channels);
  for (int64_t jc = 0; jc < b->weights.n; jc += b->nc)
    for (int64_t ic = 0; ic < outputs; ic += b->mc) {
      u.pixels = cvk_block_at(ic, b->mc, outputs);
      u.columns = cvk_block_at(jc, b->nc, b->weights.n);
      multiply_dy(task, group, dy + ic * s->out_pitch, &u);
      cvk_roll_up(&u, dx.data);
    }
  if (dx.epilogue.clamps) clamp_sums(&dx, inputs, s->in_channels);
}

CVK_BEGIN_PLANNING

// Slabs fit L2 and feed all threads, unless that makes them thin beside their shared borders.
static int64_t choose_slabs(const cvk_shape *s, const cvk_target *target) {
  enum { BORDERS_TO_FIT = 16, BORDERS_TO_SHARE = 4 };  // least thickness for each aim; fitted
  const cvk_axis *axis = &s->axes[slab_axis(s)];
  const int64_t images = s->batch * s->groups, border = (axis->kernel - 1) * axis->dilation;
  const int64_t image_bytes = s->in_image * s->in_channels * CVK_FLOAT_BYTES;
  const int64_t fitting =
      cvk_min(cvk_ceil_div(image_bytes, target->l2), axis->input / (BORDERS_TO_FIT * border + 1));
  const int64_t shared = cvk_min(cvk_ceil_div(cvk_tasks_wanted(target), images),
                                 axis->input / (BORDERS_TO_SHARE * border + 1));
  return cvk_min(axis->input, cvk_round_up(cvk_max(1, cvk_max(fitting, shared)),
                                           cvk_ceil_div(target->threads, images)));
}

// How many elements of the unrolled matrix are added to one input, at most.
static int64_t most_additions(const cvk_shape *s) {
  int64_t additions = 1;
  for (const cvk_axis *axis = s->axes; axis < s->axes + CVK_AXES; axis++)
    additions *= cvk_min(axis->output, cvk_ceil_div(axis->kernel, cvk_tap_period(axis)));
  return additions;
}

static void plan_col2im(const cvk_request *request, cvk_schedule *schedule) {
  enum { MOST_KC = 512, BLOCK_TILES = 8 };  // so that the block of u and its dy stay in cache
  const cvk_shape *s = request->shape, product = product_shape(s);
  const cvk_target *target = request->target;
  col2im_blocking b = {.weights = cvk_plan_weight_packing(request, &product, MOST_KC, schedule),
                       .slabs = choose_slabs(s, target)};
  const cvk_microkernel *kernel = &b.weights.kernel;
  const int64_t n = b.weights.n, k = b.weights.k;
  const int64_t rows_to_fit = cvk_max(MOST_KC / 2, k);  // a short k must not make u too wide
  const int64_t fits_l2 = target->l2 / 2 / (rows_to_fit * kernel->element_bytes);
  b.nc = cvk_even_block(n, cvk_min(fits_l2, CVK_MOST_BLOCK_TAPS * s->in_channels), kernel->nr);
  b.mc = (int64_t)BLOCK_TILES * kernel->mr;
  CVK_KEEP_BLOCKING(schedule, b);
  schedule->work.scratch_bytes = b.mc * cvk_unrolled_pitch(b.nc) * CVK_FLOAT_BYTES;
  schedule->work.tasks = s->batch * s->groups * b.slabs;

  const cvk_axis *axis = &s->axes[slab_axis(s)];
  const int64_t twice = cvk_max(0, (axis->kernel - 1) * axis->dilation + 1 - axis->stride);
  const double overlap = 1 + (double)((b.slabs - 1) * twice) / (double)axis->input;
  const int64_t rows = cvk_ceil_div(s->out_image, b.slabs);
  const double products = (double)k * cvk_step_cycles(kernel, rows, n) +
                          cvk_store_cycles(kernel, rows, n) +
                          cvk_pack_rows_cycles(kernel, (double)rows * (double)cvk_ceil_div(n, b.nc),
                                               k, cvk_ceil_div(k, b.weights.kc));
  const double rolling_up = 2 * cvk_unroll_cycles(s, target);  // it reads dx as well as writing it
  cvk_estimate *cost = &schedule->cost;
  cost->flops = overlap * 2 * cvk_out_floats(s) * (double)cvk_round_up(n, kernel->lanes);
  cost->idle_fraction = 1 - cvk_filled_fraction(n, kernel->lanes);
  if (schedule->work.packed_bytes > target->l2 / 2)
    cost->reread_bytes = (double)schedule->work.packed_bytes * (double)(s->batch * b.slabs - 1);
  cost->cycles = cvk_cycles_with_memory(target, overlap * (double)schedule->work.tasks * products,
                                        s, schedule) +
                 rolling_up + cvk_l3_cycles(target, cvk_in_bytes(s));
  cost->error = hypot(cost->error, cvk_sum_error(most_additions(s), most_additions(s)));
}

CVK_END_PLANNING

const cvk_method cvk_col2im = {
    .plan = plan_col2im, .pack = pack_for_col2im, .run = col2im_backward_data};
