// Depthwise convolution's tiles of outputs: the forward pass, and the weight gradient.
#include "conv/depthwise/slide.h"
#include "tests/kernels/epilogue.h"

typedef struct {
  cvk_slide s;
  cvk_slide_kernel kernel;
  int64_t lanes;
  int stride;
  const float *x;  // where s.x points
} slide_case;

// Returns the sum of x * w for channel `k` of output [i, j]. Given `dy`, it adds x * dy to each of
// those w instead. In rotation n, the lane of a group's channel c works for its output c + n + 1.
static float visit_weights(const slide_case *c, const float *x, int i, int j, int64_t k,
                           const float *dy) {
  const cvk_slide *s = &c->s;
  float sum = 0;
  for (int64_t n = 0; n < s->rotations; n++) {
    const int64_t lane = k - k % s->rotations + (k + s->rotations - n - 1) % s->rotations;
    const int64_t channel = (s->first_output + lane) / s->multiplier;
    float *w = s->w + (lane / c->lanes * s->rotations + n) * s->taps * c->lanes + lane % c->lanes;
    for (const cvk_piece *p = s->pieces; p < s->pieces + s->piece_count; p++)
      for (int r = 0; r < p->rows; r++)
        for (int t = 0; t < p->taps; t++) {
          const int row = i * c->stride + r, column = j * c->stride + t;
          if (!(p->real[row] >> column & 1)) continue;
          const float input = x[p->x + row * s->x_row_step + column * s->x_column_step + channel];
          float *weight = w + p->w + r * s->w_row_step + t * s->w_column_step;
          if (dy)
            *weight += input * *dy;
          else
            sum += input * *weight;
        }
  }
  return sum;
}

static void plain_slide(const slide_case *c, bool forward) {
  const cvk_slide *s = &c->s;
  for (int64_t tile = 0; tile < s->tiles; tile++)
    for (int i = 0; i < c->kernel.rows; i++)
      for (int j = 0; j < s->columns[i]; j++) {
        const cvk_output y = cvk_output_from(
            s->y, tile * s->y_tile_step + i * s->y_row_step + j * s->y_column_step, 0);
        const float *x = c->x + tile * s->x_tile_step;
        for (int64_t k = 0; k < s->channels; k++) {
          const float sum = visit_weights(c, x, i, j, k, forward ? NULL : y.data + k);
          if (forward) plain_store(&y.epilogue, sum, y.data, y.epilogue.addend, k);
          if (s->dbias) s->dbias[k] += y.data[k];
        }
      }
}

static void choose_channels(cvk_slide *s, int64_t lanes) {
  enum { ONE_TO_ONE, MULTIPLIER, GROUPS };
  const int64_t kind = each("kind", ONE_TO_ONE, GROUPS);
  s->multiplier = kind == MULTIPLIER ? 1 + any_size("more_outputs", 2 * lanes) : 1;
  s->first_output = any("first_output", 0, s->multiplier - 1);
  s->rotations = kind == GROUPS ? 1 << any("log2_group", 1, __builtin_ctzll((uint64_t)lanes)) : 1;
  s->channels = each_remainder("groups", lanes / s->rotations) * s->rotations;
  for (int64_t i = 0; i < lanes; i++)
    s->next_in_group[i] = (int32_t)(i - i % s->rotations + (i + 1) % s->rotations);
  for (int i = 0; i < 2 * CVK_LINE_FLOATS; i++)
    s->quotients[i] = (int32_t)(i / cvk_min(s->multiplier, CVK_LINE_FLOATS));
}

// Each tile has inputs of its own for each piece. Those that are padding, or that no output reads,
// are blank.
static void make_pieces(slide_case *c) {
  cvk_slide *s = &c->s;
  const int least = c->stride == 2 ? CVK_PIECE_SIDE : 1;
  const int rows = (int)each("rows", least, CVK_PIECE_SIDE),
            taps = (int)each("taps", least, CVK_PIECE_SIDE);
  const int64_t height = (c->kernel.rows - 1) * c->stride + rows,
                width = (CVK_TILE_SIDE - 1) * c->stride + taps;
  const bool padded = each("padded", 0, 1);
  const int64_t channels = (s->first_output + s->channels - 1) / s->multiplier + 1;
  s->piece_count = any("pieces", 1, 2), s->taps = s->piece_count * rows * taps;
  s->w_column_step = c->lanes, s->w_row_step = taps * c->lanes;
  s->x_column_step = channels + any("x_gap", 0, 2), s->x_row_step = width * s->x_column_step;
  s->x_tile_step = s->piece_count * height * s->x_row_step;
  float *x = blank("x", s->tiles * s->x_tile_step - s->x_column_step + channels);
  c->x = x, s->x = (uintptr_t)x;
  for (int64_t p = 0; p < s->piece_count; p++) {
    cvk_piece *piece = &s->pieces[p];
    *piece = (cvk_piece){rows, taps, p * height * s->x_row_step, p * rows * s->w_row_step,
                         .is_whole = !padded && rows == 3 && taps == 3};
    for (int i = 0; i < height; i++) {
      piece->real[i] = (uint16_t)((padded ? any("real", 0, 511) : 511) & ((1 << width) - 1));
      int read = 0;
      for (int o = 0; o < c->kernel.rows; o++)
        if (i >= o * c->stride && i < o * c->stride + rows && s->columns[o] > 0)
          read = (int)cvk_max(read, (s->columns[o] - 1) * c->stride + taps);
      for (int64_t tile = 0; tile < s->tiles; tile++)
        for (int j = 0; j < read; j++)
          if (piece->real[i] >> j & 1)
            fill(x + tile * s->x_tile_step + piece->x + i * s->x_row_step + j * s->x_column_step,
                 dense(1, channels));
    }
  }
}

// Returns the extent of y, which may be too large where the tiles are ragged.
static extent make_tiles(slide_case *c, cvk_pass pass, cvk_isa isa, int64_t lanes) {
  *c = (slide_case){.lanes = lanes, .stride = (int)each("stride", 1, 2)};
  c->kernel = cvk_slide_kernel_for(isa, pass, c->stride);
  cvk_slide *s = &c->s;
  s->tiles = any("tiles", 1, 2);
  const bool ragged = each("ragged", 0, 1);
  for (int i = 0, columns = CVK_TILE_SIDE; i < c->kernel.rows; s->columns[i++] = columns)
    columns -= ragged ? (int)any("fewer", 0, cvk_min(2, columns)) : 0;
  choose_channels(s, lanes);
  make_pieces(c);
  const int64_t filter = s->rotations * s->taps;
  s->w = blank("w", cvk_round_up(s->channels, lanes) * filter);
  for (int64_t k = 0; k < s->channels; k += lanes)
    fill(s->w + k * filter, (extent){filter, cvk_min(lanes, s->channels - k), lanes});
  s->y_column_step = 1, s->y_tile_step = CVK_TILE_SIDE, s->y_row_step = s->tiles * CVK_TILE_SIDE;
  s->y.pitch = s->channels + any("y_gap", 0, 2);
  count_flops(2 * s->channels * c->kernel.rows * s->y_row_step * filter);
  return (extent){c->kernel.rows * s->y_row_step, s->channels, s->y.pitch};
}

#define THREE_BY_THREE "rows=3 taps=3 groups=64"

KERNEL_TEST(depthwise, THREE_BY_THREE) {
  slide_case c;
  const extent y = make_tiles(&c, CVK_FORWARD, isa, lanes);
  c.s.y = make_output(any("epilogue", 0, EVERY_STEP), y, lanes);
  CALL(plain_slide(&c, true), c.kernel.run(&c.s));
}

KERNEL_TEST(depthwise_gradient, THREE_BY_THREE) {
  slide_case c;
  cvk_slide *s = &c.s;
  const extent dy = make_tiles(&c, CVK_BACKWARD_WEIGHTS, isa, lanes);
  s->y.data = filled("dy", dy);
  if (any("dbias", 0, 1)) s->dbias = filled("dbias", dense(1, s->channels));
  CALL(plain_slide(&c, false), c.kernel.run(s));
  const int64_t filter = s->rotations * s->taps, last = s->channels % lanes;
  for (int64_t i = 0; i < filter && last > 0; i++)
    ignore(s->w + (s->channels - last) * filter + i * lanes + last, lanes - last);
}
