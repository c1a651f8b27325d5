#include "tests/support/networks.h"

static cvk_value squeeze_and_excite(graph *g, cvk_value x) {
  const cvk_value gate = conv(g, STEP(g, MEAN, .inputs = {x}, .axes = DIMS(2, 3)), 32, 1);
  return STEP(g, MULTIPLY,
              .inputs = {x, STEP(g, ACTIVATE, .inputs = {gate}, .activation = CVK_SIGMOID)});
}

static cvk_value split_and_join(graph *g, cvk_value x) {
  const cvk_value left = STEP(g, SLICE, .inputs = {x}, .axis = 1, .count = 16);
  const cvk_value right = STEP(g, SLICE, .inputs = {x}, .axis = 1, .begin = 16, .count = 16);
  const cvk_value mixed = batch_norm(g, conv(g, right, 16, 3));
  const cvk_value sum = relu(g, STEP(g, ADD, .inputs = {mixed, right}));
  return STEP(g, CONCAT, PARTS(left, sum), .axis = 1);
}

static cvk_value mix_channels(graph *g, cvk_value x) {
  x = STEP(g, TRANSPOSE, .inputs = {x}, .axes = DIMS(0, 2, 3, 1));
  x = STEP(g, LAYER_NORM, .inputs = {x, constant(g, DIMS(32))}, .axis = -1, .epsilon = 1e-5);
  x = STEP(g, ACTIVATE, .inputs = {linear(g, x, 32)}, .activation = CVK_GELU);
  return STEP(g, TRANSPOSE, .inputs = {x}, .axes = DIMS(0, 3, 1, 2));
}

static cvk_value halve_and_double(graph *g, cvk_value x) {
  const cvk_dims sizes = sizes_of(g, x);
  const cvk_value peaks = STEP(g, MAX_POOL, .inputs = {x}, .kernel = {2, 2}, .stride = {2, 2});
  const cvk_value means = STEP(g, AVERAGE_POOL, .inputs = {x}, .kernel = {2, 2}, .stride = {2, 2});
  const cvk_value w = weights(g, DIMS(32, 32, 2, 2), 32);
  const cvk_value learnt = STEP(g, CONV_TRANSPOSE, .inputs = {peaks, w}, .stride = {2, 2});
  const cvk_value smooth =
      STEP(g, RESIZE, .inputs = {means}, .sizes = sizes, .mode = CVK_SAMPLE_LINEAR);
  x = STEP(g, SUBTRACT, .inputs = {learnt, smooth});
  return STEP(g, GROUP_NORM, .inputs = {x, constant(g, DIMS(32))}, .groups = 4, .epsilon = 1e-5);
}

static cvk_value classify(graph *g, cvk_value x) {
  const cvk_value peak = STEP(g, LARGEST, .inputs = {x}, .axes = DIMS(2, 3));
  const cvk_value squares = STEP(g, MULTIPLY, .inputs = {peak, peak});
  const cvk_value norm =
      STEP(g, SQUARE_ROOT, .inputs = {STEP(g, SUM, .inputs = {squares}, .axes = DIMS(1))});
  const cvk_value least = constant_between(g, DIMS(1), 0.1, 0.2);
  const cvk_value divisor = STEP(g, EXPAND, .inputs = {STEP(g, MAXIMUM, .inputs = {norm, least})},
                                 .sizes = sizes_of(g, peak));
  x = STEP(g, DIVIDE, .inputs = {peak, divisor});
  x = STEP(g, RESHAPE, .inputs = {x}, .sizes = DIMS(-1, 32));
  return STEP(g, SOFTMAX, .inputs = {linear(g, x, 10)}, .axis = 1);
}

graph *sample_graph(int64_t batch, int64_t height, int64_t width) {
  graph *g = graph_create(case_stream(__func__, 0));
  cvk_value x = conv(g, input(g, DIMS(batch, 3, height, width)), 32, 3);
  x = STEP(g, ACTIVATE, .inputs = {x, constant(g, DIMS(32, 1, 1))}, .activation = CVK_PRELU);
  x = halve_and_double(g, mix_channels(g, split_and_join(g, squeeze_and_excite(g, x))));
  output(g, classify(g, x));
  x = STEP(g, PAD, .inputs = {x}, .pad_before = {0, 0, 1, 1}, .mode = CVK_BORDER_REFLECT);
  output(g, STEP(g, PIXEL_SHUFFLE, .inputs = {x}, .factor = 2));
  return g;
}
