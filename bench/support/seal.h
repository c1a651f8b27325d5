// A seal is a word within a file that says what kind of file convkit wrote, and its checksum:
//
//   convkit-seal-1:results:1a2b3c4d
//
// It travels with the file, and any edit breaks it. docs/formats.md defines it, and
// plots/convkit_plots/seal.py is its twin in Python.
#pragma once

#include <stdbool.h>
#include <stdio.h>

// What a writer prints near the top of its file, for fill_seal() to complete.
#define BLANK_SEAL(kind) "convkit-seal-1:" kind ":00000000"

typedef struct {
  char kind[16];   // empty if the file has no seal
  bool is_later;   // of a version that we cannot check
  bool is_intact;  // the checksum is right
} seal;

// Reads the stream from its start.
seal read_seal(FILE *stream);

// Writes the checksum into the file's seal, if it has one. Returns false, with errno set, to fail.
bool fill_seal(const char *path);
