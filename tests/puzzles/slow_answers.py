"""Right answers that are slow in the ways of a first attempt. Each is the body of its function.

The cause that each should get is what its author did wrong. Where one line is at fault, it
ends in a comment.
"""

CALLS = "many calls to the C library"
DIVISIONS = "divisions"
DOUBLES = "arithmetic in double precision"
SKIPS = "skipping through memory"
SCALARS = "one float at a time"
REWRITES = "the output is written again and again"
ADDITIONS = "more arithmetic than is needed"
SPILLS = "values go through memory"
WAITS = "additions that wait for each other"
RELOADS = "inputs are loaded again and again"
BOOKKEEPING = "the loops' own work"

PRELUDE = """#include <math.h>
#include <stdlib.h>
#include "lessons/puzzles/puzzle.h"
#define FOR(i, n) for (int64_t i = 0; i < (n); i++)
#define WINDOWS FOR(i, s->out_height) FOR(j, s->out_width) FOR(r, s->kernel) FOR(t, s->kernel)
#define ROW (i * s->stride + r - s->pad)
#define COLUMN (j * s->stride + t - s->pad)
#define INSIDE (ROW >= 0 && ROW < s->height && COLUMN >= 0 && COLUMN < s->width)
#define PIXEL ((ROW * s->width + COLUMN) * s->channels)
#define TAP ((((i * s->out_width + j) * s->kernel + r) * s->kernel + t) * s->channels)
#define FLAT(e) \\
  const int64_t c = e % s->channels, tap = e / s->channels, t = tap % s->kernel; \\
  const int64_t r = tap / s->kernel % s->kernel, at = tap / s->kernel / s->kernel; \\
  const int64_t i = at / s->out_width, j = at % s->out_width
#define UNROLLED (s->out_height * s->out_width * s->kernel * s->kernel * s->channels)
#define CLEAR_DX memset(dx, 0, s->height * s->width * s->channels * sizeof(float))
#define PANELS ((n + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define X(r, t) x[((i + r) * s->width + j + t) * s->channels + c]
#define W(r, t) w[(r * 3 + t) * s->channels + c]
#define Y y[(i * s->out_width + j) * s->channels + c]
#define VECTORS(c, n) for (int64_t c = 0; c < (n); c += LANES)
const float BT[4][4] = {{-1, 0, 1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}};
const float AT[2][4] = {{1, 1, 1, 0}, {0, 1, -1, 1}};
"""

# The puzzle, the name, the cause, and the body.
ANSWERS = [
    ("1-index", "divides by subtracting", BOOKKEEPING, """
  int64_t i = 0, j = pixel, r = 0, t = 0, c = term;
  while (j >= s->out_width) j -= s->out_width, i++;
  while (c >= s->channels) {
    c -= s->channels;
    if (++t == s->kernel) t = 0, r++;
  }
  return INSIDE ? PIXEL + c : -1;"""),
    ("1-index", "makes one flat index first", DIVISIONS, """
  const int64_t c = term % s->channels, t = term / s->channels % s->kernel;
  const int64_t r = term / (s->channels * s->kernel) % s->kernel;
  const int64_t i = pixel / s->out_width % s->out_height, j = pixel % s->out_width;
  return INSIDE ? PIXEL + c : -1;"""),
    ("1-index", "takes remainders with fmod", CALLS, """
  const int64_t c = fmod(term, s->channels), t = fmod(term / s->channels, s->kernel); // here
  const int64_t r = term / s->channels / s->kernel;
  const int64_t i = pixel / s->out_width, j = pixel % s->out_width;
  return INSIDE ? PIXEL + c : -1;"""),
    ("2-im2col", "uses the last puzzle's index", DIVISIONS, """
  FOR(e, UNROLLED) {
    FLAT(e); // here
    u[e] = INSIDE ? x[PIXEL + c] : 0;
  }"""),
    ("2-im2col", "copies a tap at a time", CALLS, """
  WINDOWS {
    if (INSIDE) memcpy(u + TAP, x + PIXEL, s->channels * sizeof(float)); // here
    else memset(u + TAP, 0, s->channels * sizeof(float));
  }"""),
    ("2-im2col", "takes a channel at a time", SKIPS, """
  FOR(c, s->channels) WINDOWS
    u[TAP + c] = INSIDE ? x[PIXEL + c] : 0; // here"""),
    ("3-col2im", "uses a flat index", DIVISIONS, """
  CLEAR_DX;
  FOR(e, UNROLLED) {
    FLAT(e); // here
    if (INSIDE) dx[PIXEL + c] += du[e];
  }"""),
    ("3-col2im", "takes a channel at a time", SKIPS, """
  CLEAR_DX;
  FOR(c, s->channels) WINDOWS
    if (INSIDE) dx[PIXEL + c] += du[TAP + c]; // here"""),
    ("3-col2im", "tests every element", SCALARS, """
  CLEAR_DX;
  FOR(i, s->out_height) FOR(j, s->out_width) FOR(r, s->kernel) {
    int64_t t = 0, c = 0;
    FOR(e, s->kernel * s->channels) {
      if (INSIDE) dx[PIXEL + c] += du[TAP + c]; // here
      if (++c == s->channels) c = 0, t++;
    }
  }"""),
    ("4-loop-order", "is the formula", SKIPS, """
  FOR(i, m) FOR(j, n) {
    float sum = 0;
    FOR(p, k)
      sum += a[i * k + p] * b[p * n + j]; // here
    c[i * n + j] = sum;
  }"""),
    ("4-loop-order", "has the rows innermost", SKIPS, """
  memset(c, 0, m * n * sizeof(float));
  FOR(j, n) FOR(p, k) FOR(i, m)
    c[i * n + j] += a[i * k + p] * b[p * n + j]; // here"""),
    ("4-loop-order", "multiplies in double", DOUBLES, """
  memset(c, 0, m * n * sizeof(float));
  FOR(i, m) FOR(p, k) FOR(j, n)
    c[i * n + j] += (double)a[i * k + p] * b[p * n + j]; // here"""),
    ("5-pack", "uses a flat index", DIVISIONS, """
  FOR(e, PANELS * k * TILE_COLUMNS) {
    const int64_t p = e / TILE_COLUMNS % k, q = e / TILE_COLUMNS / k;
    const int64_t j = q * TILE_COLUMNS + e % TILE_COLUMNS;
    panels[e] = j < n ? b[p * n + j] : 0;
  }"""),
    ("5-pack", "goes down the columns", SKIPS, """
  FOR(j, PANELS * TILE_COLUMNS) FOR(p, k)
    panels[(j / TILE_COLUMNS * k + p) * TILE_COLUMNS + j % TILE_COLUMNS] =
        j < n ? b[p * n + j] : 0;"""),
    ("5-pack", "places each element", SCALARS, """
  memset(panels, 0, PANELS * k * TILE_COLUMNS * sizeof(float));
  FOR(p, k) FOR(j, n)
    panels[(j / TILE_COLUMNS * k + p) * TILE_COLUMNS + j % TILE_COLUMNS] = b[p * n + j];"""),
    ("6-microkernel", "finishes one vector at a time", WAITS, """
  FOR(i, TILE_ROWS) FOR(v, TILE_VECTORS) {
    vec sum = {0};
    FOR(p, k)
      sum += a[i * k + p] * vec_load(panel + p * TILE_COLUMNS + v * LANES); // here
    vec_store(c + i * c_pitch + v * LANES, sum);
  }"""),
    ("6-microkernel", "adds to c for each term", REWRITES, """
  FOR(i, TILE_ROWS) FOR(j, TILE_COLUMNS) c[i * c_pitch + j] = 0;
  FOR(p, k) FOR(i, TILE_ROWS) FOR(v, TILE_VECTORS) {
    float *to = c + i * c_pitch + v * LANES;
    vec_store(to, vec_load(to) + a[i * k + p] * vec_load(panel + p * TILE_COLUMNS + v * LANES));
  }"""),
    ("6-microkernel", "sums in double", DOUBLES, """
  double sums[TILE_ROWS][TILE_COLUMNS] = {0};
  FOR(p, k) FOR(i, TILE_ROWS) FOR(j, TILE_COLUMNS)
    sums[i][j] += a[i * k + p] * panel[p * TILE_COLUMNS + j]; // here
  FOR(i, TILE_ROWS) FOR(j, TILE_COLUMNS) c[i * c_pitch + j] = sums[i][j];"""),
    ("6-microkernel", "has an array of a variable size", SPILLS, """
  float sums[TILE_ROWS][c_pitch];
  memset(sums, 0, sizeof sums);
  FOR(p, k) FOR(i, TILE_ROWS) VECTORS(j, TILE_COLUMNS) {
    const vec term = a[i * k + p] * vec_load(panel + p * TILE_COLUMNS + j);
    vec_store(&sums[i][j], vec_load(&sums[i][j]) + term); // here
  }
  FOR(i, TILE_ROWS) memcpy(c + i * c_pitch, sums[i], TILE_COLUMNS * sizeof(float));"""),
    ("7-depthwise", "is the formula on vectors", RELOADS, """
  FOR(i, s->out_height) FOR(j, s->out_width) VECTORS(c, s->channels) {
    vec sum = {0};
    FOR(r, 3) FOR(t, 3) sum += vec_load(&X(r, t)) * vec_load(&W(r, t));
    vec_store(&Y, sum);
  }"""),
    ("7-depthwise", "takes a channel at a time", SKIPS, """
  FOR(c, s->channels) FOR(i, s->out_height) FOR(j, s->out_width) {
    float sum = 0;
    FOR(r, 3) FOR(t, 3) sum += X(r, t) * W(r, t); // here
    Y = sum;
  }"""),
    ("7-depthwise", "makes a pass for each tap", REWRITES, """
  memset(y, 0, s->out_height * s->out_width * s->channels * sizeof(float));
  FOR(r, s->kernel) FOR(t, s->kernel) FOR(i, s->out_height) FOR(j, s->out_width)
    VECTORS(c, s->channels)
      vec_store(&Y, vec_load(&Y) + vec_load(&X(r, t)) * vec_load(&W(r, t)));"""),
    ("8-transform", "is the formula on vectors", ADDITIONS, """
  FOR(i, 4) FOR(j, 4) VECTORS(c, channels) {
    vec sum = {0};
    FOR(r, 4) FOR(t, 4)
      sum += BT[i][r] * BT[j][t] * vec_load(d + (r * 4 + t) * channels + c); // here
    vec_store(v + (i * 4 + j) * channels + c, sum);
  }"""),
    ("8-transform", "takes a channel at a time", SCALARS, """
  FOR(c, channels) {
    float m[4][4];
    FOR(t, 4) {
      const float *e = d + t * channels + c;
      const float d0 = e[0], d1 = e[4 * channels], d2 = e[8 * channels], d3 = e[12 * channels];
      m[0][t] = d2 - d0, m[1][t] = d1 + d2, m[2][t] = d2 - d1, m[3][t] = d3 - d1;
    }
    FOR(i, 4) {
      float *e = v + i * 4 * channels + c;
      e[0] = m[i][2] - m[i][0], e[channels] = m[i][1] + m[i][2];
      e[2 * channels] = m[i][2] - m[i][1], e[3 * channels] = m[i][3] - m[i][1];
    }
  }"""),
    ("8-transform", "adds each term to v", REWRITES, """
  memset(v, 0, 16 * channels * sizeof(float));
  FOR(i, 4) FOR(j, 4) FOR(r, 4) FOR(t, 4) FOR(c, channels)
    v[(i * 4 + j) * channels + c] += BT[i][r] * d[(r * 4 + t) * channels + c] * BT[j][t];"""),
    ("9-winograd", "transforms back before the sum", ADDITIONS, """
  VECTORS(o, out) {
    vec sums[2][2] = {0};
    FOR(c, in) FOR(r, 4) FOR(t, 4) {
      const vec m = v[(r * 4 + t) * in + c] * vec_load(u + ((r * 4 + t) * in + c) * out + o);
      FOR(i, 2) FOR(j, 2) sums[i][j] += AT[i][r] * AT[j][t] * m;
    }
    FOR(i, 2) FOR(j, 2) vec_store(y + (i * 2 + j) * out + o, sums[i][j]);
  }"""),
    ("9-winograd", "makes M again for each output", ADDITIONS, """
  FOR(i, 2) FOR(j, 2) VECTORS(o, out) {
    vec m[16] = {0}, sum = {0};
    FOR(c, in) FOR(p, 16)
      m[p] += v[p * in + c] * vec_load(u + (p * in + c) * out + o); // here
    FOR(r, 4) FOR(t, 4) sum += AT[i][r] * AT[j][t] * m[r * 4 + t];
    vec_store(y + (i * 2 + j) * out + o, sum);
  }"""),
    ("9-winograd", "takes an output channel at a time", SKIPS, """
  memset(y, 0, 4 * out * sizeof(float));
  FOR(o, out) FOR(r, 4) FOR(t, 4) {
    float sum = 0;
    FOR(c, in)
      sum += v[(r * 4 + t) * in + c] * u[((r * 4 + t) * in + c) * out + o]; // here
    FOR(i, 2) FOR(j, 2) y[(i * 2 + j) * out + o] += AT[i][r] * sum * AT[j][t];
  }"""),
]  # fmt: skip
