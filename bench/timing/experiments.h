// Why a call takes as long as it does. Virtual machines have no hardware counters, so we change one
// thing at a time and see what that saves:
//
//   the call as it was timed
//   the same with warm caches                    the difference is waiting for memory
//   the same on one thread                       what threads cost
//   with stopwatches                             packing, transforms and products
//   with the kernel repeated, and left out       the kernel alone, and the loops around it
//
// A loop of FMAs between them tells how fast the cores are just then. bench/analysis/breakdown.h
// turns all this into parts of the time.
#pragma once

#include "bench/timing/sequence.h"

// Examines up to three of our contestants on each layer, which has been timed: those that
// choose_examined() names. The times stand without this, so a failure is only a notice.
void run_experiments(const contest_rules *rules, sequence *s, contest *contests);
