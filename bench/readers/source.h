// Sources of layers: a built-in workload's name, a CSV file ("-" is standard input), or one layer
// typed in.
#pragma once

#include "bench/layer.h"

typedef enum { CONV_SOURCES, GEMM_SOURCES } source_kind;

// Reads all the sources, whose names must outlive the list, and gives each layer its own name.
bool read_sources(source_kind kind, const char *const *sources, size_t count, layer_list *list);

// Gives every convolution another batch.
bool set_batch(layer_list *list, int64_t batch);

// The names of the built-in workloads, with commas between.
description workload_names(source_kind kind);
