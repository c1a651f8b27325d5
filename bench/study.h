// A study is all that one run has found: the machine, the rules, and a contest for each layer.
#pragma once

#include "bench/contest.h"
#include "bench/machine/ceilings.h"
#include "bench/peers/peers.h"

typedef struct {
  const char *const *arguments;  // the command line, ending in NULL
  contest_rules rules;
  ceilings ceilings;
  peer_facts peers[PEER_COUNT];
  layer_list layers;
  contest *contests;  // for the first `finished` layers
  size_t finished;
} study;

// The study in the format that docs/formats.md describes. The caller deletes it.
cJSON *study_to_json(const study *s);
