#include "lessons/train/network.h"

#include "lessons/train/dataset.h"

enum { KERNEL = 3 };

static const struct {
  int64_t channels;
  bool pooled;
} DESIGN[CONV_LAYERS] = {{32, true}, {64, true}, {64, false}, {64, false}};

static void create_tensors(cvk_context *context, conv_layer *layer) {
  const cvk_dims kernel = CVK_DIMS(layer->out_channels, KERNEL, KERNEL, layer->in_channels);
  const cvk_dims channels = CVK_DIMS(layer->out_channels);
  const double fan_in = (double)(layer->in_channels * KERNEL * KERNEL);
  layer->weights = cvk_require_grad(cvk_randn(context, kernel, sqrt(1 / fan_in)));
  layer->scale = cvk_require_grad(cvk_full(context, channels, 1));
  layer->shift = cvk_require_grad(cvk_zeros(context, channels));
  layer->running_mean = cvk_zeros(context, channels);
  layer->running_variance = cvk_full(context, channels, 1);
}

network network_create(cvk_context *context, int64_t height, int64_t width) {
  network net = {0};
  cvk_tensor **parameter = net.parameters;
  int64_t channels = 1;
  for (int i = 0; i < CONV_LAYERS; i++) {
    conv_layer *layer = &net.layers[i];
    *layer = (conv_layer){.height = height,
                          .width = width,
                          .in_channels = channels,
                          .out_channels = DESIGN[i].channels,
                          .pooled = DESIGN[i].pooled};
    create_tensors(context, layer);
    *parameter++ = layer->weights;
    *parameter++ = layer->scale;
    *parameter++ = layer->shift;
    channels = layer->out_channels;
    height /= layer->pooled ? 2 : 1;
    width /= layer->pooled ? 2 : 1;
  }
  const cvk_dims classifier = CVK_DIMS(CLASSES, height * width * channels);
  *parameter++ = net.classifier = cvk_require_grad(cvk_zeros(context, classifier));
  *parameter++ = net.bias = cvk_require_grad(cvk_zeros(context, CVK_DIMS(CLASSES)));
  return net;
}

// Convolution, pooling and batch norm. Pooling first leaves the later ops a quarter of the pixels.
static cvk_tensor *apply_layer(const conv_layer *layer, cvk_tensor *x, bool training) {
  cvk_conv_options conv = CVK_CONV_OPTIONS_INIT;
  conv.pad_same = true;
  for (int pass = 0; training && pass < 3; pass++) conv.strategy[pass] = layer->strategy[pass];
  x = cvk_conv(x, layer->weights, NULL, &conv);
  if (layer->pooled) x = cvk_max_pool(x, NULL);

  cvk_batch_norm_options norm = CVK_BATCH_NORM_OPTIONS_INIT;
  norm.training = training;
  norm.running_mean = layer->running_mean;
  norm.running_variance = layer->running_variance;
  return cvk_batch_norm(x, layer->scale, layer->shift, &norm);
}

cvk_tensor *network_forward(const network *net, cvk_tensor *images, bool training) {
  cvk_tensor *x = cvk_relu(apply_layer(&net->layers[0], images, training));
  x = cvk_relu(apply_layer(&net->layers[1], x, training));

  cvk_tensor *branch = cvk_relu(apply_layer(&net->layers[2], x, training));
  x = cvk_relu(cvk_add(x, apply_layer(&net->layers[3], branch, training)));

  x = cvk_reshape(x, CVK_DIMS(cvk_sizes(x).at[0], -1));
  return cvk_add(cvk_matmul(x, cvk_permute(net->classifier, CVK_DIMS(1, 0))), net->bias);
}

cvk_conv_desc network_describe(const conv_layer *layer, int64_t batch_size) {
  cvk_conv_desc desc = CVK_CONV_DESC_INIT;
  desc.batch = batch_size;
  desc.in_channels = layer->in_channels;
  desc.out_channels = layer->out_channels;
  desc.input[0] = layer->height;
  desc.input[1] = layer->width;
  for (int i = 0; i < 2; i++) {
    desc.kernel[i] = KERNEL;
    desc.pad_before[i] = desc.pad_after[i] = KERNEL / 2;
  }
  return desc;
}
