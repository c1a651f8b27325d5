// The layers of tests/library/edge-cases.csv, on which other libraries have failed.
#pragma once

#include "tests/support/sweep.h"

// Sweeps those whose multiply-adds lie in (least, most], and the transpose of each.
void sweep_edge_cases(const sweep *s, double least, double most);

// Larger edge cases belong to the slow suite.
#define QUICK_EDGE_CASE 1e8
