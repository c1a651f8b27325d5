// The kernels of conv/planar/maps.h: a template, compiled once per instruction set.

// Vector `v` of the other side, from the `count` vectors of this one.
CVK_INLINE vec ISA(pick)(const vec *in, int count, const cvk_picks *from, int64_t v) {
  if (count == 1) return in[0];
  typedef int32_t integers __attribute__((vector_size(sizeof(vec))));
  union {
    vec floats;
    integers bits;
  } shuffled, picked = {.bits = {0}};
  integers source;
  memcpy(&source, from->vector[v], sizeof source);
  CVK_UNROLL
  for (int j = 0; j < count; j++) {
    shuffled.floats = vec_shuffle(in[j], from->lane[v]);
    picked.bits |= shuffled.bits & (source == j);
  }
  return picked.floats;
}

// `span` is the floats from one pixel to the next.
CVK_INLINE void ISA(sort_by_picking)(const cvk_map_order *order, int span, const float *x,
                                     int64_t pixels, float *maps) {
  const int64_t channels = span == 1 ? 1 : order->channels, map_floats = order->map_floats;
  for (int64_t left = (pixels - 1) * span + channels, at = 0; left > 0;
       left -= span * LANES, at += LANES) {
    vec in[CVK_MOST_PICKED];
    CVK_UNROLL
    for (int j = 0; j < span; j++)
      in[j] = left > j * LANES ? vec_load_some(x + at * span + j * LANES, left - j * LANES)
                               : vec_all(0);
    for (int64_t c = 0; c < channels; c++)
      vec_store(maps + c * map_floats + at, ISA(pick)(in, span, &order->from, c));
  }
}

CVK_INLINE void ISA(sort_square)(const float *x, int64_t span, int64_t pixels, int64_t channels,
                                 float *maps, int64_t map_floats) {
  vec square[LANES];
  CVK_UNROLL
  for (int i = 0; i < LANES; i++)
    square[i] = i < pixels ? vec_load_some(x + i * span, channels) : vec_all(0);
  vec_transpose(square);
  CVK_UNROLL
  for (int c = 0; c < LANES; c++)
    if (c < channels) vec_store(maps + c * map_floats, square[c]);
}

static void ISA(sort_by_transposing)(const cvk_map_order *order, int64_t span, const float *x,
                                     int64_t pixels, float *maps) {
  const int64_t channels = order->channels, map_floats = order->map_floats;
  for (int64_t at = 0; at < pixels; at += LANES)
    for (int64_t c = 0; c < channels; c += LANES) {
      const float *from = x + at * span + c;
      float *to = maps + c * map_floats + at;
      if (pixels - at < LANES)
        ISA(sort_square)(from, span, pixels - at, channels - c, to, map_floats);
      else if (channels - c < LANES)
        ISA(sort_square)(from, span, LANES, channels - c, to, map_floats);
      else
        ISA(sort_square)(from, span, LANES, LANES, to, map_floats);
    }
}

CVK_INLINE void ISA(clear_maps)(const cvk_map_order *order, cvk_range pixels, float *maps) {
  for (int64_t at = pixels.begin; at < pixels.end; at += LANES)
    for (int64_t c = 0; c < order->channels; c++)
      vec_store(maps + c * order->map_floats + at, vec_all(0));
}

// Each of the three steps ends on a whole vector, which the next partly overwrites.
static void ISA(sort_into_maps)(const cvk_map_order *order, const float *x, int64_t pitch,
                                cvk_range real, int64_t count, float *maps) {
  CVK_ASSERT(real.begin >= 0 && real.begin <= real.end && real.end <= count);
  const int64_t span = order->step * pitch, pixels = cvk_length(real);
  ISA(clear_maps)(order, (cvk_range){0, real.begin}, maps);
  float *first = maps + real.begin;
  // clang-format off
  if (pixels > 0) switch (order->picks ? span : 0) {
    case 1:  ISA(sort_by_picking)(order, 1, x, pixels, first); break;
    case 2:  ISA(sort_by_picking)(order, 2, x, pixels, first); break;
    case 3:  ISA(sort_by_picking)(order, 3, x, pixels, first); break;
    case 4:  ISA(sort_by_picking)(order, 4, x, pixels, first); break;
    default: ISA(sort_by_transposing)(order, span, x, pixels, first); break;
  }
  // clang-format on
  ISA(clear_maps)(order, (cvk_range){real.begin + cvk_round_up(pixels, LANES), count}, maps);
}

// To the epilogue, the whole row of pixels is one row of floats, whose biases repeat.
CVK_INLINE void ISA(interleave_by_picking)(const cvk_map_order *order, int channels,
                                           const float *maps, int64_t pixels, const cvk_output *y) {
  cvk_epilogue e = y->epilogue;
  if (e.bias) e.bias = order->biases;
  const int64_t map_floats = order->map_floats;
  for (int64_t at = 0; at < pixels; at += LANES) {
    cvk_tile_rows to = {0};
    cvk_point_row_at(&to, 0, y, at);
    vec in[CVK_MOST_PICKED], sums[1][CVK_MOST_VECTORS];
    CVK_UNROLL
    for (int c = 0; c < channels; c++) in[c] = vec_load(maps + c * map_floats + at);
    CVK_UNROLL
    for (int v = 0; v < channels; v++) {
      const int64_t left = (pixels - at) * channels - v * LANES;
      sums[0][0] = ISA(pick)(in, channels, &order->from, v);
      if (left > 0) ISA(store_tile)(sums, 1, 1, 1, left, &e, &to, v * LANES);
    }
  }
}

static void ISA(interleave_by_transposing)(const cvk_map_order *order, const float *maps,
                                           int64_t pixels, const cvk_output *y) {
  enum { ROWS = LANES < CVK_MOST_ROWS ? LANES : CVK_MOST_ROWS };  // that the epilogue takes at once
  for (int64_t at = 0; at < pixels; at += LANES)
    for (int64_t c = 0; c < order->channels; c += LANES) {
      const int64_t channels = order->channels - c;
      vec square[LANES];
      CVK_UNROLL
      for (int i = 0; i < LANES; i++)
        square[i] = i < channels ? vec_load(maps + (c + i) * order->map_floats + at) : vec_all(0);
      vec_transpose(square);
      CVK_UNROLL
      for (int first = 0; first < LANES; first += ROWS) {
        const int rows = (int)cvk_min(ROWS, pixels - at - first);
        if (rows <= 0) continue;
        cvk_tile_rows to = {0};
        vec sums[ROWS][CVK_MOST_VECTORS];
        CVK_UNROLL
        for (int r = 0; r < ROWS; r++) {
          sums[r][0] = square[first + r];
          cvk_point_row_at(&to, r, y, (at + first + cvk_min(r, rows - 1)) * order->step);
        }
        ISA(store_tile)(sums, ROWS, 1, rows, channels, &y->epilogue, &to, c);
      }
    }
}

static void ISA(interleave_maps)(const cvk_map_order *order, const float *maps, int64_t count,
                                 const cvk_output *y) {
  CVK_ASSERT(count > 0);
  const cvk_output out = *y;  // a copy, which no store can change
  // clang-format off
  switch (order->picks ? order->channels : 0) {
    case 1:  ISA(interleave_by_picking)(order, 1, maps, count, &out); break;
    case 2:  ISA(interleave_by_picking)(order, 2, maps, count, &out); break;
    case 3:  ISA(interleave_by_picking)(order, 3, maps, count, &out); break;
    case 4:  ISA(interleave_by_picking)(order, 4, maps, count, &out); break;
    default: ISA(interleave_by_transposing)(order, maps, count, y); break;
  }
  // clang-format on
}

static const cvk_map_kernels ISA(map_kernels) = {ISA(sort_into_maps), ISA(interleave_maps)};
