// Reading CSV as people save it. The header is the first line that names columns that we know, and
// whatever separates those names is the file's delimiter.
#include "bench/readers/csv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/memory.h"
#include "bench/support/text.h"

enum { MAX_COLUMNS = 1024, MAX_TITLE_LINES = 100, LEAST_KNOWN_COLUMNS = 3 };

typedef struct {
  const char *at;
  int line;
  char delimiter;
} cursor;

typedef struct {
  char *storage;  // as long as the whole text, and so enough for any row
  const char *cells[MAX_COLUMNS];
  size_t count;   // of cells
  size_t filled;  // the same, without the empty ones at the end
  int line;
  bool is_comment;
} row;

static bool ends_cell(const cursor *c) {
  return !*c->at || *c->at == '\n' || *c->at == c->delimiter;
}

static void skip_blanks(cursor *c) {
  while (!ends_cell(c) && isspace((unsigned char)*c->at)) c->at++;
}

// Copies a cell to *end, and moves that on. Inside quotes, "" is a quote.
static bool read_cell(cursor *c, char **end) {
  skip_blanks(c);
  if (*c->at != '"') {
    while (!ends_cell(c)) *(*end)++ = *c->at++;
    return true;
  }
  for (c->at++; *c->at != '"' || c->at[1] == '"'; c->at += *c->at == '"' ? 2 : 1) {
    if (!*c->at) return FAIL("a quote is opened and never closed");
    c->line += *c->at == '\n';
    *(*end)++ = *c->at;
  }
  c->at++;
  skip_blanks(c);
  return ends_cell(c) || FAIL("text follows a closing quote; inside quotes, write \" as \"\"");
}

static bool read_row(cursor *c, row *r) {
  char *end = r->storage;
  r->count = r->filled = 0;
  r->line = c->line;
  r->is_comment = *c->at == '#' || starts_with(c->at, "```");  // or the end of pasted Markdown
  for (bool more = true; more; c->at += *c->at != '\0') {
    if (r->count == MAX_COLUMNS) return FAIL("more than %d columns", MAX_COLUMNS);
    char *cell = end;
    if (!read_cell(c, &end)) return false;
    *end++ = '\0';
    r->cells[r->count++] = cell = trim(cell);
    if (*cell) r->filled = r->count;
    more = *c->at == c->delimiter;
  }
  c->line++;
  return true;
}

// Some programs write the header as a comment.
static int column_id(const schema *s, const char *cell) {
  return s->key_id(normalise_key(cell + (*cell == '#')).text);
}

static bool names_our_columns(const schema *s, const row *r) {
  int known = 0;
  for (size_t i = 0; i < r->filled; i++) known += column_id(s, r->cells[i]) != UNKNOWN_KEY;
  return known >= LEAST_KNOWN_COLUMNS;
}

// A cell such as 64 or 3x3, but not "3x3 layers".
static bool has_size(const row *r) {
  for (size_t i = 0; i < r->filled; i++)
    if (isdigit((unsigned char)*r->cells[i]) && !r->cells[i][strspn(r->cells[i], "0123456789x.")])
      return true;
  return false;
}

static bool has_digit(const row *r) {
  for (size_t i = 0; i < r->filled; i++)
    if (strpbrk(r->cells[i], "0123456789")) return true;
  return false;
}

// Whether this row is words, and the next is as long and has numbers. Alone, it needs more words.
static bool heads_numbers(cursor c, const row *r, row *next) {
  if (r->filled < 2 || has_size(r)) return false;
  while (*c.at && read_row(&c, next))
    if (next->filled > 0 && !next->is_comment)
      return (next->count == r->count || next->filled == r->filled) && has_digit(next);
  return r->filled >= LEAST_KNOWN_COLUMNS;
}

// Leaves the cursor after the header. Given a spare row, it looks for one in any words.
static bool find_header(const char *text, const schema *s, cursor *c, row *header, row *spare) {
  for (int line = 1; *text && line <= MAX_TITLE_LINES; line++) {
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
      *c = (cursor){text, line, *delimiter};
      if (read_row(c, header) &&
          (spare ? heads_numbers(*c, header, spare) : names_our_columns(s, header)))
        return true;
    }
    text += strcspn(text, "\n");
    text += *text == '\n';
  }
  return false;
}

// An unknown column is ignored, unless it may stand for a field that would then take its default.
static bool read_header(const char *source, const schema *s, const row *header,
                        record_entry *entries) {
  char unknown[MESSAGE_SIZE / 2] = "";
  for (size_t i = 0; i < header->count; i++) {
    entries[i] = (record_entry){column_id(s, header->cells[i]), header->cells[i], ""};
    if (entries[i].id == UNKNOWN_KEY && *entries[i].key)
      append(unknown, sizeof unknown, "%s%.60s", *unknown ? ", " : "", entries[i].key);
  }
  const description missing = s->missing_keys(entries, header->count);
  if (*missing.text)
    return FAIL("these columns are missing: %s%s%s. Name them as in %s", missing.text,
                *unknown ? "; and these are unknown: " : "", unknown, s->example);
  for (const record_entry *entry = entries; entry < entries + header->count; entry++) {
    if (entry->id != UNKNOWN_KEY || !*entry->key) continue;
    const char *meaning = s->likely_meaning(normalise_key(entry->key).text, entries, header->count);
    if (meaning)
      return FAIL("unknown column \"%.60s\"; if it means %s, call it that, and if not, remove it",
                  entry->key, meaning);
  }
  if (*unknown) notice("%s:%d: these columns are ignored: %s", source, header->line, unknown);
  return true;
}

// Files that were joined have their header more than once.
static bool repeats_header(const row *r, const row *header) {
  for (size_t i = 0; i < r->filled; i++)
    if (i >= header->filled || !equal(r->cells[i], header->cells[i])) return false;
  return r->filled == header->filled;
}

static bool means_total(const char *cell) {
  static const char *const words[] = {"total", "totals", "grandtotal", "subtotal", "sum"};
  if (!isalpha((unsigned char)*cell)) return false;
  const normal_key word = normalise_key(cell);
  for (size_t i = 0; i < COUNT_OF(words); i++)
    if (equal(word.text, words[i])) return true;
  return false;
}

// The sums of a spreadsheet's columns might well pass for a layer.
static bool is_total(const row *r) {
  for (size_t i = 0; i < r->filled; i++)
    if (means_total(r->cells[i])) return true;
  return false;
}

bool needs_apostrophe(const char *text) {
  text += strspn(text, "' ");
  return (*text && strchr("=+-@", *text)) || means_total(text);
}

static bool read_layer(const char *source, const schema *s, const row *header, const row *r,
                       record_entry *entries, layer_list *list) {
  if (r->is_comment && r->count >= header->filled)
    notice("%s:%d: this row starts with #, and is skipped", source, r->line);
  if (r->is_comment || r->filled == 0 || repeats_header(r, header)) return true;
  if (is_total(r)) return FAIL("this row looks like a total; remove it, or rename the layer");
  if (r->count < header->filled)
    return FAIL("%s is missing: the row has %zu cells and the header %zu", header->cells[r->count],
                r->count, header->filled);
  if (r->filled > header->filled)
    return FAIL("the row has %zu cells and the header %zu; the last (%.60s) is under no column",
                r->filled, header->filled, r->cells[r->filled - 1]);
  for (size_t i = 0; i < header->filled; i++)
    entries[i].value = r->cells[i] + (*r->cells[i] == '\'' && needs_apostrophe(r->cells[i]));
  return add_record(s, entries, header->filled, (layer){.source = source, .line = r->line}, list);
}

static bool read_table(const char *source, const char *text, const schema *s, row *header, row *r,
                       layer_list *list) {
  cursor c;
  record_entry entries[MAX_COLUMNS];
  if (!find_header(text, s, &c, header, NULL) && !find_header(text, s, &c, header, r))
    return FAIL(
        "%s:1: no header was found, such as %s%s", source, s->example,
        s == &conv_schema ? "; nor a line that oneDNN has logged, nor a benchdnn descriptor" : "");
  if (!read_header(source, s, header, entries)) return FAIL_AT("%s:%d", source, header->line);
  const size_t before = list->count;
  while (*c.at)
    if (!read_row(&c, r) || !read_layer(source, s, header, r, entries, list))
      return FAIL_AT("%s:%d", source, r->line);
  return list->count > before || FAIL("%s:%d: no rows follow the header", source, header->line);
}

bool has_csv_header(const char *text, const schema *s) {
  cursor c;
  row header = {.storage = allocate(strlen(text) + 1, 1)};
  const bool found = find_header(text, s, &c, &header, NULL);
  free(header.storage);
  return found;
}

bool read_csv(const char *source, const char *text, const schema *s, layer_list *list) {
  const size_t size = strlen(text) + 1;
  char *storage = allocate(2, size);
  row header = {.storage = storage}, r = {.storage = storage + size};
  const bool read = read_table(source, text, s, &header, &r, list);
  free(storage);
  return read;
}
