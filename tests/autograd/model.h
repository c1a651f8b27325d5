// A small network that uses every op, with its batch and its optimiser.
#pragma once

#include "convkit_autograd.h"

typedef struct {
  cvk_context *context;
  cvk_tensor *images, *labels;
  cvk_tensor *kernel, *up_kernel, *scale, *shift, *classifier;
  cvk_optimizer *optimizer;
} model;

model model_create(cvk_context *owner, int64_t side);

// The loss, with its graph.
cvk_tensor *model_loss(const model *m);

// One step of training. Returns the loss before it; NaN after a failure.
float model_step(const model *m);
