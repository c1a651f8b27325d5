// A block of a real network: three convolutions, each with a batch norm, and a residual round them.
// It has random data, and the result that the definitions give.
#pragma once

#include "bench/problems/problem.h"

enum { LAYERS = 3 };
static const double EPSILON = 1e-5;

typedef struct {
  const char *name;
  int channels, inner, size, batch;  // `inner` are the channels between its layers
  bool is_inverted;                  // MobileNetV2's kind: depthwise, with ReLU6 and no last ReLU
} block_kind;

typedef struct {
  problem conv;  // without a bias; its x is the right result of the layer before
  float *norm;   // the scales, shifts, means and variances of its channels
  bool clamps;
  double max;
} block_layer;

typedef struct {
  block_layer layers[LAYERS];
  float *y;  // for whoever runs it; the right result is the last layer's y
} residual_block;

// It must be all zeros at first, and be closed even if this fails.
bool open_block(residual_block *b, const block_kind *k);
void close_block(residual_block *b);

static inline const float *input_of(const residual_block *b) {
  return b->layers[0].conv.tensors[X];
}
static inline const problem *last_of(const residual_block *b) {
  return &b->layers[LAYERS - 1].conv;
}
