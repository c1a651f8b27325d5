// What a study prints, within 100 columns: a table of every contestant on each layer, or a digest
// of that; and then the totals and the verdict.
#pragma once

#include "bench/analysis/roofline.h"
#include "bench/analysis/statistics.h"
#include "bench/results/study.h"
#include "bench/support/text.h"

void print_heading(const study *s);

// Contestants that declined are listed, with their reasons if `explain_refusals`.
void print_contest(const study *s, const contest *c, bool explain_refusals);

// The digest, in digest.c.
void print_digest_header(void);
void print_digest_row(const study *s, const contest *c);
void print_wrong_results(const study *s);  // a line for each contestant that has any

// The layers with the most time at stake. To keep short, it may say less of them.
void print_weightiest(const study *s, size_t most, bool keeps_short);

typedef enum { VERDICT_ALONE, DIGEST, WHOLE_TABLE } detail;

// How to read the table, the totals of each network, and the verdict.
void print_ending(const study *s, detail shown);

void print_totals(const study *s, detail shown);  // the part of that which totals.c provides

// The verdict on a sweep; nothing for other results.
void print_crossings(const cJSON *results);

size_t count_verdicts(const study *s, verdict v);

description describe_peers(void);
const char *ceilings_source(const ceilings *c);
description precision_phrase(arithmetic a, double error);  // "in int16, with errors up to 2.0e-04"
const char *peer_title(const char *contestant_name);       // "oneDNN"
label rate_label(const contest *c, const result *r);       // in GFLOP/s
label roof_label(roof limit, double seconds);              // the share reached
label ratio_label(interval i);                             // "1.23x (1.18 to 1.30)"
label threads_label(int threads);
label time_label(double seconds, bool is_estimated);
label margin_label(interval i);              // from its middle to its farther end, in per cent
const char *cache_phrase(cache_mode cache);  // "in network order"
