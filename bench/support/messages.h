// Failures and notices. A function that fails says why and returns false; main() prints the reason.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "convkit.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Within such a function, whose parameter is called `format`: runs a statement that uses
// `arguments`.
#define WITH_ARGUMENTS(statement) \
  do {                            \
    va_list arguments;            \
    va_start(arguments, format);  \
    statement;                    \
    va_end(arguments);            \
  } while (0)

enum { MESSAGE_SIZE = 1024 };

PRINTF_LIKE(1) void set_failure(const char *format, ...);

// Puts the place where the last failure happened, such as "layers.csv:7", in front of it.
PRINTF_LIKE(1) void locate_failure(const char *format, ...);

// For `return FAIL(...)`. They are macros so that the static analyser sees the false.
#define FAIL(...) (set_failure(__VA_ARGS__), false)
#define FAIL_AT(...) (locate_failure(__VA_ARGS__), false)

const char *last_failure(void);

// Turns a status of the library into a failure.
static inline bool went_well(cvk_status status) {
  return status == CVK_OK || FAIL("%s", cvk_last_error());
}

// Tells the user something that bears on the results, and keeps it for the result file.
PRINTF_LIKE(1) void notice(const char *format, ...);

// A notice that casts doubt on the figures. docs/method.md lists the kinds.
PRINTF_LIKE(2) void warn(const char *kind, const char *format, ...);

typedef struct {
  const char *warning_kind;  // NULL for a plain notice
  char text[MESSAGE_SIZE];
} kept_notice;

// The notices so far, warnings among them; NULL past the end.
const kept_notice *notice_at(size_t index);

// The warnings so far of one kind, or of all for NULL.
size_t count_warnings(const char *kind);

// The status line, shown if standard error is a terminal, reads "task: step". Clear it before
// printing anything else.
PRINTF_LIKE(1) void set_task(const char *format, ...);
PRINTF_LIKE(1) void show_step(const char *format, ...);
void clear_progress(void);

// From now on, where standard error is no terminal, it gets the status line at growing intervals.
void log_progress(void);
