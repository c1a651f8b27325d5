// A plugin that declines every layer, with what a pool or an OpenMP runtime of its own would find.
#define _GNU_SOURCE
#include <convkit_plugin.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static int cpus_for_new_threads(void) {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0;
}

static int cpus_at_load;
__attribute__((constructor)) static void look_at_load(void) {
  cpus_at_load = cpus_for_new_threads();
}

static const char *prepare(cvk_plugin_layer *layer) {
  static char reason[100];
  snprintf(reason, sizeof reason, "threads=%d variable=%s cpus=%d,%d", (int)layer->threads,
           getenv("OMP_NUM_THREADS"), cpus_at_load, cpus_for_new_threads());
  return reason;
}

static const char *forward(const cvk_plugin_layer *layer, const void *x, void *y) {
  (void)layer, (void)x, (void)y;
  return "never called";
}

const cvk_plugin *cvk_plugin_v1(void) {
  static const cvk_plugin plugin = {CVK_PLUGIN_HEAD, .name = "nosy", .prepare = prepare,
                                    .forward = forward};
  return &plugin;
}
