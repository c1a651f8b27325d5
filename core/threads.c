// A parallel loop with work stealing, on the host's threads or on OpenMP's.
//
// Each worker has a queue of neighbouring tasks. When its own is empty it takes from the others',
// so a slow core does less, and a thread that OpenMP did not grant is not missed.
#include "core/threads.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/cgroups.h"
#include "core/float_mode.h"
#include "core/system.h"

int cvk_threads_worthwhile(int available, double cycles) {
  const double threads = cycles / (2 * CVK_FORK_JOIN_CYCLES);  // each should work twice that long
  return threads >= available ? available : (int)cvk_max(1, (int64_t)threads);
}

// Cores are never quite equally fast, and the larger the last task, the longer the others wait.
double cvk_parallel_cycles(const cvk_target *target, int64_t tasks, double cycles) {
  if (target->threads == 1 || tasks <= 1) return cycles;
  const double waiting = target->mixed_cores ? 0.7 : 0.08;  // as a fraction of one task; fitted
  return cycles / (double)tasks * ((double)cvk_ceil_div(tasks, target->threads) + waiting) +
         CVK_FORK_JOIN_CYCLES;
}

#ifdef _OPENMP
#include <omp.h>

// A forked child inherits libgomp's record of its threads but not the threads, and would wait for
// them for ever. The handler is registered at load because the host may have started the pool.
static bool in_forked_child;
#ifndef _WIN32
#include <pthread.h>
static void note_fork(void) { in_forked_child = true; }
__attribute__((constructor)) static void watch_for_forks(void) {
  (void)pthread_atfork(NULL, NULL, note_fork);
}
#endif

// OpenMP starts a thread for each core, and knows nothing of quotas. Threads beyond the quota use
// it up early in each period, and the system then stops them all, so a part of a CPU gets none.
static int threads_within_quota(void) {
  static _Atomic int threads;  // 0 until asked
  if (!threads) threads = (int)fmax(1, fmin(cvk_cpu_quota(""), CVK_MAX_THREADS));
  return threads;
}

// OpenMP does not tell whether its count was set, but left alone it is that of the cores that the
// program started on. The calling thread may have been kept to fewer since.
static bool is_a_thread_for_each_core(int threads) {
  static _Atomic int64_t online;  // 0 until asked
  if (!online) online = cvk_cores_online();
  const int limit = omp_get_thread_limit();
  return threads == cvk_min(online, limit) || threads == cvk_min(omp_get_num_procs(), limit);
}

static int unasked_threads(void) {
  const int threads = (int)cvk_min(omp_get_max_threads(), omp_get_thread_limit());
  if (threads <= threads_within_quota()) return threads;
  const char *asked = getenv("OMP_NUM_THREADS");
  const bool is_asked_for = asked && strtol(asked, NULL, 10) >= threads;
  return is_asked_for || !is_a_thread_for_each_core(threads) ? threads : threads_within_quota();
}
#endif

int cvk_threads_available(int64_t wanted) {
#ifdef _OPENMP
  if (!in_forked_child) return (int)cvk_min(wanted ? wanted : unasked_threads(), CVK_MAX_THREADS);
#endif
  (void)wanted;
  return 1;
}

int64_t cvk_default_threads(void) { return cvk_threads_available(0); }

typedef struct {
  _Alignas(CVK_LINE_BYTES) _Atomic int64_t next;  // a line each, or workers would fight over it
  int64_t end;
} task_queue;

typedef struct {
  int workers;
  cvk_task_function *function;
  const void *context;
  uint64_t float_mode;  // the caller's
  task_queue queues[CVK_MAX_THREADS];
} task_loop;

// A pool's thread may not round as the caller does, yet a task's bits must be the same on any.
static void work_through_queues(void *context, int64_t worker) {
  task_loop *loop = context;
  const uint64_t own_mode = cvk_float_mode();
  if (own_mode != loop->float_mode) cvk_set_float_mode(loop->float_mode);
  for (int i = 0; i < loop->workers; i++) {
    task_queue *queue = &loop->queues[(worker + i) % loop->workers];
    while (atomic_load_explicit(&queue->next, memory_order_relaxed) < queue->end) {
      const int64_t task = atomic_fetch_add_explicit(&queue->next, 1, memory_order_relaxed);
      if (task < queue->end) loop->function(loop->context, task, (int)worker);
    }
  }
  if (own_mode != loop->float_mode) cvk_set_float_mode(own_mode);
}

// A loop with few workers still asks for the whole team: libgomp ends the threads that a smaller
// team leaves out, and the next loop would have to start them again.
static void run_on_openmp(task_loop *loop, int team) {
#ifdef _OPENMP
  if (!in_forked_child) {
#pragma omp parallel num_threads((int)cvk_min(team, omp_get_thread_limit()))
    if (omp_get_thread_num() < loop->workers) work_through_queues(loop, omp_get_thread_num());
    return;
  }
#endif
  (void)team;
  work_through_queues(loop, 0);
}

// A team's leader opens each loop to the others, and works through the queues itself. Then it waits
// only for those that came in. So a thread that the system has put aside holds nothing up.
typedef struct {
  _Alignas(CVK_LINE_BYTES) _Atomic uint64_t loops;  // that have been opened; the others watch this
  _Atomic bool has_ended;
  _Alignas(CVK_LINE_BYTES) task_loop *_Atomic open;  // or NULL
  _Atomic int inside, leader;
  void (*lead)(const void *context);
  const void *context;
} thread_team;

static _Thread_local thread_team *led_team;

enum { PATIENCE = 1000 };  // spins: some tens of microseconds

// The thread that is waited for may need this very core.
static void wait_a_moment(int *spins) {
  if (*spins < PATIENCE)
    ++*spins, cvk_pause();
  else
    cvk_yield_core();
}

static void run_on_team(thread_team *team, task_loop *loop) {
  team->open = loop;
  team->loops++;
  work_through_queues(loop, 0);
  team->open = NULL;
  for (int spins = 0; team->inside > 0;) wait_a_moment(&spins);
}

static void follow_team(thread_team *team, int worker) {
  for (uint64_t seen = 0; !team->has_ended;) {
    for (int spins = 0; team->loops == seen && !team->has_ended;) wait_a_moment(&spins);
    seen = team->loops;
    team->inside++;
    task_loop *loop = team->open;
    if (loop && worker < loop->workers) work_through_queues(loop, worker);
    team->inside--;
  }
}

// The first to arrive leads, as worker 0, since a host may call them one after another. The others
// give the real worker 0 a moment, so that each meets the same data as in the last call.
static void join_team(const void *context, int64_t task, int worker) {
  (void)task;
  thread_team *team = (thread_team *)context;
  for (int spins = 0; worker > 0 && team->leader < 0 && spins < PATIENCE; spins++) cvk_pause();
  int leader = -1;
  if (!atomic_compare_exchange_strong(&team->leader, &leader, worker)) {
    follow_team(team, worker == 0 ? leader : worker);
    return;
  }
  led_team = team;
  team->lead(team->context);
  led_team = NULL;
  team->has_ended = true;
}

void cvk_keep_team(const cvk_host *host, void (*lead)(const void *context), const void *context) {
  thread_team team = {.leader = -1, .lead = lead, .context = context};
  cvk_parallel_for(host, host->threads, host->threads, join_team, &team);
}

void cvk_parallel_for(const cvk_host *host, int threads, int64_t tasks, cvk_task_function *function,
                      const void *context) {
  if (threads == 1 || tasks <= 1) {
    for (int64_t task = 0; task < tasks; task++) function(context, task, 0);
    return;
  }
  task_loop loop;
  loop.workers = threads, loop.function = function, loop.context = context;
  loop.float_mode = cvk_float_mode();
  for (int i = 0; i < threads; i++) {
    const cvk_range share = cvk_share(tasks, threads, i);
    atomic_init(&loop.queues[i].next, share.begin);
    loop.queues[i].end = share.end;
  }
  if (led_team)
    run_on_team(led_team, &loop);
  else if (host->parallel_for)
    host->parallel_for(host->parallel_user, threads, work_through_queues, &loop);
  else
    run_on_openmp(&loop, host->threads);
}
