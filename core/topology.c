// What Linux's /sys says of each core. Unlike the CPU's own answers, it is the same on all of them.
#include "core/topology.h"

#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "core/text.h"

CVK_BEGIN_PLANNING

// Every chip that mixes its cores has some of each kind among this many.
enum { CORES_TO_COMPARE = 20 };

static int64_t number_about_core(const char *root, int core, const char *name) {
  char file[96];
  cvk_text path = cvk_text_in(file, sizeof file);
  cvk_append(&path, "sys/devices/system/cpu/cpu%d/%s", core, name);
  return cvk_system_number(root, file);
}

bool cvk_cores_differ_in(const char *root, const char *file, const int *cores, int count) {
  const double like_cores = 1.15;  // the favoured cores of one type are up to a tenth faster
  int64_t least = INT64_MAX, most = 0;
  for (int i = 0; i < count; i++) {
    const int64_t number = number_about_core(root, cores[i], file);
    if (number > 0) least = cvk_min(least, number), most = cvk_max(most, number);
  }
  return (double)most > like_cores * (double)least;
}

bool cvk_capacities_differ(const char *root) {
  int cores[CORES_TO_COMPARE];
  for (int i = 0; i < CORES_TO_COMPARE; i++) cores[i] = i;
  return cvk_cores_differ_in(root, "cpu_capacity", cores, CORES_TO_COMPARE);
}

// Intel lists its big cores, Arm rates each core, and AMD's compact cores have a lower clock.
static int big_core(const char *root) {
  char list[16];
  cvk_system_text(root, "sys/devices/cpu_core/cpus", list, sizeof list);
  if (*list >= '0' && *list <= '9') return (int)strtol(list, NULL, 10);

  int best = 0;
  int64_t best_capacity = 0, best_clock = 0;
  for (int core = 0; core < CORES_TO_COMPARE; core++) {
    const int64_t capacity = number_about_core(root, core, "cpu_capacity");
    const int64_t clock = number_about_core(root, core, "cpufreq/cpuinfo_max_freq");
    if (capacity > best_capacity || (capacity == best_capacity && clock > best_clock))
      best = core, best_capacity = capacity, best_clock = clock;
  }
  return best;
}

cvk_caches cvk_big_core_caches(const char *root) {
  const int core = big_core(root);
  int64_t bytes[4] = {0};  // by level
  for (int index = 0;; index++) {
    char folder[CVK_PATH_BYTES], type[16];
    cvk_text path = cvk_text_in(folder, sizeof folder);
    cvk_append(&path, "%s/sys/devices/system/cpu/cpu%d/cache/index%d", root, core, index);
    const int64_t level = cvk_system_number(folder, "level");
    if (level < 1 || level > 3) return (cvk_caches){bytes[1], bytes[2], bytes[3]};
    cvk_system_text(folder, "type", type, sizeof type);
    if (!bytes[level] && !strstr(type, "Instruction"))
      bytes[level] = cvk_system_number(folder, "size") * 1024;  // "48K"
  }
}

CVK_END_PLANNING
