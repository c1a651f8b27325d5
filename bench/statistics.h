// Summaries of a result's repetitions.
#pragma once

#include "bench/contest.h"

// The value that a share of the repetitions stay within: 0.5 gives the median.
timing quantile_timing(const result *r, double share);

timing mean_timing(const result *r);
timing stddev_timing(const result *r);  // of the sample; 0 for a single repetition

double median_seconds(const result *r);

// Half the interquartile range, as a share of the median.
double relative_spread(const result *r);

// The timed result with the lowest median, with or without the peers; NULL if there is none.
const result *fastest_result(const contest *c, bool with_peers);
