// The input of oneDNN's benchdnn as layers. A descriptor means nothing without a driver, which
// benchdnn takes from its command line. Ours is `given`, and is inferred if that is NO_DRIVER.
#pragma once

#include "bench/readers/descriptor.h"

bool read_benchdnn_batch(const char *source, const char *text, driver given, layer_list *list);

// Fills in a layer from the descriptor that is its source.
bool read_typed_descriptor(driver given, layer *l);
