// Timing a kernel alone, on the very tiles that a layer gives it. A plan keeps a pointer to its
// innermost kernel, so an experiment can put in its place one that calls it several times, or
// never. A repeated call finds its operands where the first has just left them.
#pragma once

#include "bench/timing/observations.h"
#include "gemm/microkernel.h"

// Until restore_kernel(), the plan calls its kernel so many times wherever it would call it once,
// and gives wrong results. One plan at a time may be in this state.
void repeat_kernel(cvk_plan *plan, int calls);
void restore_kernel(cvk_plan *plan);

// The same for a record that is used once; and for a call that is nothing but a kernel.
void repeat_microkernel(cvk_microkernel *kernel, int calls);
void count_as_one_kernel(void);

// Of the calls that this thread has left out since it last asked.
kernel_census take_kernel_census(void);
