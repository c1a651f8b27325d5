// The keys that describe a matrix product: C is m x n, and k is the length of its sums.
#include "bench/readers/record.h"
#include "bench/support/text.h"

enum { NAME, COUNT, M, N, K, TRANS_A, TRANS_B, KEY_COUNT };

static const char *const keys[KEY_COUNT] = {"name", "count", "m", "n", "k", "trans_a", "trans_b"};

static int key_id(const char *key) {
  for (int id = 0; id < KEY_COUNT; id++)
    if (equal(key, normalise_key(keys[id]).text)) return id;
  return UNKNOWN_KEY;
}

static const char *likely_meaning(const char *key, const record_entry *entries, size_t count) {
  int flags = 0;
  for (size_t i = 0; i < count; i++) flags += entries[i].id >= TRANS_A;
  return flags < 2 && resembles(key, "trans") ? "trans_a or trans_b" : NULL;
}

static description missing_keys(const record_entry *entries, size_t count) {
  description missing = {""};
  for (int id = M; id <= K; id++) {
    size_t i = 0;
    while (i < count && entries[i].id != id) i++;
    if (i == count)
      append(missing.text, sizeof missing.text, "%s%s", *missing.text ? ", " : "", keys[id]);
  }
  return missing;
}

static bool read_entry(const record_entry *entry, layer *l) {
  int64_t *const numbers[] = {
      [COUNT] = &l->count, [M] = &l->gemm.m, [N] = &l->gemm.n, [K] = &l->gemm.k};
  if (entry->id == NAME) return set_layer_name(l, entry->value);
  if (entry->id <= K) return parse_integer(entry->key, entry->value, 1, numbers[entry->id]);
  bool *flag = entry->id == TRANS_A ? &l->gemm.trans_a : &l->gemm.trans_b;
  return parse_flag(entry->key, entry->value, flag);
}

static bool make_layer(const record_entry *entries, size_t count, layer *l) {
  bool given[KEY_COUNT] = {false};
  l->is_gemm = true;
  for (const record_entry *entry = entries; entry < entries + count; entry++) {
    if (entry->id == UNKNOWN_KEY) continue;
    if (given[entry->id]) return FAIL("%s is given twice", entry->key);
    given[entry->id] = true;
    if (!read_entry(entry, l)) return false;
  }
  return true;
}

const schema gemm_schema = {"name,m,n,k,trans_a,trans_b", key_id, likely_meaning, missing_keys,
                            make_layer};
