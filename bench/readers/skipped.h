// The operations of a source that cannot be studied: keeping a list of them, and showing it.
#pragma once

#include "bench/problems/layer.h"

// Past the first hundred of a source, names are no longer kept, but every operation is counted.
void skip_operation(layer_list *list, const char *source, const char *name, const char *reason);

// Prints a source's skipped operations to standard error, a paragraph for each reason.
void print_skipped(const layer_list *list, const char *source, bool briefly);
