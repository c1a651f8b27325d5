// The CSV files under bench/workloads, which the build compiles in.
#pragma once

typedef struct {
  const char *name, *csv;
} workload;

// Each list ends with a NULL name.
extern const workload conv_workloads[], gemm_workloads[];
