// OpenBLAS: its version, its kernels, and its GEMM as a contestant.
#include "bench/contestants/peers/openblas.h"

#ifndef HAVE_OPENBLAS
static const contestant conv = {"im2col-openblas", .is_peer = true};
static const contestant gemm = {"openblas", .is_peer = true};
const peer_library openblas_peer = {"OpenBLAS", .conv = {&conv}, .gemm = {&gemm}};
#else

#include <cblas.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "bench/support/text.h"

static const char CORE_TYPE[] = "OPENBLAS_CORETYPE";

// The first core type for an instruction set is the one that we ask for.
static const struct {
  const char *name;
  cvk_isa isa;
} core_types[] = {
    {"SkylakeX", CVK_AVX512},
    {"Cooperlake", CVK_AVX512},
    {"SapphireRapids", CVK_AVX512},
    {"Haswell", CVK_AVX2},
    {"Zen", CVK_AVX2},
    {"Nehalem", CVK_PORTABLE},
    {"Prescott", CVK_PORTABLE},
    {"Core2", CVK_PORTABLE},
    {"Penryn", CVK_PORTABLE},
    {"Dunnington", CVK_PORTABLE},
    {"Atom", CVK_PORTABLE},
    {"Barcelona", CVK_PORTABLE},
    {"Katmai", CVK_PORTABLE},
    {"Sandybridge", CVK_PORTABLE},
    {"Opteron", CVK_PORTABLE},
};

static cvk_isa isa_in_use(void) {
  for (size_t i = 0; i < COUNT_OF(core_types); i++)
    if (strcasecmp(openblas_get_corename(), core_types[i].name) == 0) return core_types[i].isa;
  return CVK_ISA_COUNT;
}

static const char *core_type_for(cvk_isa isa) {
  for (size_t i = 0; i < COUNT_OF(core_types); i++)
    if (core_types[i].isa == isa) return core_types[i].name;
  return NULL;
}

// An old release that does not know a new CPU falls back on its slowest kernels.
static bool request_isa(cvk_isa isa) {
  if (isa_in_use() == isa || isa_in_use() == CVK_ISA_COUNT || getenv(CORE_TYPE)) return false;
  return core_type_for(isa) && setenv(CORE_TYPE, core_type_for(isa), 1) == 0;
}

// If it names the kernels that we ask for, it may be our own, and is not to blame.
static const char *isa_variable(cvk_isa isa) {
  const char *set = getenv(CORE_TYPE), *ours = core_type_for(isa);
  return set && (!ours || strcasecmp(set, ours) != 0) ? CORE_TYPE : NULL;
}

// Only an OpenMP build can share our threads. A second pool would spin against ours between calls,
// and slow whoever runs next.
static int thread_limit(void) {
  if (openblas_get_parallel() != OPENBLAS_OPENMP) return 1;
  const char *limit = strstr(openblas_get_config(), "MAX_THREADS=");
  return limit ? (int)strtol(strchr(limit, '=') + 1, NULL, 10) : INT_MAX;
}

static bool runs_on(int threads) {
  const int most = thread_limit();
  if (threads <= most)
    return openblas_get_num_threads() == threads ||
           FAIL("the memory limit leaves OpenBLAS no room for %d threads", threads);
  if (openblas_get_parallel() == OPENBLAS_OPENMP)
    return FAIL("this OpenBLAS is built for at most %d threads; try --threads %d", most, most);
  return FAIL("this OpenBLAS %s; try --threads 1, or an OpenMP build",
              openblas_get_parallel() == OPENBLAS_SEQUENTIAL ? "is built for one thread"
                                                             : "has threads of its own");
}

static void set_threads(int threads) {
  const int more = threads - openblas_get_num_threads();
  if (threads <= thread_limit() && (more <= 0 || openblas_has_room(more)))
    openblas_set_num_threads(threads);
}

static peer_facts describe(void) {
  peer_facts facts = {.isa = isa_in_use()};
  const char *config = openblas_get_config();  // "OpenBLAS 0.3.21 NO_LAPACKE ..."
  const char *version = config + strcspn(config, "0123456789");
  append(facts.version, sizeof facts.version, "%.*s", (int)strcspn(version, " "), version);
  append(facts.kernels, sizeof facts.kernels, "%s", openblas_get_corename());
  return facts;
}

static bool prepare(const void *context, const problem *p, configuration *config, void **state) {
  if (p->gemm.m > INT_MAX || p->gemm.n > INT_MAX || p->gemm.k > INT_MAX)
    return FAIL("BLAS takes sizes below 2^31");
  return runs_on(p->threads) && openblas_has_room(1) && prepare_nothing(context, p, config, state);
}

static bool run(void *state) {
  const problem *p = state;
  const gemm_shape *s = &p->gemm;
  cblas_sgemm(CblasRowMajor, s->trans_a ? CblasTrans : CblasNoTrans,
              s->trans_b ? CblasTrans : CblasNoTrans, (int)s->m, (int)s->n, (int)s->k, 1,
              p->tensors[X], (int)row_length_a(s), p->tensors[W], (int)row_length_b(s), 0,
              p->tensors[Y], (int)s->n);
  return true;
}

static const contestant gemm = {"openblas", .is_peer = true, .prepare = prepare, .run = run};

const peer_library openblas_peer = {
    .name = "OpenBLAS",
    .conv = {&openblas_conv},
    .gemm = {&gemm},
    .current_version = "0.3.30",
    .describe = describe,
    .runs_on = runs_on,
    .request_isa = request_isa,
    .isa_variable = isa_variable,
    .set_threads = set_threads,
};
#endif
