// The kernel of net/stages/elementwise.c: a template, compiled once per instruction set. Along a
// row, each input is either contiguous or one float that is broadcast.

CVK_INLINE vec ISA(combined)(int64_t kind, const vec *x) {
  // clang-format off
  switch (kind) {
    case CVK_STEP_ADD:         return vec_add(x[0], x[1]);
    case CVK_STEP_SUBTRACT:    return vec_sub(x[0], x[1]);
    case CVK_STEP_MULTIPLY:    return vec_mul(x[0], x[1]);
    case CVK_STEP_DIVIDE:      return vec_divide(x[0], x[1]);
    case CVK_STEP_MAXIMUM:     return vec_larger(x[0], x[1]);
    case CVK_STEP_BATCH_NORM:  return vec_fma(vec_sub(x[0], x[1]), x[2], x[3]);
    case CVK_STEP_SQUARE_ROOT: return vec_sqrt(x[0]);
    default: return x[0];
  }
  // clang-format on
}

CVK_INLINE void ISA(combine_by)(int64_t kind, int inputs, const elementwise *e,
                                const element_block *block) {
  element_block b = *block;  // a copy, which no store can change
  const vec min = vec_all(e->clamps ? e->min : -HUGE_VALF),
            max = vec_all(e->clamps ? e->max : HUGE_VALF);
  const element_loop columns = e->columns;
  for (int64_t i = 0; i < b.rows; i++) {
    const float *in[CVK_STAGE_INPUTS];
    float *out = b.out + i * e->rows.strides[RESULT];
    CVK_UNROLL
    for (int k = 0; k < inputs; k++) in[k] = b.in[k] + i * e->rows.strides[k];
    for (int64_t j = 0; j < b.columns; j += LANES) {
      vec x[CVK_STAGE_INPUTS];
      CVK_UNROLL
      for (int k = 0; k < inputs; k++)
        x[k] = columns.strides[k] ? vec_load_some(in[k] + j, b.columns - j) : vec_all(*in[k]);
      vec_store_some(out + j, vec_clamp(ISA(combined)(kind, x), min, max), b.columns - j);
    }
  }
}

static void ISA(combine_elements)(const elementwise *e, const element_block *b) {
  CVK_ASSERT(e->columns.strides[RESULT] == 1);
  // clang-format off
  switch (e->kind) {
    case CVK_STEP_ADD:         ISA(combine_by)(CVK_STEP_ADD, 2, e, b); break;
    case CVK_STEP_MULTIPLY:    ISA(combine_by)(CVK_STEP_MULTIPLY, 2, e, b); break;
    case CVK_STEP_SUBTRACT:    // These three are rarer, and share their loops.
    case CVK_STEP_DIVIDE:
    case CVK_STEP_MAXIMUM:     ISA(combine_by)(e->kind, 2, e, b); break;
    case CVK_STEP_BATCH_NORM:  ISA(combine_by)(CVK_STEP_BATCH_NORM, 4, e, b); break;
    case CVK_STEP_SQUARE_ROOT: ISA(combine_by)(CVK_STEP_SQUARE_ROOT, 1, e, b); break;
    default:                   ISA(combine_by)(CVK_STEP_OUTPUT, 1, e, b); break;
  }
  // clang-format on
}
