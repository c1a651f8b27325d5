#include "lessons/experiments/residual_block.h"

#include <stdlib.h>

#include "bench/check/reference.h"
#include "bench/readers/typed.h"
#include "bench/support/memory.h"
#include "bench/support/random.h"
#include "bench/support/text.h"
#include "bench/support/threads.h"

static bool open_block_layer(block_layer *made, const block_kind *k, int i) {
  const bool is_middle = i == 1, is_last = i == LAYERS - 1;
  const int in = i == 0 ? k->channels : k->inner, out = is_last ? k->channels : k->inner;
  const description typed =
      description_of("batch=%d,in=%d,out=%d,groups=%d,size=%d,kernel=%d,pad=same", k->batch, in,
                     out, is_middle && k->is_inverted ? in : 1, k->size, is_middle ? 3 : 1);
  layer shape = {0};
  if (!read_typed_conv(typed.text, &shape)) return false;
  *made = (block_layer){{PASS_FORWARD, .conv = shape.conv},
                        .norm = allocate(4 * (size_t)out, sizeof(float)),
                        .clamps = !(is_last && k->is_inverted),
                        .max = k->is_inverted ? 6 : HUGE_VAL};
  // The variances are about those of the sums, as after training, so each step matters to y.
  const float terms = (float)tensor_elements(&made->conv, W) / (float)out;
  for (int c = 0; c < 4 * out; c++) {
    const float random = random_float(TENSOR_COUNT + (uint64_t)i, (uint64_t)c);
    made->norm[c] = c < out ? 2 + random : c < 3 * out ? random : (2 + random) * terms / 8;
  }
  if (!create_tensors(&made->conv)) return false;
  free(made->conv.tensors[BIAS]);
  made->conv.tensors[BIAS] = NULL;
  return true;
}

static void define_layer(const block_layer *part, const float *residual, float *y) {
  const product sums = product_for(&part->conv, Y);
  const int64_t channels = part->conv.conv.out_channels;
  const int64_t count = (int64_t)tensor_elements(&part->conv, Y);
  const float *scale = part->norm, *shift = scale + channels;
  const float *mean = shift + channels, *variance = mean + channels;
  OMP(omp parallel for)
  for (int64_t i = 0; i < count; i++) {
    const int64_t c = i % channels;
    double value = reference_element(&sums, i).value;
    value = (value - mean[c]) / sqrt(variance[c] + EPSILON) * scale[c] + shift[c];
    if (residual) value += residual[i];
    y[i] = (float)(part->clamps ? fmin(fmax(value, 0), part->max) : value);
  }
}

bool open_block(residual_block *b, const block_kind *k) {
  for (int i = 0; i < LAYERS; i++)
    if (!open_block_layer(&b->layers[i], k, i)) return false;
  for (int i = 0; i < LAYERS - 1; i++)
    define_layer(&b->layers[i], NULL, b->layers[i + 1].conv.tensors[X]);
  define_layer(&b->layers[LAYERS - 1], input_of(b), last_of(b)->tensors[Y]);
  b->y = create_tensor(Y, tensor_elements(last_of(b), Y));
  return b->y != NULL;
}

void close_block(residual_block *b) {
  for (int i = 0; i < LAYERS; i++) {
    destroy_tensors(&b->layers[i].conv);
    free(b->layers[i].norm);
  }
  free(b->y);
}
