// Everything at once, at random. A case is a layer in one pass under every strategy and instruction
// set, and a matrix product. It also draws the values, and the caches and cores that the library
// sees; each call draws its threads, its variant and the placing of its buffers, and is made
// again with a limit on error.
//
// The tests run the first few hundred cases, and `./run soak` runs 100,000.
#include <inttypes.h>

#include "tests/support/caches.h"
#include "tests/support/hosts.h"
#include "tests/support/poison.h"
#include "tests/support/traits.h"
#include "tests/support/uneven.h"

enum { QUICK_CASES = 500, CASES_PER_REPORT = 10000 };

typedef struct {
  const char *name;
  distribution first, second;           // as in a scenario
  int first_exponent, second_exponent;  // powers of two that scale them
  bool uneven, poisoned;
} kind_of_values;

// Scaled by 2^-126, all values are denormal, and still have 21 bits.
static const kind_of_values VALUES[] = {
    {.name = "ordinary"},
    {.name = "zero-mean", .first = ZERO_MEAN, .second = ZERO_MEAN},
    {.name = "one-signed", .first = ONE_SIGNED, .second = ONE_SIGNED},
    {.name = "one-signed by zero-mean", .first = ONE_SIGNED, .second = ZERO_MEAN},
    {.name = "huge", .first_exponent = 50, .second_exponent = 50},
    {.name = "tiny", .first_exponent = -50, .second_exponent = -50},
    {.name = "huge by tiny", .first_exponent = 100, .second_exponent = -100},
    {.name = "tiny by huge", .first_exponent = -100, .second_exponent = 100},
    {.name = "denormal by huge", .first_exponent = -126, .second_exponent = 60},
    {.name = "huge by denormal", .first_exponent = 60, .second_exponent = -126},
    {.name = "denormal results", .first_exponent = -63, .second_exponent = -63},
    {.name = "uneven", .uneven = true},
    {.name = "uneven", .uneven = true},
    {.name = "uneven", .uneven = true},
    {.name = "uneven", .uneven = true},
    {.name = "non-finite", .poisoned = true},
    {.name = "non-finite", .poisoned = true},
};

// Of the running case.
static const kind_of_values *values;
static bool mixed_cores;

static int64_t calls;

bool __wrap_cvk_cpu_has_mixed_cores(void) { return mixed_cores; }

static void draw_circumstances(rng *r) {
  values = &RANDOM_PICK(r, VALUES);
  mixed_cores = one_in(r, 4);
  pose_with_traits(one_in(r, 2) && cpu_runs_avx_vnni() ? CVK_AVX_VNNI : 0, 0);
  pose_with_caches(one_in(r, 2) ? SMALL_CACHES : one_in(r, 2) ? USUAL_CACHES : LARGE_CACHES);
}

static void draw_options(cvk_options *options, rng *r) {
  static cvk_choice_name name;
  if (one_in(r, 2)) {
    options->parallel_for = run_backwards;
    options->threads = any_scale(r, 300);
  }
  if (!options->strategy) return;
  cvk_choice choice = cvk_find_choice(options->strategy);
  if (choice.arithmetic == CVK_FP32)
    choice.variant = (int)random_between(r, 0, CVK_MOST_VARIANTS - 1);
  name = cvk_name_choice(choice);
  options->strategy = name.text;
}

static void prepare_problem(problem *p, rng *r) {
  problem_scale(p, values->first_exponent, values->second_exponent);
  if (values->uneven) make_uneven(p, r);
  if (values->poisoned) poison_problem(p, r);
}

static void check_trial(trial *t) {
  extend_context("  The values are %s\n", values->name);
  (values->poisoned ? follow_the_poison : expect_right_answer)(t);
  calls++;
}

static void soak_layer(const char *test, int64_t index, rng *r) {
  const layer_size size = one_in(r, 120) ? MID_SIZE_LAYERS
                          : one_in(r, 5) ? SMALL_LAYERS
                                         : TINY_LAYERS;
  scenario setup = random_scenario((family)(index % EVERY_FAMILY), size, r);
  setup.first = values->first, setup.second = values->second;
  const sweep s = {.test = test,
                   .check = check_trial,
                   .prepare = prepare_problem,
                   .vary = draw_options,
                   .naive_limit = 2e5,
                   .passes = 1U << random_between(r, CVK_FORWARD, CVK_BACKWARD_WEIGHTS)};
  sweep_scenario(&s, index, &setup);
}

// Any one side may be long, and now and then all three cross a cache block. Often they are
// just large enough to be worth another arithmetic.
static product_shape draw_product(rng *r) {
  if (one_in(r, 4)) {
    const int64_t m = random_between(r, 20, 90), n = random_between(r, 30, 130);
    return random_product(m, n, random_between(r, 1, 3) * 600000 / (m * n) + one_in(r, 2), r);
  }
  const double most = one_in(r, 120) ? 1e8 : one_in(r, 5) ? 2e6 : 5e4;
  for (;;) {
    const int64_t m = any_scale(r, 5000), n = any_scale(r, 5000), k = any_scale(r, 20000);
    const double work = fmax((double)(m * n * k), 50 * (double)(m * n + m * k + k * n));
    if (work <= most && (most < 1e8 || work >= most / 5)) return random_product(m, n, k, r);
  }
}

static void count_and_draw_options(cvk_options *options, rng *r) {
  draw_options(options, r);
  calls++;
}

static void soak_product(const char *test, int64_t index, rng *r) {
  product_shape shape = draw_product(r);
  shape.a_values = values->first, shape.b_values = values->second;
  product p = product_create(&shape, r);
  product_scale(&p, values->first_exponent, values->second_exponent);
  if (values->uneven) make_product_uneven(&p, r);
  if (values->poisoned) poison_product(&p, r);
  product_solve(&p, r);
  try_product(test, index, &p, count_and_draw_options);
  product_destroy(&p);
}

static void soak(const char *test, void (*run_case)(const char *, int64_t, rng *)) {
  const case_range cases = random_cases(QUICK_CASES);
  calls = 0, closest_under_a_limit = (closest_calls){0};
  for (int64_t i = cases.first; i < cases.end; i++) {
    rng r = case_stream(test, i);
    draw_circumstances(&r);
    run_case(test, i, &r);
    const int64_t done = i + 1 - cases.first;
    if (done % CASES_PER_REPORT == 0 || i + 1 == cases.end) {
      print_message("%" PRId64 " %s right, in %" PRId64 " calls\n", done, test, calls);
    }
  }
  print_message(
      "Under a limit, the worst pixel erred by %.2f of it, and the worst tensor by %.2f\n",
      closest_under_a_limit.of_a_pixel, closest_under_a_limit.of_a_tensor);
  assert_true(setting("STRATEGY") || setting("PASS") || calls >= cases.end - cases.first);
}

TEST(layers) { soak(__func__, soak_layer); }

TEST(products) { soak(__func__, soak_product); }

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(layers), cmocka_unit_test(products)};
  return RUN_TESTS(tests);
}
