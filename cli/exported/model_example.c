// Runs the model on a stored input, checks it against the stored outputs, and prints its time.
//
//   cc -O2 -fopenmp *.c -lm && ./a.out [FOLDER]
//
// FOLDER has model.weights and example.floats. By default it is the one that this file was in.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "model.h"

// example.floats holds the inputs, and then the outputs that another runtime computed from them.
// BEGIN example
static const char other_runtime[] = "";
static const int64_t stored_count = 0;
static const uint64_t stored_checksum = 0;
static const double tolerance = 0;
// END

enum { MOST_CALLS = 1000, LONGEST_PATH = 4096 };

static void check(cvk_status status) {
  if (status == CVK_OK) return;
  fprintf(stderr, "%s\n", cvk_last_error());
  exit(1);
}

static float *new_floats(int64_t count) {
  float *floats = calloc((size_t)count + 1, sizeof(float));
  if (!floats) fputs("out of memory\n", stderr), exit(1);
  return floats;
}

// Of the part of a path up to its last slash.
static int folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

// The source's folder is as the compiler was told it, so it counts from where that ran: probably
// here, or else where the program lies. The last resort is the program's own folder.
static const char *find(const char *name, char **argv) {
  static char path[LONGEST_PATH];
  const int program = folder_length(argv[0]), source = folder_length(__FILE__);
  const int lengths[][2] = {{0, source}, {program, source}, {program, 0}, {0, source}};
  if (argv[1]) snprintf(path, sizeof path, "%s/%s", argv[1], name);
  for (size_t i = 0; !argv[1] && i < sizeof lengths / sizeof lengths[0]; i++) {
    snprintf(path, sizeof path, "%.*s%.*s%s", lengths[i][0], argv[0], lengths[i][1], __FILE__,
             name);
    FILE *file = fopen(path, "rb");
    if (file && fclose(file) == 0) break;
  }
  return path;
}

// In the L2 norm. A NaN or an infinity is right only where the same is expected.
static double relative_error(const float *got, const float *expected, int64_t count) {
  double errors = 0, squares = 1e-60;
  for (int64_t i = 0; i < count; i++) {
    const double difference = (double)got[i] - expected[i];
    if (got[i] != expected[i] && !(isnan(got[i]) && isnan(expected[i])))
      errors += difference * difference;
    if (isfinite(expected[i])) squares += (double)expected[i] * expected[i];
  }
  return sqrt(errors / squares);
}

static int count_wrong(float *const *outputs, const float *expected) {
  int wrong = 0;
  for (int i = 0; i < MODEL_OUTPUT_COUNT; i++) {
    const double error = relative_error(outputs[i], expected, model_outputs[i].floats);
    const bool is_right = error <= tolerance;
    printf("%s differs from %s by %.1e: %s\n", model_outputs[i].name, other_runtime, error,
           is_right ? "right" : "WRONG");
    wrong += !is_right;
    expected += model_outputs[i].floats;
  }
  return wrong;
}

static double milliseconds(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return 1e3 * (double)now.tv_sec + 1e-3 * (double)now.tv_usec;
}

static int by_value(const void *a, const void *b) {
  const double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

static void print_time(model *m, const float *const *inputs, float *const *outputs) {
  static double times[MOST_CALLS];
  int calls = 0;
  for (const double end = milliseconds() + 500;
       calls < 3 || (calls < MOST_CALLS && milliseconds() < end); calls++) {
    const double began = milliseconds();
    check(model_run(m, inputs, outputs));
    times[calls] = milliseconds() - began;
  }
  qsort(times, (size_t)calls, sizeof times[0], by_value);
  printf("%.3f ms a call, the median of %d.\n", times[calls / 2], calls);
}

int main(int argc, char **argv) {
  if (argc < 1 || argc > 2) return fputs("usage: a.out [FOLDER]\n", stderr), 2;
  model *m = NULL;
  check(model_create(find("model.weights", argv), NULL, &m));
  float *stored = new_floats(stored_count), *outputs[MODEL_OUTPUT_COUNT];
  check(cvk_read_floats(find("example.floats", argv), stored_count, stored_checksum, stored));
  const float *next = stored, *inputs[MODEL_INPUT_COUNT];
  for (int i = 0; i < MODEL_INPUT_COUNT; i++) inputs[i] = next, next += model_inputs[i].floats;
  for (int i = 0; i < MODEL_OUTPUT_COUNT; i++) outputs[i] = new_floats(model_outputs[i].floats);

  check(model_run(m, inputs, outputs));
  if (!*other_runtime) puts("NOT CHECKED: no other runtime could run the model at its export.");
  const int wrong = *other_runtime ? count_wrong(outputs, next) : 0;
  print_time(m, inputs, outputs);

  for (int i = 0; i < MODEL_OUTPUT_COUNT; i++) free(outputs[i]);
  free(stored);
  model_destroy(m);
  return wrong > 0;
}
