// A NaN in x or dy reaches every output computed from it, through the clamp too, and no other
// image. The reference says which outputs those are: its own sums turn NaN.
#include <inttypes.h>
#include <string.h>

#include "tests/support/sweep.h"

static int64_t poisoned_image;
static int64_t nans_expected;

static void poison_one_element(problem *p, rng *r) {
  const bool use_x = p->x.data && (!p->dy.data || one_in(r, 2));
  const tensor *victim = p->residual.data && one_in(r, 4) ? &p->residual : use_x ? &p->x : &p->dy;
  const int64_t image_size = element_count(victim->shape) / p->setup.desc.batch;
  poisoned_image = random_between(r, 0, p->setup.desc.batch - 1);
  // An image's ends are where a tile that runs on into its neighbour would leak.
  const int64_t places[] = {0, image_size - 1, random_between(r, 0, image_size - 1),
                            random_between(r, 0, image_size - 1)};
  *element(victim, poisoned_image * image_size + RANDOM_PICK(r, places)) = NAN;
}

static void expect_nan_arrived(const tensor *got, const expected *e) {
  for (const sample *s = e->samples; s < e->samples + e->count; s++) {
    if (!isnan(s->sum.value)) continue;
    nans_expected++;
    const float value = *element(got, s->index);
    if (!isnan(value)) fail_because("element %" PRId64 " is %g, not NaN", s->index, value);
  }
}

static void expect_other_images_finite(const tensor *got, int64_t batch) {
  const int64_t count = element_count(got->shape);
  for (int64_t i = 0; i < count; i++) {
    if (i / (count / batch) != poisoned_image && !isfinite(*element(got, i))) {
      fail_because("NaN in image %" PRId64 " reached element %" PRId64, poisoned_image, i);
    }
  }
}

static void expect_no_spreading(const tensor *got, const expected *e) {
  for (const sample *s = e->samples; s < e->samples + e->count; s++) {
    if (!isnan(s->sum.value) && !isfinite(*element(got, s->index))) {
      fail_because("NaN reached element %" PRId64 ", which is not computed from it", s->index);
    }
  }
}

static void follow_the_nan(trial *t) {
  const problem *p = t->problem;
  outputs out = trial_run(t);
  expect_nan_arrived(&out.result, &p->result);
  expect_nan_arrived(&out.dbias, &p->dbias);
  if (p->pass != CVK_BACKWARD_WEIGHTS) {
    expect_other_images_finite(&out.result, p->setup.desc.batch);
    const bool may_spread = strstr(cvk_plan_strategy(t->plan), "winograd");
    if (!may_spread) expect_no_spreading(&out.result, &p->result);
  }
  outputs_destroy(&out);
}

TEST(nan_reaches_what_is_computed_from_it_and_no_other_image) {
  const sweep s = {.test = __func__, .prepare = poison_one_element, .check = follow_the_nan};
  sweep_random(&s, EVERY_FAMILY, SMALL_LAYERS, 150);
  assert_true(run_is_narrowed() || nans_expected > 1000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(nan_reaches_what_is_computed_from_it_and_no_other_image),
  };
  return RUN_TESTS(tests);
}
