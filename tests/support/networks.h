// Whole graphs for the executor's tests: a fixed one, and random ones.
#pragma once

#include "tests/support/graph.h"

// A small network with every kind of step. Its weights are the same for all sizes, which must be
// even. At 16x16 and above, it is worth several threads.
graph *sample_graph(int64_t batch, int64_t height, int64_t width);

// Steps of all kinds in any order, often in the runs that are fused. Its first input has up to
// `elements`, and no value more than four times that.
graph *random_graph(rng *r, int64_t elements);
