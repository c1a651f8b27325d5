// A user's program that includes nothing but <convkit.h>. It is built as strict C11, as C++17, and
// against the one-file library, and exits with 0 if every strategy gets a known answer.
#include <convkit.h>

enum { SIZE = 20, CHANNELS = 24, ELEMENTS = SIZE * SIZE * CHANNELS };

static float ones[2 * ELEMENTS];  // x, or 5x5 weights
static float y[ELEMENTS];

static int taps_inside(int position, int kernel) {
  int taps = 0;
  for (int input = position - kernel / 2; input <= position + kernel / 2; input++)
    taps += input >= 0 && input < SIZE;
  return taps;
}

// With all inputs 1, an output counts its terms.
static bool counts_its_terms(int group_channels, int kernel) {
  for (int i = 0; i < ELEMENTS; i++) {
    const int taps =
        taps_inside(i / CHANNELS / SIZE, kernel) * taps_inside(i / CHANNELS % SIZE, kernel);
    const float error = y[i] / (float)(taps * group_channels) - 1;
    if (!(error > -1e-4F && error < 1e-4F)) return false;
    y[i] = 0;
  }
  return true;
}

static cvk_status convolve(const cvk_options *options, int groups, int kernel) {
  cvk_conv_desc desc = CVK_CONV_DESC_INIT;
  desc.in_channels = desc.out_channels = CHANNELS;
  desc.groups = groups;
  for (int axis = 0; axis < 2; axis++) {
    desc.input[axis] = SIZE;
    desc.kernel[axis] = kernel;
    desc.pad_before[axis] = desc.pad_after[axis] = kernel / 2;
  }
  cvk_plan *plan = NULL;
  cvk_status status = cvk_plan_create(&desc, CVK_FORWARD, options, &plan);
  if (status == CVK_OK) status = cvk_plan_set_weights(plan, ones, NULL);
  if (status == CVK_OK) status = cvk_conv_forward(plan, ones, y, NULL);
  cvk_plan_destroy(plan);
  return status;
}

// Each strategy serves a dense layer of 3x3, 5x5 or 1x1, or a depthwise one.
static bool convolves(const cvk_options *options) {
  static const int kernels[] = {3, 5, 1};
  for (int i = 0; i < 3; i++) {
    const int kernel = kernels[i];
    const cvk_status status = convolve(options, 1, kernel);
    if (status != CVK_UNSUPPORTED) return status == CVK_OK && counts_its_terms(CHANNELS, kernel);
  }
  return convolve(options, CHANNELS, 3) == CVK_OK && counts_its_terms(1, 3);
}

static bool multiplies(const cvk_options *options) {
  y[0] = y[50 * 60 - 1] = 0;
  return cvk_sgemm_with(options, false, false, 50, 60, 70, 2, ones, 70, ones, 60, 0, y, 60) ==
             CVK_OK &&
         y[0] == 140 && y[50 * 60 - 1] == 140;
}

// The mean of the ones, through a network.
static bool runs_a_network(const cvk_options *options) {
  cvk_step input = CVK_STEP_INIT, mean = CVK_STEP_INIT, output = CVK_STEP_INIT;
  input.kind = CVK_STEP_INPUT, input.sizes.rank = 1, input.sizes.at[0] = 64;
  mean.kind = CVK_STEP_MEAN, mean.axes.rank = 1;
  output.kind = CVK_STEP_OUTPUT;
  const float *inputs[] = {ones};
  float *outputs[] = {y};
  y[0] = 0;
  cvk_net *net = NULL;
  const bool ran = cvk_net_create(options, &net) == CVK_OK &&
                   cvk_net_add(net, &input, &mean.inputs[0]) == CVK_OK &&
                   cvk_net_add(net, &mean, &output.inputs[0]) == CVK_OK &&
                   cvk_net_add(net, &output, NULL) == CVK_OK &&
                   cvk_net_finish(net, NULL) == CVK_OK &&
                   cvk_net_run(net, inputs, outputs, NULL) == CVK_OK;
  cvk_net_destroy(net);
  return ran && y[0] == 1;
}

int main(void) {
  for (int i = 0; i < 2 * ELEMENTS; i++) ones[i] = 1;
  cvk_options options = CVK_OPTIONS_INIT;
  for (size_t isa = 0; cvk_isa_name(isa); isa++) {
    options.isa = cvk_isa_name(isa);
    options.strategy = NULL;
    if (!multiplies(&options)) return 1;
    if (!runs_a_network(&options)) return 4;
    for (size_t strategy = 0; cvk_strategy_name(strategy); strategy++) {
      options.strategy = cvk_strategy_name(strategy);
      if (!convolves(&options)) return 2;
    }
  }
  return convolves(NULL) ? 0 : 3;
}
