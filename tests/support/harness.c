#include "tests/support/harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char context[2048];

void harness_start(void) {
  if (setting("NAME")) cmocka_set_test_filter(setting("NAME"));
}

const char *setting(const char *name) {
  char variable[64];
  snprintf(variable, sizeof variable, "CONVKIT_TEST_%s", name);
  const char *value = getenv(variable);
  return value && *value ? value : NULL;
}

int64_t setting_number(const char *name, int64_t fallback) {
  const char *text = setting(name);
  if (!text) return fallback;
  char *end = NULL;
  const int64_t value = strtoll(text, &end, 10);
  if (*end || value < 0) fail_because("CONVKIT_TEST_%s must be a whole number, not %s", name, text);
  return value;
}

bool selected(const char *name, const char *value) {
  const char *wanted = setting(name);
  return !wanted || strcmp(wanted, value) == 0;
}

bool run_is_narrowed(void) {
  return setting("NAME") || setting("CASE") || setting("COUNT") || setting("STRATEGY") ||
         setting("PASS");
}

bool small_run(void) { return setting("SIZE") && selected("SIZE", "small"); }

rng case_stream(const char *test, int64_t index) {
  return random_branch((rng){(uint64_t)setting_number("SEED", 1)}, test, index);
}

// cmocka's own handler jumps back to the main thread's stack, which a worker thread cannot do.
static void report_crash(int signal_number) {
  static const char heading[] = "\nCrashed; a guard page may have been touched.\n";
  if (write(STDERR_FILENO, heading, sizeof heading - 1) < 0 ||
      write(STDERR_FILENO, context, strlen(context)) < 0) {
    _exit(EXIT_FAILURE);
  }
  signal(signal_number, SIG_DFL);  // the instruction runs again, and a debugger sees it
}

void set_context(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context, sizeof context, format, arguments);
  va_end(arguments);
  signal(SIGSEGV, report_crash);
  signal(SIGBUS, report_crash);
  signal(SIGILL, report_crash);
  signal(SIGFPE, report_crash);
}

void fail_because(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fprintf(stderr, "\n%s\n", context);
  context[0] = '\0';
  fail();
  abort();  // not reached: fail() jumps out of the test
}

void expect_ok(cvk_status status) {
  if (status != CVK_OK) fail_because("status %d: %s", (int)status, cvk_last_error());
}

void *allocate(int64_t count, size_t size) {
  void *memory = calloc((size_t)count + 1, size);
  if (!memory) fail_because("the test itself ran out of memory");
  return memory;
}
