// The kernel of net/stages/windows.c: a template, compiled once per instruction set. Each lane of a
// vector is a channel.

// One pixel's window, for so many vectors of channels. The last may have only `lanes`. A large
// window is summed in parts, since the error of one sum grows with its length.
CVK_INLINE void ISA(take_window)(bool largest, int vectors, int64_t lanes, const windows *w,
                                 const float *x, span rows, span columns, float *y) {
  const int64_t column_step = w->across.dilation * w->x_pitch;
  enum { PART_TAPS = 256 };
  vec results[CVK_MOST_VECTORS], parts[CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int v = 0; v < vectors; v++) results[v] = parts[v] = vec_all(largest ? -HUGE_VALF : -0.0F);
  for (int64_t i = 0, taps = 0; i < rows.count; i++) {
    const float *row = x + i * w->down.dilation * w->across.input * w->x_pitch;
    for (int64_t j = 0; j < columns.count; j++) {
      const vec weight = vec_all((i ? rows.weight : rows.first_weight) *
                                 (j ? columns.weight : columns.first_weight));
      CVK_UNROLL
      for (int v = 0; v < vectors; v++) {
        const vec value = vec_load_some(row + j * column_step + v * LANES, lanes);
        results[v] = largest ? vec_larger(results[v], value) : vec_fma(value, weight, results[v]);
      }
      if (largest || ++taps % PART_TAPS != 0) continue;
      CVK_UNROLL
      for (int v = 0; v < vectors; v++)
        parts[v] = vec_add(parts[v], results[v]), results[v] = vec_all(0);
    }
  }
  CVK_UNROLL
  for (int v = 0; v < vectors; v++)
    vec_store_some(y + v * LANES, largest ? results[v] : vec_add(parts[v], results[v]), lanes);
}

CVK_INLINE void ISA(take_windows)(bool largest, const windows *w, const float *image, span rows,
                                  cvk_range outputs, float *y_row) {
  for (int64_t i = outputs.begin; i < outputs.end; i++) {
    const span columns = w->across.spans[i];
    const float *x = image + (rows.first * w->across.input + columns.first) * w->x_pitch;
    float *y = y_row + i * w->y_pitch;
    if (w->has_slice) prefetch_window(w, x, rows.count, i, y);
    int64_t c = 0;
    for (; !IS_PORTABLE && c + CVK_MOST_VECTORS * LANES <= w->channels;
         c += CVK_MOST_VECTORS * LANES)
      ISA(take_window)(largest, CVK_MOST_VECTORS, LANES, w, x + c, rows, columns, y + c);
    for (; c < w->channels; c += LANES)
      ISA(take_window)(largest, 1, w->channels - c, w, x + c, rows, columns, y + c);
  }
}

static void ISA(window_row)(const windows *settings, const float *image, span rows,
                            cvk_range outputs, float *y_row) {
  const windows w = *settings;  // a copy, which no store can change
  if (w.takes_largest)
    ISA(take_windows)(true, &w, image, rows, outputs, y_row);
  else
    ISA(take_windows)(false, &w, image, rows, outputs, y_row);
}
