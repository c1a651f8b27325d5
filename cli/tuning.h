// What tune and export share: from the sources to each layer's winner, and the table of them.
#pragma once

#include "bench/timing/tuner.h"
#include "cli/command.h"

enum {
  TUNING_OPTIONS = SOURCE_OPTIONS | CPU_OPTIONS | OPTION_PASS | OPTION_CACHE | OPTION_REPETITIONS |
                   OPTION_MIN_TIME | OPTION_ERROR_LIMIT | OPTION_OUTPUT
};

typedef struct {
  layer_list layers;
  tuned_layer *winners;  // of all layers in one pass, then in the next
  size_t count;
} tuned_network;

typedef struct {
  bool (*can_save)(const options *o, void *state);  // asked before anything is measured
  bool (*save)(const options *o, const tuned_network *network, void *state);
  void *state;
} tuning_output;

// Tunes the layers of the sources, prints the winners, and saves them. Returns an exit status.
int run_tuning(const options *o, tuning_output output);

bool add_winners(const options *o, const tuned_network *network, cvk_tuning *tuning);
char *text_of_tuning(const cvk_tuning *tuning);  // which the caller frees
