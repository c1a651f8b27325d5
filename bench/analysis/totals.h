// What some layers add up to. A selection picks one result on each layer: a peer's, a plugin's, the
// default choice's, or the best of our strategies'. The result file calls it `team`.
// Under a limit on error the last two keep to fp32, and each has a twin that need not.
#pragma once

#include "bench/analysis/standings.h"

typedef struct {
  const contest *first, *end;
} contest_span;

// The contests on the source of `first`, in a list that stops before `end`.
contest_span contests_on_source(const contest *first, const contest *end);

extern const char DEFAULT_SELECTION[], BEST_SELECTION[], LIMITED_BEST_SELECTION[];

// The peers, then the plugins, and then those: with a limit, also LIMITED_DEFAULT and the last.
typedef struct {
  const char *names[MAX_CONTESTANTS];
  size_t count, peer_count;
} selection_list;

selection_list list_selections(const contest_rules *rules);

// The selection's timed result, or NULL.
const result *result_of_selection(const contest *c, const char *selection);

// Whatever slows a run slows all its layers, so errors are taken to add up, and not to cancel: the
// ends of a total's interval are the sums of the layers' ends.
typedef struct {
  interval seconds;
  size_t layers;  // on which the selection has a time. A sum over only some would look like a win
  bool is_whole, is_estimated;
  arithmetic arithmetic;  // the coarsest on any layer
  double error;           // and the worst
} total;

total add_up(contest_span span, const char *selection);

// The rival's total over the selection's; both must be whole.
interval speedup_over(contest_span span, const char *selection, const char *rival);

// Of the peers in that arithmetic; NULL if none has a time.
const result *faster_peer(const contest *c, arithmetic a);

// GEMM's shapes make no network, so each counts alike, if the selection and a peer in that
// arithmetic have times on it.
typedef struct {
  size_t count;
  double geometric_mean, worst;
  double peer_error;  // the worst
} speedup_summary;

speedup_summary speedups_over_faster_peer(contest_span span, const char *selection,
                                          arithmetic of_peers);
