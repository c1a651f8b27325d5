// A random graph grows by moves. Each takes a value, mostly the newest, and adds a few steps to it
// or declines. A move is undone if it makes a value empty, huge or swamped by rounding errors.
#include <stdlib.h>
#include <string.h>

#include "tests/support/networks.h"

typedef struct {
  graph *g;
  rng *r;
  int64_t most_elements;
  cvk_value results[MOST_STEPS];  // of the moves so far
  int64_t result_count;
} grower;

// Returns its result, or 0.
typedef cvk_value graph_move(grower *b, cvk_value x, cvk_dims sizes);

static const cvk_dims SCALAR = {0, {0}};

// ---- Sizes, axes and operands ----

static int64_t any_channels(rng *r) {
  static const int64_t counts[] = {1, 2, 3, 4, 4, 5, 8, 8, 9, 12, 16, 16, 17, 18, 24, 32, 36, 67};
  return RANDOM_PICK(r, counts);
}

static int64_t any_axis(rng *r, cvk_dims sizes) {
  return sizes.rank > 1 && one_in(r, 2) ? 1 : random_between(r, 0, sizes.rank - 1);
}

static int64_t from_either_end(rng *r, int64_t axis, cvk_dims sizes) {
  return one_in(r, 3) ? axis - sizes.rank : axis;
}

static int64_t any_divisor(rng *r, int64_t n) {
  int64_t divisor = any_scale(r, n);
  while (n % divisor != 0) divisor++;
  return divisor;
}

static cvk_dims any_order(rng *r, int64_t rank) {
  cvk_dims order = {rank, {0}};
  for (int64_t i = 0; i < rank; i++) {
    const int64_t j = random_between(r, 0, i);
    order.at[i] = order.at[j], order.at[j] = i;
  }
  return order;
}

static cvk_dims inverse_of(cvk_dims order) {
  cvk_dims inverse = order;
  for (int64_t i = 0; i < order.rank; i++) inverse.at[order.at[i]] = i;
  return inverse;
}

// Without some of its leading sizes of 1.
static cvk_dims shortened(rng *r, cvk_dims sizes) {
  while (sizes.rank > 0 && sizes.at[0] == 1 && !one_in(r, 3))
    memmove(sizes.at, sizes.at + 1, (size_t)--sizes.rank * sizeof *sizes.at);
  return sizes;
}

// Sizes that broadcast to these, and vary along one axis.
static cvk_dims along_one_axis(rng *r, cvk_dims sizes) {
  if (sizes.rank == 0) return sizes;
  const int64_t axis = one_in(r, 4) ? sizes.rank - 1 : any_axis(r, sizes);
  for (int64_t i = 0; i < sizes.rank; i++)
    if (i != axis) sizes.at[i] = 1;
  return shortened(r, sizes);
}

static cvk_dims along_some_axes(rng *r, cvk_dims sizes) {
  for (int64_t i = 0; i < sizes.rank; i++)
    if (one_in(r, 2)) sizes.at[i] = 1;
  return shortened(r, sizes);
}

// A constant, which may be a view of another.
static cvk_value parameter(grower *b, cvk_dims sizes, double low, double high) {
  graph *g = b->g;
  if (sizes.rank == 0 || !one_in(b->r, 6)) return constant_between(g, sizes, low, high);
  cvk_dims stored = sizes;
  if (one_in(b->r, 3)) {
    const int64_t rows = any_divisor(b->r, volume_of(sizes));
    const cvk_value matrix = parameter(b, DIMS(rows, volume_of(sizes) / rows), low, high);
    return STEP(g, RESHAPE, .inputs = {matrix}, .sizes = sizes);
  }
  if (one_in(b->r, 2)) {
    const cvk_dims order = any_order(b->r, sizes.rank);
    for (int64_t i = 0; i < sizes.rank; i++) stored.at[order.at[i]] = sizes.at[i];
    return STEP(g, TRANSPOSE, .inputs = {parameter(b, stored, low, high)}, .axes = order);
  }
  const int64_t axis = any_axis(b->r, sizes), count = sizes.at[axis], back = one_in(b->r, 2);
  stored.at[axis] = 2 * count;
  return STEP(g, SLICE, .inputs = {parameter(b, stored, low, high)}, .axis = axis, .count = count,
              .begin = back ? 2 * count - 1 : 1, .every = back ? -2 : 1);
}

static cvk_value optional(grower *b, cvk_dims sizes) {
  return one_in(b->r, 3) ? 0 : parameter(b, sizes, -1, 1);
}

static cvk_value any_result(grower *b) {
  return b->results[random_between(b->r, 0, b->result_count - 1)];
}

// An earlier value with these sizes on all axes but `axis`, which may be -1; or 0.
static cvk_value earlier_like(grower *b, cvk_dims sizes, int64_t axis) {
  for (int tries = 0; tries < 8; tries++) {
    const cvk_value v = any_result(b);
    const cvk_dims other = sizes_of(b->g, v);
    bool matches = other.rank == sizes.rank;
    for (int64_t i = 0; i < sizes.rank; i++) matches &= i == axis || other.at[i] == sizes.at[i];
    if (matches) return v;
  }
  return 0;
}

// An earlier step's constant of these sizes, so that layers share it, or else a new one.
static cvk_value layer_weights(grower *b, cvk_dims sizes, int64_t terms) {
  for (cvk_value v = one_in(b->r, 3) ? b->g->last : 0; v > 0; v--) {
    const cvk_dims other = sizes_of(b->g, v);
    if (b->g->nodes[v].step.kind == CVK_STEP_CONSTANT && other.rank == sizes.rank &&
        memcmp(other.at, sizes.at, (size_t)sizes.rank * sizeof *sizes.at) == 0)
      return v;
  }
  const double most = sqrt(3 / (double)terms);
  return parameter(b, sizes, -most, most);
}

// Whether the reference can afford so many multiply-adds for each element of x.
static bool affords(const grower *b, cvk_dims sizes, int64_t each) {
  return volume_of(sizes) * each <= 100 * b->most_elements;
}

static bool is_image(cvk_dims sizes) { return sizes.rank == 3 || sizes.rank == 4; }

// ---- Layers ----

static void draw_window(rng *r, cvk_step *s, int64_t axis, int64_t kernel) {
  if (one_in(r, 3)) s->stride[axis] = random_between(r, 1, 3);
  if (one_in(r, 5)) s->dilation[axis] = random_between(r, 1, 3);
  s->pad_before[axis] = random_between(r, 0, kernel - 1);
  s->pad_after[axis] = random_between(r, 0, kernel - 1);
}

static cvk_value convolution(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank < 3 || sizes.rank > 5) return 0;
  rng *r = b->r;
  const bool transposed = one_in(r, 5), keeps_size = !one_in(r, 3);
  cvk_step s = {sizeof s, transposed ? CVK_STEP_CONV_TRANSPOSE : CVK_STEP_CONV, .inputs = {x}};
  const int64_t in = sizes.at[1], groups = one_in(r, 4)   ? in
                                           : one_in(r, 5) ? any_divisor(r, in)
                                                          : 1;
  const int64_t out = one_in(r, 2) ? in : groups > 1 ? groups * any_scale(r, 3) : any_channels(r);
  const int64_t usual = one_in(r, 2) ? 1 : one_in(r, 6) ? 5 : 3;
  cvk_dims w = {sizes.rank, {transposed ? in : out, (transposed ? out : in) / groups}};
  for (int64_t i = 0; i < sizes.rank - 2; i++) {
    const int64_t kernel = w.at[i + 2] = keeps_size ? usual : random_between(r, 1, 4);
    s.pad_before[i] = s.pad_after[i] = kernel / 2;
    if (!keeps_size) draw_window(r, &s, i, kernel);
    if (transposed && s.stride[i]) s.output_padding[i] = random_between(r, 0, s.stride[i] - 1);
  }
  if (!affords(b, sizes, volume_of(w) / in)) return 0;
  s.groups = groups == 1 && one_in(r, 2) ? 0 : groups;
  s.inputs[1] = layer_weights(b, w, volume_of(w) / out);
  s.inputs[2] = optional(b, DIMS(out));
  return graph_add(b->g, &s);
}

static cvk_value linear_layer(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank == 0) return 0;
  const int64_t in = sizes.at[sizes.rank - 1], out = one_in(b->r, 2) ? in : any_channels(b->r);
  if (!affords(b, sizes, out)) return 0;
  const cvk_value w = layer_weights(b, DIMS(out, in), in);
  return STEP(b->g, LINEAR, .inputs = {x, w, optional(b, DIMS(out))});
}

static cvk_value pooling(grower *b, cvk_value x, cvk_dims sizes) {
  if (!is_image(sizes)) return 0;
  cvk_step s = {sizeof s, random_between(b->r, CVK_STEP_MAX_POOL, CVK_STEP_AVERAGE_POOL),
                .inputs = {x}};
  s.rounds_up = one_in(b->r, 3);
  s.counts_padding = s.kind == CVK_STEP_AVERAGE_POOL && one_in(b->r, 2);
  const bool keeps_size = one_in(b->r, 3);
  for (int64_t i = 0; i < sizes.rank - 2; i++) {
    s.kernel[i] = keeps_size ? 3 : random_between(b->r, 1, 5);
    s.pad_before[i] = s.pad_after[i] = 1;
    if (!keeps_size) draw_window(b->r, &s, i, s.kernel[i]);
  }
  return graph_add(b->g, &s);
}

static cvk_value reduction(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank == 0) return 0;
  cvk_dims axes = any_order(b->r, sizes.rank);
  axes.rank = one_in(b->r, 20) ? 0 : any_scale(b->r, sizes.rank);
  if (sizes.rank == 4 && one_in(b->r, 2)) axes = DIMS(2, 3);
  for (int64_t i = 0; i < axes.rank; i++) axes.at[i] = from_either_end(b->r, axes.at[i], sizes);
  const int64_t kind = random_between(b->r, CVK_STEP_MEAN, CVK_STEP_LARGEST);
  return graph_add(b->g, CVK_STEP(.kind = kind, .inputs = {x}, .axes = axes));
}

static cvk_value frozen_norm(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank < 2) return 0;
  const cvk_dims channels = DIMS(sizes.at[1]);
  cvk_step s = {sizeof s, CVK_STEP_BATCH_NORM, .inputs = {x}, .epsilon = 0.05};
  s.inputs[1] = optional(b, channels), s.inputs[2] = optional(b, channels);
  s.inputs[3] = parameter(b, channels, -1, 1), s.inputs[4] = parameter(b, channels, 0.2, 2);
  return graph_add(b->g, &s);
}

static cvk_value norm(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank == 0) return 0;
  cvk_step s = {sizeof s, .inputs = {x}, .epsilon = one_in(b->r, 2) ? 1e-5 : 0.1};
  if (sizes.rank >= 2 && one_in(b->r, 2)) {
    s.kind = CVK_STEP_GROUP_NORM, s.groups = any_divisor(b->r, sizes.at[1]);
    for (int i = 1; i <= 2; i++) s.inputs[i] = optional(b, DIMS(sizes.at[1]));
  } else {
    const int64_t axis = one_in(b->r, 2) ? sizes.rank - 1 : any_axis(b->r, sizes);
    cvk_dims span = {sizes.rank - axis, {0}};
    memcpy(span.at, sizes.at + axis, (size_t)span.rank * sizeof *span.at);
    s.kind = CVK_STEP_LAYER_NORM, s.axis = from_either_end(b->r, axis, sizes);
    for (int i = 1; i <= 2; i++)
      s.inputs[i] = optional(b, one_in(b->r, 3) ? along_some_axes(b->r, span) : span);
  }
  return graph_add(b->g, &s);
}

static cvk_value softmax(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank == 0) return 0;
  const int64_t axis = from_either_end(b->r, any_axis(b->r, sizes), sizes);
  return STEP(b->g, SOFTMAX, .inputs = {x}, .axis = axis);
}

// ---- One element at a time ----

static cvk_value clamp(grower *b, cvk_value x, cvk_dims sizes) {
  static const double bounds[][2] = {{0, HUGE_VAL}, {0, HUGE_VAL},    {0, 6},     {-0.5, 0.75},
                                     {0.25, 1},     {-HUGE_VAL, 0.5}, {-1, -0.25}};
  (void)sizes;
  const double *bound = RANDOM_PICK(b->r, bounds);
  return STEP(b->g, CLAMP, .inputs = {x}, .min = bound[0], .max = bound[1]);
}

static cvk_value activation(grower *b, cvk_value x, cvk_dims sizes) {
  cvk_step s = {sizeof s, CVK_STEP_ACTIVATE, .inputs = {x}};
  s.activation = random_between(b->r, CVK_NO_ACTIVATION, CVK_PRELU);
  if (s.activation == CVK_LEAKY_RELU) s.negative_slope = 3 * random_unit(b->r) - 1;
  if (s.activation == CVK_PRELU)
    s.inputs[1] = parameter(b, one_in(b->r, 4) ? SCALAR : along_one_axis(b->r, sizes), -1, 2);
  return graph_add(b->g, &s);
}

static cvk_value either_way(grower *b, int64_t kind, cvk_value x, cvk_value other) {
  const bool swaps = one_in(b->r, 3);
  return graph_add(b->g, CVK_STEP(.kind = kind, .inputs = {swaps ? other : x, swaps ? x : other}));
}

// SiLU and hard swish in two steps, and their near misses.
static cvk_value gate(grower *b, cvk_value x, cvk_dims sizes) {
  const int64_t function = random_between(b->r, CVK_HARD_SIGMOID, CVK_TANH);
  const cvk_value opening = STEP(b->g, ACTIVATE, .inputs = {x}, .activation = function);
  const cvk_value other = one_in(b->r, 5) ? earlier_like(b, sizes, -1) : 0;
  return either_way(b, one_in(b->r, 6) ? CVK_STEP_ADD : CVK_STEP_MULTIPLY, other ? other : x,
                    opening);
}

static cvk_value positive(grower *b, cvk_value x) {
  return STEP(b->g, CLAMP, .inputs = {x}, .min = 0.25, .max = HUGE_VAL);
}

static cvk_value square_root(grower *b, cvk_value x, cvk_dims sizes) {
  (void)sizes;
  return STEP(b->g, SQUARE_ROOT, .inputs = {positive(b, x)});
}

static cvk_value any_arithmetic(grower *b, cvk_value x, cvk_value other) {
  const int64_t kind = random_between(b->r, CVK_STEP_ADD, CVK_STEP_MAXIMUM);
  if (kind == CVK_STEP_DIVIDE) return STEP(b->g, DIVIDE, .inputs = {x, positive(b, other)});
  return either_way(b, kind, x, other);
}

static cvk_value with_a_constant(grower *b, cvk_value x, cvk_dims sizes) {
  cvk_dims own = one_in(b->r, 4) ? along_some_axes(b->r, sizes) : along_one_axis(b->r, sizes);
  if (one_in(b->r, 5)) own = SCALAR;
  if (one_in(b->r, 12) && own.rank == sizes.rank && own.rank < CVK_MAX_RANK) {  // it widens x
    memmove(own.at + 1, own.at, (size_t)own.rank++ * sizeof *own.at);
    own.at[0] = any_scale(b->r, 2);
  }
  for (int64_t i = 0; i < own.rank && own.rank == sizes.rank; i++)
    if (sizes.at[i] == 1 && one_in(b->r, 12)) own.at[i] = 3;
  if (one_in(b->r, 6)) return either_way(b, CVK_STEP_DIVIDE, x, parameter(b, own, 0.5, 2));
  return any_arithmetic(b, x, parameter(b, own, -2, 2));
}

static cvk_value residual(grower *b, cvk_value x, cvk_dims sizes) {
  cvk_value other = earlier_like(b, sizes, -1);
  if (other == x) other = earlier_like(b, sizes, -1);
  if (!other) other = input(b->g, sizes);
  return one_in(b->r, 3) ? any_arithmetic(b, x, other) : either_way(b, CVK_STEP_ADD, x, other);
}

static cvk_value broadcast(grower *b, cvk_value x, cvk_dims sizes) {
  const cvk_value small = one_in(b->r, 2) ? reduction(b, x, sizes) : 0;
  return any_arithmetic(b, x, small ? small : input(b->g, along_some_axes(b->r, sizes)));
}

// ---- Moving elements ----

static cvk_value padding(grower *b, cvk_value x, cvk_dims sizes) {
  rng *r = b->r;
  cvk_step s = {sizeof s, CVK_STEP_PAD, .inputs = {x}};
  if (one_in(r, 2)) s.mode = random_between(r, CVK_BORDER_REFLECT, CVK_BORDER_WRAP);
  if (s.mode == CVK_BORDER_FILL && one_in(r, 4)) s.fill = -1.5;
  for (int64_t i = 0; i < sizes.rank; i++) {
    if (i < 2 || i > 4 ? !one_in(r, 6) : one_in(r, 6)) continue;
    const int64_t most = sizes.rank <= 4 && one_in(r, 8) ? 9 : 2;
    s.pad_before[i] = random_between(r, 0, most), s.pad_after[i] = random_between(r, 0, most);
  }
  return graph_add(b->g, &s);
}

static cvk_value resizing(grower *b, cvk_value x, cvk_dims sizes) {
  if (!is_image(sizes)) return 0;
  rng *r = b->r;
  cvk_step s = {sizeof s, CVK_STEP_RESIZE, .inputs = {x}, .sizes = sizes};
  s.mode = random_between(r, CVK_SAMPLE_NEAREST, CVK_SAMPLE_CORNERS);
  const bool doubles = one_in(r, 2);
  for (int64_t i = 2; i < sizes.rank; i++) {
    const int64_t n = sizes.at[i], m = s.sizes.at[i] = doubles ? 2 * n : any_scale(r, 2 * n + 1);
    if (!one_in(r, 4)) continue;
    float *positions = allocate(m, sizeof(float));
    for (int64_t j = 0, parts = one_in(r, 2) ? 1 : 7; j < m; j++)
      positions[j] = (float)random_between(r, -1, n * parts) / (float)parts;
    s.inputs[i - 1] = STEP(b->g, CONSTANT, .sizes = DIMS(m), .data = positions);
    free(positions);
  }
  return graph_add(b->g, &s);
}

static cvk_value pixel_shuffle(grower *b, cvk_value x, cvk_dims sizes) {
  const int64_t factor = random_between(b->r, 1, 3);
  if (!is_image(sizes) || sizes.at[1] % (sizes.rank == 4 ? factor * factor : factor) != 0) return 0;
  return STEP(b->g, PIXEL_SHUFFLE, .inputs = {x}, .factor = factor);
}

static cvk_value slice_of(grower *b, cvk_value x, cvk_dims sizes, int64_t axis) {
  static const int64_t steps[] = {0, 1, 1, 1, 1, 2, 3, -1, -1, -2};
  const int64_t n = sizes.at[axis], every = RANDOM_PICK(b->r, steps);
  const int64_t skipped = one_in(b->r, 2) ? 0 : one_in(b->r, 2) ? n / 2 : any_scale(b->r, n) - 1;
  const int64_t most = (n - skipped - 1) / (every < 0 ? -every : every + !every) + 1;
  const int64_t count = one_in(b->r, 2) ? most : random_between(b->r, 1, most);
  return STEP(b->g, SLICE, .inputs = {x}, .axis = from_either_end(b->r, axis, sizes),
              .begin = every < 0 ? n - 1 - skipped : skipped, .count = count, .every = every);
}

static cvk_value slice(grower *b, cvk_value x, cvk_dims sizes) {
  return sizes.rank == 0 ? 0 : slice_of(b, x, sizes, any_axis(b->r, sizes));
}

static cvk_value part_beside(grower *b, cvk_value x, cvk_dims sizes, int64_t axis) {
  cvk_value part = one_in(b->r, 2) ? earlier_like(b, sizes, axis) : 0;
  if (part) return part;
  if (one_in(b->r, 4)) return slice_of(b, x, sizes, axis);
  if (one_in(b->r, 4)) return activation(b, x, sizes);
  const int64_t channels = any_channels(b->r);
  if (axis == 1 && is_image(sizes) && affords(b, sizes, channels) && !one_in(b->r, 4))
    return conv(b->g, x, channels, 1);
  sizes.at[axis] = any_scale(b->r, 4);
  return one_in(b->r, 2) ? input(b->g, sizes) : constant(b->g, sizes);
}

static cvk_value concat(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank == 0) return 0;
  const int64_t axis = any_axis(b->r, sizes), count = one_in(b->r, 2) ? 2 : any_scale(b->r, 4);
  const int64_t place = random_between(b->r, 0, count - 1);
  cvk_value parts[MOST_PARTS];
  for (int64_t i = 0; i < count; i++) {
    parts[i] = i == place ? x : part_beside(b, x, sizes, axis);
    b->results[b->result_count++] = parts[i];
  }
  return STEP(b->g, CONCAT, .parts = parts, .part_count = count,
              .axis = from_either_end(b->r, axis, sizes));
}

// A part without elements, which may have been worked on, beside x.
static cvk_value empty_part(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank == 0) return 0;
  const int64_t axis = any_axis(b->r, sizes);
  cvk_value none = STEP(b->g, SLICE, .inputs = {x}, .axis = axis, .count = 0);
  if (one_in(b->r, 2)) none = clamp(b, none, sizes);
  if (axis == 0 && is_image(sizes) && one_in(b->r, 2)) none = conv(b->g, none, sizes.at[1], 1);
  if (one_in(b->r, 3)) {
    cvk_step s = {sizeof s, CVK_STEP_PAD, .inputs = {none}, .fill = one_in(b->r, 2)};
    s.pad_after[axis] = sizes.at[axis];
    return graph_add(b->g, &s);
  }
  const bool leads = one_in(b->r, 2);
  return STEP(b->g, CONCAT, PARTS(leads ? none : x, leads ? x : none), .axis = axis);
}

// x is cut in two, and put together again with what was made of one half.
static cvk_value split_and_join(grower *b, cvk_value x, cvk_dims sizes) {
  const int64_t axis = sizes.rank ? any_axis(b->r, sizes) : 0, n = sizes.at[axis];
  if (sizes.rank == 0 || n < 2) return 0;
  const int64_t cut = one_in(b->r, 2) ? n / 2 : random_between(b->r, 1, n - 1);
  cvk_value parts[] = {STEP(b->g, SLICE, .inputs = {x}, .axis = axis, .count = cut), 0, 0};
  parts[1] = STEP(b->g, SLICE, .inputs = {x}, .axis = axis, .begin = cut, .count = n - cut);
  for (int i = 0; i < 2; i++) b->results[b->result_count++] = parts[i];
  parts[2] = part_beside(b, parts[1], sizes_of(b->g, parts[1]), axis);
  const cvk_dims order = one_in(b->r, 2) ? DIMS(0, 1, 2) : any_order(b->r, 3);
  const cvk_value joined[] = {parts[order.at[0]], parts[order.at[1]], parts[order.at[2]]};
  return STEP(b->g, CONCAT, .parts = joined, .part_count = 3 - one_in(b->r, 3), .axis = axis);
}

// Mostly it joins two axes, or splits one.
static cvk_value reshape(grower *b, cvk_value x, cvk_dims sizes) {
  rng *r = b->r;
  cvk_dims to = sizes;
  if (sizes.rank == 0 || one_in(r, 4)) {
    int64_t rest = volume_of(sizes);
    to.rank = one_in(r, 2) ? 4 : random_between(r, rest > 1, CVK_MAX_RANK);
    for (int64_t i = 0; i < to.rank; rest /= to.at[i++])
      to.at[i] = i + 1 == to.rank ? rest : any_divisor(r, rest);
  } else if (sizes.rank > 4 || (sizes.rank > 1 && one_in(r, 2))) {
    const int64_t axis = random_between(r, 1, --to.rank);
    to.at[axis - 1] *= to.at[axis];
    for (int64_t i = axis; i < to.rank; i++) to.at[i] = sizes.at[i + 1];
  } else {
    const int64_t axis = any_axis(r, sizes);
    for (int64_t i = to.rank++; i > axis; i--) to.at[i] = sizes.at[i - 1];
    to.at[axis] = any_divisor(r, sizes.at[axis]), to.at[axis + 1] /= to.at[axis];
  }
  if (to.rank > 0 && one_in(r, 3)) to.at[any_axis(r, to)] = -1;
  return STEP(b->g, RESHAPE, .inputs = {x}, .sizes = to);
}

static cvk_dims likely_order(rng *r, int64_t rank) {
  if (rank == 4 && !one_in(r, 3)) return one_in(r, 3) ? DIMS(0, 3, 1, 2) : DIMS(0, 2, 3, 1);
  return rank == 3 && one_in(r, 2) ? DIMS(0, 2, 1) : any_order(r, rank);
}

static cvk_value transpose(grower *b, cvk_value x, cvk_dims sizes) {
  cvk_dims order = likely_order(b->r, sizes.rank);
  for (int64_t i = 0; i < order.rank; i++) order.at[i] = from_either_end(b->r, order.at[i], sizes);
  return STEP(b->g, TRANSPOSE, .inputs = {x}, .axes = order);
}

static cvk_value expand(grower *b, cvk_value x, cvk_dims sizes) {
  if (sizes.rank < 4 && one_in(b->r, 3)) {
    memmove(sizes.at + 1, sizes.at, (size_t)sizes.rank++ * sizeof *sizes.at);
    sizes.at[0] = 1;
  }
  for (int64_t i = 0; i < sizes.rank && i < 4; i++)
    if (sizes.at[i] == 1) sizes.at[i] = any_scale(b->r, 5);
  return STEP(b->g, EXPAND, .inputs = {x}, .sizes = sizes);
}

// ---- Runs of moves ----

static bool is_tame(const grower *b, cvk_value v) {
  const node *n = &b->g->nodes[v];
  const int64_t count = volume_of(n->exact.sizes);
  if (n->step.kind == CVK_STEP_CONSTANT) return true;
  bool finite = true;
  for (int64_t i = 0; i < count; i++) finite &= isfinite(n->exact.at[i] + n->noisy.at[i]);
  return finite && count <= b->most_elements && n->largest < 200 && n->noise <= 1e-4 * n->largest;
}

// Returns the move's result, or x if it declined or was undone.
static cvk_value attempt(grower *b, graph_move *chosen, cvk_value x) {
  const cvk_value before = b->g->last, results_before = b->result_count;
  if (before > MOST_STEPS / 2) return x;
  cvk_value y = chosen(b, x, sizes_of(b->g, x));
  if (y && volume_of(sizes_of(b->g, y)) == 0) y = 0;
  for (cvk_value v = before + 1; y && v <= b->g->last; v++)
    if (!is_tame(b, v)) y = 0;
  if (y && y != x) return b->results[b->result_count++] = y;
  graph_cut_after(b->g, before);
  b->result_count = results_before;
  return x;
}

static graph_move there_and_back;

// What may be folded or fused into a layer.
static cvk_value epilogue(grower *b, cvk_value x, cvk_dims sizes) {
  static graph_move *const moves[] = {frozen_norm, with_a_constant, with_a_constant, residual,
                                      residual,    clamp,           activation,      gate,
                                      transpose,   there_and_back};
  (void)sizes;
  for (int64_t n = any_scale(b->r, 4); n > 0; n--) x = attempt(b, RANDOM_PICK(b->r, moves), x);
  return x;
}

static cvk_value there_and_back(grower *b, cvk_value x, cvk_dims sizes) {
  graph *g = b->g;
  const bool reshapes = one_in(b->r, 3);
  const cvk_dims order = likely_order(b->r, sizes.rank);
  x = reshapes ? reshape(b, x, sizes) : STEP(g, TRANSPOSE, .inputs = {x}, .axes = order);
  x = attempt(b, one_in(b->r, 3) ? linear_layer : epilogue, x);
  if (reshapes && volume_of(sizes_of(g, x)) == volume_of(sizes))
    return STEP(g, RESHAPE, .inputs = {x}, .sizes = sizes);
  if (sizes_of(g, x).rank != order.rank) return x;
  return STEP(g, TRANSPOSE, .inputs = {x}, .axes = inverse_of(order));
}

static cvk_value whole_layer(grower *b, cvk_value x, cvk_dims sizes) {
  if (one_in(b->r, 5)) x = attempt(b, padding, x);
  return attempt(b, epilogue,
                 attempt(b, is_image(sizes) && !one_in(b->r, 6) ? convolution : linear_layer, x));
}

static cvk_dims first_sizes(rng *r, int64_t elements) {
  for (;;) {
    cvk_dims sizes = {one_in(r, 5) ? random_between(r, 0, 6) : 4 - one_in(r, 4), {0}};
    for (int64_t i = 0; i < sizes.rank; i++)
      sizes.at[i] = i == 1 ? any_channels(r) : any_scale(r, i == 0 ? 3 : 1 + elements / 100);
    const double volume = (double)volume_of(sizes), most = (double)elements;
    if (volume <= most && (volume >= most / 8 || one_in(r, 20))) return sizes;
  }
}

static bool is_read(const graph *g, cvk_value v) {
  for (cvk_value later = v + 1; later <= g->last; later++)
    for (int i = 0; i < MOST_PARTS; i++)
      if (g->nodes[later].step.inputs[i] == v || g->nodes[later].parts[i] == v) return true;
  return false;
}

graph *random_graph(rng *r, int64_t elements) {
  static graph_move *const moves[] = {
      whole_layer, whole_layer, whole_layer,    whole_layer,   convolution,   linear_layer,
      epilogue,    pooling,     pooling,        reduction,     norm,          norm,
      softmax,     square_root, residual,       broadcast,     padding,       resizing,
      concat,      concat,      concat,         concat,        pixel_shuffle, slice,
      slice,       slice,       reshape,        reshape,       transpose,     there_and_back,
      expand,      empty_part,  split_and_join, split_and_join};
  graph *g = graph_create((rng){random_bits(r)});
  grower b = {g, r, 4 * elements, .result_count = 1};
  const cvk_dims sizes = first_sizes(r, elements);
  cvk_value x = b.results[0] = input(g, sizes);
  if (one_in(r, 20)) x = b.results[b.result_count++] = constant(g, sizes);
  for (int64_t n = any_scale(r, 24); n > 0; n--) {
    x = attempt(&b, RANDOM_PICK(r, moves), one_in(r, 4) ? any_result(&b) : x);
    const cvk_value shown = random_between(r, 1, g->last);
    if (one_in(r, 8) && g->nodes[shown].step.kind != CVK_STEP_OUTPUT) output(g, shown);
  }
  output(g, x);
  for (int64_t i = 0; i < b.result_count && g->last + 1 < MOST_STEPS; i++)
    if (!is_read(g, b.results[i]) && !one_in(r, 8)) output(g, b.results[i]);
  return g;
}
