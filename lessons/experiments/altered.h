// Two things that the library refuses to do, and that lessons must measure to show why. Each is the
// library's own source, compiled once more with one call changed. Only lessons can reach them.
#pragma once

#include "core/strategy.h"
#include "gemm/microkernel.h"

// Winograd's forward tasks without the guard, which are wrong on some data.
void unguarded_forward(const cvk_task *task);

// Paired products on any core with AVX-512, whether or not they gain there: the microkernel, and
// the plan of `blocked` with it.
cvk_microkernel_offer offer_paired_anywhere;
void plan_paired_anywhere(const cvk_request *request, cvk_schedule *schedule);
