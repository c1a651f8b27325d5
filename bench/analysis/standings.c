#include "bench/analysis/standings.h"

bool beats(const result *a, const result *b) {
  return judge_speedup(ratio_interval(b, a), a->disturbed) == IS_FASTER;
}

size_t rank_results(const contest *c, const result *ranked[MAX_CONTESTANTS]) {
  size_t count = 0;
  for (const result *r = c->results; r < c->results + c->count; r++) {
    if (r->repetitions == 0) continue;
    size_t place = count++;
    for (; place > 0 && median_seconds(r) < median_seconds(ranked[place - 1]); place--)
      ranked[place] = ranked[place - 1];
    ranked[place] = r;
  }
  return count;
}

const result *fastest_result(const contest *c) {
  const result *ranked[MAX_CONTESTANTS];
  return rank_results(c, ranked) > 0 ? ranked[0] : NULL;
}

bool multiplies_less(call_cost a, call_cost b) { return needed_flops(a) < 0.8 * needed_flops(b); }

size_t choose_examined(const contest *c, const result *examined[MOST_EXAMINED]) {
  // Nobody asks why those lose who take so many times as long, but for the runner-up.
  const double far_behind = 3;
  const result *ours[MAX_CONTESTANTS];
  size_t count = 0;
  for (size_t i = 0, all = rank_results(c, ours); i < all; i++) {
    const result *r = ours[i];
    const bool is_rival =
        count == 0 ||
        (!is_naive(r) && (i == 1 || median_seconds(r) < far_behind * median_seconds(ours[0])));
    if (r->who->alter && r->work_fraction == 1 && is_rival) ours[count++] = r;
  }
  for (size_t i = 0; i < count && i < 2; i++) examined[i] = ours[i];
  if (count <= 2) return count;
  const result *fewest = ours[1], *beaten = NULL;
  for (size_t i = 1; i < count; i++) {
    if (multiplies_less(ours[i]->config.cost, fewest->config.cost)) fewest = ours[i];
    if (!beaten && beats(ours[0], ours[i])) beaten = ours[i];
  }
  const bool surprises =
      multiplies_less(fewest->config.cost, ours[0]->config.cost) && beats(ours[0], fewest);
  examined[2] = surprises ? fewest : beaten;
  return examined[2] && examined[2] != ours[1] ? 3 : 2;
}

standing standing_of(const contest *c, const result *r) {
  const result *fastest = fastest_result(c);
  if (fastest && r != fastest) return beats(fastest, r) ? SLOWER : TIED;
  for (const result *other = c->results; other < c->results + c->count; other++)
    if (other != r && other->repetitions > 0 && !beats(r, other)) return TIED;
  return WINNER;
}

const char *standing_name(standing s) {
  return s == WINNER ? "winner" : s == TIED ? "tied" : "slower";
}
