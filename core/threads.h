// The library's only source of threads.
#pragma once

#include "core/base.h"
#include "core/target.h"

enum { CVK_MAX_THREADS = 256 };
enum { CVK_TASKS_PER_THREAD = 4 };  // several, so that a slow core can hand some over

// The threads to plan for, when the caller asks for `wanted`; 0 takes cvk_default_threads().
int cvk_threads_available(int64_t wanted);

// How many of the `available` threads are worth waking for `cycles` of work.
int cvk_threads_worthwhile(int available, double cycles);

// Waking threads and waiting for them takes about a microsecond.
enum { CVK_FORK_JOIN_CYCLES = 3000 };

// The cycles that a cvk_parallel_for takes, when its tasks add up to `cycles`.
double cvk_parallel_cycles(const cvk_target *target, int64_t tasks, double cycles);

// `worker` is below `threads`, and no two tasks that run at once have the same.
typedef void cvk_task_function(const void *context, int64_t task, int worker);

// Runs every task once, in any order and perhaps serially, so tasks never wait for each other.
// `threads` is at most the host's. A worker tends to get neighbouring tasks, which should therefore
// share data.
void cvk_parallel_for(const cvk_host *host, int threads, int64_t tasks, cvk_task_function *function,
                      const void *context);

// Calls `lead` on one of the host's threads, and keeps the others at hand for the parallel loops
// that it runs. Starting threads for each loop would mean waiting each time for all to arrive,
// which on a busy machine takes milliseconds.
void cvk_keep_team(const cvk_host *host, void (*lead)(const void *context), const void *context);
