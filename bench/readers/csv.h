// Layers in CSV.
#pragma once

#include <stdio.h>

#include "bench/readers/record.h"

// Adds a layer for each row of `text`, which is UTF-8 with '\n' for line ends. `source` names the
// text in messages, and must outlive the list.
bool read_csv(const char *source, const char *text, const schema *s, layer_list *list);

// Prints convolutions in a form that read_csv() reads back.
void write_csv(FILE *stream, const layer_list *list);
