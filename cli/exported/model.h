// A whole model. A program needs model.c and convkit.c, and reads model.weights when it starts.
//
//   model *m = NULL;
//   if (model_create("model.weights", NULL, &m) != CVK_OK) puts(cvk_last_error());
//   model_run(m, (const float *[]){x}, (float *[]){y});
//   model_destroy(m);
#ifndef CONVKIT_EXPORTED_MODEL_H
#define CONVKIT_EXPORTED_MODEL_H

#include "convkit.h"

#ifdef __cplusplus
extern "C" {
#endif

// Inputs and outputs are row-major floats, with the order and the axes that the model gave them.
// BEGIN sizes
enum { MODEL_INPUT_COUNT = 1, MODEL_OUTPUT_COUNT = 1 };
// END

typedef struct {
  const char *name;
  cvk_dims sizes;
  int64_t floats;  // the product of the sizes
} model_tensor;

extern const model_tensor model_inputs[MODEL_INPUT_COUNT], model_outputs[MODEL_OUTPUT_COUNT];

typedef struct model model;

// Reads the weights, and readies the model, which the caller must destroy. `options` may be NULL.
// Without an error_limit or a tuning of their own, they get those that it was exported with.
// CVK_INVALID if the file is unreadable, damaged or another model's; CVK_UNSUPPORTED if it has a
// later format; CVK_NO_MEMORY. cvk_last_error() says more.
cvk_status model_create(const char *weights_path, const cvk_options *options, model **created);

// Takes an address for each input and each output, and allocates nothing. No output may overlap an
// input or another output. One thread at a time may call it on one model.
cvk_status model_run(model *m, const float *const *inputs, float *const *outputs);

// The network, for cvk_net_time; or for threads that share it, each with a workspace of its own.
const cvk_net *model_net(const model *m);

// NULL is allowed.
void model_destroy(model *m);

#ifdef __cplusplus
}
#endif

#endif
