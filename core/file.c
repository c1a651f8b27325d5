// Reading a whole file.
#include "core/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "core/memory.h"

CVK_BEGIN_PLANNING

// A pipe has no size, so the room grows until the file ends within it.
static cvk_status read_to_end(const cvk_host *host, const char *path, FILE *file, size_t most_bytes,
                              char **text) {
  for (size_t room = 1 << 14, length = 0; length <= most_bytes; room *= 4) {
    if (room > most_bytes) room = most_bytes + 1;
    char *larger = cvk_allocate(host, room + 1);
    if (!larger) return cvk_fail(CVK_NO_MEMORY, "%.160s: no memory to read it", path);
    if (length > 0) memcpy(larger, *text, length);
    cvk_free(host, *text);
    *text = larger;
    length += fread(larger + length, 1, room - length, file);
    larger[length] = '\0';
    if (ferror(file)) return cvk_fail(CVK_INVALID, "%.160s: %s", path, strerror(errno));
    if (length < room) return CVK_OK;
  }
  return cvk_fail(CVK_INVALID, "%.160s: is larger than the limit of %zu bytes", path, most_bytes);
}

cvk_status cvk_read_file(const cvk_host *host, const char *path, size_t most_bytes, char **text) {
  FILE *file = fopen(path, "rb");
  if (!file) return cvk_fail(CVK_INVALID, "%.160s: %s", path, strerror(errno));
  char *read = NULL;
  const cvk_status status = read_to_end(host, path, file, most_bytes, &read);
  (void)fclose(file);
  if (status == CVK_OK)
    *text = read;
  else
    cvk_free(host, read);
  return status;
}

CVK_END_PLANNING
