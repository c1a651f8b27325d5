// llvm-mca, which runs a loop's assembly through a model of a core, and predicts its cycles and the
// load on each of the core's ports.
#pragma once

#include "bench/support/text.h"
#include "core/cpu.h"

typedef struct {
  label program, version;
  label host;   // what it takes this CPU for; empty if it does not know
  label model;  // that, or a stand-in if that cannot run the loop
} port_model;

// Finds the program, and a model that can run these instructions. Adds the lines of its report on
// them, which the caller destroys.
bool open_port_model(port_model *m, cvk_isa isa, const word_list *instructions, word_list *report);

// For one iteration of a loop; NaN if the model cannot run it.
double predict_cycles(const port_model *m, const word_list *instructions);
