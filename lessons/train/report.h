// What the trainer tells its user: the strategies, its progress, and where the time went.
#pragma once

#include "lessons/train/network.h"
#include "lessons/train/options.h"

// Sets the forced strategy, if any, on each pass that it can serve, and prints what each will use.
// Says what is wrong if it fails.
bool choose_strategies(network *net, const options *given);

typedef struct {
  int64_t steps, steps_per_epoch, batch_size;
  double start;
  double loss_sum;  // since the last line
  int64_t loss_count;
  double last_shown;
} progress;

// Prints ten lines in all, and on a terminal keeps a status line between them.
void report_step(progress *state, int64_t steps_done, double loss);

// Wall time of the training thread, in seconds.
typedef struct {
  double total, loading, optimiser;
} timing;

void report_time(timing spent, const cvk_stats *stats);
