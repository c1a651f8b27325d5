// For each part of a call's time: what the experiments saw of it, and what would shrink it.
#pragma once

#include "bench/analysis/breakdown.h"
#include "bench/support/text.h"

// All that a sentence may draw on.
typedef struct {
  const problem *p;
  const result *r;
  const breakdown *parts;
  double seconds;
  int lanes;
} symptoms;

// It ends a sentence that has just named the part, and adds another.
description evidence_and_cure(const symptoms *s, part p);
