// The table on standard output, within 100 columns. A layer is printed as soon as it is finished.
#pragma once

#include "bench/study.h"
#include "bench/support/text.h"

void print_heading(const study *s);

// Contestants that declined are listed, with their reasons if `explain_refusals`.
void print_contest(const study *s, const contest *c, bool explain_refusals);

// The totals of each network, and how to read the table.
void print_ending(const study *s);

void print_totals(const study *s);  // the part of that which totals.c provides

size_t count_verdicts(const study *s, verdict v);

description describe_peers(const peer_facts peers[PEER_COUNT]);
const char *ceilings_source(const ceilings *c);
label threads_label(int threads);
