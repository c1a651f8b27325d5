// The whole model, for `convkit export`: the Python package convkit_export, in this folder,
// translates it, and gives the parts of the C files that depend on it.
#pragma once

#include "bench/results/json.h"
#include "cli/command.h"

typedef struct {
  const char *source;  // NULL if no source is a model
  cJSON *parts;        // NULL unless it was translated
  path_name folder;    // a temporary one, with its files of floats
  char obstacle[MESSAGE_SIZE];
} exported_model;

// It cannot fail: without parts, the obstacle says why. Close the model in any case.
void translate_model(const options *o, exported_model *m);
void close_model(exported_model *m);

// Prints one of the files of exported/, with each part from BEGIN to END replaced by the model's.
bool print_with_parts(FILE *file, const char *text, const exported_model *m);

// Copies one of the model's files of floats.
bool print_floats(FILE *file, const char *name, const exported_model *m);
