// One repetition of one contestant on a sequence of layers. The contestant is prepared, warms up,
// is timed for some iterations, and is released, so that it shares no memory with another.
//
// An iteration calls each instance of each layer once, in order. So a call finds the caches as the
// rest of the network would have left them.
#pragma once

#include "bench/timing/sequence.h"

// Who runs one layer of the sequence, and what came of it.
typedef struct {
  const contestant *who;
  int variant;              // as in its configuration
  int region;               // its likwid marker, or -1
  double expected_seconds;  // of a call, roughly; 0 if unknown

  enum { RAN, REFUSED, FAILED } outcome;
  timing timing;                      // of a call, if it was timed
  double activities[ACTIVITY_COUNT];  // shares of a call, if it was profiled
} assignment;

// There is an assignment for each layer. If this fails, an outcome says on which layer. A profiled
// repetition finds the activities of those who can be profiled, and no timings.
bool run_repetition(const sequence *s, assignment *assignments, bool profiled);

// The steps of a repetition, for those who want more of the prepared contestants.

// A layer whose contestant is ready to run each of its instances.
typedef struct {
  assignment *assignment;
  int count, next;
  prepared_contestant instances[MOST_INSTANCES];
  double workspace_bytes;
} ready_layer;

// `layers` start as zeros, and are to be released even if this fails.
bool prepare_layers(const sequence *s, assignment *assignments, ready_layer *layers);
bool warm_up(const sequence *s, ready_layer *layers);          // unless an iteration is long
bool time_iterations(const sequence *s, ready_layer *layers);  // into the assignments' timings
void release_layers(const sequence *s, ready_layer *layers);
