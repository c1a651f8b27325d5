// Runs the tests of tests/kernels/checker.h: their choices, their buffers and their calls.
#include "tests/kernels/checker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "tests/support/harness.h"

enum { MOST_CHOICES = 48, MOST_BUFFERS = 8, MOST_FLOATS = 1 << 16, VALUE_COUNT = 1 << 12 };

typedef enum { PLAIN, KERNEL_AT_END, KERNEL_AT_START } run_kind;

typedef struct {
  const char *name;
  int64_t value;
} choice;

typedef struct {
  const char *name;
  float *data;
  int64_t floats;
} buffer;

// One run of a test's body.
static struct run {
  run_kind kind;
  rng random;
  choice choices[MOST_CHOICES];
  buffer buffers[MOST_BUFFERS];
  int choice_count, each_count, buffer_count;
  double absolute_error, relative_error, flops;
  bool is_timed, lacks_kernel;
  int64_t calls;  // in the batch that is under way
  int batches;    // that were long enough to time
  double began, least_seconds;
} run;

// What the runs of one case share.
static struct current {
  const kernel_test *test;
  cvk_isa isa;
  int64_t index;
  const char *timed;  // or NULL
  struct {
    int64_t steps, most_steps;
  } odometer[MOST_CHOICES];  // a wheel for each each()
} current;

// Guarded pages cost system calls, so all cases use the same: one set for the plain C, and one for
// the kernel.
static tensor pages[2][MOST_BUFFERS], marks;
static float values[2 * VALUE_COUNT];

static void prepare(void) {
  if (marks.data) return;
  marks = tensor_create(dense(1, MOST_FLOATS), AGAINST_START);
  for (int i = 0; i < 2 * MOST_BUFFERS; i++)
    pages[i % 2][i / 2] = tensor_create(dense(1, MOST_FLOATS), AGAINST_START);
  rng r = case_stream("values", 0);
  for (int i = 0; i < 2 * VALUE_COUNT; i++)
    values[i] = (float)(random_between(&r, 1, LARGEST_VALUE) * (one_in(&r, 2) ? 1 : -1));
}

// Where the timed case gives `name` a value, or NULL.
static const char *timed_value(const char *name) {
  const size_t length = strlen(name);
  for (const char *at = strstr(current.timed, name); at; at = strstr(at + 1, name))
    if ((at == current.timed || at[-1] == ' ') && at[length] == '=') return at + length + 1;
  return NULL;
}

static int64_t choose(const char *name, int64_t value, int64_t least, int64_t limit) {
  if (current.timed)
    value = timed_value(name) ? cvk_min(strtoll(timed_value(name), NULL, 10), limit) : least;
  assert_true(run.choice_count < MOST_CHOICES);
  run.choices[run.choice_count++] = (choice){name, value};
  return value;
}

static int64_t read_odometer(int64_t count) {
  current.odometer[run.each_count].most_steps = count - 1;
  return current.odometer[run.each_count++].steps;
}

int64_t each(const char *name, int64_t least, int64_t most) {
  return choose(name, least + read_odometer(most - least + 1), least, most);
}

int64_t each_of(const char *name, const int64_t *list, int64_t count) {
  return choose(name, list[read_odometer(count)], list[0], INT64_MAX);
}

int64_t each_remainder(const char *name, int64_t unit) {
  const int64_t whole = random_between(&run.random, 0, 2);
  return choose(name, whole * unit + 1 + read_odometer(unit), 1, INT64_MAX);
}

int64_t any(const char *name, int64_t least, int64_t most) {
  return choose(name, random_between(&run.random, least, most), least, INT64_MAX);
}

int64_t any_size(const char *name, int64_t most) {
  return choose(name, any_scale(&run.random, most), 1, INT64_MAX);
}

// Moves on to the next combination, if there is one. A range may depend on earlier choices.
static bool turn_odometer(void) {
  for (int i = run.each_count - 1; i >= 0; i--) {
    if (current.odometer[i].steps++ < current.odometer[i].most_steps) return true;
    current.odometer[i].steps = 0;
  }
  return false;
}

float *blank(const char *name, int64_t floats) {
  assert_true(run.buffer_count < MOST_BUFFERS && floats >= 0 && floats <= MOST_FLOATS);
  const tensor *t = &pages[run.kind != PLAIN][run.buffer_count];
  float *data = run.kind == KERNEL_AT_END ? (float *)(t->pages + t->bytes) - floats : t->data;
  run.buffers[run.buffer_count++] = (buffer){name, data, floats};
  return memcpy(data, marks.data, (size_t)floats * sizeof(float));
}

void fill(float *data, extent shape) {
  assert_true(shape.columns <= VALUE_COUNT);
  for (int64_t i = 0; i < shape.rows && shape.columns > 0; i++)
    memcpy(data + i * shape.stride, values + random_bits(&run.random) % VALUE_COUNT,
           (size_t)shape.columns * sizeof(float));
}

float *filled(const char *name, extent shape) {
  float *data = blank(name, floats_in(shape));
  fill(data, shape);
  return data;
}

static const uint32_t IGNORED = 0x7fc0dead;  // a NaN that no arithmetic makes

void ignore(float *data, int64_t floats) {
  for (int64_t i = 0; i < floats && run.kind == PLAIN; i++)
    memcpy(data + i, &IGNORED, sizeof *data);
}

void allow_error(double absolute, double relative) {
  run.absolute_error = absolute, run.relative_error = relative;
}

void lack_kernel(void) { run.lacks_kernel = true; }

void count_flops(int64_t flops) { run.flops = (double)flops; }

bool is_plain_run(void) { return run.kind == PLAIN; }

// A check makes one call. A timing doubles its batch until the clock's own time cannot matter, and
// keeps the best of several, since all that disturbs a batch makes it slower.
int64_t calls_to_make(void) {
  enum { BATCHES = 9 };
  const double least_batch_seconds = 1e-3;
  if (!run.is_timed) return run.calls++ == 0;
  const double seconds = cvk_seconds() - run.began;
  if (run.calls == 0 || (run.batches == 0 && seconds < least_batch_seconds)) {
    run.calls = cvk_max(1, 2 * run.calls);
  } else {
    run.least_seconds = fmin(run.least_seconds, seconds / (double)run.calls);
    if (++run.batches == BATCHES) return 0;
  }
  run.began = cvk_seconds();
  return run.calls;
}

static void run_body(run_kind kind, bool is_timed) {
  run = (struct run){.kind = kind,
                     .random = case_stream(current.test->name, current.index),
                     .is_timed = is_timed,
                     .least_seconds = HUGE_VAL};
  current.test->body(current.isa, cvk_isa_lanes(current.isa));
  if (run.calls == 0 && !run.lacks_kernel) fail_because("%s makes no CALL", current.test->name);
}

static uint32_t bits_of(const float *x) {
  uint32_t bits;
  memcpy(&bits, x, sizeof bits);
  return bits;
}

static bool is_blank(const float *x) { return bits_of(x) == bits_of(marks.data); }

// Arithmetic on a mark keeps its payload, and such a NaN agrees with nothing.
static bool is_ordinary_nan(const float *x) { return (bits_of(x) & INT32_MAX) == 0x7fc00000; }

static bool agrees(const float *got, const float *wanted) {
  if (is_blank(wanted)) return is_blank(got);
  if (is_ordinary_nan(wanted)) return is_ordinary_nan(got);
  return bits_of(wanted) == IGNORED ||
         fabsf(*got - *wanted) <= run.absolute_error + run.relative_error * fabsf(*wanted);
}

static void compare_buffers(void) {
  for (int i = 0; i < run.buffer_count; i++) {
    const buffer b = run.buffers[i];
    const float *got = b.data, *wanted = pages[0][i].data;
    for (int64_t j = 0; j < b.floats; j++)
      if (got[j] != wanted[j] && !agrees(got + j, wanted + j))
        fail_because("%s[%" PRId64 "], of %" PRId64 ", is %.9g%s, but the plain C leaves %.9g%s",
                     b.name, j, b.floats, got[j], is_blank(got + j) ? " (blank)" : "", wanted[j],
                     is_blank(wanted + j) ? " (blank)" : "");
  }
}

static void list_choices(bool only_timed, char *text, size_t size) {
  size_t length = 0;
  for (const choice *c = run.choices; c < run.choices + run.choice_count && length < size; c++)
    if (!only_timed || timed_value(c->name))
      length += (size_t)snprintf(text + length, size - length, "%s%s=%" PRId64, length ? " " : "",
                                 c->name, c->value);
}

// Follows the plain run.
static void check_case(void) {
  char choices[1024] = "", isa[64];
  list_choices(false, choices, sizeof choices);
  snprintf(isa, sizeof isa, "CONVKIT_TEST_ISA=%s", cvk_isa_label(current.isa));
  set_context("%s on %s: %s\n%s", current.test->name, cvk_isa_label(current.isa), choices,
              current.timed ? "" : how_to_repeat(current.test->name, current.index, isa));
  for (run_kind kind = KERNEL_AT_END; kind <= KERNEL_AT_START; kind++) {
    run_body(kind, false);
    compare_buffers();
  }
  clear_context();
}

void check_kernel(const kernel_test *test, cvk_isa isa) {
  prepare();
  current = (struct current){.test = test, .isa = isa};
  const int64_t only = setting_number("CASE", -1);
  do {
    run_body(PLAIN, false);
    if (only < 0 || only == current.index) check_case();
    current.index++;
  } while (turn_odometer());
}

kernel_timing time_kernel(const kernel_test *test, cvk_isa isa, const char *timed) {
  prepare();
  current = (struct current){.test = test, .isa = isa, .timed = timed};
  run_body(PLAIN, false);
  kernel_timing timing = {.flops = run.flops};
  if (run.lacks_kernel) return timing;
  list_choices(true, timing.choices, sizeof timing.choices);
  for (const buffer *b = run.buffers; b < run.buffers + run.buffer_count; b++)
    for (int64_t i = 0; i < b->floats; i++)
      timing.bytes += is_blank(b->data + i) ? 0 : sizeof(float);
  check_case();
  run_body(PLAIN, true);
  timing.plain_seconds = run.least_seconds;
  run_body(KERNEL_AT_START, true);
  timing.seconds = run.least_seconds;
  return timing;
}
