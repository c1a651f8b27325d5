// The rule for every file that convkit writes: it replaces only its own unedited work of the same
// kind, and refuses anything else by name. A file is known by its seal (seal.h), or
// by the marks that release 0.1.0 left in place of one.
//
// plots/convkit_plots/ownership.py applies the rule to what Python writes, and
// tests/cli/test_cli_ownership.py holds every writer to the same cases.
#pragma once

#include <stdbool.h>

// For a file in a folder that the user named. `kind` is that of its seal, such as "results".
bool may_write(const char *path, const char *kind);

// For a file that the user named outright, which may also be a link, a pipe or a device.
bool may_write_named(const char *path, const char *kind);

// Whether writing to `path` would replace nothing that is stored.
bool is_vacant(const char *path);
