// What a plan is made for: the caller's options, resolved against this machine.
#include "core/target.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "core/error.h"
#include "core/threads.h"

const cvk_arithmetic_facts cvk_arithmetics[CVK_ARITHMETICS] = {
    [CVK_FP32] = {"fp32", 0}, [CVK_PAIRED] = {"paired", 1e-4}, [CVK_INT16] = {"int16", 7e-4}};

const char *cvk_version(void) { return CVK_VERSION; }

cvk_status cvk_read_struct(const char *name, const void *theirs, void *ours, size_t our_size,
                           size_t least_size) {
  enum { MOST_BYTES = 4096 };  // more than this is an uninitialised struct, not a newer one
  const size_t size = *(const size_t *)theirs;
  if (size < least_size || size > MOST_BYTES || size % sizeof(size_t) != 0)
    return cvk_fail(CVK_INVALID,
                    "%s.struct_size (%zu) is not a size that it ever had; start from "
                    "its CVK_..._INIT",
                    name, size);
  for (size_t i = our_size; i < size; i++)  // fields that are added later default to zero
    if (((const char *)theirs)[i] != 0)
      return cvk_fail(CVK_UNSUPPORTED,
                      "%s.struct_size (%zu) comes from a newer convkit than " CVK_VERSION
                      ", and a newer field is set",
                      name, size);
  memcpy(ours, theirs, size < our_size ? size : our_size);
  return CVK_OK;
}

cvk_status cvk_read_options(const cvk_options *theirs, cvk_options *o) {
  *o = (cvk_options)CVK_OPTIONS_INIT;
  if (!theirs) return CVK_OK;
  CVK_TRY(cvk_read_struct("cvk_options", theirs, o, sizeof *o, offsetof(cvk_options, strategy)));
  o->struct_size = sizeof *o;
  if (o->threads < 0)
    return cvk_fail(CVK_INVALID, "threads (%" PRId64 ") must not be negative", o->threads);
  if (o->workspace_limit < 0)
    return cvk_fail(CVK_INVALID, "workspace_limit (%" PRId64 ") must not be negative",
                    o->workspace_limit);
  if (!(o->error_limit >= 0))
    return cvk_fail(CVK_INVALID, "error_limit (%g) must be 0 or more", o->error_limit);
  if (!(o->measure_seconds >= 0))
    return cvk_fail(CVK_INVALID, "measure_seconds (%g) must be 0 or more", o->measure_seconds);
  if (!o->allocate != !o->release)
    return cvk_fail(CVK_INVALID, "allocate and release must both be set, or neither");
  if (o->parallel_for && o->threads == 0)
    return cvk_fail(CVK_INVALID, "threads (0) must say how many parallel_for has");
  return CVK_OK;
}

cvk_status cvk_isa_from(const cvk_options *options, cvk_isa *isa) {
  static _Atomic cvk_isa usual = CVK_ISA_COUNT;  // until it is known
  *isa = atomic_load_explicit(&usual, memory_order_relaxed);
  if (!options && *isa != CVK_ISA_COUNT) return CVK_OK;
  cvk_options o;
  CVK_TRY(cvk_read_options(options, &o));
  CVK_TRY(cvk_isa_select(o.isa, isa));
  if (!options) atomic_store_explicit(&usual, *isa, memory_order_relaxed);
  return CVK_OK;
}

cvk_status cvk_target_from(const cvk_options *options, cvk_target *target) {
  cvk_options o;
  CVK_TRY(cvk_read_options(options, &o));
  cvk_isa isa = CVK_PORTABLE;
  CVK_TRY(cvk_isa_select(o.isa, &isa));

  const int threads =
      o.parallel_for ? (int)cvk_min(o.threads, CVK_MAX_THREADS) : cvk_threads_available(o.threads);

  // Blocks are sized by the caches, and the workspace by the blocks, so odd reports are bounded.
  const cvk_caches caches = cvk_cpu_caches();
  *target = (cvk_target){
      .isa = isa,
      .lanes = cvk_isa_lanes(isa),
      .threads = threads,
      .mixed_cores = cvk_cpu_has_mixed_cores(),
      .l1 = cvk_clamp(caches.l1, 16 << 10, 128 << 10),
      .l2 = cvk_clamp(caches.l2, 256 << 10, 2 << 20),
      .l3 = caches.l3,
      .rates = cvk_rates_for(isa),
      .training = o.training != 0,
      .error_limit = o.error_limit,
      .promised_error = o.error_limit == 0 && o.strategy
                            ? CVK_PROMISED_ERROR_BY_NAME
                            : fmin(1, fmax(o.error_limit, CVK_PROMISED_ERROR)),
      .host = {o.allocate, o.release, o.allocator_user, o.parallel_for, o.parallel_user, threads},
  };
  return CVK_OK;
}
