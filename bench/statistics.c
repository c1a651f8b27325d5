// As in Google Benchmark, a summary's `calls` is the number of repetitions behind it.
#include "bench/statistics.h"

#include <stdlib.h>

#include "bench/support/memory.h"

static int by_value(const void *first, const void *second) {
  const double a = *(const double *)first, b = *(const double *)second;
  return (a > b) - (a < b);
}

static double quantile(const result *r, bool of_cpu_time, double share) {
  double *sorted = allocate((size_t)r->repetitions, sizeof(double));
  for (int i = 0; i < r->repetitions; i++)
    sorted[i] = of_cpu_time ? r->timings[i].cpu_seconds : r->timings[i].seconds;
  qsort(sorted, (size_t)r->repetitions, sizeof(double), by_value);
  const double place = share * (r->repetitions - 1);
  const double below = sorted[(int)floor(place)], above = sorted[(int)ceil(place)];
  free(sorted);
  return below + (above - below) * (place - floor(place));
}

timing quantile_timing(const result *r, double share) {
  return (timing){r->repetitions, quantile(r, false, share), quantile(r, true, share)};
}

timing mean_timing(const result *r) {
  timing mean = {r->repetitions, 0, 0};
  for (int i = 0; i < r->repetitions; i++) {
    mean.seconds += r->timings[i].seconds / r->repetitions;
    mean.cpu_seconds += r->timings[i].cpu_seconds / r->repetitions;
  }
  return mean;
}

timing stddev_timing(const result *r) {
  const timing mean = mean_timing(r);
  double squares = 0, cpu_squares = 0;
  for (int i = 0; i < r->repetitions; i++) {
    squares += pow(r->timings[i].seconds - mean.seconds, 2);
    cpu_squares += pow(r->timings[i].cpu_seconds - mean.cpu_seconds, 2);
  }
  const double freedom = fmax(1, r->repetitions - 1);
  return (timing){r->repetitions, sqrt(squares / freedom), sqrt(cpu_squares / freedom)};
}

double median_seconds(const result *r) { return quantile(r, false, 0.5); }

double relative_spread(const result *r) {
  return (quantile(r, false, 0.75) - quantile(r, false, 0.25)) / 2 / median_seconds(r);
}

const result *fastest_result(const contest *c, bool with_peers) {
  const result *fastest = NULL;
  for (const result *r = c->results; r < c->results + c->count; r++) {
    if (r->repetitions == 0 || (r->is_peer && !with_peers)) continue;
    if (!fastest || median_seconds(r) < median_seconds(fastest)) fastest = r;
  }
  return fastest;
}
