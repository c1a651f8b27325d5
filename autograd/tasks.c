#include "autograd/tasks.h"

#include "autograd/context.h"

#ifdef _OPENMP
#include <fenv.h>
#include <omp.h>
#include <pthread.h>

// libgomp's threads don't survive fork(), and a child that waits for them hangs.
static bool in_forked_child;
static void note_fork(void) { in_forked_child = true; }
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, note_fork);
}

static int team_size(const cvk_context *context) {
  if (in_forked_child || omp_in_parallel()) return 1;
  const int64_t wanted = context->threads == 0 ? cvk_default_threads()
                                               : cvk_smaller(context->threads, omp_get_num_procs());
  return (int)cvk_smaller(wanted, omp_get_thread_limit());
}

// The workers borrow the caller's way to round and to flush denormals, or the bits would depend on
// the number of threads.
static void run_on_team(int threads, int64_t count, int64_t grain, cvk_range_body *body,
                        void *args) {
  fenv_t callers;
  fegetenv(&callers);
#pragma omp parallel num_threads(threads)
  {
    const bool borrows = omp_get_thread_num() > 0;
    fenv_t own;
    if (borrows) fegetenv(&own), fesetenv(&callers);
      // A static schedule gives a thread the same part of a tensor in op after op, in its own
      // cache.
#pragma omp for schedule(static) nowait
    for (int64_t begin = 0; begin < count; begin += grain) {
      body(begin, cvk_smaller(begin + grain, count), args);
    }
    if (borrows) fesetenv(&own);
  }
}
#endif

void cvk_for_ranges(const cvk_context *context, int64_t count, int64_t grain, cvk_range_body *body,
                    void *args) {
#ifdef _OPENMP
  const int threads = count > grain ? team_size(context) : 1;
  if (threads > 1) {
    run_on_team(threads, count, grain, body, args);
    return;
  }
#else
  (void)context;
#endif
  for (int64_t begin = 0; begin < count; begin += grain) {
    body(begin, cvk_smaller(begin + grain, count), args);
  }
}
