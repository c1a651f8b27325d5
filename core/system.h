// The ways to ask a system about its CPU. Older compilers' <cpuid.h> cannot be included twice, as
// it would be in the one-file library.
#pragma once

#include "core/base.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__APPLE__)
int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size);
#endif

// The logical CPUs that the system has running; under 1 if it does not say.
int64_t cvk_cores_online(void);

enum { CVK_PATH_BYTES = 4096 };  // Linux's limit

// Reads as much as fits of `folder`/`file`, one of Linux's in /proc or /sys, and ends it with a 0.
// Returns whether it is there; if it is not, or is a folder, the text is empty.
bool cvk_system_text(const char *folder, const char *file, char *text, size_t size);

// The number that such a file starts with, or 0.
int64_t cvk_system_number(const char *folder, const char *file);

// Tells the core that this thread is spinning.
static inline void cvk_pause(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

// Lets another thread have this core, if one is waiting.
void cvk_yield_core(void);
