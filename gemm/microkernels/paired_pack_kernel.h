// The format of gemm/microkernels/paired.c: a template, for AVX-512 alone. Rows and columns take
// two passes: one finds the sum of squares and the correction, and one scales and negates the
// terms. Zeros then pad them to a multiple of three.

// Each lane is a row or a column.
typedef struct {
  vec scale, unit, start;
  unsigned out_of_range;  // a bit for each whose squares cannot be trusted: scale 1, and unit 0
} ISA(paired_scaling);

// A float's exponent is its logarithm, so halving that of the squares gives the power of two that
// is just under the norm, and negating that gives its reciprocal.
CVK_INLINE ISA(paired_scaling) ISA(scaling_for)(vec squares, vec correction) {
  typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));
  const uint32_t one = 0x3f800000, exponent = 0x7f800000;
  const __mmask16 in_range = _mm512_cmp_ps_mask(squares, vec_all(1e-28F), _CMP_GE_OQ) &
                             _mm512_cmp_ps_mask(squares, vec_all(1e37F), _CMP_LE_OQ);
  const bits unit = ((bits)squares + one) / 2 & exponent;
  const vec scale = _mm512_mask_mov_ps(vec_all(1), in_range, (vec)(2 * one - unit));
  return (ISA(paired_scaling)){scale, _mm512_maskz_mov_ps(in_range, (vec)unit),
                               -correction * scale * scale, (uint16_t)~in_range};
}

CVK_INLINE __mmask16 ISA(nonzero_lanes)(vec v) { return _mm512_cmpneq_ps_mask(v, vec_all(0)); }

static bool ISA(is_all_zeros)(const float *row, int64_t kc) {
  for (int64_t k = 0; k < kc; k += LANES)
    if (ISA(nonzero_lanes)(vec_load_some(row + k, kc - k))) return false;
  return true;
}

// Lane r of the result is the sum of v[r].
CVK_INLINE vec ISA(sum_each)(const vec v[CVK_MOST_ROWS]) {
  float sums[CVK_MOST_ROWS];
  vec_sum_four(v, sums), vec_sum_four(v + 4, sums + 4);
  const vec four = _mm512_insertf32x4(vec_all(0), _mm_loadu_ps(sums), 0);
  return _mm512_insertf32x4(four, _mm_loadu_ps(sums + 4), 1);
}

// Up to a vector of floats, or none, and then zeros.
CVK_INLINE vec ISA(load_terms)(const float *row, int64_t k, int64_t count) {
  return count > 0 ? vec_load_some(row + k, count) : vec_all(0);
}

// Measures `length` terms of each row, at most three vectors. Those hold 16 pairs, and as 16 is no
// multiple of 3, each starts in a lane of its own. So blends gather all the a0, and all the a1.
CVK_INLINE void ISA(measure_terms)(const float *const *rows, int count, int64_t k, int64_t length,
                                   vec *squares, vec *products) {
  const __mmask16 from_0 = 0x9249, from_1 = 0x2492, from_2 = 0x4924;  // every third lane
  CVK_UNROLL
  for (int r = 0; r < count; r++) {
    vec v[3];
    CVK_UNROLL
    for (int i = 0; i < 3; i++) {
      v[i] = ISA(load_terms)(rows[r], k + i * LANES, length - i * LANES);
      squares[r] = vec_fma(v[i], v[i], squares[r]);
    }
    const vec a0 = _mm512_mask_mov_ps(_mm512_mask_mov_ps(v[0], from_2, v[1]), from_1, v[2]);
    const vec a1 = _mm512_mask_mov_ps(_mm512_mask_mov_ps(v[0], from_0, v[1]), from_2, v[2]);
    const vec a1_beside_a0 = (vec)_mm512_alignr_epi32((__m512i)a1, (__m512i)a1, 1);
    products[r] = vec_accumulate(products[r], a0, a1_beside_a0);
  }
}

CVK_INLINE ISA(paired_scaling) ISA(measure_rows)(const float *const *rows, int count, int64_t kc) {
  vec squares[CVK_MOST_ROWS], products[CVK_MOST_ROWS];
  CVK_UNROLL
  for (int r = 0; r < CVK_MOST_ROWS; r++) squares[r] = products[r] = vec_all(0);
  int64_t k = 0;
  for (; k + 3 * LANES <= kc; k += 3 * LANES) {
    CVK_OPAQUE(k);
    ISA(measure_terms)(rows, count, k, 3 * LANES, squares, products);
  }
  if (k < kc) ISA(measure_terms)(rows, count, k, kc - k, squares, products);
  // A pair that starts in the third or fourth of four lanes has a term that will be negated.
  CVK_UNROLL
  for (int r = 0; r < count; r++) products[r] *= _mm512_setr4_ps(1, 1, -1, -1);
  return ISA(scaling_for)(ISA(sum_each)(squares), ISA(sum_each)(products));
}

CVK_INLINE void ISA(scale_rows)(const float *const *rows, int count, const vec *scales, int64_t k,
                                int64_t length, float *to, int64_t pitch) {
  CVK_UNROLL
  for (int r = 0; r < count; r++, to += pitch) {
    vec_store_some(to, vec_load_some(rows[r] + k, length) * scales[r], length);
    CVK_OPAQUE(to);
  }
}

// Packs `count` rows from `first` on.
CVK_INLINE uint64_t ISA(paired_pack_some_rows)(const cvk_a_rows *from, int first, int count,
                                               float *to, int64_t pitch) {
  const int64_t kc = from->segments->length;
  const float *rows[CVK_MOST_ROWS];
  CVK_UNROLL
  for (int r = 0; r < count; r++) rows[r] = from->rows[first + r] + from->segments->a;
  const ISA(paired_scaling) s = ISA(measure_rows)(rows, count, kc);
  vec scales[CVK_MOST_ROWS];
  CVK_UNROLL
  for (int r = 0; r < count; r++) {
    to[r * pitch + PAIRED_UNIT] = s.unit[r], to[r * pitch + PAIRED_START] = s.start[r];
    scales[r] = s.scale[r] * _mm512_setr4_ps(1, 1, 1, -1);
  }
  float *terms = to + PAIRED_HEADER;
  int64_t k = 0;
  for (; k + LANES <= kc; k += LANES) {
    CVK_OPAQUE(k);
    ISA(scale_rows)(rows, count, scales, k, LANES, terms + k, pitch);
  }
  if (k < kc) ISA(scale_rows)(rows, count, scales, k, kc - k, terms + k, pitch);
  for (k = kc; k % 3; k++) {
    CVK_UNROLL
    for (int r = 0; r < count; r++) terms[r * pitch + k] = 0;
  }

  uint64_t not_held = 0;
  for (unsigned odd = s.out_of_range & ((1U << count) - 1); odd; odd &= odd - 1) {
    const int r = __builtin_ctz(odd);
    if (!ISA(is_all_zeros)(terms + r * pitch, kc))
      not_held |= (uint64_t)!scale_plainly(to + r * pitch, 1, kc) << (first + r);
  }
  return not_held;
}

static uint64_t ISA(paired_pack_rows)(const cvk_a_rows *from, float *to, int64_t pitch) {
  CVK_ASSERT(from->count >= 1 && from->count <= 64);
  CVK_ASSERT(from->segment_count == 1 && from->segments->b == 0);
  uint64_t not_held = 0;
  for (int first = 0, count; first < from->count; first += count, to += count * pitch) {
    count = (int)cvk_min(from->count - first, CVK_MOST_ROWS);
    if (count < 5) count = 1;  // such tiles are too rare to repay code of their own
    // clang-format off
    switch (count) {
      case 1:  not_held |= ISA(paired_pack_some_rows)(from, first, 1, to, pitch); break;
      case 5:  not_held |= ISA(paired_pack_some_rows)(from, first, 5, to, pitch); break;
      case 6:  not_held |= ISA(paired_pack_some_rows)(from, first, 6, to, pitch); break;
      case 7:  not_held |= ISA(paired_pack_some_rows)(from, first, 7, to, pitch); break;
      default: not_held |= ISA(paired_pack_some_rows)(from, first, 8, to, pitch); break;
    }
    // clang-format on
  }
  return not_held;
}

// Packs one vector of columns, of which `lanes` exist.
CVK_INLINE bool ISA(paired_pack_vector)(const float *b, int64_t step, int64_t kc, int64_t lanes,
                                        float *to, int64_t width) {
  float *terms = to + PAIRED_HEADER * width;
  vec squares[3] = {vec_all(0), vec_all(0), vec_all(0)}, correction = vec_all(0);
  for (int64_t k = 0; k < kc; k += 3) {
    vec three[3];
    CVK_UNROLL
    for (int i = 0; i < 3; i++) {
      three[i] = k + i < kc ? vec_load_some(b + (k + i) * step, lanes) : vec_all(0);
      squares[i] = vec_fma(three[i], three[i], squares[i]);
      cvk_prefetch_line(cvk_address_of(terms, (k + i) * width));
    }
    correction = vec_fma(k % 4 >= 2 ? -three[0] : three[0], three[1], correction);
  }
  const ISA(paired_scaling) s = ISA(scaling_for)(squares[0] + squares[1] + squares[2], correction);
  vec_store(to + PAIRED_UNIT * width, s.unit), vec_store(to + PAIRED_START * width, s.start);
  unsigned nonzero = 0;
  for (int64_t k = 0; k < kc; k++) {
    const vec v = vec_load_some(b + k * step, lanes);
    vec_store(terms + k * width, v * (k % 4 == 3 ? -s.scale : s.scale));
    if (s.out_of_range) nonzero |= ISA(nonzero_lanes)(v);
  }
  for (int64_t k = kc; k % 3; k++) vec_store(terms + k * width, vec_all(0));
  bool holds = true;
  for (unsigned odd = s.out_of_range & nonzero; odd; odd &= odd - 1)
    holds &= scale_plainly(to + __builtin_ctz(odd), width, kc);
  return holds;
}

static bool ISA(paired_pack_columns)(const cvk_columns *from, float *to, int64_t width) {
  CVK_ASSERT(from->kc >= 1 && from->kc <= PAIRED_MOST_KC);
  CVK_ASSERT(from->columns >= 1 && from->columns <= width && width % LANES == 0);
  bool holds = true;
  int64_t j = 0;
  for (; j + LANES <= from->columns; j += LANES)
    holds &= ISA(paired_pack_vector)(from->data + j, from->step, from->kc, LANES, to + j, width);
  if (j < from->columns)
    holds &= ISA(paired_pack_vector)(from->data + j, from->step, from->kc, from->columns - j,
                                     to + j, width);
  return holds;
}
