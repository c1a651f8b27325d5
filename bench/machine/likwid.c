// Ceilings from likwid-bench, whose kernels are written in assembly. It needs no counters.
#include <stdlib.h>
#include <string.h>

#include "bench/machine/probe.h"
#include "bench/support/process.h"
#include "bench/support/text.h"
#include "bench/support/threads.h"

static const double RUN_SECONDS = 0.1;

// likwid's peak kernels do 30 FLOPs for each float that they load, or 16 without FMA.
static const double FLOPS_PER_BYTE = 30.0 / sizeof(float);

static const char *const kernels[CVK_ISA_COUNT][PEAK + 1] = {
#ifdef __x86_64__
    [CVK_PORTABLE] = {"load_sse", "store_sse", "copy_sse", "peakflops_sp_sse"},
#endif
    [CVK_NEON] = {"load_neon", "store_neon", "copy_neon", "peakflops_sp_neon_fma"},
    [CVK_AVX2] = {"load_avx", "store_avx", "copy_avx", "peakflops_sp_avx_fma"},
    [CVK_AVX512] = {"load_avx512", "store_avx512", "copy_avx512", "peakflops_sp_avx512_fma"},
};

// What `likwid-bench -a` prints, after a newline: a line "NAME - what it does" for each kernel.
static char kernel_list[1 << 16] = "\n";

bool likwid_is_installed(void) {
  const char *const command[] = {"likwid-bench", "-a", NULL};
  return run_program(command, kernel_list + 1, sizeof kernel_list - 1) != NOT_FOUND;
}

bool likwid_has_kernel(cvk_isa isa, probe_kind kind) {
  return kernels[isa][kind] && strstr(kernel_list, label_of("\n%s ", kernels[isa][kind]).text);
}

bool likwid_has_any_kernel(cvk_isa isa) {
  for (probe_kind kind = READ; kind <= PEAK; kind++)
    if (likwid_has_kernel(isa, kind)) return true;
  return FAIL("`likwid-bench -a` lists no kernel for %s", cvk_isa_label(isa));
}

double likwid_rate(probe p, double expected) {
  const char *kernel = kernels[p.isa][p.kind];

  // likwid lists the CPUs of a core one after the other, so a stride gives each thread a core.
  const cpu_list *cpus = allowed_cpus();
  char work[64] = "";
  append(work, sizeof work, "N:%.0fkB:%d", ceil(p.bytes / 1000), p.threads);
  if (cpus->count > cpus->cores && p.threads <= cpus->cores)
    append(work, sizeof work, ":1:%d", (cpus->count + cpus->cores - 1) / cpus->cores);
  const double sweep = p.kind == PEAK ? p.bytes * FLOPS_PER_BYTE : p.bytes;
  const label sweeps = label_of("%.0f", fmax(4, RUN_SECONDS * expected / sweep));

  static char output[1 << 18];  // it prints two lines for every thread
  const char *const command[] = {"likwid-bench", "-t", kernel, "-W", work, "-i", sweeps.text, NULL};
  const int status = run_program(command, output, sizeof output);
  const char *key = p.kind == PEAK ? "MFlops/s:" : "MByte/s:", *line = strstr(output, key);
  const double rate = status == 0 && line ? 1e6 * strtod(line + strlen(key), NULL) : 0;
  if (isfinite(rate) && rate > 0) return rate;
  return FAIL("\"-t %s -W %s\" gave no rate, and exit status %d", kernel, work, status);
}
