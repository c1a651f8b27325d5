// The kernels of conv/strips.c: a template, compiled once per instruction set. Each lane of a
// vector is a channel.

// One run of `taps` taps, in each kernel row. Input j is loaded once, and meets tap t of output
// j - t for every t: 10 loads feed the 24 FMAs of a 3-tap run. The forward pass adds to `pixels`,
// which are sums. The weight gradient reads `pixels`, which are dy, and adds to the weights.
CVK_INLINE void ISA(slide_run)(cvk_pass pass, int taps, bool all_real, const strip_call *s,
                               const placed_run *run, int64_t channel, int64_t lanes, float *w,
                               vec pixels[][CVK_MOST_VECTORS]) {
  const int64_t input_step = s->input_step;
  const uint32_t real = run->real_inputs;
  for (int64_t row = 0; row < s->rows; row++, w += s->w_row_step) {
    // The address starts in the padding, where a pointer may not point.
    uintptr_t x =
        (uintptr_t)s->x + (uintptr_t)(run->x + row * s->x_row_step + channel) * sizeof(float);
    vec weights[CVK_LONGEST_RUN];
    CVK_UNROLL
    for (int t = 0; t < taps; t++)
      weights[t] = pass == CVK_FORWARD ? vec_load(w + t * LANES) : vec_all(0);
    CVK_UNROLL
    for (int j = 0; j < CVK_STRIP_PIXELS + taps - 1;
         j++, x += (uintptr_t)input_step * sizeof(float)) {
      CVK_OPAQUE(x);
      if (!all_real && !(real >> j & 1)) continue;
      const vec input =
          vec_load_some((const float *)x, lanes);  // NOLINT(performance-no-int-to-ptr)
      CVK_UNROLL
      for (int t = 0; t < taps; t++) {
        if (j - t < 0 || j - t >= CVK_STRIP_PIXELS) continue;
        if (pass == CVK_FORWARD)
          pixels[j - t][0] = vec_accumulate(pixels[j - t][0], input, weights[t]);
        else
          weights[t] = vec_accumulate(weights[t], input, pixels[j - t][0]);
      }
    }
    CVK_UNROLL
    for (int t = 0; t < taps; t++)
      if (pass != CVK_FORWARD)
        vec_store(w + t * LANES, vec_add(vec_load(w + t * LANES), weights[t]));
  }
}

CVK_INLINE void ISA(slide_any_run)(cvk_pass pass, bool all_real, const strip_call *s,
                                   const placed_run *run, int64_t channel, int64_t lanes, float *w,
                                   vec pixels[][CVK_MOST_VECTORS]) {
  // clang-format off
  switch (run->taps) {
    case 1:  ISA(slide_run)(pass, 1, all_real, s, run, channel, lanes, w, pixels); break;
    case 2:  ISA(slide_run)(pass, 2, all_real, s, run, channel, lanes, w, pixels); break;
    case 3:  ISA(slide_run)(pass, 3, all_real, s, run, channel, lanes, w, pixels); break;
    case 5:  ISA(slide_run)(pass, 5, all_real, s, run, channel, lanes, w, pixels); break;
    default: ISA(slide_run)(pass, 7, all_real, s, run, channel, lanes, w, pixels); break;
  }
  // clang-format on
}

// The strip's pixels, for the vector of channels that starts at `channel`.
CVK_INLINE void ISA(slide_vector)(cvk_pass pass, bool all_real, const strip_call *s,
                                  int64_t channel, int64_t lanes, float *w) {
  for (int i = 0; i < s->ahead_count; i++) {
    const uintptr_t bytes = (uintptr_t)s->ahead[i].lines * CVK_LINE_BYTES;
    const uintptr_t first = s->ahead[i].first + (uintptr_t)channel / LANES * bytes;
    for (uintptr_t done = 0; done < bytes; done += (uintptr_t)2 * CVK_LINE_BYTES)
      cvk_prefetch_line(first + done), cvk_prefetch_line(first + done + CVK_LINE_BYTES);
  }
  vec pixels[CVK_STRIP_PIXELS][CVK_MOST_VECTORS];
  CVK_UNROLL
  for (int p = 0; p < CVK_STRIP_PIXELS; p++)
    pixels[p][0] = pass != CVK_FORWARD && p < s->pixels
                       ? vec_load_some(s->to.addend[p] + channel, lanes)
                       : vec_all(0);

  if (pass != CVK_FORWARD && s->dbias) {
    vec sum = pixels[0][0];
    CVK_UNROLL
    for (int p = 1; p < CVK_STRIP_PIXELS; p++) sum = vec_add(sum, pixels[p][0]);
    vec_store_some(s->dbias + channel, vec_add(sum, vec_load_some(s->dbias + channel, lanes)),
                   lanes);
  }
  for (int64_t turn = 0; turn < s->group_channels; turn++, w += s->w_turn_step) {
    if (s->group_channels > 1) {
      CVK_UNROLL
      for (int p = 0; p < CVK_STRIP_PIXELS; p++)
        pixels[p][0] = vec_shuffle(pixels[p][0], s->next_in_group);
    }
    for (int64_t i = 0; i < s->run_count; i++)
      ISA(slide_any_run)(pass, all_real, s, &s->runs[i], channel, lanes, w + s->runs[i].w, pixels);
  }
  if (pass == CVK_FORWARD)
    ISA(store_tile)(pixels, CVK_STRIP_PIXELS, 1, s->pixels, lanes, &s->store, &s->to, channel);
}

CVK_INLINE void ISA(slide_strip)(cvk_pass pass, const strip_call *s) {
  const int64_t w_step = s->group_channels * s->w_turn_step;
  float *w = s->w;
  int64_t c = 0;
  if (s->all_real)
    for (; c + LANES <= s->channels; c += LANES, w += w_step)
      ISA(slide_vector)(pass, true, s, c, LANES, w);
  for (; c + LANES <= s->channels; c += LANES, w += w_step)
    ISA(slide_vector)(pass, false, s, c, LANES, w);
  if (c < s->channels) ISA(slide_vector)(pass, false, s, c, s->channels - c, w);
}

static void ISA(strip_forward)(const strip_call *s) { ISA(slide_strip)(CVK_FORWARD, s); }
static void ISA(strip_gradient)(const strip_call *s) { ISA(slide_strip)(CVK_BACKWARD_WEIGHTS, s); }

static const strip_kernels ISA(strip_kernels) = {ISA(strip_forward), ISA(strip_gradient)};
