// A contestant is anything that can be checked and timed on a problem: one of the library's
// strategies, a peer, a plain loop, or the user's plugin.
#pragma once

#include "bench/machine/arithmetic.h"
#include "bench/problems/problem.h"

enum { MAX_CONTESTANTS = 48 };

// The cost of one call. All but the workspace is modelled; docs/method.md says how.
typedef struct {
  double flops, tensor_bytes, traffic_bytes, workspace_bytes;
  double idle_flops, transform_flops;    // parts of `flops`
  double other_flops[ARITHMETIC_COUNT];  // the parts of needed_flops() that are not in fp32
  double weight_bytes;                   // the part of `tensor_bytes` that is weights, as packed
  arithmetic arithmetic;                 // the coarsest that it multiplies in
  bool transforms_weights;               // in every call; see winograd/weights.h
} call_cost;

// The multiplies that its method cannot do without, and their additions.
static inline double needed_flops(call_cost cost) {
  return cost.flops - cost.idle_flops - cost.transform_flops;
}

// Where a call's time goes. ACTIVITY_OTHER is what the rest leave: starting threads, and waiting.
typedef enum {
  ACTIVITY_PACKING,
  ACTIVITY_TRANSFORMS,
  ACTIVITY_PRODUCTS,
  ACTIVITY_WEIGHT_PACKING,
  ACTIVITY_OTHER,
  ACTIVITY_COUNT
} activity;

static inline const char *activity_name(activity a) {
  static const char *const names[] = {"packing", "transforms", "products", "weight_packing",
                                      "other"};
  return names[a];
}

// How an experiment changes a call. Its results then mean nothing.
typedef struct {
  bool on_one_thread;  // the same tasks, one after another
  int kernel_calls;    // in place of each call of its innermost kernel; only profiled calls heed it
} alteration;

static const alteration UNALTERED = {false, 1};

// How a contestant is going to run a problem, by its own account.
typedef struct {
  const char *strategy;  // preset to the contestant's name
  char detail[128];
  bool is_default, is_limited_default;  // the library's own choice, without the limit and under it
  double error_bound;                   // that it promises; 0 for what is usual in fp32
  call_cost cost;                       // preset to direct_cost()

  // What it has decided by trial. This is 0 when it is prepared for the check, and comes back
  // whenever it is prepared for timing, so that it need not try again.
  int variant;
} configuration;

typedef struct {
  const char *name;
  const void *context;  // for prepare(), so that one set of functions can serve many contestants
  bool is_peer;
  bool is_plugin;  // the user's own, and so neither one of ours nor a peer

  // Does all that is not to be timed, and sets *state. Returns false, with the reason as the
  // failure, to decline. release() is called either way, unless the state is still NULL.
  // A peer that is not installed has no prepare().
  bool (*prepare)(const void *context, const problem *p, configuration *config, void **state);

  // One call, as it is timed.
  bool (*run)(void *state);

  // For a contestant with its own layouts: brings its outputs to the problem's tensors. Or NULL.
  bool (*collect)(void *state);

  void (*release)(void *state);  // or NULL

  // One call that is not among the timed ones, and adds its wall time to the activities. Or NULL.
  bool (*run_profiled)(void *state, double seconds[ACTIVITY_COUNT]);

  // Changes the calls from now on. NULL for those that we cannot experiment on.
  void (*alter)(void *state, alteration how);

  arithmetic arithmetic;  // of a peer, which races only where that does
} contestant;

typedef struct {
  contestant list[MAX_CONTESTANTS];
  size_t count;
} contestant_list;

// A contestant that is ready to run one problem.
typedef struct {
  const contestant *who;
  void *state;
} prepared_contestant;

// Of *config only the variant is read. If the contestant declines, nothing is left to release.
bool prepare_contestant(const contestant *who, const problem *p, configuration *config,
                        prepared_contestant *prepared);
void release_contestant(prepared_contestant *prepared);  // which may be all zeros

// The library, with a named choice or, as "default", with its own. That name is the context. It
// gets the problem's limit on error only if the name has another arithmetic, as "blocked:int16"
// does, or is LIMITED_DEFAULT.
extern const char LIMITED_DEFAULT[];
contestant library_conv(const char *strategy);
bool prepare_library_conv(const void *context, const problem *p, configuration *config,
                          void **state);
cvk_options library_options(const problem *p, const char *name);
extern const contestant library_gemm, limited_library_gemm, naive_gemm;

// "blocked:int16", or "blocked" in fp32. The string lasts until the program ends.
const char *name_with_arithmetic(const char *name, arithmetic a);

// The shared library stays loaded until the program ends. Its cvk_plugin is the context.
bool load_plugin(const char *path, contestant *loaded);

// A prepare() for contestants whose only state is the problem itself.
bool prepare_nothing(const void *context, const problem *p, configuration *config, void **state);

// The least that a direct method must do: no arithmetic on padding, and each byte moved once.
call_cost direct_cost(const problem *p);

// Says that a cost's products are done in that arithmetic. Transforms are always in fp32.
void set_arithmetic(call_cost *cost, arithmetic a);
