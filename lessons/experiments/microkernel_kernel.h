// The loops of lessons/experiments/microkernel_loops.h: a template, compiled once per instruction
// set.

// clang-format off
#define EACH_SUM(rows, vectors) \
  CVK_UNROLL for (int r = 0; r < (rows); r++) CVK_UNROLL for (int v = 0; v < (vectors); v++)
// clang-format on

// An FMA that stays in its place, as those of the wider instruction sets do already. Otherwise gcc
// moves the loads ahead of them all, and spills sums to make room.
CVK_INLINE vec ISA(fma_now)(vec sum, vec a, vec b) {
  sum = vec_accumulate(sum, a, b);
  if (LANES == 4) KEEP(sum);
  return sum;
}

CVK_INLINE void ISA(plain_step)(vec sums[][CVK_MOST_VECTORS], int rows, int vectors, const float *a,
                                const float *b) {
  vec b_row[CVK_MOST_VECTORS];
  EACH_SUM(1, vectors) {
    b_row[v] = vec_load(b + v * LANES);
    KEEP(b_row[v]);  // or gcc may load it again for every row
  }
  CVK_UNROLL
  for (int64_t r = 0; r < rows; r++) {
    const vec a_element = vec_all(a[r * MOST_DEPTH]);
    CVK_UNROLL
    for (int v = 0; v < vectors; v++) sums[r][v] = ISA(fma_now)(sums[r][v], a_element, b_row[v]);
  }
}

// The library's loop without its prefetching, for a tile of any shape.
CVK_INLINE void ISA(any_tile)(const operands *t, int rows, int vectors) {
  vec sums[MOST_TILE_ROWS][CVK_MOST_VECTORS];
  EACH_SUM(rows, vectors) sums[r][v] = vec_all(0);
  for (int64_t repeat = t->repeats; repeat > 0; repeat--)
    for (const float *a = t->a, *b = t->b; a < t->a + t->depth; a++, b += vectors * LANES)
      ISA(plain_step)(sums, rows, vectors, a, b);
  EACH_SUM(rows, vectors) vec_store(t->c + (r * vectors + v) * LANES, sums[r][v]);
}

#define DEFINE_TILE(rows, vectors) \
  static void ISA(tile_##rows##x##vectors)(const operands *t) { ISA(any_tile)(t, rows, vectors); }
SHAPES(DEFINE_TILE)
#undef DEFINE_TILE

// The library's paired step, without its scaling. The plain term comes after the pair, and not
// beside it, so that four rows fit 16 registers.
static void ISA(paired_tile)(const operands *t) {
  enum { ROWS = REGISTERS / 4, VECTORS = 2, WIDTH = VECTORS * ISA(LANE_COUNT) };
  vec sums[ROWS][CVK_MOST_VECTORS];
  EACH_SUM(ROWS, VECTORS) sums[r][v] = vec_load(t->start + (r * VECTORS + v) * LANES);
  for (int64_t repeat = t->repeats; repeat > 0; repeat--)
    for (const float *a = t->a, *b = t->b; a < t->a + t->depth; a += 3, b += (int64_t)3 * WIDTH) {
      vec b0[VECTORS], b1[VECTORS];
      EACH_SUM(1, VECTORS) {
        b0[v] = vec_load(b + v * LANES), b1[v] = vec_load(b + WIDTH + v * LANES);
        KEEP(b0[v]);
        KEEP(b1[v]);
      }
      CVK_UNROLL
      for (int64_t r = 0; r < ROWS; r++) {
        const vec a0 = vec_all(a[r * MOST_DEPTH]), a1 = vec_all(a[r * MOST_DEPTH + 1]);
        CVK_UNROLL
        for (int v = 0; v < VECTORS; v++)
          sums[r][v] = ISA(fma_now)(sums[r][v], vec_add(a0, b1[v]), vec_add(a1, b0[v]));
      }
      ISA(plain_step)(sums, ROWS, VECTORS, a + 2, b + (int64_t)2 * WIDTH);
    }
  EACH_SUM(ROWS, VECTORS) vec_store(t->c + (r * VECTORS + v) * LANES, sums[r][v]);
}

enum { ISA(CHAINS) = REGISTERS * 3 / 4 };

CVK_INLINE void ISA(in_registers)(const operands *t, bool pairs) {
  vec sums[ISA(CHAINS)][1], a = vec_all(t->a[0]);
  const vec b = vec_load(t->b);
  EACH_SUM(ISA(CHAINS), 1) sums[r][v] = vec_all(0);
  for (int64_t step = t->repeats * t->depth; step > 0; step -= pairs ? 3 : 1) {
    EACH_SUM(ISA(CHAINS), 1) {
      KEEP(a);
      sums[r][v] = vec_accumulate(sums[r][v], a, b);
      KEEP(sums[r][v]);
    }
    if (!pairs) continue;
    EACH_SUM(ISA(CHAINS), 1) {
      KEEP(a);
      const vec one = vec_add(a, b);
      KEEP(a);
      sums[r][v] = vec_accumulate(sums[r][v], one, vec_add(a, b));
      KEEP(sums[r][v]);
    }
  }
  EACH_SUM(ISA(CHAINS), 1) vec_store(t->c + r * LANES, sums[r][v]);
}
static void ISA(fmas_alone)(const operands *t) { ISA(in_registers)(t, false); }
static void ISA(pairs_alone)(const operands *t) { ISA(in_registers)(t, true); }

static void ISA(loads_alone)(const operands *t) {
  enum { ROWS = 6, VECTORS = REGISTERS / 8 };
  vec a_column[ROWS] = {0}, b_row[VECTORS] = {0};
  for (int64_t repeat = t->repeats; repeat > 0; repeat--)
    for (const float *a = t->a, *b = t->b; a < t->a + t->depth; a++, b += VECTORS * LANES) {
      EACH_SUM(1, VECTORS) {
        b_row[v] = vec_load(b + v * LANES);
        KEEP(b_row[v]);
      }
      EACH_SUM(ROWS, 1) {
        a_column[r] = vec_all(a[(int64_t)r * MOST_DEPTH]);
        KEEP(a_column[r]);
      }
    }
  EACH_SUM(ROWS, VECTORS)
  vec_store(t->c + (r * VECTORS + v) * LANES, vec_mul(a_column[r], b_row[v]));
}

#define LIST_TILE(rows, vectors) {TILE, rows, vectors, ISA(tile_##rows##x##vectors)},
static const own_loops ISA(loops) = {REGISTERS,
                                     {{FMAS_ALONE, ISA(CHAINS), 1, ISA(fmas_alone)},
                                      {PAIRS_ALONE, ISA(CHAINS), 1, ISA(pairs_alone)},
                                      {LOADS_ALONE, 6, REGISTERS / 8, ISA(loads_alone)},
                                      {PAIRED_TILE, REGISTERS / 4, 2, ISA(paired_tile)},
                                      SHAPES(LIST_TILE)}};
#undef LIST_TILE
#undef EACH_SUM
