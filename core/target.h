// What a plan is made for: the caller's options, resolved against this machine.
#pragma once

#include "core/rates.h"

// What the host program supplies, as in cvk_options; NULL where it leaves that to us.
typedef struct {
  void *(*allocate)(void *user, size_t bytes);
  void (*release)(void *user, void *memory);
  void *allocator_user;
  void (*parallel_for)(void *user, int64_t count, cvk_work *work, void *context);
  void *parallel_user;
  int threads;  // all that it offers, of which one loop may use fewer
} cvk_host;

// The errors that the library keeps to, unless the caller allows more.
#define CVK_PROMISED_ERROR 1e-5
#define CVK_PROMISED_ERROR_BY_NAME 1e-4

typedef struct {
  cvk_isa isa;
  int lanes;         // floats in a vector
  int threads;       // to divide the work among
  bool mixed_cores;  // some of them may be half as fast as others
  int64_t l1, l2;    // bytes that one core's caches hold
  int64_t l3;        // and the last cache, which it shares
  const cvk_rates *rates;
  bool training;          // the weights are packed anew for every call
  double error_limit;     // the caller's, or 0
  double promised_error;  // of any one pixel, on any data; at most 1, so that zeros stay exact
  cvk_host host;
} cvk_target;

// How a microkernel multiplies. All take and give floats, and gemm/microkernels/ has each one's
// idea.
typedef enum { CVK_FP32, CVK_PAIRED, CVK_INT16, CVK_ARITHMETICS } cvk_arithmetic;

typedef struct {
  const char *name;
  double least_limit;  // on error, that it keeps to on any data
} cvk_arithmetic_facts;

extern const cvk_arithmetic_facts cvk_arithmetics[CVK_ARITHMETICS];

static inline bool cvk_allows(const cvk_target *target, cvk_arithmetic arithmetic) {
  return target->error_limit >= cvk_arithmetics[arithmetic].least_limit;
}

// Accuracy is not given up for a modelled speedup of less than this.
#define CVK_LEAST_GAIN 1.03

// Checks the caller's options, which may be NULL, and copies them with the fields that they lack.
cvk_status cvk_read_options(const cvk_options *theirs, cvk_options *ours);

// `options` may be NULL.
cvk_status cvk_target_from(const cvk_options *options, cvk_target *target);

// Only the instruction set, for calls so short that nothing else matters. Searching the environment
// takes as long as a 12x12 product, so without options the first answer is kept.
cvk_status cvk_isa_from(const cvk_options *options, cvk_isa *isa);

// Copies a caller's public struct over `ours`, which holds the defaults. The caller may have been
// compiled against an older header, with fewer fields, or a newer one, with more.
cvk_status cvk_read_struct(const char *name, const void *theirs, void *ours, size_t our_size,
                           size_t least_size);
