// The one OpenMP pool that all contestants share, and the CPUs that it runs on.
#pragma once

#include <stdbool.h>

#ifdef _OPENMP
#define OMP(directive) _Pragma(#directive)
#else
#define OMP(directive)
#endif

enum { MAX_CPUS = 1024 };

typedef struct {
  int count;
  int cores;          // the first `cores` entries are on different cores; the rest are siblings
  int ids[MAX_CPUS];  // as the system numbers them
} cpu_list;

// The CPUs that this process was given, before any thread was bound to one of them.
const cpu_list *allowed_cpus(void);

// Lets the calling thread run on all of them again.
void run_on(const cpu_list *cpus);

int default_threads(void);  // as OpenMP would choose
int most_threads(void);     // that this build and OpenMP's limit allow
void use_threads(int threads);
int thread_index(void);

// "GNU libgomp", "LLVM libomp" or "none": the runtime that is loaded, whatever we were linked with.
const char *openmp_runtime(void);

// Asks, through the environment, for threads that are bound to cores, unless the user has set a
// policy. Returns true if the process must start again for that to take effect.
bool request_thread_binding(int threads);
