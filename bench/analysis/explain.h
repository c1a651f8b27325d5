// Why the winner wins, or why two tie. Where both were examined, the lead is the difference of
// their breakdowns, part by part. One that we cannot see into is only compared.
#pragma once

#include "bench/analysis/breakdown.h"

typedef struct {
  const char *cause;  // one word, on the two fastest; docs/report.md lists them
  char text[1024];    // empty if nothing was timed
} explanation;

explanation explain_contest(const contest *c, const ceilings *roofs);
