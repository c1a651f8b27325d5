// Sources of layers: a built-in workload's name; one layer, typed in; an ONNX model; or a text file
// ("-" is standard input), which is CSV, a oneDNN log or a benchdnn batch file.
#pragma once

#include "bench/problems/layer.h"

typedef enum { CONV_SOURCES, GEMM_SOURCES } source_kind;

typedef struct {
  source_kind kind;
  const char *const *sources;  // they must outlive the list
  size_t source_count;
  const char *const *input_shapes;  // for ONNX models, each as [NAME=]1x3x224x224
  size_t input_shape_count;
  int64_t batch;       // replaces every convolution's, unless it is negative
  const char *driver;  // of benchdnn descriptors; NULL to infer it
  bool is_brief;       // prints only the first few reasons for skipping
} source_request;

// Reads all the sources, gives each layer its own name, and prints what was skipped.
bool read_layers(const source_request *request, layer_list *list);

// Whether a source is one layer's fields, such as in=64,out=128,..., or one GEMM shape.
bool is_typed_source(source_kind kind, const char *source);

// The names of the built-in workloads, with commas between.
description workload_names(source_kind kind);
