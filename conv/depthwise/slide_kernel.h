// The kernels of conv/depthwise/slide.h: a template, compiled once per instruction set. Each lane
// of a vector is a channel.

enum { ISA(TILE_ROWS) = REGISTERS >= 32 ? CVK_TILE_SIDE : CVK_TILE_SIDE / 2 };

// A tile's sums, or its dy.
typedef struct {
  vec at[CVK_TILE_SIDE][CVK_TILE_SIDE];
} ISA(tile_pixels);

#define EACH(i, count) \
  CVK_UNROLL           \
  for (int i = 0; i < (count); i++)  // NOLINT(bugprone-macro-parentheses): it declares i

// Input [i, j] is loaded once, and meets tap [r, t] of output [i - r, j - t] / stride, if there is
// one. The forward pass adds to the `pixels`, and the weight gradient to the weights. A row of
// weights stays in registers only while rows of inputs meet it.
CVK_INLINE void ISA(slide_piece)(slide_form form, int rows, int taps, const cvk_slide *s,
                                 const cvk_piece *piece, input_grid x, float *w,
                                 ISA(tile_pixels) * pixels) {
  const int64_t row_step = s->w_row_step, column_step = s->w_column_step;
  uint32_t outputs = 0;
  EACH(i, form.rows) outputs |= ((1U << s->columns[i]) - 1) << i * CVK_TILE_SIDE;
  vec weights[CVK_PIECE_SIDE][CVK_PIECE_SIDE];
  EACH(i, cvk_patch_side(form.rows, form.stride, rows)) {
    EACH(t, taps) {
      if (i >= rows) continue;
      weights[i][t] =
          form.kind == SLIDE_FORWARD ? vec_load(w + i * row_step + t * column_step) : vec_all(0);
    }
    const uint32_t real = form.is_whole ? UINT32_MAX : piece->real[i];
    uintptr_t at = x.first;
    x.first += x.row_step;
    EACH(j, cvk_patch_side(CVK_TILE_SIDE, form.stride, taps)) {
      if (j == 0 && rows == CVK_PIECE_SIDE && __builtin_expect(real == 0, 0)) break;
      CVK_OPAQUE(at);
      if (form.kind == SLIDE_RAGGED_GRADIENT) CVK_OPAQUE(outputs);
      if (__builtin_expect(real >> j & 1, 1)) {
        const vec input = vec_load((const float *)at);  // NOLINT(performance-no-int-to-ptr)
        EACH(r, rows) EACH(t, taps) {
          const int row = output_at(i - r, form.stride, form.rows);
          const int column = output_at(j - t, form.stride, CVK_TILE_SIDE);
          if (row < 0 || column < 0) continue;
          vec *pixel = &pixels->at[row][column];
          if (form.kind == SLIDE_FORWARD)
            *pixel = vec_accumulate(*pixel, input, weights[r][t]);
          else if (form.kind == SLIDE_GRADIENT || outputs >> (row * CVK_TILE_SIDE + column) & 1)
            weights[r][t] = vec_accumulate(weights[r][t], input, *pixel);
        }
      }
      at += x.column_step;
    }
    const int done = i - (form.rows - 1) * form.stride;
    EACH(t, taps) {
      if (form.kind == SLIDE_FORWARD || done < 0) continue;
      float *dw = w + done * row_step + t * column_step;
      vec_store(dw, vec_add(vec_load(dw), weights[done][t]));
    }
  }
}

// The size of a piece must be a constant, so this is compiled once for each.
CVK_INLINE void ISA(slide_any_piece)(slide_form form, const cvk_slide *s, const cvk_piece *piece,
                                     input_grid x, float *w, ISA(tile_pixels) * pixels) {
  CVK_ASSERT(piece->rows >= 1 && piece->rows <= CVK_PIECE_SIDE);
  CVK_ASSERT(piece->taps >= 1 && piece->taps <= CVK_PIECE_SIDE);
  CVK_ASSERT(form.stride == 1 || (piece->rows == 3 && piece->taps == 3));
  if (!IS_PORTABLE && form.kind == SLIDE_FORWARD && piece->is_whole) {
    form.is_whole = true;
    ISA(slide_piece)(form, 3, 3, s, piece, x, w, pixels);
    return;
  }
  // clang-format off
  switch (form.stride == 2 ? 33 : 10 * piece->rows + piece->taps) {
    case 11: ISA(slide_piece)(form, 1, 1, s, piece, x, w, pixels); break;
    case 12: ISA(slide_piece)(form, 1, 2, s, piece, x, w, pixels); break;
    case 13: ISA(slide_piece)(form, 1, 3, s, piece, x, w, pixels); break;
    case 21: ISA(slide_piece)(form, 2, 1, s, piece, x, w, pixels); break;
    case 22: ISA(slide_piece)(form, 2, 2, s, piece, x, w, pixels); break;
    case 23: ISA(slide_piece)(form, 2, 3, s, piece, x, w, pixels); break;
    case 31: ISA(slide_piece)(form, 3, 1, s, piece, x, w, pixels); break;
    case 32: ISA(slide_piece)(form, 3, 2, s, piece, x, w, pixels); break;
    case 33: ISA(slide_piece)(form, 3, 3, s, piece, x, w, pixels); break;
    default: __builtin_unreachable();
  }
  // clang-format on
}

// Some inputs are first copied, to become whole vectors that lie together: a last, partial vector
// that may not be read on from; those that a multiplier spreads; and those of larger groups, which
// many rotations read again.
CVK_INLINE void ISA(stage_pieces)(slide_form form, const cvk_slide *s, int64_t tile,
                                  int64_t channel, int64_t lanes, vec *staged) {
  const input_grid x = inputs_of_tile(s, tile);
  const bool spreads = s->multiplier > 1;
  const input_lanes in =
      spreads ? spread_inputs(s, channel, lanes) : (input_lanes){channel, lanes, NULL};
  for (int64_t p = 0; p < s->piece_count; p++) {
    const cvk_piece piece = s->pieces[p];
    uintptr_t row = x.first + (uintptr_t)(piece.x + in.channel) * sizeof(float);
    for (int i = 0; i < cvk_patch_side(form.rows, form.stride, piece.rows);
         i++, row += x.row_step) {
      EACH(j, staged_side(form)) {
        if (!(piece.real[i] >> j & 1)) continue;
        const uintptr_t at = row + (uintptr_t)j * x.column_step;
        const vec input =
            vec_load_some((const float *)at, in.count);  // NOLINT(performance-no-int-to-ptr)
        staged[(p * staged_side(form) + i) * staged_side(form) + j] =
            spreads ? vec_shuffle(input, in.spread) : input;
        cvk_prefetch_line(at + CVK_LINE_BYTES);
      }
    }
  }
}

// Apart from the sliding, so that the two don't compete for registers.
__attribute__((noinline)) static void ISA(stage_inputs)(int rows, int stride, const cvk_slide *s,
                                                        int64_t tile, int64_t channel,
                                                        int64_t lanes, vec *staged) {
  if (stride == 1)
    ISA(stage_pieces)((slide_form){.rows = rows, 1}, s, tile, channel, lanes, staged);
  else
    ISA(stage_pieces)((slide_form){.rows = rows, 2}, s, tile, channel, lanes, staged);
}

CVK_INLINE void ISA(load_dy)(slide_form form, const cvk_slide *s, const cvk_tile_rows *from,
                             int64_t pixel, int64_t channel, int64_t lanes, ISA(tile_pixels) * dy) {
  const int64_t at = pixel * s->y.pitch + channel;
  vec sums[CVK_TILE_SIDE];
  EACH(i, form.rows) EACH(j, CVK_TILE_SIDE) {
    dy->at[i][j] = form.kind == SLIDE_GRADIENT || j < s->columns[i]
                       ? vec_load_some(from[i].out[j] + at, lanes)
                       : vec_all(0);
    sums[j] = i == 0 ? dy->at[i][j] : vec_add(sums[j], dy->at[i][j]);
  }
  if (!s->dbias) return;
  const vec sum = vec_add(vec_add(sums[0], sums[1]), vec_add(sums[2], sums[3]));
  vec_store_some(s->dbias + channel, vec_add(sum, vec_load_some(s->dbias + channel, lanes)), lanes);
}

CVK_INLINE void ISA(store_y)(slide_form form, const cvk_slide *s, const cvk_tile_rows *to,
                             int64_t pixel, int64_t channel, int64_t lanes,
                             const ISA(tile_pixels) * pixels) {
  const int64_t below = pixel * s->y.pitch, addend_below = pixel * s->y.epilogue.addend_pitch;
  EACH(i, form.rows) {
    if (s->columns[i] == 0) continue;
    vec sums[CVK_TILE_SIDE][CVK_MOST_VECTORS];
    EACH(j, CVK_TILE_SIDE) sums[j][0] = pixels->at[i][j];
    ISA(store_tile_below)
    (sums, CVK_TILE_SIDE, 1, s->columns[i], lanes, &s->y.epilogue, to + i, channel, below,
     addend_below);
  }
}

// Each tile in turn, a vector of channels at a time, so that whole pixels are read in order.
CVK_INLINE void ISA(slide_tiles)(slide_form form, const cvk_slide *s) {
  CVK_ASSERT(s->piece_count <= cvk_most_pieces(form.stride));
  CVK_ASSERT(LANES % s->rotations == 0 && s->channels % s->rotations == 0);
  CVK_ASSERT(s->first_output < s->multiplier && (s->rotations == 1 || s->multiplier == 1));
  vec staged[CVK_MOST_PIECES * CVK_PATCH_SIDE * CVK_PATCH_SIDE];
  const int64_t side = staged_side(form);
  cvk_tile_rows to[CVK_TILE_SIDE];  // of the first tile
  for (int i = 0; i < form.rows; i++)
    for (int j = 0; j < s->columns[i]; j++)
      cvk_point_row_at(to + i, j, &s->y, i * s->y_row_step + j * s->y_column_step);
  CVK_IN_MEMORY(to);
  cvk_stream x_ahead = s->x_ahead, y_ahead = s->y_ahead;
  const bool always_stages = s->multiplier > 1 || s->rotations >= CVK_MANY_ROTATIONS;
  for (int64_t tile = 0; tile < s->tiles; tile++) {
    const input_grid corner = inputs_of_tile(s, tile);
    const int64_t pixel = tile * s->y_tile_step;
    float *w = s->w;
    for (int64_t c = 0; c < s->channels; c += LANES) {
      const int64_t lanes = s->channels - c;
      const bool stages = always_stages || (lanes < LANES && !s->reads_on);
      if (stages)
        ISA(stage_inputs)(form.rows, form.stride, s, tile, c, cvk_min(lanes, LANES), staged);
      fetch_onward(&x_ahead);
      ISA(tile_pixels) pixels;
      if (form.kind == SLIDE_FORWARD)
        EACH(i, form.rows) EACH(j, CVK_TILE_SIDE) pixels.at[i][j] = vec_all(0);
      else
        ISA(load_dy)(form, s, to, pixel, c, lanes, &pixels);
      for (int64_t rotation = 0; rotation < s->rotations; rotation++, w += s->taps * LANES) {
        if (s->fetches_weights && tile == 0)
          fetch_onward(&(cvk_stream){cvk_address_of(w, WEIGHTS_AHEAD), s->taps * (int)sizeof(vec)});
        if (s->rotations > 1) EACH(i, form.rows) EACH(j, CVK_TILE_SIDE) {
            pixels.at[i][j] = vec_shuffle(pixels.at[i][j], s->next_in_group);
          }
        for (int64_t p = 0; p < s->piece_count; p++) {
          const cvk_piece *piece = s->pieces + p;
          input_grid x = corner;
          x.first += (uintptr_t)(piece->x + c) * sizeof(float);
          if (stages)
            x = (input_grid){(uintptr_t)(staged + p * side * side), (uintptr_t)side * sizeof(vec),
                             sizeof(vec)};
          ISA(slide_any_piece)(form, s, piece, x, w + piece->w, &pixels);
        }
      }
      fetch_onward(&y_ahead);
      if (form.kind == SLIDE_FORWARD) ISA(store_y)(form, s, to, pixel, c, lanes, &pixels);
    }
    if (form.kind == SLIDE_FORWARD && s->y.epilogue.activator)
      activate_slid_tile(s, form.rows, pixel);
  }
}

static void ISA(slide_forward)(const cvk_slide *s) {
  ISA(slide_tiles)((slide_form){SLIDE_FORWARD, ISA(TILE_ROWS), .stride = 1}, s);
}

static void ISA(stride_forward)(const cvk_slide *s) {
  ISA(slide_tiles)((slide_form){SLIDE_FORWARD, STRIDED_ROWS, .stride = 2}, s);
}

CVK_INLINE void ISA(gradient_at)(int stride, const cvk_slide *s) {
  if (!IS_PORTABLE && s->columns[ISA(TILE_ROWS) - 1] == CVK_TILE_SIDE)
    ISA(slide_tiles)((slide_form){SLIDE_GRADIENT, ISA(TILE_ROWS), .stride = stride}, s);
  else
    ISA(slide_tiles)((slide_form){SLIDE_RAGGED_GRADIENT, ISA(TILE_ROWS), .stride = stride}, s);
}

static void ISA(slide_gradient)(const cvk_slide *s) { ISA(gradient_at)(1, s); }
static void ISA(stride_gradient)(const cvk_slide *s) { ISA(gradient_at)(2, s); }

static const slide_kernels ISA(slide_kernels) = {
    .forward = {{ISA(slide_forward), ISA(TILE_ROWS)}, {ISA(stride_forward), STRIDED_ROWS}},
    .gradient = {{ISA(slide_gradient), ISA(TILE_ROWS)}, {ISA(stride_gradient), ISA(TILE_ROWS)}},
};
#undef EACH
