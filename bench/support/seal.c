#include "bench/support/seal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/support/text.h"

enum { DIGITS = 8 };

typedef struct {
  char version[4], kind[16], digits[DIGITS + 1];
  off_t digits_at;  // their offset in the file; 0 if there is no seal
} seal_text;

static seal_text find_seal(FILE *stream) {
  seal_text found = {0};
  char *line = NULL;
  size_t room = 0;
  rewind(stream);
  for (off_t start = 0; !found.digits_at && getline(&line, &room, stream) > 0;
       start = ftello(stream)) {
    for (const char *at = line; !found.digits_at && (at = strstr(at, "convkit-seal-")); at++) {
      seal_text s = {0};
      int length = 0;
      if (sscanf(at, "convkit-seal-%3[0-9]:%15[a-z]:%n%8[0-9a-f]", s.version, s.kind, &length,
                 s.digits) != 3 ||
          strlen(s.digits) != DIGITS)
        continue;
      found = s;
      found.digits_at = start + (at - line) + length;
    }
  }
  free(line);
  return found;
}

// CRC-32, as in zlib. It leaves out the seal's own digits, and carriage returns, which git may add.
static label checksum(FILE *stream, off_t digits_at) {
  uint32_t table[256], crc = UINT32_MAX;
  for (uint32_t byte = 0; byte < COUNT_OF(table); byte++) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; bit++)
      table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xEDB88320 : 0);
  }
  rewind(stream);
  off_t at = 0;
  for (int byte = 0; (byte = getc_unlocked(stream)) != EOF; at++)
    if (byte != '\r' && (at < digits_at || at >= digits_at + DIGITS))
      crc = crc >> 8 ^ table[(crc ^ (uint32_t)byte) & 0xFF];
  return label_of("%08" PRIx32, ~crc);
}

seal read_seal(FILE *stream) {
  const seal_text found = find_seal(stream);
  if (!found.digits_at) return (seal){0};
  seal s = {.is_later = !equal(found.version, "1"),
            .is_intact = equal(found.digits, checksum(stream, found.digits_at).text)};
  memcpy(s.kind, found.kind, sizeof s.kind);
  return s;
}

bool fill_seal(const char *path) {
  FILE *stream = fopen(path, "r+b");
  if (!stream) return false;
  const off_t at = find_seal(stream).digits_at;
  const bool filled =
      !at || (pwrite(fileno(stream), checksum(stream, at).text, DIGITS, at) == DIGITS &&
              !ferror(stream) && fsync(fileno(stream)) == 0);
  return fclose(stream) == 0 && filled;
}
