// Finding the CPU quota, in made-up trees of control groups.
#define _GNU_SOURCE
#include "core/cgroups.h"
#include "tests/support/harness.h"
#include "tests/support/made_up_root.h"

static void expect_quota(double cpus) {
  if (cvk_cpu_quota(root) != cpus) fail_because("%g CPUs, not %g", cvk_cpu_quota(root), cpus);
}

static void put_version_1(const char *folder, const char *quota) {
  char file[128];
  snprintf(file, sizeof file, "sys/fs/cgroup/%s/cpu.cfs_quota_us", folder);
  put(file, quota);
  snprintf(file, sizeof file, "sys/fs/cgroup/%s/cpu.cfs_period_us", folder);
  put(file, "100000");
}

TEST(the_least_quota_of_our_group_and_those_above_it_counts) {
  put("proc/self/cgroup", "0::/jobs/mine/step");
  put("sys/fs/cgroup/jobs/mine/step/cpu.max", "max 100000");
  put("sys/fs/cgroup/jobs/theirs/cpu.max", "10000 100000");
  put("sys/fs/cgroup/jobs/mine/step/below/cpu.max", "10000 100000");
  expect_quota(INFINITY);
  put("sys/fs/cgroup/jobs/mine/step/cpu.max", "400000 50000");
  expect_quota(8);
  put("sys/fs/cgroup/jobs/cpu.max", "250000 100000");
  expect_quota(2.5);
  put("sys/fs/cgroup/jobs/mine/cpu.max", "50000 100000");
  expect_quota(0.5);
}

TEST(a_container_with_its_own_namespace_has_its_quota_at_the_top) {
  put("proc/self/cgroup", "0::/");
  put("sys/fs/cgroup/cpu.max", "200000 100000");
  expect_quota(2);
}

TEST(a_container_may_see_only_the_end_of_its_path) {
  put("proc/self/cgroup", "4:cpu,cpuacct:/docker/f00d");
  put_version_1("cpu,cpuacct", "400000");
  put_version_1("cpu,cpuacct/docker", "100000");  // of the containers that this one runs
  expect_quota(4);
  put("proc/self/cgroup", "4:cpu,cpuacct:/docker/f00d/service");
  put_version_1("cpu,cpuacct/service", "300000");
  expect_quota(3);
}

TEST(version_1_is_found_under_the_name_of_its_controller_alone) {
  put("proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/a:b\n1:name=systemd:/other\n0::/");
  put_version_1("cpu/other", "100000");
  put_version_1("cpuset/other", "100000");
  put_version_1("cpu/a:b", "-1");
  expect_quota(INFINITY);
  put_version_1("cpu/a:b", "600000");
  expect_quota(6);
}

TEST(version_2_may_be_mounted_beside_version_1) {
  put("proc/self/cgroup", "4:memory:/mine\n0::/mine");
  put("sys/fs/cgroup/unified/mine/cpu.max", "300000 100000");
  expect_quota(3);
}

TEST(missing_and_garbled_files_set_no_quota) {
  expect_quota(INFINITY);
  put("proc/self/cgroup", "\nnonsense\n4:cpu\n0::/gone\n0::gone");
  expect_quota(INFINITY);
  const char *const texts[] = {"", "100000", "100000 0", "0 100000", "-5 -5", "many"};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    put("sys/fs/cgroup/cpu.max", texts[i]);
    expect_quota(INFINITY);
  }
}

TEST(a_path_that_is_too_long_to_open_leaves_the_quota_at_the_top) {
  char line[6000] = "0::/";
  memset(line + strlen(line), 'x', 5000);
  put("proc/self/cgroup", line);
  put("sys/fs/cgroup/cpu.max", "200000 100000");
  expect_quota(2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_A_MADE_UP_MACHINE(the_least_quota_of_our_group_and_those_above_it_counts),
      ON_A_MADE_UP_MACHINE(a_container_with_its_own_namespace_has_its_quota_at_the_top),
      ON_A_MADE_UP_MACHINE(a_container_may_see_only_the_end_of_its_path),
      ON_A_MADE_UP_MACHINE(version_1_is_found_under_the_name_of_its_controller_alone),
      ON_A_MADE_UP_MACHINE(version_2_may_be_mounted_beside_version_1),
      ON_A_MADE_UP_MACHINE(missing_and_garbled_files_set_no_quota),
      ON_A_MADE_UP_MACHINE(a_path_that_is_too_long_to_open_leaves_the_quota_at_the_top),
  };
  return RUN_TESTS(tests);
}
