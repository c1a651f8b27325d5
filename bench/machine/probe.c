// Our own probe. It shares no code with the library, whose ceilings it measures.
#include "bench/machine/probe.h"

#include <stdlib.h>

#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/threads.h"

enum { BURST = 8, GRAIN = 2 * BURST * 64 /* bytes that every kernel's loop divides */ };
enum { TRIALS = 8 };
static const double TRIAL_SECONDS = 0.001;  // short, so that some trial is undisturbed

#define UNROLL _Pragma("GCC unroll 24")

#ifdef __x86_64__
#define NAME(x) x##_avx512
#define TARGET __attribute__((target("avx512f")))
#define BYTES 64
#define SUMS 24
#include "bench/machine/probe_kernels.h"

#define NAME(x) x##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define BYTES 32
#define SUMS 12
#include "bench/machine/probe_kernels.h"
#include "bench/machine/probe_pairs.h"
#endif

// What the compiler makes of plain vectors: SSE2 on x86-64, and NEON on AArch64.
#define NAME(x) x##_baseline
#define TARGET
#define BYTES 16
#ifdef __aarch64__
#define SUMS 24
#else
#define SUMS 14
#endif
#include "bench/machine/probe_kernels.h"

static double run_kernel(probe p, void *data, int64_t bytes, int64_t sweeps) {
  const bool peak = p.kind == PEAK;
#ifdef __x86_64__
  if (p.arithmetic == BF16) return peak_bf16(data, bytes, sweeps);
  if (p.arithmetic == CVK_INT16 && p.isa == CVK_AVX512)
    return peak_vnni_avx512(data, bytes, sweeps);
  if (p.arithmetic == CVK_INT16)
    return (cvk_cpu_has(CVK_AVX_VNNI) ? peak_vnni_avx2 : peak_two_step_avx2)(data, bytes, sweeps);
  if (p.isa == CVK_AVX512)
    return peak ? peak_avx512(data, bytes, sweeps) : stream_avx512(p.kind, data, bytes, sweeps);
  if (p.isa == CVK_AVX2)
    return peak ? peak_avx2(data, bytes, sweeps) : stream_avx2(p.kind, data, bytes, sweeps);
#endif
  return peak ? peak_baseline(data, bytes, sweeps) : stream_baseline(p.kind, data, bytes, sweeps);
}

double probe_rate(probe p) {
  const int64_t share = (int64_t)fmax(1, p.bytes / p.threads / GRAIN) * GRAIN;
  const int64_t floats = share / (int64_t)sizeof(float) * p.threads;
  float *data = buffer_create((double)floats * sizeof(float));
  if (!data) return 0;
  OMP(omp parallel for num_threads(p.threads))
  for (int64_t i = 0; i < floats; i++) data[i] = 0.5F;  // x / 2 + 1 / 2 stays a normal number

  double best = 0;
  int64_t sweeps = 1;
  for (int trial = 0; trial < TRIALS;) {
    double work = 0;
    const double start = seconds_now();
    OMP(omp parallel num_threads(p.threads) reduction(+ : work))
    work += run_kernel(p, (char *)data + thread_index() * share, share, sweeps);
    const double seconds = seconds_now() - start;
    best = fmax(best, work / seconds);
    if (work / best < TRIAL_SECONDS)
      sweeps *= 2;
    else
      trial++;
  }
  free(data);
  return best;
}

double peak_right_now(cvk_isa isa, int threads) {
  enum { FLOATS = 1024, SWEEPS = 256 };
  const probe p = {PEAK, isa, threads, .arithmetic = CVK_FP32};
  double rate = 0;
  OMP(omp parallel num_threads(threads) reduction(+ : rate)) {
    _Alignas(64) float data[FLOATS];
    for (int i = 0; i < FLOATS; i++) data[i] = 0.5F;
    OMP(omp barrier)
    const double start = seconds_now();
    const double flops = run_kernel(p, data, sizeof data, SWEEPS);
    rate += flops / (seconds_now() - start);
  }
  return rate;
}

double probe_call_seconds(cvk_isa isa) {
  enum { CALLS = 32 };
  cvk_conv_desc desc = CVK_CONV_DESC_INIT;
  desc.rank = desc.in_channels = desc.out_channels = desc.input[0] = desc.kernel[0] = 1;
  cvk_options options = CVK_OPTIONS_INIT;
  options.isa = cvk_isa_label(isa);
  cvk_plan *plan = NULL;
  if (cvk_plan_create(&desc, CVK_FORWARD, &options, &plan) != CVK_OK) return 0;
  float x = 1, y = 0;
  cvk_plan_set_weights(plan, &x, NULL);
  void *workspace = allocate(cvk_plan_workspace_size(plan), 1);

  double best = INFINITY;
  for (int trial = 0; trial < TRIALS; trial++) {
    const double start = seconds_now();
    for (int call = 0; call < CALLS; call++) {
      OMP(omp parallel)
      if (thread_index() == 0) cvk_conv_forward(plan, &x, &y, workspace);
    }
    best = fmin(best, (seconds_now() - start) / CALLS);
  }
  free(workspace);
  cvk_plan_destroy(plan);
  return best;
}
