// Small helpers for strings, and for numbers that people read.
#pragma once

#include <stdio.h>

#include "bench/support/messages.h"

enum { LINE_WIDTH = 100 };

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Strings that are returned by value, and so can be arguments of printf: a short one, one with room
// for a layer, and a path. That has more room than any system allows, so a path that is cut short
// is refused as too long, and never names another file.
typedef struct {
  char text[32];
} label;
typedef struct {
  char text[512];
} description;
typedef struct {
  char text[8192];
} path_name;

PRINTF_LIKE(1) label label_of(const char *format, ...);
PRINTF_LIKE(1) description description_of(const char *format, ...);
PRINTF_LIKE(1) path_name path_of(const char *format, ...);
label seconds_label(double seconds);  // "1.23 ms"
label bytes_label(double bytes);      // "1.5 MiB"
label bound_label(double error);      // "1e-04", or "7.5e-04"

// A new string, which the caller frees.
PRINTF_LIKE(1) char *format_new(const char *format, ...);

// Strings that are gathered one by one, such as a command line. They end in NULL.
typedef struct {
  char **words;
  size_t count;
} word_list;

PRINTF_LIKE(2) void add_word(word_list *list, const char *format, ...);
void word_list_destroy(word_list *list);

// Adds to the string in a buffer of `size` bytes, as far as there is room.
PRINTF_LIKE(3) void append(char *buffer, size_t size, const char *format, ...);

bool equal(const char *a, const char *b);
bool starts_with(const char *text, const char *prefix);

// Continues a hash (FNV-1a) over more text.
static const unsigned EMPTY_HASH = 2166136261U;
unsigned hash_text(unsigned hash, const char *text);

// Cuts white space from both ends, in place, and returns the new start.
char *trim(char *text);

// The bytes in the UTF-8 character at `text`, or 0 if it is not one.
int utf8_length(const char *text);

// Turns control characters into spaces, and bytes that are not UTF-8 into question marks, in place.
char *make_printable(char *text);

// The words, which end in NULL, as one would type them to a shell. The caller frees the line.
char *shell_line(const char *const *words);

// Prints `lead` and then `text`, broken into lines of LINE_WIDTH that are indented as the first.
void print_wrapped(FILE *stream, const char *lead, const char *text);
void print_line(const char *lead, char *text);  // the same on standard output; it frees the text

size_t count_wrapped_lines(const char *lead, const char *text);  // that those would print
size_t wrapped_lines_printed(void);                              // by them so far, on any stream
