// How depthwise convolution walks an image, tile by tile; conv/depthwise/depthwise.h has the idea.
#include "conv/depthwise/slide.h"

static bool halves_with_three_taps(const cvk_axis *a) {
  return a->kernel == 3 && a->stride == 2 && a->dilation == 1 && a->output > 1;
}

cvk_depthwise_tiling cvk_tile_depthwise(const cvk_shape *shape, cvk_pass pass, cvk_isa isa) {
  cvk_depthwise_tiling t = {.shape = *shape};
  cvk_axis *axes = t.shape.axes;
  for (int64_t a = CVK_WIDTH, step = cvk_isa_lanes(isa); a >= 0; step *= axes[a--].kernel)
    axes[a].w_step = step;
  t.shape.w_origin = 0;
  if (axes[CVK_WIDTH].output == 1) {
    const cvk_axis column = axes[CVK_HEIGHT];
    axes[CVK_HEIGHT] = axes[CVK_WIDTH], axes[CVK_WIDTH] = column;
  }
  t.stride =
      halves_with_three_taps(&axes[CVK_HEIGHT]) && halves_with_three_taps(&axes[CVK_WIDTH]) ? 2 : 1;
  const cvk_slide_kernel kernel = cvk_slide_kernel_for(isa, pass, t.stride);
  t.rows = kernel.rows, t.kernel = kernel.run;
  t.is_folded = axes[CVK_HEIGHT].output == 1;
  t.sizes[CVK_DEPTH] = 1, t.sizes[CVK_HEIGHT] = t.is_folded ? 1 : t.rows;
  t.sizes[CVK_WIDTH] = (int64_t)CVK_TILE_SIDE * (t.is_folded ? t.rows : 1);
  for (int a = 0; a < CVK_AXES; a++) {
    t.periods[a] = t.sizes[a] > 1 ? cvk_output_period(&axes[a]) : 1;
    t.tap_periods[a] = t.stride == 2 ? 1 : cvk_tap_period(&axes[a]);
    t.tiles.along[a] = (cvk_range){0, cvk_tile_count(axes[a].output, t.sizes[a], t.periods[a])};
  }
  t.count = shape->batch * cvk_volume(&t.tiles);
  return t;
}

// Some pieces of the kernel, on their way over a task's tiles.
typedef struct {
  const cvk_depthwise_tiling *tiling;
  void (*kernel)(const cvk_slide *);
  const float *x;
  cvk_output y;  // or dy, which the weight gradient only reads
  cvk_slide call;
  int64_t vectors;  // of channels
  bool prefetches, has_partial_vector, fetches_weights;
  int row_axis;       // along which a tile's next row lies,
  int64_t row_moves;  // so many outputs further

  int64_t count;
  cvk_point first_taps[CVK_MOST_PIECES];
  cvk_piece pieces[CVK_MOST_PIECES];  // but for their padding
} depthwise_walk;

// The taps of a piece along one axis lie a tap period apart. Four are cut as two and two.
static int piece_taps(const cvk_depthwise_tiling *t, int axis, int64_t first) {
  const int64_t left = cvk_ceil_div(t->shape.axes[axis].kernel - first, t->tap_periods[axis]);
  return (int)cvk_min(left == 4 ? 2 : left, cvk_piece_side(t, axis));
}

// Moves on to the first tap of the next piece, as cvk_advance would.
static void advance_piece(const cvk_depthwise_tiling *t, cvk_point *tap) {
  for (int a = CVK_WIDTH; a >= 0; a--) {
    const cvk_axis *axis = &t->shape.axes[a];
    const int64_t period = t->tap_periods[a], next_set = tap->at[a] % period + 1;
    tap->at[a] += piece_taps(t, a, tap->at[a]) * period;
    if (tap->at[a] < axis->kernel) return;
    tap->at[a] = next_set;
    if (next_set < cvk_min(period, axis->kernel)) return;
    tap->at[a] = 0;
  }
  tap->image++;
}

static void take_pieces(depthwise_walk *walk, cvk_point *tap) {
  const cvk_depthwise_tiling *t = walk->tiling;
  const cvk_shape *s = &t->shape;
  for (walk->count = 0; walk->count < cvk_pieces_at_once(t) && tap->image == 0;
       advance_piece(t, tap)) {
    cvk_point reach = *tap;
    for (int a = 0; a < CVK_AXES; a++) reach.at[a] *= s->axes[a].dilation;
    walk->first_taps[walk->count] = *tap;
    walk->pieces[walk->count++] =
        (cvk_piece){.rows = piece_taps(t, CVK_HEIGHT, tap->at[CVK_HEIGHT]),
                    .taps = piece_taps(t, CVK_WIDTH, tap->at[CVK_WIDTH]),
                    .x = cvk_in_pixel(s, &reach) * s->in_pitch,
                    .w = cvk_tap_offset(s, tap)};
  }
}

// The bits of the `count` inputs from `first` on, along an axis of a tile, that are not padding.
static uint32_t real_inputs(const cvk_depthwise_tiling *t, int a, int64_t first, int count) {
  const cvk_axis *axis = &t->shape.axes[a];
  uint32_t bits = 0;
  for (int i = 0; i < count; i++, first += t->tap_periods[a] * axis->dilation)
    bits |= (uint32_t)((uint64_t)first < (uint64_t)axis->input) << i;
  return bits;
}

// Lists the pieces that read real input for the tile at `corner`.
static void place_pieces(depthwise_walk *walk, const cvk_point *corner) {
  const cvk_depthwise_tiling *t = walk->tiling;
  cvk_slide *call = &walk->call;
  call->piece_count = 0;
  for (int64_t p = 0; p < walk->count; p++) {
    cvk_piece *piece = &call->pieces[call->piece_count];
    *piece = walk->pieces[p];
    const int sides[CVK_AXES] = {1,
                                 cvk_patch_side((int)t->sizes[CVK_HEIGHT], t->stride, piece->rows),
                                 cvk_patch_side((int)t->sizes[CVK_WIDTH], t->stride, piece->taps)};
    uint32_t real[CVK_AXES];
    for (int a = 0; a < CVK_AXES; a++)
      real[a] = real_inputs(
          t, a, corner->at[a] + walk->first_taps[p].at[a] * t->shape.axes[a].dilation, sides[a]);
    const uint32_t of_row = (1U << (CVK_TILE_SIDE + piece->taps - 1)) - 1;
    for (int i = 0; i < cvk_patch_side(t->rows, t->stride, piece->rows); i++)
      piece->real[i] = (uint16_t)(t->is_folded ? real[CVK_WIDTH] >> i * CVK_TILE_SIDE & of_row
                                  : real[CVK_HEIGHT] >> i & 1 ? real[CVK_WIDTH]
                                                              : 0);
    piece->is_whole = piece->rows == CVK_PIECE_SIDE && piece->taps == CVK_PIECE_SIDE &&
                      real[CVK_HEIGHT] + 1 == 1U << sides[CVK_HEIGHT] &&
                      real[CVK_WIDTH] + 1 == 1U << sides[CVK_WIDTH];
    call->piece_count += real[CVK_DEPTH] && real[CVK_HEIGHT] && real[CVK_WIDTH];
  }
}

static void count_columns(depthwise_walk *walk, cvk_point output) {
  const cvk_depthwise_tiling *t = walk->tiling;
  const cvk_axis *axes = t->shape.axes;
  for (int i = 0; i < t->rows; i++, output.at[walk->row_axis] += walk->row_moves) {
    int columns = output.at[CVK_HEIGHT] < axes[CVK_HEIGHT].output ? CVK_TILE_SIDE : 0;
    while (columns > 0 &&
           output.at[CVK_WIDTH] + (columns - 1) * t->periods[CVK_WIDTH] >= axes[CVK_WIDTH].output)
      columns--;
    walk->call.columns[i] = columns;
  }
}

// How many tiles of a row, from the one at `output` on, are alike: evenly spaced, whole, and clear
// of the padding at either end.
static int64_t tiles_alike(const cvk_depthwise_tiling *t, int64_t output) {
  const cvk_axis *width = &t->shape.axes[CVK_WIDTH];
  const int64_t size = t->sizes[CVK_WIDTH], last = output + size - 1;
  const int64_t room = width->input - 1 - cvk_reads(width, last, width->kernel - 1);
  if (t->periods[CVK_WIDTH] > 1 || cvk_reads(width, output, 0) < 0 || room < size ||
      last >= width->output)
    return 1;
  return 1 + cvk_min(room / width->stride, width->output - 1 - last) / size;
}

// Whether x goes on for a whole vector behind every pixel that so many tiles read.
static bool may_read_on(const cvk_depthwise_tiling *t, cvk_point corner, int64_t tiles) {
  const cvk_shape *s = &t->shape;
  cvk_point last = {.image = s->batch - 1};
  for (int a = 0; a < CVK_AXES; a++) {
    const cvk_axis *axis = &s->axes[a];
    const int64_t outputs = t->sizes[a] * (a == CVK_WIDTH ? tiles : 1);
    last.at[a] = axis->input - 1;
    corner.at[a] +=
        (outputs - 1) * t->periods[a] * axis->stride + (axis->kernel - 1) * axis->dilation;
    corner.at[a] = cvk_min(corner.at[a], last.at[a]);
  }
  return s->in_pitch == s->groups * s->in_channels &&
         (cvk_in_pixel(s, &last) - cvk_in_pixel(s, &corner)) * s->in_pitch >= CVK_LINE_FLOATS;
}

// The tiles read and write their tensors roughly from end to end. So each fetches its share of
// them, in proportion to its `number`, for those that come a little over a row of tiles later.
static void aim_prefetches(depthwise_walk *walk, int64_t number) {
  const double rows_ahead = 1.25;  // fitted
  enum { FOLDED_TILES_AHEAD = 4 };
  const cvk_depthwise_tiling *t = walk->tiling;
  const cvk_shape *s = &t->shape;
  const cvk_axis *height = &s->axes[CVK_HEIGHT];
  const double in_row = t->is_folded ? FOLDED_TILES_AHEAD : (double)t->tiles.along[CVK_WIDTH].end;
  const double y_tile = (double)number + rows_ahead * in_row;
  const double x_tile = y_tile + in_row * (double)cvk_reads(height, 0, height->kernel - 1) /
                                     (double)(t->rows * height->stride);
  const double x_floats = cvk_in_floats(s) / (double)t->count;  // of each tile
  const double y_floats = cvk_is_phase(s) ? 0 : cvk_out_floats(s) / (double)t->count;
  walk->call.x_ahead = (cvk_stream){cvk_address_of(walk->x, (int64_t)(x_tile * x_floats)),
                                    (int64_t)x_floats * CVK_FLOAT_BYTES / walk->vectors};
  walk->call.y_ahead = (cvk_stream){cvk_address_of(walk->y.data, (int64_t)(y_tile * y_floats)),
                                    (int64_t)y_floats * CVK_FLOAT_BYTES / walk->vectors};
}

static void slide_pieces(depthwise_walk *walk, cvk_range tiles) {
  const cvk_depthwise_tiling *t = walk->tiling;
  const cvk_shape *s = &t->shape;
  cvk_slide *call = &walk->call;
  cvk_point at = cvk_point_at(&t->tiles, tiles.begin);
  for (int64_t i = tiles.begin; i < tiles.end; i += call->tiles) {
    cvk_point output = at, corner = at;
    for (int a = 0; a < CVK_AXES; a++) {
      output.at[a] = cvk_first_of_tile(at.at[a], t->sizes[a], t->periods[a]);
      corner.at[a] = cvk_reads(&s->axes[a], output.at[a], 0);
    }
    call->tiles = cvk_min(tiles_alike(t, output.at[CVK_WIDTH]), tiles.end - i);
    call->x = cvk_address_of(walk->x, cvk_in_pixel(s, &corner) * s->in_pitch);
    call->y = cvk_output_from(walk->y, cvk_out_pixel(s, &output), 0);
    if (walk->prefetches) aim_prefetches(walk, i);
    call->fetches_weights = walk->fetches_weights && i == tiles.begin;
    call->reads_on = walk->has_partial_vector && may_read_on(t, corner, call->tiles);
    place_pieces(walk, &corner);
    count_columns(walk, output);
    walk->kernel(call);
    at.at[CVK_WIDTH] += call->tiles - 1;
    cvk_advance(&t->tiles, &at);
  }
}

// The steps within a tile, and from one to the next.
static void lay_out_tile(depthwise_walk *walk) {
  const cvk_depthwise_tiling *t = walk->tiling;
  const cvk_shape *s = &t->shape;
  const int64_t period = t->periods[CVK_WIDTH];
  walk->row_axis = t->is_folded ? CVK_WIDTH : CVK_HEIGHT;
  walk->row_moves = t->is_folded ? CVK_TILE_SIDE * period : t->periods[CVK_HEIGHT];
  const cvk_axis *width = &s->axes[CVK_WIDTH], *down = &s->axes[walk->row_axis];
  cvk_slide *call = &walk->call;
  call->x_column_step = period * width->stride / t->stride * width->in_step * s->in_pitch;
  call->x_row_step = walk->row_moves * down->stride / t->stride * down->in_step * s->in_pitch;
  call->x_tile_step = t->sizes[CVK_WIDTH] * width->stride * width->in_step * s->in_pitch;
  call->y_tile_step = t->sizes[CVK_WIDTH] * width->out_step;
  call->y_row_step = walk->row_moves * down->out_step,
  call->y_column_step = period * width->out_step;
  call->w_row_step = t->tap_periods[CVK_HEIGHT] * s->axes[CVK_HEIGHT].w_step;
  call->w_column_step = t->tap_periods[CVK_WIDTH] * width->w_step;
}

void cvk_slide_over_tiles(const cvk_task *task, cvk_pass pass, const cvk_depthwise_tiling *tiling,
                          cvk_range tiles, cvk_range channels, float *w) {
  const cvk_shape *s = &tiling->shape;
  const cvk_depthwise_blocking *b = task->blocking;
  const bool forward = pass == CVK_FORWARD;
  const cvk_output y = cvk_output_from(
      forward ? task->result : (cvk_output){(float *)task->dy, .pitch = s->out_pitch}, 0,
      channels.begin);

  depthwise_walk walk;
  cvk_slide *call = &walk.call;
  walk.tiling = tiling, walk.kernel = b->kernel, walk.y = y;
  call->multiplier = s->out_channels / s->in_channels;
  call->first_output = channels.begin % call->multiplier;
  walk.x = task->source + channels.begin / call->multiplier;
  call->w = w, call->dbias = task->dbias ? task->dbias + channels.begin : NULL;
  call->channels = cvk_length(channels), call->rotations = s->in_channels, call->taps = cvk_taps(s);
  for (int32_t i = 0, last = (int32_t)s->in_channels - 1; i < CVK_LINE_FLOATS; i++)
    call->next_in_group[i] = (i & last) == last ? i - last : i + 1;
  for (int32_t i = 0; i < 2 * CVK_LINE_FLOATS && call->multiplier > 1; i++)
    call->quotients[i] = i / (int32_t)cvk_min(call->multiplier, CVK_LINE_FLOATS);
  walk.has_partial_vector = call->channels % cvk_isa_lanes(task->isa) != 0;
  walk.vectors = cvk_ceil_div(call->channels, cvk_isa_lanes(task->isa));
  walk.prefetches = b->prefetches;
  call->x_ahead = call->y_ahead = (cvk_stream){0};
  lay_out_tile(&walk);

  enum { MANY_WEIGHTS = 2048 };  // fewer are not worth prefetching; fitted
  const bool has_many_weights = forward && call->channels * cvk_filter_size(s) > MANY_WEIGHTS;
  bool first = true;
  for (cvk_point tap = {0}; tap.image == 0; first = false, call->dbias = NULL) {
    take_pieces(&walk, &tap);
    if (forward) walk.y = cvk_output_for_block(y, first, tap.image > 0);
    walk.fetches_weights = has_many_weights && first && tap.image > 0;
    slide_pieces(&walk, tiles);
  }
}
