#include "bench/support/ownership.h"

#include <errno.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/support/files.h"
#include "bench/support/seal.h"
#include "bench/support/text.h"

#define BLANKS "[[:space:]]*"
#define CURE "; move it away, or write somewhere else"

// How the files of release 0.1.0 start.
static const struct {
  const char *kind, *pattern;
} MARKS[] = {
    {"results",
     "^[{]" BLANKS "\"context\":" BLANKS "[{]" BLANKS "\"format\":" BLANKS "\"convkit-results\""},
    {"table", "^source,layer,count,description,pass,[a-z_,]*,error_message\r?\n"},
    {"comparison", "^source,layer,is_total,[a-z_,]*,note\r?\n"},
    {"export", "^// Written by `convkit export`, which will replace it[.]"},
};

static bool bears_mark(FILE *stream, const char *kind) {
  char start[1024] = "";
  rewind(stream);
  if (fread(start, 1, sizeof start - 1, stream) == 0) return false;
  bool found = false;
  for (size_t i = 0; i < COUNT_OF(MARKS); i++) {
    regex_t mark;
    if (!equal(MARKS[i].kind, kind) || regcomp(&mark, MARKS[i].pattern, REG_EXTENDED) != 0)
      continue;
    found = regexec(&mark, start, 0, NULL, 0) == 0;
    regfree(&mark);
  }
  return found;
}

static bool is_ours(const char *path, FILE *stream, const char *kind) {
  const seal s = read_seal(stream);
  if (!*s.kind)
    return bears_mark(stream, kind) || FAIL("%s was not written by this command" CURE, path);
  if (s.is_later) return FAIL("%s was written by a later convkit" CURE, path);
  if (!equal(s.kind, kind)) return FAIL("%s was not written by this command" CURE, path);
  return s.is_intact || FAIL("%s has been edited since convkit wrote it" CURE, path);
}

bool is_vacant(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) return lstat(path, &status) != 0;  // or it is a link to nothing
  return !S_ISDIR(status.st_mode) && (!S_ISREG(status.st_mode) || status.st_size == 0);
}

bool may_write_named(const char *path, const char *kind) {
  if (!can_write_file(path)) return false;
  if (is_vacant(path)) return true;
  FILE *stream = fopen(path, "rb");
  if (!stream) return FAIL("%s cannot be read (%s)" CURE, path, strerror(errno));
  const bool may = is_ours(path, stream, kind);
  fclose(stream);
  return may;
}

// Convkit makes no links, and through one it would write outside the folder.
bool may_write(const char *path, const char *kind) {
  struct stat status;
  if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
    return FAIL("%s is a link, a folder or a special file" CURE, path);
  return may_write_named(path, kind);
}
