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

// The same for a while, since the threads that it starts inherit its CPUs. The pairs may nest.
void unbind_thread(void);
void rebind_thread(void);

int most_threads(void);  // that the library, this build and OpenMP's limit allow
void use_threads(int threads);
int threads_in_use(void);
int thread_index(void);

// "GNU libgomp", "LLVM libomp" or "none": the runtime that is loaded, whatever we were linked with.
const char *openmp_runtime(void);

// A peer or a plugin may bring an OpenMP runtime that use_threads() does not reach, as it must if
// we have none. This asks them all for `threads`, through the environment. Returns true if the
// process must start again for that to take effect.
bool request_thread_count(int threads);

// Asks, through the environment, for threads that are bound to cores, unless the user has set a
// policy. Returns true if the process must start again for that to take effect.
bool request_thread_binding(int threads);
