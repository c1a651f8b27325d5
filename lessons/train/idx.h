// IDX, the file format of MNIST and its relatives, plain or gzipped.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int64_t sizes[3];
  uint8_t *bytes;  // the caller frees them, after a failure too
} idx_array;

// Reads an array of unsigned bytes with 1 axis (labels) or 3 (images), or says what is wrong.
bool idx_read(const char *path, int rank, idx_array *array);
