// The race of a whole ONNX model: ONNX Runtime, OpenVINO and convkit.onnx. The Python package
// convkit_race checks and times them; its answer, judged here, is an item of a result file's
// `onnx_models`, which docs/formats.md describes.
#pragma once

#include "bench/analysis/intervals.h"
#include "bench/machine/conditions.h"
#include "bench/results/json.h"
#include "bench/results/study.h"
#include "cli/command.h"

// Checks the files of --input, and adds their shapes to those of --input-shape. `shapes` holds the
// new strings.
bool add_shapes_of_inputs(options *o, word_list *shapes);

// Races and prints each model among the sources, or gives notice of why it cannot. Fails only if
// the user interrupts.
bool race_models(const options *o, const setting *place, study *s);

// Whether convkit was wrong on some model, at its default accuracy.
bool has_wrong_model(const study *s);

// The race of a source, or NULL.
const cJSON *race_of(const study *s, const char *source);

// These take a race's `contestants`.
bool has_outcome(const cJSON *runtime, const char *outcome);
bool is_timed(const cJSON *runtime);
bool is_peer_runtime(const cJSON *runtime);
bool is_lossy(const cJSON *runtime);  // it trades accuracy for speed
interval runtime_speedup(const cJSON *runtime, const cJSON *rival);

// The first that was timed at full accuracy, which a user most likely runs today; or NULL.
const cJSON *baseline_of(const cJSON *race);
