// Reading a text file for the caller: a tuning.
#pragma once

#include "core/target.h"

// Reads a whole file or pipe of at most `most_bytes`, and ends it with a 0. The caller frees *text.
cvk_status cvk_read_file(const cvk_host *host, const char *path, size_t most_bytes, char **text);
