// The kernels of net/stages/rows.c: a template, compiled once per instruction set.

// The first `count` floats of x, and `fill` in the other lanes.
CVK_INLINE vec ISA(load_filled)(const float *x, int64_t count, vec fill) {
  static const int32_t tail[2 * CVK_LINE_FLOATS] = {
      [CVK_LINE_FLOATS] = -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
  if (count >= LANES) return vec_load(x);
  vec_lanes part = {vec_load_part(x, (int)count)}, beyond;
  memcpy(&beyond, tail + CVK_LINE_FLOATS - count, sizeof beyond);
  part.bits |= (vec_lanes){fill}.bits & beyond.bits;
  return part.all;
}

// The sum or the largest of all the lanes, in every lane. Each round swaps ever larger groups.
CVK_INLINE vec ISA(across_lanes)(bool largest, vec v) {
  static const int32_t swaps[4][CVK_LINE_FLOATS] = {
      {1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14},
      {2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13},
      {4, 5, 6, 7, 0, 1, 2, 3, 12, 13, 14, 15, 8, 9, 10, 11},
      {8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7}};
  CVK_UNROLL
  for (int round = 0; 1 << round < LANES; round++)
    v = largest ? vec_larger(v, vec_shuffle(v, swaps[round]))
                : vec_add(v, vec_shuffle(v, swaps[round]));
  return v;
}

// Adds x - centre to the lanes of sums[0], and its square to those of sums[1]. A long row is halved
// again and again, which keeps every chain of additions short.
static void ISA(sum_row)(const float *x, int64_t count, const vec *centre, vec sums[2]) {
  if (count > 32 * LANES) {
    const int64_t half = count / (2 * LANES) * LANES;
    vec others[2];
    ISA(sum_row)(x, half, centre, sums);
    ISA(sum_row)(x + half, count - half, centre, others);
    sums[0] = vec_add(sums[0], others[0]), sums[1] = vec_add(sums[1], others[1]);
    return;
  }
  vec sum = vec_all(0), squares = vec_all(0);
  for (int64_t j = 0; j < count; j += LANES) {
    const vec deviation = vec_sub(ISA(load_filled)(x + j, count - j, *centre), *centre);
    sum = vec_add(sum, deviation), squares = vec_fma(deviation, deviation, squares);
  }
  sums[0] = sum, sums[1] = squares;
}

CVK_INLINE vec ISA(total_of_row)(const float *x, int64_t count) {
  vec zero = vec_all(0), sums[2];
  ISA(sum_row)(x, count, &zero, sums);
  return ISA(across_lanes)(false, sums[0]);
}

CVK_INLINE vec ISA(largest_of_row)(const float *x, int64_t count) {
  vec largest = vec_all(-HUGE_VALF);
  for (int64_t j = 0; j < count; j += LANES)
    largest = vec_larger(largest, ISA(load_filled)(x + j, count - j, vec_all(-HUGE_VALF)));
  return ISA(across_lanes)(true, largest);
}

// Taking off the largest keeps every power within range.
CVK_INLINE void ISA(softmax_row)(const float *x, int64_t count, float *y) {
  const vec largest = ISA(largest_of_row)(x, count);
  for (int64_t j = 0; j < count; j += LANES) {
    const vec below = vec_sub(vec_load_some(x + j, count - j), largest);
    vec whole;
    const vec rest = vec_split_exp2(vec_clamp(below, vec_all(-88), vec_all(0)), CVK_LOG2_E, &whole);
    vec_store_some(y + j, vec_fma(whole, rest, whole), count - j);
  }
  const vec scale = vec_divide(vec_all(1), ISA(total_of_row)(y, count));
  for (int64_t j = 0; j < count; j += LANES)
    vec_store_some(y + j, vec_mul(vec_load_some(y + j, count - j), scale), count - j);
}

// The first mean is rounded, which on data with a large offset is as much as the deviations. But
// those are exact, and their own mean says what is left.
CVK_INLINE void ISA(layer_norm_row)(const cvk_stage_call *call, const float *x, int64_t count,
                                    float epsilon, float *y) {
  const float share = 1 / (float)count, *scale = call->in[CVK_SCALE], *shift = call->in[CVK_SHIFT];
  const vec centre = vec_mul(ISA(total_of_row)(x, count), vec_all(share));
  vec sums[2];
  ISA(sum_row)(x, count, &centre, sums);
  const vec left = vec_mul(ISA(across_lanes)(false, sums[0]), vec_all(share));
  const float squares = (vec_lanes){ISA(across_lanes)(false, sums[1])}.floats[0];
  const float variance = squares * share - (vec_lanes){vec_mul(left, left)}.floats[0];
  const vec factor = vec_all(1 / sqrtf((variance < 0 ? 0 : variance) + epsilon));
  for (int64_t j = 0; j < count; j += LANES) {
    const vec deviation = vec_sub(vec_sub(vec_load_some(x + j, count - j), centre), left);
    vec_store_some(y + j,
                   vec_fma(vec_mul(deviation, factor), vec_load_some(scale + j, count - j),
                           vec_load_some(shift + j, count - j)),
                   count - j);
  }
}

static void ISA(take_rows)(const cvk_stage_call *call, cvk_range rows) {
  const cvk_stage_record *stage = call->stage;
  const row_work *work = stage->settings;
  const int64_t count = stage->in[0].sizes.at[1];
  for (int64_t i = rows.begin; i < rows.end; i++) {
    const float *x = call->in[0] + i * stage->in[0].strides[0];
    float *y = call->out + i * stage->out.strides[0];
    if (work->kind == CVK_STEP_LAYER_NORM)
      ISA(layer_norm_row)(call, x, count, work->epsilon, y);
    else if (work->kind == CVK_STEP_SOFTMAX)
      ISA(softmax_row)(x, count, y);
    else if (work->kind == CVK_STEP_LARGEST)
      *y = (vec_lanes){ISA(largest_of_row)(x, count)}.floats[0];
    else if (work->kind == CVK_STEP_MEAN)
      *y = (vec_lanes){ISA(total_of_row)(x, count)}.floats[0] / (float)count;
    else
      *y = sum_in_double(x, count);
  }
}
