#include "tests/support/poison.h"

// Returns the element's place. The ends of a run of rows, such as an image, are favoured: there a
// tile that runs on into the next would leak.
static area spoil(const tensor *t, int64_t runs, rng *r) {
  static const float poisons[] = {NAN, NAN, INFINITY, -INFINITY};
  const int64_t length = element_count(t->shape) / runs;
  const int64_t places[] = {0, length - 1, random_between(r, 0, length - 1)};
  const int64_t run = random_between(r, 0, runs - 1);
  const int64_t index = run * length + RANDOM_PICK(r, places);
  *element(t, index) = RANDOM_PICK(r, poisons);
  return (area){index / t->shape.columns, 1, index % t->shape.columns, 1};
}

// From x to y or from dy to dx: its image, and its group.
static area reach_of_activation(const problem *p, const tensor *from, area at) {
  const cvk_conv_desc *desc = &p->setup.desc;
  const extent to = result_extent(desc, p->pass);
  const int64_t image = at.row / (from->shape.rows / desc->batch), pixels = to.rows / desc->batch;
  const int64_t group = at.column / (from->shape.columns / desc->groups);
  const int64_t channels = to.columns / desc->groups;
  return (area){image * pixels, pixels, group * channels, channels};
}

static int64_t filter_count(const cvk_conv_desc *desc) {
  return desc->transposed ? desc->in_channels : desc->out_channels;
}

// From w to y or dx: one channel.
static area reach_of_weight(const problem *p, area at) {
  const cvk_conv_desc *desc = &p->setup.desc;
  const int64_t filter = at.row / (p->w.shape.rows / filter_count(desc));
  const int64_t group = filter / (filter_count(desc) / desc->groups);
  const bool channels_are_filters = (p->pass == CVK_FORWARD) == !desc->transposed;
  const int64_t channel = channels_are_filters ? filter : group * p->w.shape.columns + at.column;
  return (area){0, result_extent(desc, p->pass).rows, channel, 1};
}

// From x or dy to dw: the weights of its channel.
static area reach_in_gradient(const problem *p, const tensor *from, int64_t channel) {
  const cvk_conv_desc *desc = &p->setup.desc;
  const extent dw = weight_extent(desc);
  const int64_t taps = dw.rows / filter_count(desc), group_rows = dw.rows / desc->groups;
  const bool channels_are_filters = (from == &p->dy) == !desc->transposed;
  if (channels_are_filters) return (area){channel * taps, taps, 0, dw.columns};
  return (area){channel / dw.columns * group_rows, group_rows, channel % dw.columns, 1};
}

void poison_problem(problem *p, rng *r) {
  const int64_t batch = p->setup.desc.batch;
  const tensor *activations = p->x.data && (!p->dy.data || one_in(r, 2)) ? &p->x : &p->dy;
  if (p->pass == CVK_BACKWARD_WEIGHTS) {
    const int64_t channel = spoil(activations, batch, r).column;
    p->reach = reach_in_gradient(p, activations, channel);
    if (activations == &p->dy) p->dbias_reach = (area){0, 1, channel, 1};
  } else if (one_in(r, 5)) {
    p->reach = reach_of_weight(p, spoil(&p->w, 1, r));
  } else if (p->residual.data && one_in(r, 4)) {
    p->reach = spoil(&p->residual, batch, r);
  } else if (p->pass == CVK_FORWARD && p->bias.data && one_in(r, 6)) {
    p->reach = (area){0, y_extent(&p->setup.desc).rows, spoil(&p->bias, 1, r).column, 1};
  } else {
    p->reach = reach_of_activation(p, activations, spoil(activations, batch, r));
  }
}

void poison_product(product *p, rng *r) {
  const product_shape *s = &p->shape;
  if (p->old_c.data && one_in(r, 4)) {
    p->reach = spoil(&p->old_c, 1, r);
  } else if (one_in(r, 2)) {
    const area at = spoil(&p->a, 1, r);
    p->reach = (area){s->trans_a ? at.column : at.row, 1, 0, s->n};
  } else {
    const area at = spoil(&p->b, 1, r);
    p->reach = (area){0, s->m, s->trans_b ? at.row : at.column, 1};
  }
}

// A strategy may multiply a weight, or for dw an element of dy, by the zeros of the padding.
void follow_the_poison(trial *t) {
  problem lenient = *t->problem;
  const tensor *unpadded = lenient.w.data                  ? &lenient.w
                           : lenient.setup.desc.transposed ? &lenient.x
                                                           : &lenient.dy;
  lenient.result.spreads = tensor_next_non_finite(unpadded, 0) >= 0;
  trial judged = *t;
  judged.problem = &lenient;
  expect_right_answer(&judged);
}
