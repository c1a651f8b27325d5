// Linux's control groups, of either version, by which containers and schedulers set limits.
// `root` is "", or a folder that stands in for /.
#pragma once

// The limit that one group's folder sets; if it sets none, infinity or NaN.
typedef double cvk_limit_reader(const char *folder);

// A limit may be set by our own group or by any ancestor, so this is the least of theirs.
double cvk_cgroup_limit(const char *root, const char *controller, cvk_limit_reader *limit_of);

// How many CPUs' worth of time this process may take; infinity if there is no quota.
double cvk_cpu_quota(const char *root);
