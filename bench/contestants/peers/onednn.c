// oneDNN: its version, its instruction set, and its GEMM as a contestant.
#include "bench/contestants/peers/onednn.h"

#ifndef HAVE_ONEDNN
static const contestant absent = {"onednn", .is_peer = true};
const peer_library onednn_peer = {"oneDNN", .conv = {&absent}, .gemm = {&absent}};
#else

#include <dnnl.h>
#include <dnnl_debug.h>
#include <stdlib.h>
#include <string.h>

#include "bench/support/text.h"

// Levels 1 and 2, and the names for them, log each execution.
static bool is_logging(void) {
  const char *level = getenv("ONEDNN_VERBOSE");
  if (!level) level = getenv("DNNL_VERBOSE");
  if (!level) return false;
  return strtol(level, NULL, 10) > 0 || strstr(level, "all") || strstr(level, "profile_exec") ||
         (strstr(level, "profile") && !strstr(level, "profile_"));
}

static void set_isa(cvk_isa isa) {
  dnnl_set_cpu_isa_hints(dnnl_cpu_isa_no_hints);  // the environment may ask for narrower vectors
  // This fails where oneDNN has no such choice; the facts below then say what it uses.
  if (is_restricted(isa))
    dnnl_set_max_cpu_isa(isa == CVK_AVX2 ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41);
}

static const char *isa_variable(cvk_isa isa) {
  if (is_restricted(isa)) return NULL;  // set_isa() overrules them
  if (getenv("ONEDNN_MAX_CPU_ISA")) return "ONEDNN_MAX_CPU_ISA";
  return getenv("DNNL_MAX_CPU_ISA") ? "DNNL_MAX_CPU_ISA" : NULL;
}

static peer_facts describe(void) {
  peer_facts facts = {.log_variables = is_logging() ? "ONEDNN_VERBOSE and DNNL_VERBOSE" : NULL};
  const dnnl_version_t *version = dnnl_version();
  append(facts.version, sizeof facts.version, "%d.%d.%d", version->major, version->minor,
         version->patch);
#ifdef __x86_64__
  const char *name = dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());  // "cpu_isa_avx2"
  if (starts_with(name, "cpu_isa_")) name += strlen("cpu_isa_");
  const bool wide = starts_with(name, "avx512") || starts_with(name, "avx10");
  facts.isa = wide ? CVK_AVX512 : starts_with(name, "avx2") ? CVK_AVX2 : CVK_PORTABLE;
#else
  const char *name = "default";
  facts.isa = CVK_ISA_COUNT;
#endif
  append(facts.kernels, sizeof facts.kernels, "%s", name);
  return facts;
}

static bool runs_on(int threads) {
  const unsigned runtime = dnnl_version()->cpu_runtime;
  if (runtime == DNNL_RUNTIME_OMP) return true;
  if (runtime != DNNL_RUNTIME_SEQ)
    return FAIL(
        "this oneDNN has threads of its own, whose number we cannot set; use an OpenMP build");
  return threads == 1 ||
         FAIL("this oneDNN is built for one thread; try --threads 1, or an OpenMP build");
}

static bool prepare(const void *context, const problem *p, configuration *config, void **state) {
  return runs_on(p->threads) && prepare_nothing(context, p, config, state);
}

static bool run(void *state) {
  const problem *p = state;
  const gemm_shape *s = &p->gemm;
  const dnnl_status_t status =
      dnnl_sgemm(s->trans_a ? 'T' : 'N', s->trans_b ? 'T' : 'N', s->m, s->n, s->k, 1, p->tensors[X],
                 row_length_a(s), p->tensors[W], row_length_b(s), 0, p->tensors[Y], s->n);
  return status == dnnl_success || FAIL("dnnl_sgemm failed: %s", dnnl_status2str(status));
}

static const contestant gemm = {"onednn", .is_peer = true, .prepare = prepare, .run = run};

const peer_library onednn_peer = {
    .name = "oneDNN",
    .conv = {&onednn_bf16, &onednn_conv},
    .gemm = {&onednn_bf16, &gemm},
    .current_version = "3.7",
    .describe = describe,
    .runs_on = runs_on,
    .isa_variable = isa_variable,
    .set_isa = set_isa,
};
#endif
