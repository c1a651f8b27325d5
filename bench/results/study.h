// A study is all that one run has found: the machine, the rules, and a contest for each layer.
#pragma once

#include "bench/check/contest.h"
#include "bench/machine/ceilings.h"
#include "bench/problems/shard.h"
#include "bench/problems/sweep.h"

typedef struct {
  const char *const *arguments;  // the command line, ending in NULL
  contest_rules rules;
  ceilings ceilings;
  sweep sweep;
  sweep_origin origin;
  layer_list layers;  // of all the shards
  shard shard;
  layer_span own;     // this shard's
  contest *contests;  // for the first `finished` of those
  size_t finished;
  bool is_complete;
  cJSON *onnx_models, *recommendations;  // the result file's lists of those names, or NULL
} study;

// Writes the study in the format that docs/formats.md describes.
bool write_study(const char *path, const study *s);

// The same document with only the medians and the wrong results. The caller deletes it, before
// it destroys the study.
cJSON *summarise_study(const study *s);

// The layers of the whole study, by a document's context.
double count_study_layers(const cJSON *context);

// Adds the command line to a context, as one string.
void put_command(cJSON *context, const char *const *arguments);

void study_destroy(study *s);
