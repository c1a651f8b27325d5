// A small residual network: four 3x3 convolutions with batch norm, and a linear classifier.
#pragma once

#include "convkit_autograd.h"

enum { CONV_LAYERS = 4, PARAMETERS = 3 * CONV_LAYERS + 2 };

typedef struct {
  int64_t height, width, in_channels, out_channels;  // of the convolution
  bool pooled;                                       // then halved by max pooling
  cvk_tensor *weights, *scale, *shift, *running_mean, *running_variance;
  const char *strategy[3];  // by pass, while training; NULL leaves the choice to the library
} conv_layer;

typedef struct {
  conv_layer layers[CONV_LAYERS];
  cvk_tensor *classifier, *bias;
  cvk_tensor *parameters[PARAMETERS];
} network;

// The tensors belong to the context's current scope.
network network_create(cvk_context *context, int64_t height, int64_t width);

// From images [batch, height, width, 1] to logits [batch, CLASSES].
cvk_tensor *network_forward(const network *net, cvk_tensor *images, bool training);

// A layer's convolution, as convkit.h describes one.
cvk_conv_desc network_describe(const conv_layer *layer, int64_t batch_size);
