#include "bench/support/messages.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "bench/support/text.h"

enum { MAX_NOTICES = 32 };

static char failure[MESSAGE_SIZE], task[MESSAGE_SIZE];
static char notices[MAX_NOTICES][MESSAGE_SIZE];
static size_t notice_count;
static bool progress_is_shown;

// Messages quote the user's files, which may hold anything.
static void format_message(char message[MESSAGE_SIZE], const char *format, va_list arguments) {
  char draft[MESSAGE_SIZE];  // an argument may be `message` itself
  vsnprintf(draft, sizeof draft, format, arguments);
  make_printable(draft);
  memcpy(message, draft, sizeof draft);
}

// For the body of a function whose last named parameter is `format`.
#define FORMAT_INTO(message, format)            \
  do {                                          \
    va_list arguments;                          \
    va_start(arguments, format);                \
    format_message(message, format, arguments); \
    va_end(arguments);                          \
  } while (0)

void set_failure(const char *format, ...) { FORMAT_INTO(failure, format); }

void locate_failure(const char *format, ...) {
  char place[MESSAGE_SIZE];
  FORMAT_INTO(place, format);
  set_failure("%s: %s", place, failure);
}

const char *last_failure(void) { return failure; }

void notice(const char *format, ...) {
  char message[MESSAGE_SIZE];
  FORMAT_INTO(message, format);
  if (notice_count < MAX_NOTICES) memcpy(notices[notice_count++], message, sizeof message);
  clear_progress();
  fflush(stdout);
  print_wrapped(stderr, "note: ", message);
}

const char *notice_at(size_t index) { return index < notice_count ? notices[index] : NULL; }

void set_task(const char *format, ...) { FORMAT_INTO(task, format); }

void show_step(const char *format, ...) {
  if (!isatty(STDERR_FILENO)) return;
  char step[MESSAGE_SIZE], message[MESSAGE_SIZE] = "";
  FORMAT_INTO(step, format);
  append(message, sizeof message, "%s: %s", task, step);
  // A line that wraps could not be erased.
  struct winsize window = {0};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  fflush(stdout);
  fprintf(stderr, "\r\033[K%.*s", known ? window.ws_col - 1 : 79, message);
  progress_is_shown = true;
}

void clear_progress(void) {
  if (progress_is_shown) fputs("\r\033[K", stderr);
  progress_is_shown = false;
}
