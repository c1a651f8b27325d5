// Two ways to measure a ceiling: likwid-bench, and small loops of our own.
#pragma once

#include "bench/machine/arithmetic.h"

typedef enum { READ, WRITE, COPY, PEAK, STREAM_KINDS = PEAK } probe_kind;

typedef struct {
  probe_kind kind;
  cvk_isa isa;
  int threads;
  double bytes;           // the working set of all threads together
  arithmetic arithmetic;  // of a peak: fp32, or int16 or bf16 if this CPU has it
} probe;

// Each returns FLOPs or bytes per second, or 0 on failure. A copy counts what it reads and writes.
double probe_rate(probe p);

// The FMA peak at this moment, by a single trial of about a tenth of a millisecond.
double peak_right_now(cvk_isa isa, int threads);

// For a kernel that likwid has. `expected` is roughly the result, and sets the length of the run.
double likwid_rate(probe p, double expected);

// The first also learns which kernels there are: that varies with the release and the CPU, and Arm
// has none for copying.
bool likwid_is_installed(void);
bool likwid_has_kernel(cvk_isa isa, probe_kind kind);
bool likwid_has_any_kernel(cvk_isa isa);  // or fails

// The time of a call that does next to nothing: starting the threads, and a one-pixel convolution.
double probe_call_seconds(cvk_isa isa);

// The FLOPs per second of the library's microkernel, on operands in L1.
double microkernel_rate(cvk_isa isa, int threads);
