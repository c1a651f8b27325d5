// The text of a tuning, which docs/formats.md describes:
//
//   convkit-tuning 1
//   cpu IDENTITY
//   KEY -> CHOICE            any number of these
//   checksum 1a2b3c4d
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "conv/planner/tuning.h"
#include "core/error.h"
#include "core/file.h"
#include "core/identity.h"
#include "core/memory.h"
#include "core/text.h"

CVK_BEGIN_PLANNING

enum { TUNING_VERSION = 1, MOST_TUNING_BYTES = 32 << 20 };

typedef struct {
  const char *start;
  size_t length;
} text_line;

// FNV-1a, of the CPU's identity and then of the choices, each with a newline.
static uint32_t tuning_checksum(text_line cpu, const cvk_tuning *tuning) {
  const text_line pieces[] = {cpu, {"\n", 1}, {tuning->lines, tuning->length}};
  uint32_t hash = 2166136261U;
  for (const text_line *piece = pieces; piece < pieces + 3; piece++)
    for (size_t i = 0; i < piece->length; i++) hash = (hash ^ (uint8_t)piece->start[i]) * 16777619U;
  return hash;
}

size_t cvk_tuning_text(const cvk_tuning *tuning, char *buffer, size_t size) {
  cvk_text text = cvk_text_in(buffer, size);
  if (!tuning) return 0;
  const cvk_cpu_identity cpu = cvk_identify_cpu();
  cvk_append(&text, "convkit-tuning %d\ncpu %s\n%schecksum %08" PRIx32 "\n", TUNING_VERSION,
             cpu.text, tuning->lines ? tuning->lines : "",
             tuning_checksum((text_line){cpu.text, strlen(cpu.text)}, tuning));
  return text.length;
}

typedef struct {
  const char *source;  // for messages
  const char *rest;
  int number;
  text_line line;
} line_reader;

// Moves to the next line that is not blank or a comment, less the spaces at its ends.
static bool next_line(line_reader *r) {
  while (*r->rest) {
    const char *start = r->rest + strspn(r->rest, " \t"), *end = start + strcspn(start, "\r\n");
    r->rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    r->number++;
    while (end > start && (end[-1] == ' ' || end[-1] == '\t')) end--;
    r->line = (text_line){start, (size_t)(end - start)};
    if (end > start && *start != '#') return true;
  }
  return false;
}

// If the line has more than `word` after it, takes that off its front.
static bool strip_word(text_line *line, const char *word) {
  const size_t length = strlen(word);
  if (line->length <= length || memcmp(line->start, word, length) != 0) return false;
  line->start += length, line->length -= length;
  return true;
}

static bool line_equals(text_line line, const char *text) {
  return strlen(text) == line.length && memcmp(line.start, text, line.length) == 0;
}

static bool has_arrow(text_line line) {
  for (; line.length > 0; line.start++, line.length--)
    if (strip_word(&line, CVK_ARROW)) return true;
  return false;
}

static cvk_status refuse_damage(const line_reader *r, const char *cause) {
  return cvk_fail(CVK_INVALID, "%.160s:%d: %s; the file is damaged, so tune again", r->source,
                  r->number, cause);
}

static cvk_status read_version(line_reader *r) {
  if (strncmp(r->rest, "\xEF\xBB\xBF", 3) == 0) r->rest += 3;  // an editor's mark for UTF-8
  if (!next_line(r) || !strip_word(&r->line, "convkit-tuning "))
    return cvk_fail(CVK_INVALID,
                    "%.160s: is not a tuning, which is ASCII and starts with \"convkit-tuning\"",
                    r->source);
  const long version = strtol(r->line.start, NULL, 10);
  if (version > TUNING_VERSION)
    return cvk_fail(CVK_UNSUPPORTED,
                    "%.160s: has format version %ld, and convkit " CVK_VERSION " reads up to %d",
                    r->source, version, TUNING_VERSION);
  return line_equals(r->line, "1") ? CVK_OK : refuse_damage(r, "there is no such version");
}

static cvk_status read_tuning(line_reader *r, cvk_tuning *tuning) {
  CVK_TRY(read_version(r));
  if (!next_line(r) || !strip_word(&r->line, "cpu "))
    return refuse_damage(r, "the CPU is not named");
  const text_line cpu = r->line;
  for (;;) {
    if (!next_line(r)) return refuse_damage(r, "it ends before its checksum");
    if (strip_word(&r->line, "checksum ")) break;
    if (!has_arrow(r->line)) return refuse_damage(r, "this line has no choice");
    CVK_TRY(cvk_append_line(tuning, r->line.start, r->line.length));
  }
  char checksum[16];
  cvk_text expected = cvk_text_in(checksum, sizeof checksum);
  cvk_append(&expected, "%08" PRIx32, tuning_checksum(cpu, tuning));
  if (!line_equals(r->line, checksum)) return refuse_damage(r, "the checksum does not match");
  if (next_line(r)) return refuse_damage(r, "text follows the checksum");

  const cvk_cpu_identity ours = cvk_identify_cpu();
  if (line_equals(cpu, ours.text)) return CVK_OK;
  return cvk_fail(CVK_UNSUPPORTED,
                  "%.100s: was measured on another CPU, %.*s, and this is %.70s; tune again here",
                  r->source, (int)cvk_min(70, (int64_t)cpu.length), cpu.start, ours.text);
}

// `path` is read if `text` is NULL.
static cvk_status make_tuning(const char *path, const char *text, const cvk_options *options,
                              cvk_tuning **tuning) {
  if (!tuning) return cvk_fail(CVK_INVALID, "tuning is NULL");
  cvk_tuning *made = NULL;
  char *file = NULL;
  CVK_TRY(cvk_tuning_create(options, &made));
  cvk_status status = text ? CVK_OK : cvk_read_file(&made->host, path, MOST_TUNING_BYTES, &file);
  if (status == CVK_OK)
    status = read_tuning(&(line_reader){.source = path, .rest = text ? text : file}, made);
  cvk_free(&made->host, file);
  if (status == CVK_OK)
    *tuning = made;
  else
    cvk_tuning_destroy(made);
  return status;
}

cvk_status cvk_tuning_parse(const char *text, const cvk_options *options, cvk_tuning **tuning) {
  return text ? make_tuning("text", text, options, tuning) : cvk_fail(CVK_INVALID, "text is NULL");
}

cvk_status cvk_tuning_load(const char *path, const cvk_options *options, cvk_tuning **tuning) {
  return path ? make_tuning(path, NULL, options, tuning) : cvk_fail(CVK_INVALID, "path is NULL");
}

CVK_END_PLANNING
