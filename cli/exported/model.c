// The model as a table of steps, which model_create hands to convkit's executor. That folds and
// fuses them. convkit.h says what each kind of step does, under cvk_step_kind.
#include "model.h"

#include <stdlib.h>

#define STEP(kind_, name_) .struct_size = sizeof(cvk_step), .kind = CVK_STEP_##kind_, .name = name_

// BEGIN steps
// `convkit export` replaces each part from BEGIN to END, here and in the files beside this one.
const model_tensor model_inputs[] = {{"x", {1, {4}}, 4}}, model_outputs[] = {{"y", {1, {4}}, 4}};
static const cvk_step steps[] = {
    [1] = {STEP(INPUT, "x"), .sizes = {1, {4}}},
    [2] = {STEP(OUTPUT, "y"), .inputs = {1}},
};
static const int64_t weight_count = 0;
static const uint64_t weight_checksum = 0;
static const double error_limit = 0;
// END

// The winner on each layer, as a tuning. It holds for the CPU and the threads that it names, and
// elsewhere the cost model chooses.
// BEGIN winners
static const char winners[] = "";
// END

struct model {
  cvk_options options;  // for the allocator
  cvk_net *net;
  void *workspace;
};

static void *allocate(const cvk_options *o, size_t bytes) {
  return o->allocate ? o->allocate(o->allocator_user, bytes + 1) : malloc(bytes + 1);
}

static void release(const cvk_options *o, void *memory) {
  if (o->release && memory) o->release(o->allocator_user, memory);
  if (!o->release) free(memory);
}

// The constants lie in the file in the order of their steps.
static cvk_status build(cvk_net *net, const float *weights) {
  cvk_status status = CVK_OK;
  for (size_t i = 1; status == CVK_OK && i < sizeof steps / sizeof steps[0]; i++) {
    cvk_step step = steps[i];
    if (step.kind == CVK_STEP_CONSTANT) {
      int64_t count = 1;
      for (int64_t axis = 0; axis < step.sizes.rank; axis++) count *= step.sizes.at[axis];
      step.data = weights;
      weights += count;
    }
    status = cvk_net_add(net, &step, NULL);
  }
  return status == CVK_OK ? cvk_net_finish(net, NULL) : status;
}

static cvk_status load(const char *path, cvk_options options, cvk_net **net) {
  cvk_tuning *tuning = NULL;
  if (!options.tuning && cvk_tuning_parse(winners, &options, &tuning) == CVK_OK)
    options.tuning = tuning;
  if (options.error_limit == 0) options.error_limit = error_limit;
  cvk_status status = cvk_net_create(&options, net);
  if (status == CVK_OK) {
    float *weights = allocate(&options, (size_t)weight_count * sizeof(float));
    status = cvk_read_floats(path, weight_count, weight_checksum, weights);
    if (status == CVK_OK) status = build(*net, weights);
    release(&options, weights);
  }
  cvk_tuning_destroy(tuning);
  return status;
}

cvk_status model_create(const char *weights_path, const cvk_options *options, model **created) {
  if (!created) return cvk_net_create(options, NULL);  // which fails, and says why
  model made = {.options = options ? *options : (cvk_options)CVK_OPTIONS_INIT};
  cvk_status status = load(weights_path, made.options, &made.net);
  if (status == CVK_OK) {
    // The workspace follows the record.
    model *m = allocate(&made.options, sizeof made + cvk_net_workspace_size(made.net));
    if (m) {
      *m = made;
      m->workspace = m + 1;
      *created = m;
      return CVK_OK;
    }
    status = cvk_read_floats(weights_path, 0, 0, NULL);  // which reports the lack of memory
  }
  cvk_net_destroy(made.net);
  return status;
}

cvk_status model_run(model *m, const float *const *inputs, float *const *outputs) {
  return cvk_net_run(model_net(m), inputs, outputs, m ? m->workspace : NULL);
}

const cvk_net *model_net(const model *m) { return m ? m->net : NULL; }

void model_destroy(model *m) {
  if (!m) return;
  const cvk_options options = m->options;
  cvk_net_destroy(m->net);
  release(&options, m);
}
