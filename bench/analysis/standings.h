// Who has won a contest. The fastest is the one with the lowest median, which may be luck; it wins
// outright only if it beats every other.
#pragma once

#include "bench/analysis/statistics.h"

typedef enum { WINNER, TIED, SLOWER } standing;

// For two timed results of one contest: whether `a` is faster, by the rule of intervals.h.
bool beats(const result *a, const result *b);

// The timed result with the lowest median; NULL if there is none.
const result *fastest_result(const contest *c);

// Lists the timed results by rising median, and returns how many there are.
size_t rank_results(const contest *c, const result *ranked[MAX_CONTESTANTS]);

// Our contestants that are worth experiments: the fastest, the next, and one that a reader would
// ask about. That is the one with the fewest multiplies, or else the nearest that is beaten.
enum { MOST_EXAMINED = 3 };
size_t choose_examined(const contest *c, const result *examined[MOST_EXAMINED]);

// Whether `a` needs clearly fewer multiplies than `b`.
bool multiplies_less(call_cost a, call_cost b);

standing standing_of(const contest *c, const result *r);
const char *standing_name(standing s);
