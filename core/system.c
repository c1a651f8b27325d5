// Asking the system. What Linux says in /proc and /sys is read without stdio, whose files take
// memory from malloc, and so not from the host's allocator.
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE  // NOLINT: the C library's switch for O_CLOEXEC
#endif
#include "core/system.h"

#include <stdlib.h>

#ifdef _WIN32
int64_t cvk_cores_online(void) { return 0; }

__declspec(dllimport) int __stdcall SwitchToThread(void);  // <windows.h> would take common names
void cvk_yield_core(void) { (void)SwitchToThread(); }

bool cvk_system_text(const char *folder, const char *file, char *text, size_t size) {
  (void)folder, (void)file, (void)size;
  *text = '\0';
  return false;
}
#else
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

int64_t cvk_cores_online(void) { return sysconf(_SC_NPROCESSORS_ONLN); }

void cvk_yield_core(void) { (void)sched_yield(); }

bool cvk_system_text(const char *folder, const char *file, char *text, size_t size) {
  *text = '\0';
  char path[CVK_PATH_BYTES];
  if (snprintf(path, sizeof path, "%s/%s", folder, file) >= CVK_PATH_BYTES) return false;
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  text[cvk_max(0, read(descriptor, text, size - 1))] = '\0';  // such a file comes in one piece
  close(descriptor);
  return true;
}
#endif

int64_t cvk_system_number(const char *folder, const char *file) {
  char text[32];
  cvk_system_text(folder, file, text, sizeof text);
  return strtoll(text, NULL, 10);
}
