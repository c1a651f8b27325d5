#include "bench/analysis/diagnosis.h"

#include "bench/analysis/cures.h"
#include "bench/analysis/standings.h"
#include "bench/support/text.h"

#define SAY(d, ...) append((d)->text, sizeof(d)->text, __VA_ARGS__)

static const double NEAR_ROOF = 0.85;  // beyond this share, no part is worth the work to shrink it
static const double LEAST_SHARE = 0.015;  // of the time, that is listed

const char *part_phrase(part p) {
  static const char *const phrases[PART_COUNT] = {
      [PART_ROOF] = "multiplies",
      [PART_MICROKERNEL] = "the microkernel's own overhead",
      [PART_IDLE_LANES] = "idle vector lanes",
      [PART_PACKING] = "packing",
      [PART_TRANSFORMS] = "Winograd's transforms",
      [PART_LOOPS] = "loops and set-up",
      [PART_CACHES] = "waiting for L2 and L3",
      [PART_MEMORY] = "waiting for memory",
      [PART_THREADS] = "sharing the work among threads",
      [PART_DRIFT] = "the machine running below its best",
      [PART_UNEXPLAINED] = "something that the experiments did not find"};
  return phrases[p];
}

static description roof_phrase(roof limit, arithmetic a) {
  if (!limit.at_peak) return description_of("the bandwidth of %s", limit.level);
  return description_of("the %s peak", a == CVK_FP32 ? "FMA" : arithmetic_name(a));
}

static void write_diagnosis(diagnosis *d, const symptoms *s, roof limit) {
  const double *parts = s->parts->from_roof, gap = s->seconds - limit.seconds;
  const arithmetic a = s->r->config.cost.arithmetic;
  SAY(d, "%s reaches %.0f%% of its roof, %s", s->r->config.strategy,
      100 * limit.seconds / s->seconds, roof_phrase(limit, a).text);
  if (gap <= 0) {
    SAY(d, ", so the roof is too low, and no gap is left to explain.");
    return;
  }
  SAY(d, ", and takes %s longer than that. ", seconds_label(gap).text);
  if (parts[PART_DRIFT] > parts[d->largest])
    SAY(d, "The machine ran below its best, which accounts for %s; the next ",
        seconds_label(parts[PART_DRIFT]).text);
  else
    SAY(d, "The ");
  SAY(d, "largest part, %s, goes to %s", seconds_label(parts[d->largest]).text,
      part_phrase(d->largest));
  if (limit.seconds + parts[PART_DRIFT] < NEAR_ROOF * s->seconds)
    SAY(d, "%s", evidence_and_cure(s, d->largest).text);
  else
    SAY(d, ". Little is left to gain, except by %s.",
        !limit.at_peak  ? "moving fewer bytes"
        : a == CVK_FP32 ? "fewer or cheaper multiplies"
                        : "fewer multiplies");
}

// The roof, and then the others by falling size.
static void list_shares(diagnosis *d, breakdown b, double seconds) {
  for (part next = PART_ROOF; next == PART_ROOF || b.from_roof[next] >= LEAST_SHARE * seconds;) {
    append(d->shares, sizeof d->shares, "%s%.0f%% %s", *d->shares ? ", " : "",
           100 * b.from_roof[next] / seconds,
           next == PART_IDLE_LANES ? "idle lanes" : part_key(next));
    b.from_roof[next] = 0;
    next = largest_part(&b);
    if (b.from_roof[PART_DRIFT] > b.from_roof[next]) next = PART_DRIFT;
  }
}

diagnosis diagnose_contest(const contest *c, const ceilings *roofs) {
  diagnosis d = {0};
  const result *examined[MOST_EXAMINED];
  if (choose_examined(c, examined) == 0 || !examined[0]->was_examined) return d;
  const result *r = d.subject = examined[0];
  const breakdown parts = break_down(c, r, roofs);
  const symptoms s = {&c->problem, r, &parts, median_seconds(r), cvk_isa_lanes(roofs->isa)};
  d.largest = largest_part(&parts);
  write_diagnosis(&d, &s, roof_over(roofs, &c->problem, r->config.cost));
  list_shares(&d, parts, s.seconds);
  return d;
}
