#include "bench/readers/skipped.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bench/support/memory.h"
#include "bench/support/text.h"

enum { MOST_NAMES = 100, MOST_ENTRIES = 120, NAMES_SHOWN = 4, BRIEF_REASONS = 2 };

static const char OTHER_REASONS[] = "there are more reasons than can be listed";

// A source's entries are the last in the list while it is being read.
static size_t first_entry(const layer_list *list, const char *source) {
  size_t first = list->skipped_count;
  while (first > 0 && list->skipped[first - 1].source == source) first--;
  return first;
}

static char *printable_copy(const char *text) {
  return make_printable(format_new("%.*s", MESSAGE_SIZE, text));
}

static skipped_layer *entry_for(layer_list *list, const skipped_layer *next) {
  const size_t first = first_entry(list, next->source), entries = list->skipped_count - first;
  for (size_t i = list->skipped_count; i-- > first;) {
    skipped_layer *entry = &list->skipped[i];
    if (equal(entry->reason, next->reason) &&
        (entries >= MOST_NAMES || equal(entry->name, next->name)))
      return entry;
  }
  if (entries > MOST_ENTRIES) return &list->skipped[list->skipped_count - 1];
  list->skipped = reallocate(list->skipped, list->skipped_count + 1, sizeof *list->skipped);
  const char *reason = entries == MOST_ENTRIES ? OTHER_REASONS : next->reason;
  list->skipped[list->skipped_count] =
      (skipped_layer){next->source, printable_copy(next->name), printable_copy(reason), 0};
  return &list->skipped[list->skipped_count++];
}

void skip_operation(layer_list *list, const char *source, const char *name, const char *reason) {
  const skipped_layer next = {source, printable_copy(name), printable_copy(reason), 1};
  entry_for(list, &next)->count++;
  free(next.name);
  free(next.reason);
}

// All the entries from `first` on that have its reason.
static void print_reason(const skipped_layer *first, const skipped_layer *end) {
  char names[MESSAGE_SIZE * 2] = "";
  int64_t operations = 0, shown = 0;
  for (const skipped_layer *entry = first; entry < end; entry++) {
    if (!equal(entry->reason, first->reason)) continue;
    operations += entry->count;
    if (shown < NAMES_SHOWN) append(names, sizeof names, "%s%s", shown++ ? ", " : "", entry->name);
  }
  if (operations > shown) append(names, sizeof names, " and %" PRId64 " more", operations - shown);
  char *text = format_new("%s: %s: %s", first->source, names, first->reason);
  print_wrapped(stderr, "skipped: ", make_printable(text));
  free(text);
}

void print_skipped(const layer_list *list, const char *source, bool briefly) {
  const size_t first = first_entry(list, source);
  size_t reasons = 0;
  for (size_t i = first; i < list->skipped_count; i++) {
    size_t earliest = first;
    while (!equal(list->skipped[earliest].reason, list->skipped[i].reason)) earliest++;
    if (earliest == i && (++reasons <= BRIEF_REASONS || !briefly))
      print_reason(&list->skipped[i], list->skipped + list->skipped_count);
  }
  if (briefly && reasons > BRIEF_REASONS)
    fprintf(stderr, "skipped: others too; --show all gives all %zu reasons\n", reasons);
}
