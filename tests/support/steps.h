// Each kind of step of a network in double precision, on row-major arrays, from the definitions in
// convkit_net.h. This file shares no code with the library, and trusts its steps to be valid.
#pragma once

#include "convkit.h"

typedef struct {
  cvk_dims sizes;
  double *at;  // NULL for an input that is left out
} array;

int64_t volume_of(cvk_dims sizes);

// `inputs` has the step's five, or its parts. An axis on which no window fits gets a size of 0.
// The caller frees the result's elements.
array reference_step(const cvk_step *step, const array *inputs);
