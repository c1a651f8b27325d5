// A scene is an input for a 3x3 layer that keeps its size, with the exact value of every output. It
// is ordinary random data, or that with a few odd pixels. An output whose window has none of those
// is a bystander: its exact value is the same in both.
#pragma once

#include "bench/check/reference.h"

// Each channel of an odd pixel becomes x * factor + offset.
typedef struct {
  bool (*is_at)(int64_t row, int64_t column);
  float factor, offset;
} oddity;

typedef struct {
  problem problem;   // with tensors of its own
  oddity odd;        // all zeros in an ordinary scene
  exact_sum *exact;  // for each element of y
  int64_t side, channels;
} scene;

// A scene must be closed even if it fails to open, and one that is all zeros may be.
bool open_ordinary_scene(scene *s, const problem *p);
bool open_odd_scene(scene *s, const scene *ordinary, oddity odd);
void close_scene(scene *s);

// Pixels are numbered row by row.
bool is_odd(const scene *s, int64_t pixel);
bool is_bystander(const scene *s, int64_t pixel);

// The relative L2 error of some pixels of the scene's y, as it is now; infinite if one is NaN.
double error_of(const scene *s, int64_t first_pixel, int64_t pixels);

// Whether every pixel of y is as near as the library promises under this limit, and is NaN just
// where it should be. If not, the failure says how.
bool keeps_promise(const scene *s, double limit);
