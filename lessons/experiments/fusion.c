// Whole blocks (fusion_network.h), and then the end of one, relu(conv(x) + bias + residual), in the
// group "blocks": in four passes over y, in two, and in the convolution's own. The separate passes
// get vectors and threads too, and work in place.
#include <stdlib.h>

#include "bench/support/memory.h"
#include "bench/support/threads.h"
#include "lessons/experiments/fusion_network.h"
#include "lessons/planned_layer.h"

typedef struct {
  float *y;
  const float *bias, *residual;
  int64_t channels, begin, end;  // the last two in floats
} stretch;

typedef void pass_kernel(stretch s);

typedef struct {
  pass_kernel *add_bias, *add_residual, *relu, *all_three;
} passes;

#define CVK_TEMPLATE "lessons/experiments/fusion_kernel.h"
#include "core/simd/each_isa.h"

typedef struct {
  planned_layer layer;
  const passes *passes;
  cvk_plan *bare, *fused;  // without the bias; and with it and the ReLU
  float *x, *y, *residual, *expected;
  int64_t floats;  // in y
} block;

static void pass_over_y(const block *b, pass_kernel *kernel) {
  enum { FLOATS_PER_THREAD = 1 << 13 };  // fewer are not worth waking it for
  const problem *p = &b->layer.problem;
  const int64_t channels = p->conv.out_channels, pixels = b->floats / channels;
  const int threads = (int)cvk_min(p->threads, cvk_ceil_div(b->floats, FLOATS_PER_THREAD));
  OMP(omp parallel for num_threads(threads))
  for (int i = 0; i < threads; i++) {
    const cvk_range share = cvk_share(pixels, threads, i);
    kernel((stretch){b->y, p->tensors[BIAS], b->residual, channels, share.begin * channels,
                     share.end * channels});
  }
}

static bool convolve(void *state) {
  const block *b = state;
  return went_well(cvk_conv_forward(b->bare, b->x, b->y, b->layer.workspace));
}

static bool four_passes(void *state) {
  const block *b = state;
  if (!convolve(state)) return false;       // writes y
  pass_over_y(b, b->passes->add_bias);      // reads y, writes y
  pass_over_y(b, b->passes->add_residual);  // reads y and the residual, writes y
  pass_over_y(b, b->passes->relu);          // reads y, writes y
  return true;
}

static bool two_passes(void *state) {
  const block *b = state;
  if (!convolve(state)) return false;
  pass_over_y(b, b->passes->all_three);
  return true;
}

static bool fused(void *state) {
  const block *b = state;
  return went_well(
      cvk_conv_forward_residual(b->fused, b->x, b->residual, b->y, b->layer.workspace));
}

// The bare convolution goes first. Once it agrees with the reference, plain C finishes its result,
// and that is what the others must give. Each check leaves y full of NaN for the next job.
static bool check_convolution(void *state) {
  block *b = state;
  const problem *p = &b->layer.problem;
  for (int64_t i = 0; i < b->floats; i++) {
    b->y[i] += p->tensors[BIAS][i % p->conv.out_channels];
    b->expected[i] = fmaxf(0, b->y[i] + b->residual[i]);
  }
  const bool right = check_layer(&b->layer);
  poison_outputs(p);
  return right;
}

static bool check_ending(void *state) {
  const block *b = state;
  const bool right = agrees(b->y, b->expected, (size_t)b->floats, 1e-6);
  poison_outputs(&b->layer.problem);
  return right;
}

static bool open_ending(block *b, const lab *l, const char *typed) {
  static const passes *const tables[CVK_ISA_COUNT] = CVK_BY_ISA(passes);
  if (!open_layer(&b->layer, l, typed, (cvk_options){0})) return false;
  const problem *p = &b->layer.problem;
  b->passes = tables[l->isa];
  b->x = p->tensors[X], b->y = p->tensors[Y];
  b->floats = (int64_t)tensor_elements(p, Y);
  b->residual = create_tensor(DY, (double)b->floats);
  b->expected = create_tensor(Y, (double)b->floats);
  b->bare = b->layer.plan;

  cvk_conv_desc with_relu = p->conv;
  with_relu.clamp_min = 0;
  return b->residual && b->expected &&
         went_well(cvk_plan_set_weights(b->bare, p->tensors[W], NULL)) &&
         went_well(cvk_plan_create(&with_relu, CVK_FORWARD, &b->layer.options, &b->fused)) &&
         went_well(cvk_plan_set_weights(b->fused, p->tensors[W], p->tensors[BIAS]));
}

static bool time_ending(lab *l, const char *name, const char *typed) {
  block b = {0};
  const job jobs[] = {{"conv alone", convolve, check_convolution, .state = &b},
                      {"four passes", four_passes, check_ending, .state = &b},
                      {"two passes", two_passes, check_ending, .state = &b},
                      {"fused", fused, check_ending, .state = &b}};
  const trial t = {"blocks", name, .rounds = 25};
  cJSON *record = open_ending(&b, l, typed) ? run_jobs(l, &t, jobs, COUNT_OF(jobs)) : NULL;
  if (record) {
    const problem *p = &b.layer.problem;
    put_string(record, "typed", typed);
    put_number(record, "flops", direct_flops(p));
    put_number(record, "y_bytes", tensor_bytes_from(p, Y));
    put_number(record, "conv_bytes", tensor_bytes_from(p, X));
  }
  cvk_plan_destroy(b.fused);
  free(b.residual);
  free(b.expected);
  close_layer(&b.layer);
  return record != NULL;
}

bool fusion_lesson(lab *l) {
  if (!time_blocks(l)) return false;
  const int shrink = l->quick ? 4 : 1, in = 64 / shrink, out = 256 / shrink, size = 56 / shrink;
  for (int batch = 1; batch <= 8; batch *= 8) {
    const description name =
        description_of("1×1, %d→%d on %d×%d, batch %d", in, out, size, size, batch);
    const description typed =
        description_of("in=%d,out=%d,size=%d,kernel=1,batch=%d", in, out, size, batch);
    if (!time_ending(l, name.text, typed.text)) return false;
  }
  return true;
}
