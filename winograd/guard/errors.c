// The map of a tile's rounding errors, from the matrices of its transforms.
#include "winograd/guard/errors.h"

CVK_BEGIN_PLANNING

// Along one axis. The product in plane m errs in proportion to its factors, and At carries that to
// output p, so the variance that input q causes there is the sum over m of
//
//   A[m, p]^2 * (sum over taps t of G[m, t]^2 * w[t]^2) * Bt[m, q]^2
//
// The map keeps that matrix's sums by row and by column.
static void map_axis(const cvk_tiling *t, cvk_isa isa, const float *tap_squares, float *at_output,
                     float *from_input) {
  const cvk_axis_matrix a = cvk_transform_matrix(CVK_TRANSFORM_DY, t->size, isa),
                        g = cvk_transform_matrix(CVK_TRANSFORM_W, t->size, isa),
                        bt = cvk_transform_matrix(CVK_TRANSFORM_X, t->size, isa);
  float all_taps = 0, all = 0;
  for (int tap = 0; tap < t->size.taps; tap++) all_taps += tap_squares[tap];
  for (int m = 0; m < t->size.points; m++) {
    float u = 0, outputs = 0, inputs = 0;
    for (int tap = 0; tap < t->size.taps; tap++)
      u += g.at[m][tap] * g.at[m][tap] * tap_squares[tap] / all_taps;
    for (int p = 0; p < t->outputs; p++) outputs += a.at[m][p] * a.at[m][p];
    for (int q = 0; q < t->size.points; q++) inputs += bt.at[m][q] * bt.at[m][q];
    for (int p = 0; p < t->outputs; p++) at_output[p] += a.at[m][p] * a.at[m][p] * u * inputs;
    for (int q = 0; q < t->size.points; q++)
      from_input[q] += outputs * u * bt.at[m][q] * bt.at[m][q];
    all += outputs * u * inputs;
  }
  // No input may count for nothing, or an overflow in its transform could go unnoticed.
  for (int q = 0; q < t->size.points; q++) from_input[q] = from_input[q] / all + 0x1p-10F;
}

// Under a mask, each output depends on fewer inputs than the map's sums suggest. This is 1 for
// equal taps, and for a single one the root of their number.
static float allowance_for_masks(const cvk_tiling *t, const float *tap_squares) {
  float squares = 0, sizes = 0;
  for (int i = 0; i < t->piece_taps; i++) squares += tap_squares[i], sizes += sqrtf(tap_squares[i]);
  return sqrtf((float)t->piece_taps * squares) / sizes;
}

void cvk_map_errors(const cvk_tiling *t, cvk_isa isa, const float *tap_squares,
                    cvk_error_map *map) {
  const int taps = t->size.taps, points = t->size.points;
  float squares[2][CVK_MOST_TAPS] = {0}, outputs[2][CVK_MOST_POINTS] = {0},
        inputs[2][CVK_MOST_POINTS] = {0};
  for (int i = 0; i < t->piece_taps; i++)
    squares[0][i % taps] += tap_squares[i], squares[1][i / taps] += tap_squares[i];
  if (t->size.dimensions == 1) outputs[1][0] = inputs[1][0] = 1;
  for (int d = 0; d < t->size.dimensions; d++) map_axis(t, isa, squares[d], outputs[d], inputs[d]);
  const float allowance = allowance_for_masks(t, tap_squares);
  *map = (cvk_error_map){0};
  for (int i = 0; i < points; i++)
    for (int j = 0; j < points; j++) {
      map->from_input[i * points + j] = inputs[1][i] * inputs[0][j];
      if (j < t->outputs)
        map->at_output[i * t->outputs + j] = allowance * outputs[1][i] * outputs[0][j];
    }
}

CVK_END_PLANNING
