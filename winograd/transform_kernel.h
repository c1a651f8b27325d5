// Winograd's transforms: a template, compiled once per instruction set. Each lane of a vector is a
// channel, so these read like scalar code. No matrix is stored: each function multiplies by one
// from winograd/matrices.h, whose elements become constants, so its zeros and ones cost nothing.

// c * a + b, for a constant c.
CVK_INLINE vec ISA(add_multiple)(double c, vec a, vec b) {
  return c == 1 ? vec_add(b, a) : c == -1 ? vec_sub(b, a) : vec_fma(vec_all((float)c), a, b);
}
CVK_INLINE vec ISA(multiple)(double c, vec a) { return c == 1 ? a : vec_mul(vec_all((float)c), a); }

// out = A in, or G in if `scaled`: the value at each point of the polynomial with `n` coefficients.
CVK_INLINE void ISA(evaluate)(int points, int n, bool scaled, const vec *in, vec *out) {
  out[0] = ISA(multiple)(scaled ? lagrange_scale(points, -1) : 1, in[0]);
  out[points - 1] = in[n - 1];
  CVK_UNROLL
  for (int j = 0; j < (points - 2) / 2; j++) {
    const double scale = scaled ? lagrange_scale(points, j) : 1, p = winograd_point(points, j);
    // The sum of the even powers, and that of the odd ones before its factor of scale * p.
    vec halves[2] = {ISA(multiple)(scale, in[0]), in[1]};
    CVK_UNROLL
    for (int i = 2; i < n; i++)
      halves[i % 2] = ISA(add_multiple)(
          i % 2 ? point_power(points, j, i - 1) : scale * point_power(points, j, i), in[i],
          halves[i % 2]);
    out[1 + 2 * j] = ISA(add_multiple)(scale * p, halves[1], halves[0]);
    out[2 + 2 * j] = ISA(add_multiple)(-scale * p, halves[1], halves[0]);
  }
}

// out = At in, or Gt in if `scaled`: out[i] is the sum over the points p of p^i * in[p]. Even
// powers take the sum of the values at +p and -p, and odd powers their difference.
CVK_INLINE void ISA(evaluate_transposed)(int points, int n, bool scaled, const vec *in, vec *out) {
  CVK_UNROLL
  for (int j = 0; j < (points - 2) / 2; j++) {
    const double scale = scaled ? lagrange_scale(points, j) : 1;
    const vec halves[2] = {vec_add(in[1 + 2 * j], in[2 + 2 * j]),
                           vec_sub(in[1 + 2 * j], in[2 + 2 * j])};
    if (j == 0)
      out[0] = ISA(multiple)(scaled ? lagrange_scale(points, -1) : 1, in[0]),
      out[n - 1] = in[points - 1];
    CVK_UNROLL
    for (int i = 0; i < n; i++) {
      const double c = scale * point_power(points, j, i);
      const bool started = j > 0 || i == 0 || i == n - 1;
      out[i] =
          started ? ISA(add_multiple)(c, halves[i % 2], out[i]) : ISA(multiple)(c, halves[i % 2]);
    }
  }
}

// The sum over i of c[i] * in[2 * i], where c[i] is the coefficient of z^i in the product of
// (z - p^2) over all pairs of points +p and -p but `except`. That is half of a row of Bt.
CVK_INLINE vec ISA(pair_product)(int points, int except, const vec *in) {
  const int64_t degree = (points - 2) / 2 - (except >= 0);
  vec sum = in[2 * degree];
  CVK_UNROLL
  for (int i = 0; i < degree; i++)
    sum = ISA(add_multiple)(pair_product_coefficient(points, except, i), in[(int64_t)2 * i], sum);
  return sum;
}

// out = Bt in. A point's row has the coefficients of the polynomial that is zero at all the others.
CVK_INLINE void ISA(interpolate_transposed)(int points, const vec *in, vec *out) {
  out[0] = ISA(pair_product)(points, -1, in);
  out[points - 1] = ISA(pair_product)(points, -1, in + 1);
  CVK_UNROLL
  for (int j = 0; j < (points - 2) / 2; j++) {
    const vec odd = ISA(pair_product)(points, j, in + 1),
              even = ISA(pair_product)(points, j, in + 2);
    out[1 + 2 * j] = ISA(add_multiple)(winograd_point(points, j), odd, even);
    out[2 + 2 * j] = ISA(add_multiple)(-winograd_point(points, j), odd, even);
  }
}

CVK_INLINE void ISA(transform_axis)(cvk_transform transform, int points, int n, const vec *in,
                                    vec *out) {
  if (transform == CVK_TRANSFORM_X)
    ISA(interpolate_transposed)(points, in, out);
  else if (transform == CVK_TRANSFORM_W || transform == CVK_TRANSFORM_DY)
    ISA(evaluate)(points, n, transform == CVK_TRANSFORM_W, in, out);
  else
    ISA(evaluate_transposed)(points, n, transform == CVK_TRANSFORM_DW, in, out);
}

// Moves `place` on to the next vector of channels, of which `in_panel` precede it in its panel.
CVK_INLINE void ISA(next_vector)(const cvk_planes *planes, float **place, int64_t *in_panel) {
  *place += LANES, *in_panel += LANES;
  if (*in_panel == planes->width) *place += planes->panel_stride - planes->width, *in_panel = 0;
}

// The forms that 3 x 3 layers take. Only these repay the machine code of whole tiles.
CVK_INLINE bool ISA(is_common)(cvk_transform transform, int taps) {
  return !IS_PORTABLE && (transform == CVK_TRANSFORM_X || taps == 3);
}

// Transforms one row into the next few planes, and moves `plane` on past them.
CVK_INLINE void ISA(row_to_planes)(cvk_transform transform, int points, int side, const vec *row,
                                   float **plane, int64_t plane_stride) {
  vec out[CVK_MOST_POINTS];
  ISA(transform_axis)(transform, points, side, row, out);
  CVK_UNROLL
  for (int j = 0; j < points; j++, *plane += plane_stride) {
    CVK_OPAQUE(*plane);
    vec_store(*plane, out[j]);
  }
}

CVK_INLINE void ISA(column_from_pixels)(cvk_transform transform, int points, int side,
                                        const float **pixels, int64_t channel, int j,
                                        vec half[][CVK_MOST_POINTS]) {
  vec in[CVK_MOST_POINTS], out[CVK_MOST_POINTS];
  CVK_UNROLL
  for (int i = 0; i < side; i++) in[i] = vec_load(pixels[i * side + j] + channel);
  ISA(transform_axis)(transform, points, side, in, out);
  CVK_UNROLL
  for (int i = 0; i < points; i++) half[i][j] = out[i];
}

// A last, partial vector of channels is first copied to where it can be read whole.
__attribute__((noinline)) static void ISA(copy_tails)(const float **pixels, int count,
                                                      int64_t channel, int lanes, vec *tails) {
  for (int i = 0; i < count; i++) {
    tails[i] = vec_load_part(pixels[i] + channel, lanes);
    pixels[i] = (const float *)&tails[i];
  }
}

// Transforms each column of the patch, and then each row of the result. A tile of one dimension has
// one row, and only the second step. When both are written out, the half-done tile stays in
// registers: stores to the stack would queue behind those to the planes, which wait for L2.
CVK_INLINE void ISA(to_planes)(cvk_transform transform, int points, int taps,
                               const cvk_tile_transform *t) {
  CVK_ASSERT(t->channels <= CVK_MOST_TRANSFORM_CHANNELS || transform == CVK_TRANSFORM_W);
  const int side = patch_side(transform, points, taps), rows = t->size.dimensions == 2 ? side : 1;
  const bool is_common = ISA(is_common)(transform, taps);
  const float *pixels[CVK_MOST_PLANES];
  cvk_locate_pixels(&t->patch, rows, side, t->in, t->in_pitch, pixels);
  const cvk_planes planes = t->planes;
  float *place = planes.data;
  vec tails[CVK_MOST_PLANES];
  for (int64_t c = 0, in_panel = 0, left = t->channels; left > 0; c += LANES, left -= LANES) {
    if (left < LANES) ISA(copy_tails)(pixels, rows * side, c, (int)left, tails), c = 0;
    vec half[CVK_MOST_POINTS][CVK_MOST_POINTS], in[CVK_MOST_POINTS];
    float *plane = place;
    if (rows == 1) {
      CVK_UNROLL
      for (int j = 0; j < side; j++) in[j] = vec_load(pixels[j] + c);
      ISA(row_to_planes)(transform, points, side, in, &plane, planes.plane_stride);
    } else {
      CVK_FOR_UNROLLED_IF(is_common, j, side,
                          ISA(column_from_pixels)(transform, points, side, pixels, c, j, half));
      CVK_FOR_UNROLLED_IF(
          is_common, i, points,
          ISA(row_to_planes)(transform, points, side, half[i], &plane, planes.plane_stride));
    }
    ISA(next_vector)(&planes, &place, &in_panel);
  }
}

CVK_INLINE void ISA(column_from_planes)(cvk_transform transform, int points, int side,
                                        const float *top, int64_t plane_stride, int j,
                                        vec half[][CVK_MOST_POINTS]) {
  vec in[CVK_MOST_POINTS], out[CVK_MOST_POINTS];
  const float *plane = top + j * plane_stride;
  CVK_UNROLL
  for (int i = 0; i < points; i++, plane += points * plane_stride) {
    CVK_OPAQUE(plane);
    in[i] = vec_load(plane);
  }
  ISA(transform_axis)(transform, points, side, in, out);
  CVK_UNROLL
  for (int i = 0; i < side; i++) half[i][j] = out[i];
}

// Transforms one row, and stores its first `columns` pixels from `channel` on.
CVK_INLINE void ISA(row_to_pixels)(cvk_transform transform, int points, int side, const vec *row,
                                   const cvk_tile_transform *t, const cvk_tile_rows *to,
                                   int columns, int64_t channel) {
  vec out[CVK_MOST_POINTS], sums[CVK_MOST_ROWS][CVK_MOST_VECTORS];
  ISA(transform_axis)(transform, points, side, row, out);
  CVK_UNROLL
  for (int j = 0; j < side; j++) sums[j][0] = out[j];
  for (int j = 0; j < columns; j++)
    cvk_prefetch_line(cvk_address_of(to->out[j], channel + t->out_ahead));
  ISA(store_tile)(sums, side, 1, columns, t->channels - channel, &t->out.epilogue, to, channel);
}

// A skipped output is stored out of the way: over the first plane's values, once those are read.
__attribute__((noinline)) static void ISA(locate_outputs)(const cvk_tile_transform *t,
                                                          cvk_tile_rows *restrict to) {
  const int rows = (int)t->patch.rows.end, columns = (int)t->patch.columns.end;
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      cvk_point_row_at(&to[i], j, &t->out, cvk_patch_pixel(&t->patch, i, j));
  for (uint64_t left = t->skipped; left; left &= left - 1)
    to[__builtin_ctzll(left) / columns].out[__builtin_ctzll(left) % columns] = t->planes.data;
}

// The way back: columns, then rows, and then the epilogue.
CVK_INLINE void ISA(from_planes)(cvk_transform transform, int points, int taps,
                                 const cvk_tile_transform *t) {
  CVK_ASSERT(t->patch.rows.begin == 0 && t->patch.columns.begin == 0);  // outputs have no padding
  CVK_ASSERT(!t->skipped || t->planes.width == 0);
  const int side = patch_side(transform, points, taps);
  cvk_tile_rows to[CVK_MOST_POINTS];
  const int rows = (int)t->patch.rows.end, columns = (int)t->patch.columns.end;
  ISA(locate_outputs)(t, to);
  const cvk_planes planes = t->planes;
  float *place = planes.data;
  const bool is_common = ISA(is_common)(transform, taps);
  // Each row that is written out has its own copy of the epilogue, which still fewer forms repay.
  const bool unrolls_rows = is_common && transform == CVK_TRANSFORM_Y && points > 4;
  for (int64_t c = 0, in_panel = 0; c < t->channels; c += LANES) {
    vec half[CVK_MOST_POINTS][CVK_MOST_POINTS];
    if (t->size.dimensions == 1) {
      CVK_UNROLL
      for (int j = 0; j < points; j++) half[0][j] = vec_load(place + j * planes.plane_stride);
      if (unrolls_rows) ISA(row_to_pixels)(transform, points, side, half[0], t, to, columns, c);
    } else {
      CVK_FOR_UNROLLED_IF(
          is_common, j, points,
          ISA(column_from_planes)(transform, points, side, place, planes.plane_stride, j, half));
      CVK_UNROLL
      for (int i = 0; i < side; i++)
        if (unrolls_rows && i < rows)
          ISA(row_to_pixels)(transform, points, side, half[i], t, to + i, columns, c);
    }
    for (int i = 0; i < rows && !unrolls_rows; i++)
      ISA(row_to_pixels)(transform, points, side, half[i], t, to + i, columns, c);
    ISA(next_vector)(&planes, &place, &in_panel);
  }
}

// What follows turns the transform and its size into constants, so that each is compiled alone.
CVK_INLINE void ISA(with_constant_form)(int points, int taps, const cvk_tile_transform *t) {
  CVK_ASSERT(t->size.points == points && t->size.taps == taps);
  // clang-format off
  switch (t->transform) {
    case CVK_TRANSFORM_W:  ISA(to_planes)(CVK_TRANSFORM_W, points, taps, t); break;
    case CVK_TRANSFORM_DY: ISA(to_planes)(CVK_TRANSFORM_DY, points, taps, t); break;
    case CVK_TRANSFORM_Y:  ISA(from_planes)(CVK_TRANSFORM_Y, points, taps, t); break;
    default:               ISA(from_planes)(CVK_TRANSFORM_DW, points, taps, t); break;
  }
  // clang-format on
}

static void ISA(transform_tile)(const cvk_tile_transform *t) {
  CVK_ASSERT(t->size.dimensions == 1 || t->size.dimensions == 2);
  CVK_ASSERT(t->planes.width % LANES == 0);
  const int any = 0;  // a case's digits are its points and taps; x's transform suits any taps
  // clang-format off
  switch (10 * t->size.points + (t->transform == CVK_TRANSFORM_X ? any : t->size.taps)) {
    case 40: ISA(to_planes)(CVK_TRANSFORM_X, 4, any, t); break;
    case 60: ISA(to_planes)(CVK_TRANSFORM_X, 6, any, t); break;
    case 80: ISA(to_planes)(CVK_TRANSFORM_X, 8, any, t); break;
    case 42: ISA(with_constant_form)(4, 2, t); break;
    case 43: ISA(with_constant_form)(4, 3, t); break;
    case 62: ISA(with_constant_form)(6, 2, t); break;
    case 63: ISA(with_constant_form)(6, 3, t); break;
    case 65: ISA(with_constant_form)(6, 5, t); break;
    case 83: ISA(with_constant_form)(8, 3, t); break;
    case 84: ISA(with_constant_form)(8, 4, t); break;
    default: ISA(with_constant_form)(8, 5, t); break;
  }
  // clang-format on
}
