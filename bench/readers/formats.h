// The formats of other programs, as layers. Each has a file here, and source.c chooses among them.
#pragma once

#include "bench/readers/descriptor.h"
#include "bench/readers/source.h"

// The input of oneDNN's benchdnn. A descriptor means nothing without a driver, which benchdnn takes
// from its command line. Ours is `given`, and is inferred if that is NO_DRIVER.
bool read_benchdnn_batch(const char *source, const char *text, driver given, layer_list *list);
bool read_typed_descriptor(driver given, layer *l);  // the one that is the layer's source

// What a program prints under ONEDNN_VERBOSE=1: a line for each primitive that oneDNN runs. Reading
// cuts up the text, and passes over the program's own output.
bool is_onednn_log(const char *text);
bool read_onednn_log(const char *source, char *text, layer_list *list);

// ONNX models, which the Python package convkit_onnx reads. One is known by its name or, if it is a
// regular file, by its first bytes.
bool is_onnx_file(const char *path);
bool read_onnx(const char *source, const source_request *request, layer_list *list);

// Runs one of our Python packages that need onnx. Returns its answer, a JSON object that the caller
// deletes; or NULL, if that is an `error`. `who` is what to call the package if it crashes.
struct cJSON *ask_onnx_package(const char *package, const char *who, const word_list *words);
