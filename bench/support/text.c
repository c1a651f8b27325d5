#include "bench/support/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/memory.h"

label label_of(const char *format, ...) {
  label result;
  WITH_ARGUMENTS(vsnprintf(result.text, sizeof result.text, format, arguments));
  return result;
}

description description_of(const char *format, ...) {
  description result;
  WITH_ARGUMENTS(vsnprintf(result.text, sizeof result.text, format, arguments));
  return result;
}

path_name path_of(const char *format, ...) {
  path_name result;
  WITH_ARGUMENTS(vsnprintf(result.text, sizeof result.text, format, arguments));
  return result;
}

static label three_digits(double value, const char *unit) {
  return label_of("%.*f %s", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, unit);
}

label seconds_label(double seconds) {
  if (seconds < 999.5e-9) return three_digits(seconds * 1e9, "ns");
  if (seconds < 999.5e-6) return three_digits(seconds * 1e6, "us");
  if (seconds < 999.5e-3) return three_digits(seconds * 1e3, "ms");
  return three_digits(seconds, "s");
}

label bound_label(double error) {
  const label round = label_of("%.0e", error);
  return strtod(round.text, NULL) == error ? round : label_of("%.1e", error);
}

label bytes_label(double bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1024;
  return unit == 0 ? label_of("%.0f B", bytes) : three_digits(bytes, units[unit]);
}

char *format_new(const char *format, ...) {
  char *text = NULL;
  int length = 0;
  WITH_ARGUMENTS(length = vasprintf(&text, format, arguments));
  return or_exit(length < 0 ? NULL : text);
}

void add_word(word_list *list, const char *format, ...) {
  char *word = NULL;
  int length = 0;
  WITH_ARGUMENTS(length = vasprintf(&word, format, arguments));
  list->words = reallocate(list->words, list->count + 2, sizeof *list->words);
  list->words[list->count++] = or_exit(length < 0 ? NULL : word);
  list->words[list->count] = NULL;
}

void word_list_destroy(word_list *list) {
  for (size_t i = 0; i < list->count; i++) free(list->words[i]);
  free(list->words);
}

void append(char *buffer, size_t size, const char *format, ...) {
  const size_t used = strlen(buffer);
  WITH_ARGUMENTS(vsnprintf(buffer + used, size - used, format, arguments));
}

bool equal(const char *a, const char *b) { return strcmp(a, b) == 0; }

bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

unsigned hash_text(unsigned hash, const char *text) {
  for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 16777619U;
  return hash;
}

char *trim(char *text) {
  while (isspace((unsigned char)*text)) text++;
  char *end = text + strlen(text);
  while (end > text && isspace((unsigned char)end[-1])) *--end = '\0';
  return text;
}

int utf8_length(const char *text) {
  const unsigned char *bytes = (const unsigned char *)text;
  if (bytes[0] < 0x80) return 1;
  if (bytes[0] < 0xC2 || bytes[0] > 0xF4) return 0;
  const int length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
  unsigned code = bytes[0] & (0x7FU >> length);
  for (int i = 1; i < length; i++) {
    if ((bytes[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3FU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

// Besides the C0 and C1 controls, these break a line, or turn round the figures that follow on it:
// U+2028 to U+202E, and U+2066 to U+2069.
static bool is_control(const char *character) {
  const unsigned char *bytes = (const unsigned char *)character;
  if (bytes[0] == 0xC2) return bytes[1] < 0xA0;
  if (bytes[0] == 0xE2 && bytes[1] == 0x80) return bytes[2] >= 0xA8 && bytes[2] <= 0xAE;
  if (bytes[0] == 0xE2 && bytes[1] == 0x81) return bytes[2] >= 0xA6 && bytes[2] <= 0xA9;
  return bytes[0] < ' ' || bytes[0] == 0x7F;
}

char *make_printable(char *text) {
  for (char *at = text; *at;) {
    const int length = utf8_length(at);
    if (length == 0) *at = '?';
    if (is_control(at)) memset(at, ' ', (size_t)length);
    at += length ? length : 1;
  }
  return text;
}

// Only $'...' can spell out the bytes that must not be printed.
static void print_shell_word(FILE *stream, const char *word) {
  bool is_plain = *word, is_printable = true;
  for (const char *at = word; *at && is_printable; at += utf8_length(at)) {
    is_plain &= isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at);
    is_printable = utf8_length(at) > 0 && !is_control(at);
  }
  if (is_plain) {
    fputs(word, stream);
    return;
  }
  fputs(is_printable ? "'" : "$'", stream);
  for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
    if (!is_printable && !isalnum(*at) && *at != '.')
      fprintf(stream, "\\%03o", *at);
    else if (*at == '\'')
      fputs("'\\''", stream);
    else
      fputc(*at, stream);
  }
  fputc('\'', stream);
}

char *shell_line(const char *const *words) {
  char *line = NULL;
  size_t size = 0;
  FILE *stream = or_exit(open_memstream(&line, &size));
  for (const char *const *word = words; *word; word++) {
    if (word > words) fputc(' ', stream);
    print_shell_word(stream, *word);
  }
  return or_exit(fclose(stream) == 0 ? line : NULL);
}

// Where to break a text that is longer than `room`: at a space, else after a comma, else anywhere.
// A number keeps its unit.
static int break_point(const char *text, int room) {
  for (int at = room; at > room / 2; at--)
    if (text[at] == ' ' && !isdigit((unsigned char)text[at - 1])) return at;
  for (int at = room; at > room / 2; at--)
    if (text[at] == ' ') return at;
  for (int at = room; at > room / 2; at--)
    if (text[at - 1] == ',') return at;
  while (room > 1 && ((unsigned char)text[room] & 0xC0) == 0x80) room--;
  return room;
}

static int line_length(const char *text, int room) {
  const int rest = (int)strnlen(text, (size_t)room + 1);
  return rest > room ? break_point(text, room) : rest;
}

static const char *next_line(const char *text, int length) {
  return text + length + strspn(text + length, " ");
}

static size_t lines_printed;

size_t wrapped_lines_printed(void) { return lines_printed; }

size_t count_wrapped_lines(const char *lead, const char *text) {
  const int room = LINE_WIDTH - (int)strlen(lead);
  size_t count = 1;
  for (; *(text = next_line(text, line_length(text, room))); count++) continue;
  return count;
}

void print_wrapped(FILE *stream, const char *lead, const char *text) {
  const int indent = (int)strlen(lead), room = LINE_WIDTH - indent;
  lines_printed += count_wrapped_lines(lead, text);
  do {
    const int length = line_length(text, room);
    fprintf(stream, "%-*s%.*s\n", indent, lead, length, text);
    text = next_line(text, length);
    lead = "";
  } while (*text);
}

void print_line(const char *lead, char *text) {
  print_wrapped(stdout, lead, text);
  free(text);
}
