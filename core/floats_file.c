// The files in which `convkit export` stores a model's weights: a header, and then the floats.
// docs/formats.md defines them.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "convkit.h"
#include "core/error.h"

CVK_BEGIN_PLANNING

#define FLOATS_FORMAT "convkit-floats "

typedef struct {
  char line[48];  // the format, its version, and a seal, whose digits are the command's concern
  uint64_t count, checksum;
} floats_header;

static cvk_status refuse_floats(const char *path, const char *fault) {
  return cvk_fail(CVK_INVALID, "%.160s %s; copy it anew, or export the model again", path, fault);
}

static cvk_status read_floats_part(const char *path, FILE *file, void *part, size_t bytes) {
  if (bytes == 0 || fread(part, bytes, 1, file) == 1) return CVK_OK;
  if (ferror(file)) return cvk_fail(CVK_INVALID, "%.160s: %s", path, strerror(errno));
  return refuse_floats(path, "is cut short");
}

static cvk_status check_floats_line(const char *path, const char line[48]) {
  static const char start[] = FLOATS_FORMAT "1 convkit-seal-1:export:";
  const char *version = line + strlen(FLOATS_FORMAT);
  if (memcmp(line, FLOATS_FORMAT, strlen(FLOATS_FORMAT)) != 0)
    return refuse_floats(path, "is damaged, or was not written by `convkit export`");
  if (version[0] >= '1' && version[0] <= '9' &&
      (version[0] > '1' || (version[1] >= '0' && version[1] <= '9')))
    return cvk_fail(CVK_UNSUPPORTED,
                    "%.160s has a later format than this convkit reads; use the files that were "
                    "exported with it",
                    path);
  const bool is_right = memcmp(line, start, strlen(start)) == 0 && line[47] == '\n';
  return is_right ? CVK_OK : refuse_floats(path, "is damaged");
}

static cvk_status read_open_floats(const char *path, FILE *file, uint64_t count, uint64_t checksum,
                                   float *floats) {
  floats_header header;
  CVK_TRY(read_floats_part(path, file, &header, sizeof header));
  CVK_TRY(check_floats_line(path, header.line));
  if (header.count != count || header.checksum != checksum)
    return refuse_floats(path, "belongs to another model, or is damaged");
  const size_t bytes = (size_t)count * sizeof(float);
  CVK_TRY(read_floats_part(path, file, floats, bytes));
  const bool is_intact = fgetc(file) == EOF && cvk_checksum(floats, bytes) == checksum;
  return is_intact ? CVK_OK : refuse_floats(path, "is damaged");
}

cvk_status cvk_read_floats(const char *path, int64_t count, uint64_t checksum, float *floats) {
  if (!path) return cvk_fail(CVK_INVALID, "the path is NULL");
  if (count < 0 || (uint64_t)count > SIZE_MAX / sizeof(float))
    return cvk_fail(CVK_INVALID, "%.160s: the count of floats is out of range", path);
  if (!floats) return cvk_fail(CVK_NO_MEMORY, "%.160s: no memory to read it", path);
  FILE *file = fopen(path, "rb");
  if (!file) return cvk_fail(CVK_INVALID, "%.160s: %s", path, strerror(errno));
  const cvk_status status = read_open_floats(path, file, (uint64_t)count, checksum, floats);
  (void)fclose(file);
  return status;
}

CVK_END_PLANNING
