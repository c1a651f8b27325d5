// What keeps our fastest contestant on a layer from its roof, and what would help, in plain words.
#pragma once

#include "bench/analysis/breakdown.h"

typedef struct {
  const result *subject;  // NULL if nobody was examined
  part largest;
  char shares[256];  // "70% roof, 20% memory, 10% threads"
  char text[768];
} diagnosis;

diagnosis diagnose_contest(const contest *c, const ceilings *roofs);

// A part as the object of a sentence: "it spends 3 ms on ...".
const char *part_phrase(part p);
