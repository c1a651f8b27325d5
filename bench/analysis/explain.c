#include "bench/analysis/explain.h"

#include "bench/analysis/diagnosis.h"
#include "bench/analysis/standings.h"
#include "bench/support/text.h"

#define SAY(e, ...) append((e)->text, sizeof(e)->text, __VA_ARGS__)

enum { MOST_TIES_NAMED = 3 };

// A difference is worth naming, beside the largest, if it is this share of the lead. In a tie it
// must be this share of the time.
static const double OF_LEAD = 0.2, OF_TIME = 0.05;

static const double NEAR_ROOF = 0.75;  // two who are past this share cannot differ by much
static const double FAR_APART = 1.1;   // medians that differ by so much tie only through noise

// Two contestants on one layer, the faster first.
typedef struct {
  const contest *c;
  const ceilings *roofs;
  const result *a, *b;
} pair;

// The seconds by which each part favours the faster. A last one is taken out of the multiplies:
// what they gain by their arithmetic, and not by their number.
enum { PRECISION = PART_COUNT, DIFFERENCES };
typedef struct {
  double gain[DIFFERENCES];
} differences;

static const char *name_of(const result *r) { return r->config.strategy; }

static label flops_label(const result *r) {
  static const char *const units[] = {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"};
  double flops = needed_flops(r->config.cost);
  size_t unit = 0;
  for (; flops >= 999.5 && unit + 1 < COUNT_OF(units); unit++) flops /= 1000;
  return label_of("%.3g %s", flops, units[unit]);
}

static roof roof_of(pair p, const result *r) {
  return roof_over(p.roofs, &p.c->problem, r->config.cost);
}

static double share_of_roof(pair p, const result *r) {
  return roof_of(p, r).seconds / median_seconds(r);
}

static differences differences_of(pair p) {
  const breakdown a = break_down(p.c, p.a, p.roofs), b = break_down(p.c, p.b, p.roofs);
  differences d = {{0}};
  for (part i = 0; i < PART_COUNT; i++) d.gain[i] = b.spent[i] - a.spent[i];
  d.gain[PART_DRIFT] = 0;  // both met the same machine
  const double flops_a = needed_flops(p.a->config.cost), flops_b = needed_flops(p.b->config.cost);
  if (flops_a > 0 && flops_b > 0) {
    const double each_a = a.spent[PART_ROOF] / flops_a, each_b = b.spent[PART_ROOF] / flops_b;
    const bool differ = p.a->config.cost.arithmetic != p.b->config.cost.arithmetic;
    d.gain[PRECISION] = differ ? (each_b - each_a) * (flops_a + flops_b) / 2 : 0;
    // So that two who multiply alike are never said to differ in that.
    d.gain[PART_ROOF] = (flops_b - flops_a) * (each_a + each_b) / 2;
  }
  return d;
}

// The difference that is largest in the direction of `sign`, other than `except`.
static int largest_difference(const differences *d, double sign, int except) {
  int largest = except == 0;
  for (int i = 0; i < DIFFERENCES; i++)
    if (i != except && sign * d->gain[i] > sign * d->gain[largest]) largest = i;
  return largest;
}

// Of two direct methods, the one with more multiplies has them in the padding.
static bool differ_by_padding(pair p) {
  return p.a->config.cost.transform_flops == 0 && p.b->config.cost.transform_flops == 0;
}

// "120 us on packing", as the faster saves or spends it.
static void say_difference(explanation *e, pair p, const differences *d, int i, const char *more) {
  SAY(e, "%s%s ", seconds_label(fabs(d->gain[i])).text, more);
  if (i == PRECISION)
    SAY(e, "by multiplying in %s and not in %s", arithmetic_name(p.a->config.cost.arithmetic),
        arithmetic_name(p.b->config.cost.arithmetic));
  else if (i == PART_ROOF)
    SAY(e, "on multiplies (%s against %s%s)", flops_label(p.a).text, flops_label(p.b).text,
        differ_by_padding(p) ? ": the difference is the padding's zeros" : "");
  else
    SAY(e, "on %s", part_phrase((part)i));
}

static const char *cause_of(pair p, int difference) {
  static const char *const causes[DIFFERENCES] = {
      [PART_ROOF] = "arithmetic",       [PART_MICROKERNEL] = "microkernel",
      [PART_IDLE_LANES] = "idle-lanes", [PART_PACKING] = "packing",
      [PART_TRANSFORMS] = "transforms", [PART_LOOPS] = "overhead",
      [PART_CACHES] = "caches",         [PART_MEMORY] = "memory",
      [PART_THREADS] = "waiting",       [PART_DRIFT] = "unknown",
      [PART_UNEXPLAINED] = "unknown",   [PRECISION] = "precision"};
  return difference == PART_ROOF && differ_by_padding(p) ? "padding" : causes[difference];
}

// The largest saving, the next if it matters, and the largest cost.
static const char *say_savings(explanation *e, pair p) {
  const differences d = differences_of(p);
  const int first = largest_difference(&d, 1, -1), second = largest_difference(&d, 1, first);
  const int against = largest_difference(&d, -1, first);
  const double least = OF_LEAD * (median_seconds(p.b) - median_seconds(p.a));
  SAY(e, ", chiefly because it saves ");
  say_difference(e, p, &d, first, "");
  if (d.gain[second] > least) {
    SAY(e, " and ");
    say_difference(e, p, &d, second, "");
  }
  if (-d.gain[against] > least) {
    SAY(e, ", though it spends ");
    say_difference(e, p, &d, against, " more");
  }
  return cause_of(p, first);
}

static bool is_tiny(pair p) {
  return roof_of(p, p.a).bound == BOUND_OVERHEAD && share_of_roof(p, p.a) < 0.5;
}

static void say_tiny(explanation *e, pair p) {
  SAY(e, ": the work is so small, %s at the roof, that what each call costs anyway decides",
      seconds_label(roof_of(p, p.a).seconds).text);
}

// The end of a sentence on two of whom one was not examined.
static void say_what_is_hidden(explanation *e, pair p) {
  const result *hidden = p.a->was_examined ? p.b : p.a, *other = hidden == p.a ? p.b : p.a;
  if (hidden->who->alter) return;  // one of ours, which was too slow to be worth it
  if (other->who->alter || is_naive(other))
    SAY(e, "; we cannot see into %s", name_of(hidden));
  else
    SAY(e, "; we can see into neither");
}

// Returns the cause.
static const char *say_lead(explanation *e, pair p) {
  const double ratio = median_seconds(p.b) / median_seconds(p.a);
  const bool is_estimate = p.a->work_fraction < 1 || p.b->work_fraction < 1;
  SAY(e, " is %s%.*fx as fast as %s (%s)", is_estimate ? "about " : "", ratio < 10 ? 2 : 0, ratio,
      name_of(p.b), seconds_label(median_seconds(p.b)).text);
  if (is_naive(p.b)) {
    SAY(e, ", which is plain loops without vectors");
    return "plain-loop";
  }
  if (p.a->was_examined && p.b->was_examined) return say_savings(e, p);
  if (is_tiny(p)) {
    say_tiny(e, p);
    return "overhead";
  }
  if (p.a->config.cost.arithmetic != p.b->config.cost.arithmetic)
    SAY(e, ", and multiplies in %s and not in %s", arithmetic_name(p.a->config.cost.arithmetic),
        arithmetic_name(p.b->config.cost.arithmetic));
  else if (p.a->who->alter && p.a->config.cost.transform_flops > 0 &&
           multiplies_less(p.a->config.cost, direct_cost(&p.c->problem)))
    SAY(e, ", and needs %.0f%% of the direct method's multiplies",
        100 * needed_flops(p.a->config.cost) / useful_flops(&p.c->problem));
  say_what_is_hidden(e, p);
  return "compared";
}

static void say_balance(explanation *e, pair p) {
  const differences d = differences_of(p);
  const int saved = largest_difference(&d, 1, -1), spent = largest_difference(&d, -1, saved);
  const double least = OF_TIME * median_seconds(p.a);
  if (d.gain[saved] <= least) {
    SAY(e, ": they spend about as long on the multiplies, and on each other part of the work");
    return;
  }
  SAY(e, ": %s saves ", name_of(p.a));
  say_difference(e, p, &d, saved, "");
  if (-d.gain[spent] > least / 2) {
    SAY(e, ", but spends ");
    say_difference(e, p, &d, spent, " more");
  } else {
    SAY(e, ", which is too little to tell from noise");
  }
}

static void say_why_tied(explanation *e, pair p) {
  const interval speedup = ratio_interval(p.b, p.a);
  const double share_a = share_of_roof(p, p.a), share_b = share_of_roof(p, p.b);
  const result *ours = p.a->was_examined ? p.a : p.b, *other = ours == p.a ? p.b : p.a;
  if (speedup.middle > FAR_APART) {
    SAY(e, p.a->disturbed                    ? ": other work disturbed the rounds"
           : speedup.confidence < CONFIDENCE ? ": the rounds are too few"
                                             : ": the rounds scatter too widely");
    SAY(e, " to tell %s from %s", name_of(p.a), name_of(p.b));
  } else if (p.a->was_examined && p.b->was_examined) {
    say_balance(e, p);
  } else if (is_tiny(p)) {
    say_tiny(e, p);
  } else if (fmin(share_a, share_b) > NEAR_ROOF) {
    SAY(e, ": both are so near their roofs, at %.0f%% and %.0f%%, that neither has much to gain",
        100 * share_a, 100 * share_b);
  } else if (ours->was_examined && multiplies_less(ours->config.cost, other->config.cost)) {
    const breakdown b = break_down(p.c, ours, p.roofs);
    SAY(e,
        ": %s needs %.0f%% of the direct method's multiplies, but loses that gain again, "
        "most of all to %s",
        name_of(ours), 100 * needed_flops(ours->config.cost) / useful_flops(&p.c->problem),
        part_phrase(largest_part(&b)));
  } else if (ours->was_examined && share_of_roof(p, other) > 0) {
    const breakdown b = break_down(p.c, ours, p.roofs);
    SAY(e,
        ": they reach %.0f%% and %.0f%% of their roofs; %s loses most to %s, and we cannot see "
        "whether %s does too",
        100 * share_a, 100 * share_b, name_of(ours), part_phrase(largest_part(&b)), name_of(other));
  } else {
    say_what_is_hidden(e, p);
  }
}

static void say_ties(explanation *e, const result *const *tied, size_t count) {
  for (size_t i = 1; i < count && i <= MOST_TIES_NAMED; i++)
    SAY(e, "%s %s (%s)",
        i == 1           ? " ties with"
        : i + 1 == count ? " and"
                         : ",",
        name_of(tied[i]), seconds_label(median_seconds(tied[i])).text);
  if (count > MOST_TIES_NAMED + 1) SAY(e, " and %zu more", count - MOST_TIES_NAMED - 1);
  if (count > 2) SAY(e, ". Why the first two tie");
}

// Of those who are named, the error of one in each arithmetic, if those differ.
static void say_precisions(explanation *e, const result *const *named, size_t count) {
  const arithmetic_set winners = 1U << named[0]->config.cost.arithmetic;
  arithmetic_set told = winners;
  for (size_t i = 1; i < count; i++) {
    const arithmetic a = named[i]->config.cost.arithmetic;
    if (has_arithmetic(told, a)) continue;
    if (told == winners)
      SAY(e, " The precisions differ: %s errs by %.1e", name_of(named[0]), named[0]->error);
    SAY(e, ", %s by %.1e", name_of(named[i]), named[i]->error);
    told |= 1U << a;
  }
  if (told != winners) SAY(e, ".");
}

// Among our own, where a lead can be explained: the last that was examined, unless it has been.
static const result *instructive_loser(pair first, const result **ours) {
  const result *examined[MOST_EXAMINED];
  const size_t count = choose_examined(first.c, examined);
  if (count < 2) return NULL;
  *ours = examined[0];
  const result *loser = examined[count - 1];
  const bool is_told = first.a == *ours && first.b == loser;
  return loser->was_examined && (*ours)->was_examined && !is_told && beats(*ours, loser) ? loser
                                                                                         : NULL;
}

explanation explain_contest(const contest *c, const ceilings *roofs) {
  explanation e = {"alone", ""};
  const result *ranked[MAX_CONTESTANTS], *named[MAX_CONTESTANTS + 3];
  const size_t count = rank_results(c, ranked);
  if (count == 0) return e;
  size_t ties = 0;
  named[0] = ranked[0];
  for (size_t i = 1; i < count; i++)
    if (!beats(ranked[0], ranked[i])) named[++ties] = ranked[i];
  SAY(&e, "%s (%s)", name_of(ranked[0]), seconds_label(median_seconds(ranked[0])).text);
  if (count == 1) {
    SAY(&e, " is the only contestant that was timed.");
    return e;
  }
  size_t names = ties ? ties + 1 : 2;
  if (ties == 0) named[1] = ranked[1];
  const pair first = {c, roofs, named[0], named[1]};
  if (ties > 0) {
    e.cause = "tie";
    say_ties(&e, named, names);
    say_why_tied(&e, first);
  } else {
    e.cause = say_lead(&e, first);
  }
  SAY(&e, ".");
  pair second = {.c = c, .roofs = roofs};
  if ((second.b = instructive_loser(first, &second.a))) {
    SAY(&e, " %s", name_of(second.a));
    say_lead(&e, second);
    SAY(&e, ".");
    named[names++] = second.a, named[names++] = second.b;
  }
  say_precisions(&e, named, names);
  return e;
}
