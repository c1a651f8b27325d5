// The microkernel under a lens: the library's, beside tiles of other shapes and the parts of its
// work. All run on one thread from L1, and all do the same number of products.
//
// Its one trial, in the group "loops", also times a chain of as many integer additions, which gives
// the length of a cycle. The table "loops" has each other entry's tile, and where they can be had,
// its assembly and llvm-mca's cycles for an iteration of that. The table "model" names llvm-mca's
// model, and has its whole report on the library's loop.
#include <stdlib.h>

#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/random.h"
#include "lessons/experiments/altered.h"
#include "lessons/experiments/hot_loop.h"
#include "lessons/experiments/microkernel_loops.h"
#include "lessons/experiments/port_model.h"

// Of whole vectors, in a call. The sums of every tile here divide 96.
enum { PRODUCTS = 8 * 96 * MOST_DEPTH, MOST_REPEATS = PRODUCTS / MOST_DEPTH, MOST_LOOPS = 20 };
enum { PITCH = MOST_DEPTH + CVK_LINE_FLOATS };  // of a packed row, with its header

typedef struct {
  _Alignas(CVK_LINE_BYTES) float a[MOST_TILE_ROWS * MOST_DEPTH], b[MOST_DEPTH * MOST_COLUMNS];
  float c[MOST_TILE_ROWS * MOST_COLUMNS], start[MOST_TILE_ROWS * MOST_COLUMNS];
  float packed_a[(CVK_MOST_ROWS + 1) * PITCH], packed_b[PITCH * MOST_COLUMNS];
  label name;
  own_loop own;  // without a function, if it is the library's microkernel
  cvk_microkernel kernel;
  int64_t columns;
  operands operands;
  cvk_segment segments[MOST_REPEATS];
} timed_loop;

static float a_at(const timed_loop *t, int64_t i, int64_t k) { return t->a[i * MOST_DEPTH + k]; }
static float b_at(const timed_loop *t, int64_t k, int64_t j) { return t->b[k * t->columns + j]; }

// Small whole numbers, so that every sum is exact.
static void fill(float *values, size_t count, uint64_t stream) {
  static const float choices[] = {-3, -2, -1, 1, 2, 3};
  for (size_t i = 0; i < count; i++) values[i] = choices[random_bits(stream, i) % 6];
}

static void set_up(timed_loop *t, label name, own_loop own, int lanes) {
  *t = (timed_loop){.name = name, .own = own, .columns = (int64_t)own.vectors * lanes};
  const int64_t depth = own.vectors > 2 ? MOST_DEPTH / 2 : MOST_DEPTH;
  const int64_t repeats = PRODUCTS / (depth * own.rows * own.vectors);
  t->operands = (operands){depth, repeats, t->a, t->b, t->start, t->c};
  fill(t->a, COUNT_OF(t->a), 0);
  fill(t->b, COUNT_OF(t->b), 1);
  for (int64_t i = 0; i < repeats; i++) t->segments[i] = (cvk_segment){.length = depth};
  for (int64_t i = 0; i < own.rows * t->columns; i++)  // the corrections of paired products
    for (int64_t k = 0, row = i / t->columns, column = i % t->columns; k < depth; k += 3)
      t->start[i] -= (float)repeats * (a_at(t, row, k) * a_at(t, row, k + 1) +
                                       b_at(t, k, column) * b_at(t, k + 1, column));
}

static void set_up_library(timed_loop *t, const char *name, cvk_microkernel kernel) {
  const own_loop shape = {kernel.format ? PAIRED_TILE : TILE, kernel.mr, kernel.nr / kernel.lanes,
                          NULL};
  set_up(t, label_of("%s", name), shape, kernel.lanes);
  t->kernel = kernel;
  if (!kernel.format) return;
  const float *rows[CVK_MOST_ROWS];
  for (int64_t r = 0; r < kernel.mr; r++) rows[r] = t->a + r * MOST_DEPTH;
  kernel.format->pack_rows(&(cvk_a_rows){rows, kernel.mr, t->segments, 1}, t->packed_a, PITCH);
  kernel.format->pack_columns(&(cvk_columns){t->b, kernel.nr, t->operands.depth, kernel.nr, false},
                              t->packed_b, kernel.nr);
}

// The usual microkernel takes the repeats as segments of one sum. One with a format takes only one
// segment, so it is called for each, and C is that of the last.
static void run_library(timed_loop *t) {
  const bool is_packed = t->kernel.format;
  cvk_microtile tile = {.rows = t->kernel.mr,
                        .columns = t->columns,
                        .b = is_packed ? t->packed_b : t->b,
                        .a_step = 1,
                        .b_step = t->columns,
                        .segments = t->segments,
                        .segment_count = is_packed ? 1 : t->operands.repeats,
                        .epilogue = &(cvk_epilogue){0},
                        .prefetch = &(cvk_prefetch){.cursor.at = (uintptr_t)t->c}};
  for (int64_t r = 0; r < tile.rows; r++) {
    tile.a[r] = is_packed ? t->packed_a + r * PITCH : t->a + r * MOST_DEPTH;
    tile.c.out[r] = t->c + r * t->columns;
  }
  for (int64_t done = 0; done < t->operands.repeats; done += tile.segment_count)
    t->kernel.multiply(&tile);
}

static bool run_loop(void *state) {
  timed_loop *t = state;
  if (t->own.run)
    t->own.run(&t->operands);
  else
    run_library(t);
  return true;
}

static double expected_at(const timed_loop *t, int64_t i, int64_t j) {
  const int64_t depth = t->operands.depth, repeats = t->kernel.format ? 1 : t->operands.repeats;
  const double a = a_at(t, 0, 0), b = b_at(t, 0, j), steps = (double)(depth * repeats);
  if (t->own.kind == FMAS_ALONE) return steps * a * b;
  if (t->own.kind == PAIRS_ALONE) return steps / 3 * (a * b + (a + b) * (a + b));
  if (t->own.kind == LOADS_ALONE) return a_at(t, i, depth - 1) * b_at(t, depth - 1, j);
  double sum = 0;
  for (int64_t k = 0; k < depth; k++) sum += a_at(t, i, k) * b_at(t, k, j);
  return (double)repeats * sum;
}

static bool check_loop(void *state) {
  const timed_loop *t = state;
  float expected[COUNT_OF(t->c)];
  const int64_t count = t->own.rows * t->columns;
  for (int64_t i = 0; i < count; i++)
    expected[i] = (float)expected_at(t, i / t->columns, i % t->columns);
  return agrees(t->c, expected, (size_t)count, 0);
}

static bool run_clock(void *sum) {
  *(int64_t *)sum = add_in_turn(PRODUCTS, 3);
  return true;
}

static bool check_clock(void *sum) {
  return *(const int64_t *)sum == (int64_t)3 * PRODUCTS || FAIL("its sum is wrong");
}

static label name_of(const own_loop *own) {
  static const char *const names[] = {[PAIRED_TILE] = "own paired",
                                      [FMAS_ALONE] = "FMAs",
                                      [PAIRS_ALONE] = "pairs",
                                      [LOADS_ALONE] = "loads"};
  return own->kind == TILE ? label_of("%dx%d", own->rows, own->vectors)
                           : label_of("%s", names[own->kind]);
}

// Returns their number. The library's usual microkernel is the first.
static size_t set_up_all(const lab *l, timed_loop *loops) {
  const cvk_target target = {l->isa, cvk_isa_lanes(l->isa), .threads = 1};
  size_t count = 0;
  cvk_microkernel kernel =
      cvk_choose_microkernel(&target, (cvk_product_kind){1024, 1024, CVK_FP32});
  set_up_library(&loops[count++], "library", kernel);
  if (offer_paired_anywhere(&target, (cvk_product_kind){1024, 1024, CVK_PAIRED}, &kernel))
    set_up_library(&loops[count++], "library paired", kernel);
  for (const own_loop *own = own_loops_for(l->isa)->loops; own->rows; own++)
    set_up(&loops[count++], name_of(own), *own, target.lanes);
  return count;
}

static void put_lines(cJSON *row, const char *key, const word_list *lines) {
  cJSON *list = cJSON_CreateStringArray((const char *const *)lines->words, (int)lines->count);
  cJSON_AddItemToObject(row, key, list);
}

// What can be had of the library's loop decides what is asked of the others.
typedef struct {
  bool has_assembly, has_model;
  port_model model;
} tools;

static void open_tools(lab *l, tools *with, const hot_loop *library) {
  with->has_assembly = true;
  word_list report = {0};
  with->has_model = open_port_model(&with->model, l->isa, &library->instructions, &report);
  if (with->has_model) {
    cJSON *row = add_row(l, "model");
    put_string(row, "version", with->model.version.text);
    put_string(row, "host", with->model.host.text);
    put_string(row, "model", with->model.model.text);
    put_lines(row, "report", &report);
  } else {
    skip_part(l, "llvm-mca", last_failure());
  }
  word_list_destroy(&report);
}

static void look_into(lab *l, cJSON *row, const job *j, bool is_first, tools *with) {
  show_step("reading the assembly of %s", j->name);
  hot_loop loop;
  if (find_hot_loop(j, &loop)) {
    if (is_first) open_tools(l, with, &loop);
    put_number(row, "samples", loop.samples);
    put_number(row, "samples_inside", loop.inside);
    put_lines(row, "assembly", &loop.instructions);
    if (with->has_model)
      put_number(row, "predicted_cycles", predict_cycles(&with->model, &loop.instructions));
  } else if (is_first) {
    skip_part(l, "The assembly", last_failure());
  }
  word_list_destroy(&loop.instructions);
}

static void describe_loops(lab *l, const job *jobs, size_t count) {
  tools with = {0};
  for (size_t i = 0; i < count && !interruption(); i++) {
    const own_loop *own = &((const timed_loop *)jobs[i].state)->own;
    cJSON *row = add_row(l, "loops");
    put_string(row, "name", jobs[i].name);
    put_number(row, "rows", own->rows);
    put_number(row, "vectors", own->vectors);
    if (i == 0 || (with.has_assembly && own->kind == TILE))
      look_into(l, row, &jobs[i], i == 0, &with);
  }
}

bool microkernel_lesson(lab *l) {
  timed_loop *loops = buffer_create(MOST_LOOPS * sizeof *loops);
  if (!loops) return false;
  const size_t count = set_up_all(l, loops);
  job jobs[MOST_LOOPS + 1];
  for (size_t i = 0; i < count; i++)
    jobs[i] = (job){loops[i].name.text, run_loop, check_loop, &loops[i], 1};
  int64_t sum = 0;
  jobs[count] = (job){"clock", run_clock, check_clock, &sum, 1};

  cJSON *record = run_jobs(l, &(trial){"loops", "one tile", .rounds = 24}, jobs, count + 1);
  if (record) {
    put_number(record, "products", PRODUCTS);
    put_number(record, "lanes", cvk_isa_lanes(l->isa));
    put_number(record, "registers", own_loops_for(l->isa)->registers);
    cJSON_AddBoolToObject(record, "library_pairs",
                          has_arithmetic(arithmetics_under(1, l->isa), CVK_PAIRED));
    describe_loops(l, jobs, count);
  }
  free(loops);
  return record && (!interruption() || FAIL("interrupted"));
}
