// Finding the folders of our control groups. /proc/self/cgroup has a line for each hierarchy:
//
//   4:cpu,cpuacct:/jobs/mine     version 1, in /sys/fs/cgroup/cpu,cpuacct or /sys/fs/cgroup/cpu
//   0::/jobs/mine                version 2, in /sys/fs/cgroup or /sys/fs/cgroup/unified
#include "core/cgroups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "core/text.h"

CVK_BEGIN_PLANNING

// Ends *rest at its first `separator`, returns that part, and moves *rest past it.
static char *cut_field(char **rest, char separator) {
  char *field = *rest, *end = strchr(field, separator);
  *rest = end ? end + 1 : field + strlen(field);
  if (end) *end = '\0';
  return field;
}

static bool lists_controller(const char *list, const char *controller) {
  for (size_t length = 0; *list; list += length + (list[length] == ',')) {
    length = strcspn(list, ",");
    if (length == strlen(controller) && strncmp(list, controller, length) == 0) return true;
  }
  return false;
}

static double least_in_hierarchy(const char *root, const char *hierarchy, const char *group,
                                 cvk_limit_reader *limit_of) {
  // A container may be told its group's whole path, yet see only the tree from that group down. So
  // the path loses its first parts until it names a folder.
  char folder[CVK_PATH_BYTES], nothing[1];
  for (;; group += 1 + strcspn(group + 1, "/")) {
    cvk_text path = cvk_text_in(folder, sizeof folder);
    cvk_append(&path, "%s/sys/fs/cgroup/%s%s", root, hierarchy, group);
    if (cvk_system_text(folder, ".", nothing, sizeof nothing)) break;
    if (!*group) return INFINITY;
  }
  double least = limit_of(folder);
  char *below_top = folder + strlen(folder) - strlen(group);
  for (char *slash; (slash = strrchr(below_top, '/'));) {
    *slash = '\0';
    least = fmin(least, limit_of(folder));
  }
  return least;
}

double cvk_cgroup_limit(const char *root, const char *controller, cvk_limit_reader *limit_of) {
  char lines[4 * CVK_PATH_BYTES];  // version 1 has a dozen, and Kubernetes makes them long
  cvk_system_text(root, "proc/self/cgroup", lines, sizeof lines);
  double least = INFINITY;
  for (char *rest = lines; *rest;) {
    char *group = cut_field(&rest, '\n');
    cut_field(&group, ':');
    const char *controllers = cut_field(&group, ':');
    if (*controllers && !lists_controller(controllers, controller)) continue;
    const char *other_name = *controllers ? controller : "unified";
    least = fmin(least, least_in_hierarchy(root, controllers, group, limit_of));
    least = fmin(least, least_in_hierarchy(root, other_name, group, limit_of));
  }
  return least;
}

// Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file; version 1 has -1 for no quota.
static double quota_of_group(const char *folder) {
  char both[64], *rest = NULL;
  const bool is_version_2 = cvk_system_text(folder, "cpu.max", both, sizeof both);
  const int64_t quota =
      is_version_2 ? strtoll(both, &rest, 10) : cvk_system_number(folder, "cpu.cfs_quota_us");
  if (quota <= 0) return INFINITY;
  const int64_t period =
      is_version_2 ? strtoll(rest, NULL, 10) : cvk_system_number(folder, "cpu.cfs_period_us");
  return period > 0 ? (double)quota / (double)period : INFINITY;
}

double cvk_cpu_quota(const char *root) { return cvk_cgroup_limit(root, "cpu", quota_of_group); }

CVK_END_PLANNING
