// An IDX file is two zero bytes, a byte for the type, a byte for the rank, a big-endian 32-bit size
// for each axis, and then the elements. zlib reads files that are not compressed too.
#include "lessons/train/idx.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "lessons/train/common.h"

enum { UNSIGNED_BYTES = 0x08, CHUNK = 1 << 20 };
static const int64_t MAX_BYTES = INT64_C(1) << 32;  // Fashion-MNIST's images are 47 MB

typedef struct {
  const char *path;
  gzFile stream;
} source;

// Explains why a read came back short.
static bool explain(source file, const char *part) {
  int code = Z_OK;
  gzerror(file.stream, &code);
  if (code == Z_ERRNO) return complain("%s: %s", file.path, strerror(errno));
  if (code == Z_MEM_ERROR) return complain("%s: no memory to decompress it", file.path);
  if (code == Z_DATA_ERROR) return complain("%s: the compressed data is damaged", file.path);
  return complain("%s: truncated: it ends in %s", file.path, part);
}

static bool read_header(source file, int rank, idx_array *array) {
  uint8_t b[4];
  if (gzread(file.stream, b, 4) != 4) return explain(file, "its header");
  if (b[0] != 0 || b[1] != 0 || b[2] != UNSIGNED_BYTES || b[3] != rank) {
    return complain(
        "%s: not an IDX file of %s: it starts with %02x %02x %02x %02x, not 00 00 08 %02x",
        file.path, rank == 1 ? "labels" : "images", b[0], b[1], b[2], b[3], rank);
  }
  for (int i = 0; i < rank; i++) {
    if (gzread(file.stream, b, 4) != 4) return explain(file, "its header");
    array->sizes[i] = (int64_t)b[0] << 24 | b[1] << 16 | b[2] << 8 | b[3];
  }
  return true;
}

// The buffer grows as data arrives, so a header that lies about the size costs no memory.
static bool read_elements(source file, int64_t total, idx_array *array) {
  for (int64_t done = 0, capacity = 0; done < total;) {
    if (done == capacity) {
      capacity = 2 * capacity + CHUNK < total ? 2 * capacity + CHUNK : total;
      uint8_t *larger = realloc(array->bytes, (size_t)capacity);
      if (!larger) return complain("%s: no memory for %" PRId64 " bytes", file.path, total);
      array->bytes = larger;
    }
    const int wanted = capacity - done < CHUNK ? (int)(capacity - done) : CHUNK;
    const int got = gzread(file.stream, array->bytes + done, (unsigned)wanted);
    done += got > 0 ? got : 0;
    if (got != wanted) {
      char part[96];
      (void)snprintf(part, sizeof part, "its data, after %" PRId64 " of %" PRId64 " bytes", done,
                     total);
      return explain(file, part);
    }
  }
  return true;
}

// Reading on to the end also makes zlib verify its checksum.
static bool read_end(source file) {
  if (gzgetc(file.stream) >= 0) {
    return complain("%s: holds more data than its header declares", file.path);
  }
  int code = Z_OK;
  gzerror(file.stream, &code);
  return code == Z_OK || explain(file, "its gzip trailer");
}

static bool read_array(source file, int rank, idx_array *array) {
  if (!read_header(file, rank, array)) return false;
  int64_t total = 1;
  for (int i = 0; i < rank; i++) {
    if (array->sizes[i] == 0) return complain("%s: holds no data", file.path);
    if (array->sizes[i] > MAX_BYTES / total) {
      return complain("%s: its header declares more than the limit of 4 GiB", file.path);
    }
    total *= array->sizes[i];
  }
  return read_elements(file, total, array) && read_end(file);
}

bool idx_read(const char *path, int rank, idx_array *array) {
  *array = (idx_array){0};
  const source file = {path, gzopen(path, "rb")};
  if (!file.stream) return complain("%s: %s", path, strerror(errno));
  const bool read = read_array(file, rank, array);
  gzclose(file.stream);
  return read;
}
