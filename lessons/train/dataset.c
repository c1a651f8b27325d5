#include "lessons/train/dataset.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lessons/train/common.h"
#include "lessons/train/idx.h"

enum {
  MIN_SIDE = 4,  // the network halves the image twice
  MAX_SIDE = 256,
  MAX_PATH = 4096
};

static const char *const HINT =
    "install Debian's dataset-fashion-mnist, or name a folder with its four files by --data";

// Finds FOLDER/PREFIX-KIND, with or without .gz.
static bool locate(const char *folder, const char *prefix, const char *kind, char path[MAX_PATH]) {
  const char *const endings[] = {"", ".gz"};
  for (int i = 0; i < 2; i++) {
    if (snprintf(path, MAX_PATH, "%s/%s-%s%s", folder, prefix, kind, endings[i]) >= MAX_PATH) {
      return complain("--data: the path is too long");
    }
    if (access(path, F_OK) == 0 || errno != ENOENT) return true;  // reading will explain the rest
  }
  return complain("%s: has no %s-%s, plain or .gz; %s", folder, prefix, kind, HINT);
}

static bool read_images(const char *path, dataset *data, split *part) {
  idx_array images;
  const bool read = idx_read(path, 3, &images);
  *part = (split){.count = images.sizes[0], .pixels = images.bytes};
  if (!read) return false;
  const int64_t height = images.sizes[1];
  const int64_t width = images.sizes[2];
  if (height < MIN_SIDE || width < MIN_SIDE || height > MAX_SIDE || width > MAX_SIDE) {
    return complain("%s: the images are %" PRId64 "x%" PRId64 "; each side must be from %d to %d",
                    path, height, width, MIN_SIDE, MAX_SIDE);
  }
  if (part == &data->test && (height != data->height || width != data->width)) {
    return complain("%s: the images are %" PRId64 "x%" PRId64
                    ", but the training images are %" PRId64 "x%" PRId64,
                    path, height, width, data->height, data->width);
  }
  if (part == &data->train && part->count < 2) {
    return complain("%s: holds one image, and batch norm needs two to train", path);
  }
  data->height = height;
  data->width = width;
  return true;
}

static bool read_labels(const char *path, split *part) {
  idx_array labels;
  const bool read = idx_read(path, 1, &labels);
  part->labels = labels.bytes;
  if (!read) return false;
  if (labels.sizes[0] != part->count) {
    return complain("%s: holds %" PRId64 " labels for %" PRId64 " images", path, labels.sizes[0],
                    part->count);
  }
  for (int64_t i = 0; i < part->count; i++) {
    if (part->labels[i] >= CLASSES) {
      return complain("%s: label %" PRId64 " is %d, but the classes are 0 to %d", path, i,
                      part->labels[i], CLASSES - 1);
    }
  }
  return true;
}

static bool read_split(const char *folder, const char *prefix, dataset *data, split *part) {
  char path[MAX_PATH];
  return locate(folder, prefix, "images-idx3-ubyte", path) && read_images(path, data, part) &&
         locate(folder, prefix, "labels-idx1-ubyte", path) && read_labels(path, part);
}

static void standardise(dataset *data) {
  const int64_t count = data->train.count * data->height * data->width;
  int64_t sum = 0;
  int64_t squares = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t level = data->train.pixels[i];
    sum += level;
    squares += level * level;
  }
  const double mean = (double)sum / (double)count;
  const double deviation = sqrt(fmax((double)squares / (double)count - mean * mean, 1));
  for (int level = 0; level < 256; level++)
    data->levels[level] = (float)((level - mean) / deviation);
}

bool dataset_read(const char *folder, dataset *data) {
  *data = (dataset){0};
  struct stat about;
  if (stat(folder, &about) != 0) return complain("%s: %s; %s", folder, strerror(errno), HINT);
  if (!S_ISDIR(about.st_mode)) return complain("%s: not a folder; %s", folder, HINT);
  if (!read_split(folder, "train", data, &data->train)) return false;
  if (!read_split(folder, "t10k", data, &data->test)) return false;
  standardise(data);
  return true;
}

void dataset_free(dataset *data) {
  free(data->train.pixels);
  free(data->train.labels);
  free(data->test.pixels);
  free(data->test.labels);
}

void dataset_decode(const dataset *data, const split *part, int64_t index, float *image) {
  const int64_t size = data->height * data->width;
  const uint8_t *pixels = part->pixels + index * size;
  for (int64_t i = 0; i < size; i++) image[i] = data->levels[pixels[i]];
}
