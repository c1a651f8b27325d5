// Planar convolution: sorting pixels into maps and back, and the products on those maps.
#include "conv/planar/maps.h"
#include "conv/planar/products.h"
#include "tests/kernels/epilogue.h"

static void plain_sort(const cvk_map_order *order, const float *x, int64_t pitch, cvk_range real,
                       int64_t count, float *maps) {
  for (int64_t c = 0; c < order->channels; c++)
    for (int64_t i = 0; i < count; i++)
      maps[c * order->map_floats + i] =
          i >= real.begin && i < real.end ? x[(i - real.begin) * order->step * pitch + c] : 0;
}

// The channels that are picked, then a few more, and then about a whole vector.
static cvk_map_order each_order(int64_t lanes) {
  const int64_t channels[] = {1, 2, 3, 4, 5, lanes, lanes + 1, 2 * lanes + 3};
  return (cvk_map_order){.channels = each_of("channels", channels, COUNT_OF(channels)),
                         .step = each("step", 1, 3)};
}

KERNEL_TEST(sort_into_maps, "channels=3 pixels=224") {
  cvk_map_order order = each_order(lanes);
  const int64_t pitch = order.channels + each("gap", 0, 1),
                pixels = each_remainder("pixels", lanes);
  const int64_t before = any("before", 0, lanes + 1), count = before + pixels + any("after", 0, 20);
  const cvk_range real = {before, before + pixels};
  order.map_floats = count + lanes;
  const float *x = filled("x", (extent){pixels, order.channels, order.step * pitch});
  float *maps = blank("maps", order.channels * order.map_floats);
  cvk_prepare_to_sort(&order, pitch, lanes);
  CALL(plain_sort(&order, x, pitch, real, count, maps),
       cvk_map_kernels_for(isa)->sort(&order, x, pitch, real, count, maps));
  for (int64_t c = 0; c < order.channels; c++) ignore(maps + c * order.map_floats + count, lanes);
}

static void plain_interleave(const cvk_map_order *order, const float *maps, int64_t count,
                             const cvk_output *y) {
  for (int64_t i = 0; i < count; i++) {
    const cvk_output pixel = cvk_output_from(*y, i * order->step, 0);
    for (int64_t c = 0; c < order->channels; c++)
      plain_store(&y->epilogue, maps[c * order->map_floats + i], pixel.data, pixel.epilogue.addend,
                  c);
  }
}

KERNEL_TEST(interleave_maps, "channels=3 pixels=224") {
  cvk_map_order order = each_order(lanes);
  const int64_t pitch = order.channels + each("gap", 0, 1),
                pixels = each_remainder("pixels", lanes);
  order.map_floats = cvk_round_up(pixels, lanes);
  float *maps = blank("maps", order.channels * order.map_floats);
  fill(maps, (extent){order.channels, pixels, order.map_floats});
  const extent shape = {(pixels - 1) * order.step + 1, order.channels, pitch};
  const cvk_output y = make_output(any("epilogue", 0, EVERY_STEP), shape, lanes);
  cvk_prepare_to_interleave(&order, &y, lanes);
  CALL(plain_interleave(&order, maps, pixels, &y),
       cvk_map_kernels_for(isa)->interleave(&order, maps, pixels, &y));
}

static void plain_products(const cvk_planar_product *p, int64_t lanes, bool forward) {
  for (int o = 0; o < p->outputs; o++)
    for (int64_t i = 0; i < p->rows; i++)
      for (int64_t j = 0; j < p->columns; j++) {
        float *y = p->y + o * p->y_map_floats + i * cvk_round_up(p->columns, lanes) + j;
        if (forward && !p->adds) *y = 0;
        for (int64_t k = 0; k < p->terms; k++) {
          const float x = p->x[i * p->x_row_floats + j + p->offsets[k]];
          if (forward)
            *y += x * p->w[k * p->outputs + o];
          else
            p->w[k * p->outputs + o] += x * *y;
        }
      }
}

enum { MOST_TERMS = 64 };

// Term k reads k floats further on. Past the inputs of a row, x is blank.
static cvk_planar_product make_product(int64_t lanes, int32_t offsets[MOST_TERMS]) {
  cvk_planar_product p = {.outputs = (int)each("outputs", 1, CVK_PLANAR_OUTPUTS),
                          .rows = any("rows", 1, 5),
                          .columns = each_remainder("columns", lanes),
                          .terms = each("terms", 1, 2 * CVK_PLANAR_VECTORS + 1),
                          .offsets = offsets};
  for (int32_t k = 0; k < p.terms; k++) offsets[k] = k;
  const int64_t y_row = cvk_round_up(p.columns, lanes);
  p.x_row_floats = y_row + p.terms - 1;
  float *x = blank("x", p.rows * p.x_row_floats);
  fill(x, (extent){p.rows, p.columns + p.terms - 1, p.x_row_floats});
  p.y_map_floats = p.rows * y_row + CVK_PLANAR_VECTORS * lanes;
  p.x = x, p.w = filled("w", dense(p.terms, p.outputs));
  p.y = filled("y", dense(p.outputs, p.y_map_floats));
  count_flops(2 * p.rows * p.columns * p.terms * p.outputs);
  return p;
}

KERNEL_TEST(planar, "outputs=1 rows=4 columns=512 terms=9",
            "outputs=3 rows=4 columns=128 terms=9") {
  int32_t offsets[MOST_TERMS];
  cvk_planar_product p = make_product(lanes, offsets);
  p.adds = any("adds", 0, 1);
  CALL(plain_products(&p, lanes, true), cvk_planar_kernels_for(isa)->forward(&p));
  const int64_t y_row = cvk_round_up(p.columns, lanes);
  for (float *map = p.y; map < p.y + p.outputs * p.y_map_floats; map += p.y_map_floats) {
    for (int64_t i = 0; i < p.rows; i++) ignore(map + i * y_row + p.columns, y_row - p.columns);
    ignore(map + p.rows * y_row, CVK_PLANAR_VECTORS * lanes);
  }
}

KERNEL_TEST(planar_gradient, "outputs=1 rows=4 columns=512 terms=9") {
  int32_t offsets[MOST_TERMS];
  const cvk_planar_product p = make_product(lanes, offsets);
  CALL(plain_products(&p, lanes, false), cvk_planar_kernels_for(isa)->gradient(&p));
}
