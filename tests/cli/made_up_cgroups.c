// Preloaded, this makes the control groups those under the folder $MADE_UP_ROOT.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int open64(const char *file, int oflag, ...) {
  va_list rest;
  va_start(rest, oflag);
  const mode_t mode = oflag & (O_CREAT | O_TMPFILE) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  char moved[8192];
  snprintf(moved, sizeof moved, "%s%s", getenv("MADE_UP_ROOT"), file);
  const int is_ours =
      strstr(file, "/proc/self/cgroup") == file || strstr(file, "/sys/fs/cgroup") == file;
  return openat(AT_FDCWD, is_ours ? moved : file, oflag, mode);
}
