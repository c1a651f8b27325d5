// The probe's loops, included once per instruction set with these defined:
//   NAME(x)   x, with a suffix for the instruction set
//   TARGET    the attribute that selects it
//   BYTES     of one vector
//   SUMS      independent chains of multiply-adds: enough to fill the pipelines, and fit in
//   registers

typedef float NAME(vector) __attribute__((vector_size(BYTES)));

// Each kernel goes `sweeps` times over `bytes` of data, and returns the FLOPs or bytes of that.
TARGET static double NAME(peak)(void *data, int64_t bytes, int64_t sweeps) {
  NAME(vector) *vectors = data, sums[SUMS];
  const NAME(vector) factor = vectors[SUMS], term = vectors[SUMS + 1];
  const int64_t steps = sweeps * (bytes / BYTES);
  UNROLL for (int i = 0; i < SUMS; i++) sums[i] = vectors[i];
  for (int64_t step = 0; step < steps; step++) {
    UNROLL for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * factor + term;
  }
  UNROLL for (int i = 0; i < SUMS; i++) vectors[i] = sums[i];
  return 2.0 * SUMS * BYTES / sizeof(float) * (double)steps;
}

// The accesses are volatile, so that the compiler neither drops them nor calls memcpy.
TARGET static double NAME(stream)(probe_kind kind, void *data, int64_t bytes, int64_t sweeps) {
  volatile NAME(vector) *vectors = data;
  const NAME(vector) value = vectors[0];
  const int64_t count = bytes / BYTES, half = count / 2;
  for (int64_t sweep = 0; sweep < sweeps; sweep++) {
    for (int64_t at = 0; kind == READ && at < count; at += BURST) {
      UNROLL for (int i = 0; i < BURST; i++) {
        const NAME(vector) loaded = vectors[at + i];
        (void)loaded;
      }
    }
    for (int64_t at = 0; kind == WRITE && at < count; at += BURST) {
      UNROLL for (int i = 0; i < BURST; i++) vectors[at + i] = value;
    }
    for (int64_t at = 0; kind == COPY && at < half; at += BURST) {
      UNROLL for (int i = 0; i < BURST; i++) vectors[half + at + i] = vectors[at + i];
    }
  }
  return (double)bytes * (double)sweeps;
}

#undef NAME
#undef TARGET
#undef BYTES
#undef SUMS
