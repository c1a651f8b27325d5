// Failures and notices. A function that fails says why and returns false; main() prints the reason.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum { MESSAGE_SIZE = 1024 };

PRINTF_LIKE(1) void set_failure(const char *format, ...);

// Puts the place where the last failure happened, such as "layers.csv:7", in front of it.
PRINTF_LIKE(1) void locate_failure(const char *format, ...);

// For `return FAIL(...)`. They are macros so that the static analyser sees the false.
#define FAIL(...) (set_failure(__VA_ARGS__), false)
#define FAIL_AT(...) (locate_failure(__VA_ARGS__), false)

const char *last_failure(void);

// Tells the user something that bears on the results, and keeps it for the result file.
PRINTF_LIKE(1) void notice(const char *format, ...);

// The notices so far; NULL past the end.
const char *notice_at(size_t index);

// The status line, shown if standard error is a terminal, reads "task: step". Clear it before
// printing anything else.
PRINTF_LIKE(1) void set_task(const char *format, ...);
PRINTF_LIKE(1) void show_step(const char *format, ...);
void clear_progress(void);
