// One list of steps serves every way to run a block. Fences between the steps decide how much the
// executor can fuse, so the ways differ in nothing else: all have its kernels and its threads, and
// work in place where they can.
#include "lessons/experiments/fusion_network.h"

#include <stdlib.h>

#include "bench/analysis/statistics.h"
#include "bench/support/memory.h"
#include "lessons/experiments/residual_block.h"
#include "lessons/trial.h"

enum { MOST_STAGES = 16 };

typedef enum { STEP_BY_STEP, NORMS_FOLDED, FUSED, WAYS } fusing;
static const char *const way_names[WAYS] = {"step by step", "norms folded", "fused"};

typedef struct {
  const residual_block *block;
  fusing how;
  cvk_net *net;
  void *workspace;
  bool failed;  // to take a step
} network;

static cvk_value add(network *n, const cvk_step *step) {
  cvk_value value = 0;
  n->failed = n->failed || !went_well(cvk_net_add(n->net, step, &value));
  return value;
}

static cvk_value constant(network *n, cvk_dims sizes, const float *data) {
  return add(n, CVK_STEP(.kind = CVK_STEP_CONSTANT, .sizes = sizes, .data = data));
}

// The bench's tensors have their channels last. Transposing them moves nothing.
static cvk_value channels_first(network *n, cvk_value x) {
  return add(n, CVK_STEP(.kind = CVK_STEP_TRANSPOSE, .inputs = {x}, .axes = {4, {0, 3, 1, 2}}));
}

// Flattens the pixels and restores them, which moves nothing either, but ends a chain of fused
// steps.
static cvk_value fence(network *n, cvk_value x) {
  cvk_dims sizes = {0};
  n->failed = n->failed || !went_well(cvk_net_sizes(n->net, x, &sizes));
  const cvk_dims flat = {3, {sizes.at[0], sizes.at[1], -1}};
  x = add(n, CVK_STEP(.kind = CVK_STEP_RESHAPE, .inputs = {x}, .sizes = flat));
  return add(n, CVK_STEP(.kind = CVK_STEP_RESHAPE, .inputs = {x}, .sizes = sizes));
}

static cvk_value convolve(network *n, const block_layer *part, cvk_value x) {
  const cvk_conv_desc *d = &part->conv.conv;
  const int64_t side = d->kernel[0], pad = side / 2;
  const cvk_dims sizes = {4, {d->out_channels, side, side, d->in_channels / d->groups}};
  const cvk_value w = channels_first(n, constant(n, sizes, part->conv.tensors[W]));
  return add(n, CVK_STEP(.kind = CVK_STEP_CONV, .inputs = {x, w}, .groups = d->groups,
                         .pad_before = {pad, pad}, .pad_after = {pad, pad}));
}

static cvk_value batch_norm(network *n, const block_layer *part, cvk_value x) {
  const int64_t channels = part->conv.conv.out_channels;
  if (n->how == STEP_BY_STEP) x = fence(n, x);
  cvk_step norm = *CVK_STEP(.kind = CVK_STEP_BATCH_NORM, .inputs = {x}, .epsilon = EPSILON);
  for (int i = 0; i < 4; i++)
    norm.inputs[1 + i] = constant(n, (cvk_dims){1, {channels}}, part->norm + i * channels);
  return add(n, &norm);
}

static cvk_value add_residual(network *n, cvk_value x, cvk_value residual) {
  if (n->how != FUSED) x = fence(n, x);
  return add(n, CVK_STEP(.kind = CVK_STEP_ADD, .inputs = {x, residual}));
}

static cvk_value relu(network *n, const block_layer *part, cvk_value x) {
  if (n->how != FUSED) x = fence(n, x);
  return add(n, CVK_STEP(.kind = CVK_STEP_CLAMP, .inputs = {x}, .min = 0, .max = part->max));
}

static cvk_value add_block(network *n, const block_layer *layers, cvk_value input) {
  cvk_value x = input;
  for (int i = 0; i < LAYERS; i++) {
    x = convolve(n, &layers[i], x);
    x = batch_norm(n, &layers[i], x);
    if (i == LAYERS - 1) x = add_residual(n, x, input);
    if (layers[i].clamps) x = relu(n, &layers[i], x);
  }
  return x;
}

static bool open_network(network *n, const lab *l) {
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = l->threads, options.isa = cvk_isa_label(l->isa);
  if (!went_well(cvk_net_create(&options, &n->net))) return false;
  const cvk_conv_desc *d = &n->block->layers[0].conv.conv;
  const cvk_dims sizes = {4, {d->batch, d->input[0], d->input[1], d->in_channels}};
  cvk_value x = channels_first(n, add(n, CVK_STEP(.kind = CVK_STEP_INPUT, .sizes = sizes)));
  x = add_block(n, n->block->layers, x);
  x = add(n, CVK_STEP(.kind = CVK_STEP_TRANSPOSE, .inputs = {x}, .axes = {4, {0, 2, 3, 1}}));
  add(n, CVK_STEP(.kind = CVK_STEP_OUTPUT, .inputs = {x}));
  if (n->failed || !went_well(cvk_net_finish(n->net, NULL))) return false;
  n->workspace = buffer_create((double)cvk_net_workspace_size(n->net));
  return n->workspace != NULL;
}

static bool run_network(void *state) {
  const network *n = state;
  const float *x = input_of(n->block);
  return went_well(cvk_net_run(n->net, &x, &n->block->y, n->workspace));
}

// It leaves y full of NaN for the next way.
static bool check_network(void *state) {
  const residual_block *b = ((const network *)state)->block;
  const size_t count = (size_t)tensor_elements(last_of(b), Y);
  const bool right = agrees(b->y, last_of(b)->tensors[Y], count, 1e-5);
  for (size_t i = 0; i < count; i++) b->y[i] = NAN;
  return right;
}

static bool put_stages(lab *l, const char *block_name, const network *n) {
  enum { RUNS = 9 };
  const int64_t count = cvk_net_stage_count(n->net);
  if (count > MOST_STAGES) return FAIL("the block has more than %d stages", MOST_STAGES);
  const float *x = input_of(n->block);
  double runs[MOST_STAGES][RUNS], seconds[MOST_STAGES], total = 0;
  for (int run = 0; run < RUNS; run++) {
    if (!went_well(cvk_net_time(n->net, &x, &n->block->y, n->workspace, seconds))) return false;
    for (int64_t i = 0; i < count; i++) runs[i][run] = seconds[i];
  }
  for (int64_t i = 0; i < count; i++) total += seconds[i] = median_of(runs[i], RUNS);
  for (int64_t i = 0; i < count; i++) {
    cvk_stage stage = CVK_STAGE_INIT;
    if (!went_well(cvk_net_stage(n->net, i, &stage))) return false;
    cJSON *row = add_row(l, "stages");
    put_string(row, "block", block_name);
    put_string(row, "way", way_names[n->how]);
    put_string(row, "work", stage.work);
    put_string(row, "choice", stage.choice);
    put_number(row, "flops", stage.flops);
    put_number(row, "bytes", stage.bytes);
    put_number(row, "share", total > 0 ? seconds[i] / total : 0);
  }
  return true;
}

static bool time_block(lab *l, const block_kind *k) {
  const description name = description_of("%s, %d→%d→%d on %d×%d, batch %d", k->name, k->channels,
                                          k->inner, k->channels, k->size, k->size, k->batch);
  residual_block b = {0};
  network networks[WAYS];
  job jobs[WAYS];
  bool ran = open_block(&b, k);
  for (fusing how = 0; how < WAYS; how++) {
    networks[how] = (network){&b, .how = how};
    jobs[how] = (job){way_names[how], run_network, check_network, .state = &networks[how]};
    ran = ran && open_network(&networks[how], l);
  }
  ran = ran && run_jobs(l, &(trial){"networks", name.text, .rounds = 21}, jobs, WAYS);
  for (fusing how = 0; how < WAYS; how++) {
    ran = ran && put_stages(l, name.text, &networks[how]);
    cvk_net_destroy(networks[how].net);
    free(networks[how].workspace);
  }
  close_block(&b);
  return ran;
}

bool time_blocks(lab *l) {
  static const block_kind kinds[] = {{"ResNet-50", 256, 64, 56, .batch = 1},
                                     {"ResNet-50", 256, 64, 56, .batch = 8},
                                     {"MobileNetV2", 24, 144, 56, .batch = 1, .is_inverted = true},
                                     {"ResNet-50", 2048, 512, 7, .batch = 1}};
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    block_kind k = kinds[i];
    if (l->quick) k.channels /= 8, k.inner /= 8, k.size = k.size / 8 + 2;
    if (!time_block(l, &k)) return false;
  }
  return true;
}
