// The kernels of conv/planar/products.h: a template, compiled once per instruction set. Each lane
// of a vector is a pixel.

// The vectors of x in a tile. Its sums, a factor for each output and one input fit the registers.
CVK_INLINE int ISA(planar_vectors)(int outputs) {
  return (outputs + 1) * CVK_PLANAR_VECTORS <= REGISTERS ? CVK_PLANAR_VECTORS
                                                         : CVK_PLANAR_VECTORS / 2;
}

// Adds each output's factor times the vector at each of the `places` in x.
CVK_INLINE void ISA(add_planar_step)(vec sums[][CVK_PLANAR_VECTORS], int outputs, int vectors,
                                     const vec *factors, const float *const *places, int64_t offset,
                                     int64_t lanes) {
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) {
    const vec input = vec_load_some(places[v] + offset, lanes);
    CVK_UNROLL
    for (int o = 0; o < outputs; o++) sums[o][v] = vec_accumulate(sums[o][v], factors[o], input);
  }
}

// A tile is the band's next few vectors of pixels, across the ends of rows. It steps through the
// terms, and the factors are weights.
CVK_INLINE void ISA(planar_forward_of)(const cvk_planar_product *product, int outputs) {
  const cvk_planar_product p = *product;
  const int vectors = ISA(planar_vectors)(outputs);
  float *y = p.y;
  for (int64_t row = 0, column = 0; row < p.rows; y += vectors * LANES) {
    vec sums[CVK_PLANAR_OUTPUTS][CVK_PLANAR_VECTORS], weights[CVK_PLANAR_OUTPUTS];
    const float *places[CVK_PLANAR_VECTORS];
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) {
      places[v] = p.x + (row < p.rows ? row * p.x_row_floats + column : 0);
      if ((column += LANES) >= p.columns) column = 0, row++;
      CVK_UNROLL
      for (int o = 0; o < outputs; o++) sums[o][v] = vec_all(0);
    }
    for (int64_t k = 0; k < p.terms; k++) {
      CVK_UNROLL
      for (int o = 0; o < outputs; o++) weights[o] = vec_all(p.w[k * outputs + o]);
      ISA(add_planar_step)(sums, outputs, vectors, weights, places, p.offsets[k], LANES);
    }
    CVK_UNROLL
    for (int o = 0; o < outputs; o++) {
      CVK_UNROLL
      for (int v = 0; v < vectors; v++) {
        float *sum = y + o * p.y_map_floats + v * LANES;
        vec_store(sum, p.adds ? vec_add(sums[o][v], vec_load(sum)) : sums[o][v]);
      }
    }
  }
}

// The same with the roles swapped. A tile is a few terms, from `first` on. It steps through the
// pixels, and the factors are dy. Lanes past the end of a row read no x, which might be NaN.
CVK_INLINE void ISA(planar_gradient_tile)(const cvk_planar_product *p, int outputs, int vectors,
                                          int64_t first) {
  vec sums[CVK_PLANAR_OUTPUTS][CVK_PLANAR_VECTORS], dy[CVK_PLANAR_OUTPUTS];
  const float *places[CVK_PLANAR_VECTORS], *y = p->y;
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) {
    places[v] = p->x + p->offsets[cvk_min(first + v, p->terms - 1)];
    CVK_UNROLL
    for (int o = 0; o < outputs; o++) sums[o][v] = vec_all(0);
  }
  for (int64_t row = 0; row < p->rows; row++)
    for (int64_t left = p->columns, at = row * p->x_row_floats; left > 0;
         left -= LANES, at += LANES, y += LANES) {
      CVK_UNROLL
      for (int o = 0; o < outputs; o++) dy[o] = vec_load(y + o * p->y_map_floats);
      if (left >= LANES)
        ISA(add_planar_step)(sums, outputs, vectors, dy, places, at, LANES);
      else
        ISA(add_planar_step)(sums, outputs, vectors, dy, places, at, left);
    }
  float totals[CVK_PLANAR_OUTPUTS][CVK_PLANAR_VECTORS];
  CVK_UNROLL
  for (int o = 0; o < outputs; o++) {
    CVK_UNROLL
    for (int v = 0; v < vectors; v += 4) vec_sum_four(sums[o] + v, totals[o] + v);
  }
  for (int64_t v = 0; v < cvk_min(vectors, p->terms - first); v++)
    for (int o = 0; o < outputs; o++) p->w[(first + v) * outputs + o] += totals[o][v];
}

CVK_INLINE void ISA(planar_gradient_of)(const cvk_planar_product *product, int outputs) {
  enum { FEWER = CVK_PLANAR_VECTORS / 2 };
  const cvk_planar_product p = *product;
  const int vectors = ISA(planar_vectors)(outputs);
  int64_t k = 0;
  for (; vectors > FEWER && p.terms - k > FEWER; k += vectors)
    ISA(planar_gradient_tile)(&p, outputs, vectors, k);
  for (; k < p.terms; k += FEWER) ISA(planar_gradient_tile)(&p, outputs, FEWER, k);
}

static void ISA(planar_forward)(const cvk_planar_product *p) {
  CVK_ASSERT(p->outputs >= 1 && p->outputs <= CVK_PLANAR_OUTPUTS && p->columns > 0);
  // clang-format off
  switch (p->outputs) {
    case 1:  ISA(planar_forward_of)(p, 1); break;
    case 2:  ISA(planar_forward_of)(p, 2); break;
    default: ISA(planar_forward_of)(p, 3); break;
  }
  // clang-format on
}

static void ISA(planar_gradient)(const cvk_planar_product *p) {
  CVK_ASSERT(p->outputs >= 1 && p->outputs <= CVK_PLANAR_OUTPUTS && p->columns > 0);
  // clang-format off
  switch (p->outputs) {
    case 1:  ISA(planar_gradient_of)(p, 1); break;
    case 2:  ISA(planar_gradient_of)(p, 2); break;
    default: ISA(planar_gradient_of)(p, 3); break;
  }
  // clang-format on
}

static const cvk_planar_kernels ISA(planar_kernels) = {ISA(planar_forward), ISA(planar_gradient)};
