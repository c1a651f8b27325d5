// The clock, and how the programs here fail.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

enum { EXIT_BAD_INPUT = 2 };

static inline double seconds_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// Prints an error, and returns false.
__attribute__((format(printf, 1, 2))) static inline bool complain(const char *format, ...) {
  (void)fflush(stdout);
  (void)fputs("error: ", stderr);
  va_list values;
  va_start(values, format);
  (void)vfprintf(stderr, format, values);
  va_end(values);
  (void)fputc('\n', stderr);
  return false;
}
