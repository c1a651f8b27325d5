// Error against speed on one 3x3 layer, and the data that defeats the fast methods.
//
// The trial in the group "methods" has each method on ordinary data, and the guarded one on
// each odd scene, under that scene's name. That of the group "thin" has it with and without its
// guard, on a layer of fewer channels. The tables are:
//
//   ordinary     each method's error on ordinary data
//   scenes       what each scene does to its bystanders, by method; see add_harm()
//   brightness   the same, for one pixel that is ever brighter
//   units        the error of each arithmetic, when one channel is in ever smaller units
#include <stdlib.h>
#include <string.h>

#include "bench/readers/typed.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/random.h"
#include "lessons/experiments/precision_methods.h"

enum { TILE = 6, PICTURE = 3 * TILE };  // pixels along a side: of GUARDED's tile, and of a picture
static const double SPOILT = 1e-3;

// A method that may be lacking has the name of its part of the lesson.
static const struct {
  const char *name, *part;
} METHODS[] = {{DIRECT, NULL},
               {"winograd-f2", NULL},
               {"winograd-f4", NULL},
               {GUARDED, NULL},
               {UNGUARDED, NULL},
               {PAIRED, "Pairing"},
               {INTEGERS, "int16"},
               {"winograd-f2:int16", "int16"},
               {"winograd-f4:int16", "int16"},
               {HALVES, "bf16"}};

static bool within_a_tile(int64_t row, int64_t column) { return row == 8 && column == 7; }
static bool at_a_corner(int64_t row, int64_t column) { return row == 11 && column == 6; }
static bool in_a_patch(int64_t row, int64_t column) {
  return row >= 4 && row < 8 && column >= 9 && column < 14;
}
static bool here_and_there(int64_t row, int64_t column) {
  return random_bits((uint64_t)row, (uint64_t)column) % 50 == 0;
}

static const struct {
  const char *name;
  oddity odd;
} SCENES[] = {{"one bright pixel", {within_a_tile, .factor = 1e6F}},
              {"a patch of no-data", {in_a_patch, .offset = -9999}},
              {"one NaN", {at_a_corner, .offset = NAN}},
              {"scattered NaNs", {here_and_there, .offset = NAN}}};

static bool convolve(const char *name, const scene *s) {
  method m;
  const bool ran = open_method(&m, name, s) && convolve_once(&m);
  close_method(&m);
  return ran && (!interruption() || FAIL("interrupted"));
}

// The top left corner of y, a string for each row. A pixel is x where the input is odd, r where it
// reads one that is, and otherwise the number of its digits that are right.
static void add_picture(cJSON *harm, const scene *s) {
  cJSON *rows = cJSON_AddArrayToObject(harm, "picture");
  for (int64_t i = 0; i < PICTURE; i++) {
    char row[PICTURE + 1] = {0};
    for (int64_t j = 0, pixel = i * s->side; j < PICTURE; j++, pixel++) {
      const int digits = (int)fmax(0, fmin(9, -log10(error_of(s, pixel, 1))));
      row[j] = (char)(is_odd(s, pixel) ? 'x' : is_bystander(s, pixel) ? '0' + digits : 'r');
    }
    cJSON_AddItemToArray(rows, cJSON_CreateString(row));
  }
}

// Runs a method, and saves under its name the worst error of a bystander, which is left out if it
// is not finite, and the number that are spoilt.
static bool add_harm(cJSON *row, const char *name, const scene *s, bool pictured) {
  if (!convolve(name, s)) return false;
  double worst = 0, spoilt = 0;
  for (int64_t pixel = 0; pixel < s->side * s->side; pixel++) {
    const double error = is_bystander(s, pixel) ? error_of(s, pixel, 1) : 0;
    worst = fmax(worst, error), spoilt += error > SPOILT;
  }
  cJSON *harm = cJSON_AddObjectToObject(row, name);
  put_number(harm, "worst", worst);
  put_number(harm, "spoilt", spoilt);
  if (pictured) add_picture(harm, s);
  return true;
}

// The guard has redone a pixel if it is NaN, or has other bits than it has without the guard.
static bool add_harms(cJSON *row, const scene *s, bool pictured) {
  if (!add_harm(row, DIRECT, s, pictured) || !add_harm(row, UNGUARDED, s, pictured)) return false;
  const int64_t pixels = s->side * s->side;
  const float *y = s->problem.tensors[Y];
  float *unguarded = allocate((size_t)(pixels * s->channels), sizeof *y);
  memcpy(unguarded, y, (size_t)(pixels * s->channels) * sizeof *y);
  const bool ran = add_harm(row, GUARDED, s, pictured);
  double redone = 0, odd = 0;
  for (int64_t pixel = 0; pixel < pixels; pixel++) {
    bool differs = false;
    for (int64_t i = pixel * s->channels; i < (pixel + 1) * s->channels; i++)
      differs |= y[i] != unguarded[i];
    redone += differs, odd += is_odd(s, pixel);
  }
  free(unguarded);
  put_number(row, "odd", odd);
  put_number(row, "redone", redone);
  put_number(row, "factor", s->odd.factor);
  return ran;
}

static bool add_error(cJSON *row, const char *name, const scene *s) {
  if (!convolve(name, s)) return false;
  put_number(row, name, error_of(s, 0, s->side * s->side));
  return true;
}

typedef struct {
  description layer;
  scene ordinary, odd[COUNT_OF(SCENES)];
  method methods[COUNT_OF(METHODS) + COUNT_OF(SCENES)];
  job jobs[COUNT_OF(METHODS) + COUNT_OF(SCENES)];
  size_t count;
  cJSON *errors;  // the row of the table "ordinary"
} race;

static bool has_method(const race *r, const char *name) {
  return cJSON_HasObjectItem(r->errors, name);
}

static bool add_scene(lab *l, const race *r, const char *name, const scene *s) {
  cJSON *row = add_row(l, "scenes");
  put_string(row, "name", name);
  return add_harms(row, s, s->odd.is_at && s->odd.is_at != here_and_there) &&
         (!has_method(r, INTEGERS) || add_harm(row, INTEGERS, s, false));
}

static bool enter(race *r, const char *entry, const char *name, const scene *s) {
  method *m = &r->methods[r->count];
  if (!open_method(m, name, s)) return false;
  r->jobs[r->count++] = method_job(entry, m);
  return true;
}

static bool open_race(race *r, const lab *l, int channels) {
  const int side = l->quick ? 24 : 48;  // which every tile divides, so that none hangs over
  r->layer = description_of("in=%d,out=%d,size=%d,kernel=3,pad=1", channels, channels, side);
  layer shape = {0};
  return read_typed_conv(r->layer.text, &shape) &&
         open_ordinary_scene(&r->ordinary, &(problem){PASS_FORWARD, l->threads,
                                                      cvk_isa_label(l->isa), .conv = shape.conv});
}

static void close_race(race *r) {
  for (size_t i = 0; i < r->count; i++) close_method(&r->methods[i]);
  for (size_t i = 0; i < COUNT_OF(r->odd); i++) close_scene(&r->odd[i]);
  close_scene(&r->ordinary);
}

static bool run_race(lab *l, const race *r, const char *group) {
  cJSON *record = run_jobs(l, &(trial){group, r->layer.text, .rounds = 24}, r->jobs, r->count);
  if (!record) return false;
  put_number(record, "channels", (double)r->ordinary.channels);
  put_number(record, "size", (double)r->ordinary.side);
  cJSON_AddBoolToObject(record, "library_pairs",
                        has_arithmetic(arithmetics_under(1, l->isa), CVK_PAIRED));
  return true;
}

static bool time_methods(lab *l, race *r) {
  r->errors = add_row(l, "ordinary");
  for (size_t i = 0; i < COUNT_OF(METHODS); i++) {
    const char *name = METHODS[i].name;
    if (enter(r, name, name, &r->ordinary)) {
      if (!add_error(r->errors, name, &r->ordinary)) return false;
    } else {
      if (!METHODS[i].part) return false;
      skip_part(l, METHODS[i].part, last_failure());
    }
  }
  if (!add_scene(l, r, "ordinary data", &r->ordinary)) return false;
  for (size_t i = 0; i < COUNT_OF(SCENES); i++)
    if (!open_odd_scene(&r->odd[i], &r->ordinary, SCENES[i].odd) ||
        !add_scene(l, r, SCENES[i].name, &r->odd[i]) ||
        !enter(r, SCENES[i].name, GUARDED, &r->odd[i]))
      return false;
  return run_race(l, r, "methods");
}

static bool time_the_guard(lab *l, race *r) {
  return enter(r, GUARDED, GUARDED, &r->ordinary) && enter(r, UNGUARDED, UNGUARDED, &r->ordinary) &&
         run_race(l, r, "thin");
}

static bool brighten_a_pixel(lab *l, const scene *ordinary) {
  bool ran = true;
  for (int power = 0; ran && power <= 8; power++) {
    scene s;
    ran = open_odd_scene(&s, ordinary, (oddity){within_a_tile, .factor = powf(10, (float)power)}) &&
          add_harms(add_row(l, "brightness"), &s, false);
    close_scene(&s);
  }
  return ran;
}

// Multiplies channel 0 of x by a power of two, and divides its weights by the same. That changes no
// product, and so no exact value.
static void change_units(const problem *p, float factor) {
  for (int64_t i = 0; i < (int64_t)tensor_elements(p, X); i += p->conv.in_channels)
    p->tensors[X][i] *= factor;
  for (int64_t i = 0; i < (int64_t)tensor_elements(p, W); i += p->conv.in_channels)
    p->tensors[W][i] /= factor;
}

static bool vary_the_units(lab *l, const race *r) {
  enum { STEP = 8, MOST = 32768 };
  static const char *const names[] = {DIRECT, PAIRED, INTEGERS, HALVES};
  for (int factor = 1; factor <= MOST; factor *= STEP, change_units(&r->ordinary.problem, STEP)) {
    cJSON *row = add_row(l, "units");
    put_number(row, "factor", factor);
    for (size_t i = 0; i < COUNT_OF(names); i++)
      if (has_method(r, names[i]) && !add_error(row, names[i], &r->ordinary)) return false;
  }
  return true;
}

bool precision_lesson(lab *l) {
  race wide = {0}, thin = {0};
  const bool ran = open_race(&wide, l, l->quick ? 32 : 128) && time_methods(l, &wide) &&
                   brighten_a_pixel(l, &wide.ordinary) && vary_the_units(l, &wide) &&
                   open_race(&thin, l, l->quick ? 16 : 32) && time_the_guard(l, &thin);
  close_race(&wide);
  close_race(&thin);
  return ran;
}
