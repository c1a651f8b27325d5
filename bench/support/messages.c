#include "bench/support/messages.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "bench/support/memory.h"
#include "bench/support/text.h"

enum { MOST_KEPT = 1000 };  // a file can earn a notice on each of a million rows

static char failure[MESSAGE_SIZE], task[MESSAGE_SIZE];
static kept_notice *notices;
static size_t notice_count;
static bool progress_is_shown;

// Messages quote the user's files, which may hold anything.
static void format_message(char message[MESSAGE_SIZE], const char *format, va_list arguments) {
  char draft[MESSAGE_SIZE];  // an argument may be `message` itself
  vsnprintf(draft, sizeof draft, format, arguments);
  memcpy(message, make_printable(draft), sizeof draft);
}

void set_failure(const char *format, ...) {
  WITH_ARGUMENTS(format_message(failure, format, arguments));
}

void locate_failure(const char *format, ...) {
  char place[MESSAGE_SIZE];
  WITH_ARGUMENTS(format_message(place, format, arguments));
  set_failure("%s: %s", place, failure);
}

const char *last_failure(void) { return failure; }

static void give_notice(const kept_notice *n) {
  if (n->warning_kind || notice_count < MOST_KEPT) {
    notices = reallocate(notices, notice_count + 1, sizeof *notices);
    notices[notice_count++] = *n;
  }
  clear_progress();
  fflush(stdout);
  print_wrapped(stderr, n->warning_kind ? "warning: " : "note: ", n->text);
}

void notice(const char *format, ...) {
  kept_notice n = {NULL, ""};
  WITH_ARGUMENTS(format_message(n.text, format, arguments));
  give_notice(&n);
}

void warn(const char *kind, const char *format, ...) {
  kept_notice n = {kind, ""};
  WITH_ARGUMENTS(format_message(n.text, format, arguments));
  give_notice(&n);
}

const kept_notice *notice_at(size_t index) { return index < notice_count ? &notices[index] : NULL; }

size_t count_warnings(const char *kind) {
  size_t count = 0;
  for (const kept_notice *n = notices; n != notices + notice_count; n++)
    count += n->warning_kind && (!kind || equal(kind, n->warning_kind));
  return count;
}

void set_task(const char *format, ...) { WITH_ARGUMENTS(format_message(task, format, arguments)); }

enum { FIRST_LOGGED_SECONDS = 20, LOGGING_GROWTH = 3 };
static time_t logging_start, next_logged;  // 0 unless progress is logged

void log_progress(void) {
  logging_start = time(NULL);
  next_logged = logging_start + FIRST_LOGGED_SECONDS;
}

static void log_step(const char *message) {
  const time_t now = time(NULL);
  if (!logging_start || now < next_logged) return;
  next_logged = logging_start + LOGGING_GROWTH * (now - logging_start);
  fflush(stdout);
  fprintf(stderr, "after %.0f s: %s\n", difftime(now, logging_start), message);
}

void show_step(const char *format, ...) {
  char step[MESSAGE_SIZE];
  WITH_ARGUMENTS(format_message(step, format, arguments));
  const description message = description_of("%s: %s", task, step);
  if (!isatty(STDERR_FILENO)) {
    log_step(message.text);
    return;
  }
  // A line that wraps could not be erased.
  struct winsize window = {0};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  fflush(stdout);
  fprintf(stderr, "\r\033[K%.*s", known ? window.ws_col - 1 : 79, message.text);
  progress_is_shown = true;
}

void clear_progress(void) {
  if (progress_is_shown) fputs("\r\033[K", stderr);
  progress_is_shown = false;
}
