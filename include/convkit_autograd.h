// convkit's tensors and automatic differentiation: a small engine in the manner of PyTorch's.
//
//   cvk_context *context = cvk_context_create();
//   cvk_tensor *w = cvk_require_grad(cvk_randn(context, CVK_DIMS(8, 3, 3, 1), 0.3));
//   cvk_tensor *x = cvk_wrap(context, CVK_DIMS(1, 28, 28, 1), pixels);
//   cvk_backward(cvk_sum(cvk_relu(cvk_conv(x, w, NULL, NULL))), NULL);
//   if (cvk_read(cvk_grad(w), dw, 72) != CVK_OK) puts(cvk_context_error(context));
//   cvk_context_destroy(context);
//
// Ownership. A tensor or optimiser belongs to the scope that was open when it was made, and is
// valid until that scope ends. The context is the outermost scope. Nothing is freed by hand.
//
// Errors. A call that fails returns NULL or a status, and the context keeps the cause. From then
// on, until cvk_context_clear_error, calls on that context compute nothing and fail too, and every
// function accepts the NULL that another returned. So a chain of calls needs one check, at its end.
// The library never prints and never aborts.
//
// Threads. One thread at a time may use a context and its tensors. Contexts are independent, and
// a call may not mix the tensors of two.
//
// Layout. Elements are fp32. Channels come last, as in convkit.h: images have the sizes
// [batch, height, width, channels]. An axis may be negative, and then counts from the end.
#ifndef CONVKIT_AUTOGRAD_H
#define CONVKIT_AUTOGRAD_H

#include "convkit.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cvk_context cvk_context;
typedef struct cvk_tensor cvk_tensor;
typedef struct cvk_optimizer cvk_optimizer;
typedef struct cvk_node cvk_node;

// Sizes, strides and orders of axes are a cvk_dims. Write one as CVK_DIMS(8, 28, 28, 3).

// ---- Contexts, errors and scopes ----------------------------------------------------------------

// Returns NULL when memory runs out, which the other functions treat as a failed context.
CVK_API cvk_context *cvk_context_create(void);

// Frees the context and everything in it, open scopes included. NULL is allowed.
CVK_API void cvk_context_destroy(cvk_context *context);

// The first failure since the last cvk_context_clear_error: CVK_OK and "" when there is none.
CVK_API cvk_status cvk_context_status(const cvk_context *context);
CVK_API const char *cvk_context_error(const cvk_context *context);
CVK_API void cvk_context_clear_error(cvk_context *context);

// The most threads that an op may use. The default, 0, takes cvk_default_threads().
CVK_API cvk_status cvk_context_set_threads(cvk_context *context, int64_t threads);

// The error that each pass of a convolution, and each matrix product, may have from now on, as in
// cvk_options. With 1e-3 they multiply in 16-bit integers where that is faster. The default is 0.
CVK_API cvk_status cvk_context_set_error_limit(cvk_context *context, double error_limit);

// Restarts the numbers that cvk_randn draws. A new context has the seed 0.
CVK_API void cvk_context_seed(cvk_context *context, uint64_t seed);

// Gives back the plans and the spare memory that the context keeps for reuse.
CVK_API void cvk_context_trim(cvk_context *context);

// What a context holds and has done. Start from CVK_STATS_INIT.
typedef struct cvk_stats {
  size_t struct_size;
  int64_t nodes;           // of the graph, now
  int64_t bytes;           // of storage in use, now; wrapped memory doesn't count
  int64_t peak_bytes;      // the most that `bytes` has been
  int64_t spare_bytes;     // released, and kept for reuse
  int64_t fresh_blocks;    // large blocks ever taken from the system, for want of a spare one
  int64_t layout_copies;   // copies ever made because strides did not suit an op
  int64_t plans;           // convolution plans in the cache, now
  int64_t plans_made;      // ever
  int64_t weight_packs;    // times that a plan was given weights
  int64_t conv_calls[3];   // by cvk_pass
  double conv_seconds[3];  // by cvk_pass: wall time of planning, packing and running
} cvk_stats;

// clang-format off
#define CVK_STATS_INIT {sizeof(cvk_stats), 0, 0, 0, 0, 0, 0, 0, 0, 0, {0, 0, 0}, {0, 0, 0}}
// clang-format on

// Works on a failed context too.
CVK_API cvk_status cvk_context_stats(const cvk_context *context, cvk_stats *stats);

// Scopes nest, and work on a failed context too. Inside a no-grad scope, ops record no history.
CVK_API void cvk_scope_begin(cvk_context *context);
CVK_API void cvk_scope_begin_no_grad(cvk_context *context);

// Releases what was made since the matching begin, and returns the context's status. Storage and
// history live on for as long as another tensor needs them.
CVK_API cvk_status cvk_scope_end(cvk_context *context);

// Lets a tensor outlive the current scope: the enclosing one takes it over. Returns `tensor`.
CVK_API cvk_tensor *cvk_keep(cvk_tensor *tensor);

// ---- Making, reading and changing tensors -------------------------------------------------------

CVK_API cvk_tensor *cvk_zeros(cvk_context *context, cvk_dims sizes);
CVK_API cvk_tensor *cvk_full(cvk_context *context, cvk_dims sizes, float value);
CVK_API cvk_tensor *cvk_scalar(cvk_context *context, float value);

// Normal random numbers with mean 0.
CVK_API cvk_tensor *cvk_randn(cvk_context *context, cvk_dims sizes, double deviation);

// A copy of `values`, which are in row-major order.
CVK_API cvk_tensor *cvk_from_values(cvk_context *context, cvk_dims sizes, const float *values);

// A tensor over the caller's memory, which is neither copied nor freed. It must stay valid while
// the tensor, a view of it or a graph that saved it is in use. Strides count floats and are >= 0.
CVK_API cvk_tensor *cvk_wrap(cvk_context *context, cvk_dims sizes, float *data);
CVK_API cvk_tensor *cvk_wrap_strided(cvk_context *context, cvk_dims sizes, cvk_dims strides,
                                     float *data);

// These only describe a tensor, and work on a failed context too. For NULL they return zeros.
CVK_API cvk_context *cvk_context_of(const cvk_tensor *tensor);
CVK_API cvk_dims cvk_sizes(const cvk_tensor *tensor);
CVK_API cvk_dims cvk_strides(const cvk_tensor *tensor);
CVK_API int64_t cvk_offset(const cvk_tensor *tensor);  // floats from the start of the storage
CVK_API int64_t cvk_numel(const cvk_tensor *tensor);
CVK_API bool cvk_is_contiguous(const cvk_tensor *tensor);  // row-major, without gaps
CVK_API bool cvk_requires_grad(const cvk_tensor *tensor);

// The address of the first element. The others follow at the tensor's strides.
CVK_API const float *cvk_data(const cvk_tensor *tensor);

// The value of a tensor with one element; NaN on failure.
CVK_API float cvk_item(const cvk_tensor *tensor);

// Copies the elements out in row-major order. `count` must be their number.
CVK_API cvk_status cvk_read(const cvk_tensor *tensor, float *values, int64_t count);

// Changes in place, seen by every view of the storage. They are not differentiated; where that
// would give a wrong gradient, the later op or backward call fails instead. A tensor whose elements
// overlap, as an expanded one's do, cannot be changed. cvk_copy broadcasts `from`.
CVK_API cvk_status cvk_fill(cvk_tensor *tensor, float value);
CVK_API cvk_status cvk_copy(cvk_tensor *to, const cvk_tensor *from);

// cvk_data for writing. From now on the storage is treated like wrapped memory, which can change
// unannounced: saving it for backward costs a checksum, and as weights it is packed on every call.
CVK_API float *cvk_mutable_data(cvk_tensor *tensor);

// ---- Views: they share storage, and gradients flow through them ---------------------------------

// One size may be -1, to be inferred. Like torch.reshape, it copies only if no strides can serve.
CVK_API cvk_tensor *cvk_reshape(cvk_tensor *x, cvk_dims sizes);

// Axis i of the result is axis order.at[i] of x.
CVK_API cvk_tensor *cvk_permute(cvk_tensor *x, cvk_dims order);

// The positions begin, begin + step, ... below end. 0 <= begin <= end <= size, and step >= 1.
CVK_API cvk_tensor *cvk_slice(cvk_tensor *x, int64_t axis, int64_t begin, int64_t end,
                              int64_t step);

// Repeats axes of size 1, and adds leading ones, with a stride of 0.
CVK_API cvk_tensor *cvk_expand(cvk_tensor *x, cvk_dims sizes);

// ---- Ops: each takes any view -------------------------------------------------------------------

// A contiguous copy. cvk_contiguous returns x itself if that is contiguous already.
CVK_API cvk_tensor *cvk_clone(cvk_tensor *x);
CVK_API cvk_tensor *cvk_contiguous(cvk_tensor *x);

// Elementwise. The two operands broadcast as in NumPy.
CVK_API cvk_tensor *cvk_add(cvk_tensor *a, cvk_tensor *b);
CVK_API cvk_tensor *cvk_mul(cvk_tensor *a, cvk_tensor *b);
CVK_API cvk_tensor *cvk_relu(cvk_tensor *x);

// The sum of all elements, a scalar; and the sum along one axis, which is dropped.
CVK_API cvk_tensor *cvk_sum(cvk_tensor *x);
CVK_API cvk_tensor *cvk_sum_axis(cvk_tensor *x, int64_t axis);

// Undoes broadcasting: sums over the axes along which `sizes` would be repeated to match x.
// Returns x itself if it has those sizes.
CVK_API cvk_tensor *cvk_sum_to(cvk_tensor *x, cvk_dims sizes);

// [m, k] times [k, n].
CVK_API cvk_tensor *cvk_matmul(cvk_tensor *a, cvk_tensor *b);

// The mean of -log softmax(logits)[label]. `logits` is [batch, classes]; `labels` is [batch] and
// holds whole numbers from 0 to classes - 1.
CVK_API cvk_tensor *cvk_cross_entropy(cvk_tensor *logits, cvk_tensor *labels);

// Each struct of options starts from its _INIT macro, which holds the defaults in brackets, and
// NULL in its place means the defaults. Arrays have an entry per spatial axis, outermost first.
typedef struct cvk_conv_options {
  size_t struct_size;
  int64_t stride[3];          // [1]
  int64_t dilation[3];        // [1]
  int64_t pad_before[3];      // [0]
  int64_t pad_after[3];       // [0]
  int64_t output_padding[3];  // cvk_conv_transpose only [0]
  int64_t groups;             // [1]
  // cvk_conv only. Non-zero replaces pad_before and pad_after by the padding that gives an output
  // of ceil(input / stride), with any odd pixel after. [0]
  int64_t pad_same;
  // By cvk_pass, a name from cvk_strategy_name(), or NULL to let the cost model choose. If it
  // cannot serve the layer, the pass fails with CVK_UNSUPPORTED when it is run. [NULL]
  const char *strategy[3];
} cvk_conv_options;

// clang-format off
#define CVK_CONV_OPTIONS_INIT                                                              \
  {sizeof(cvk_conv_options), {1, 1, 1}, {1, 1, 1}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0}, 1, 0,  \
   {NULL, NULL, NULL}}
// clang-format on

// x is [batch, input..., in_channels], with 1 to 3 spatial axes. bias is [out_channels], or NULL.
// w is [out_channels, kernel..., in_channels / groups] for cvk_conv, and
//      [in_channels, kernel..., out_channels / groups] for cvk_conv_transpose.
CVK_API cvk_tensor *cvk_conv(cvk_tensor *x, cvk_tensor *w, cvk_tensor *bias,
                             const cvk_conv_options *options);
CVK_API cvk_tensor *cvk_conv_transpose(cvk_tensor *x, cvk_tensor *w, cvk_tensor *bias,
                                       const cvk_conv_options *options);

typedef struct cvk_pool_options {
  size_t struct_size;
  int64_t kernel[3];      // [2]
  int64_t stride[3];      // 0 means the kernel's size [0]
  int64_t pad_before[3];  // less than the kernel [0]
  int64_t pad_after[3];   // less than the kernel [0]
} cvk_pool_options;

// clang-format off
#define CVK_POOL_OPTIONS_INIT {sizeof(cvk_pool_options), {2, 2, 2}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0}}
// clang-format on

// x is [batch, input..., channels], with 1 to 3 spatial axes. As in PyTorch, the maximum ignores
// padding and its first occurrence takes the gradient, while the average counts padding as zeros.
CVK_API cvk_tensor *cvk_max_pool(cvk_tensor *x, const cvk_pool_options *options);
CVK_API cvk_tensor *cvk_avg_pool(cvk_tensor *x, const cvk_pool_options *options);

typedef struct cvk_batch_norm_options {
  size_t struct_size;
  // Non-zero normalises by the batch's statistics, and moves the running ones towards them, in
  // place, if they are given. Zero normalises by the running ones. [1]
  int64_t training;
  double momentum;  // the batch's share in the new running statistics [0.1]
  double epsilon;   // added to the variance [1e-5]
  // Both or neither; [channels]. The running variance is the unbiased one. [NULL]
  cvk_tensor *running_mean;
  cvk_tensor *running_variance;
} cvk_batch_norm_options;

// clang-format off
#define CVK_BATCH_NORM_OPTIONS_INIT {sizeof(cvk_batch_norm_options), 1, 0.1, 1e-5, NULL, NULL}
// clang-format on

// (x - mean) / sqrt(variance + epsilon) * scale + shift, per channel. x is [..., channels], and
// scale and shift are [channels].
CVK_API cvk_tensor *cvk_batch_norm(cvk_tensor *x, cvk_tensor *scale, cvk_tensor *shift,
                                   const cvk_batch_norm_options *options);

// ---- Gradients ----------------------------------------------------------------------------------

// Makes a tensor without history a leaf, one that collects a gradient. Returns `tensor`.
CVK_API cvk_tensor *cvk_require_grad(cvk_tensor *tensor);

// A view of the same elements without their history.
CVK_API cvk_tensor *cvk_detach(const cvk_tensor *tensor);

// Adds the vector-Jacobian product dy * (d y / d leaf) to the gradient of each leaf that y depends
// on. dy has y's sizes; NULL means 1, for a y with one element. On failure no gradient changes.
// cvk_backward frees the graph as it goes; after cvk_backward_retain it can be used again.
CVK_API cvk_status cvk_backward(cvk_tensor *y, const cvk_tensor *dy);
CVK_API cvk_status cvk_backward_retain(cvk_tensor *y, const cvk_tensor *dy);

// A leaf's gradient so far, contiguous; zeros if it has none. Changing it in place, to clip it or
// to set it by hand, changes the leaf's gradient, or gives the leaf one. Reading it gives it none.
// After a later backward call or cvk_zero_grad, the returned tensor only holds the old values.
CVK_API cvk_tensor *cvk_grad(const cvk_tensor *leaf);

// Forgets a leaf's gradient.
CVK_API cvk_status cvk_zero_grad(cvk_tensor *leaf);

typedef cvk_tensor *cvk_function(cvk_tensor *const *inputs, void *user);

typedef struct cvk_gradcheck_options {
  size_t struct_size;
  double step;       // an element x moves by step * max(1, |x|) each way [1e-2]
  double tolerance;  // as a share of the largest element of that input's gradient [1e-3]
} cvk_gradcheck_options;

// clang-format off
#define CVK_GRADCHECK_OPTIONS_INIT {sizeof(cvk_gradcheck_options), 1e-2, 1e-3}
// clang-format on

// Compares backward with finite differences, for every element of each input that requires a
// gradient, and fails with a message that names the worst. It calls `function` two to five times
// per element, on copies of the inputs, and changes no gradient. It copes with a kink, like ReLU's,
// on one side of an element; with kinks within a step on both sides it may fail a right derivative.
CVK_API cvk_status cvk_gradcheck(cvk_function *function, void *user, cvk_tensor *const *inputs,
                                 size_t count, const cvk_gradcheck_options *options);

// ---- Optimisers, with the update rules of torch.optim.SGD and torch.optim.Adam ------------------

typedef struct cvk_sgd_options {
  size_t struct_size;
  double learning_rate;  // [0.01]
  double momentum;       // [0.9]
  double weight_decay;   // times the parameter, added to the gradient [0]
} cvk_sgd_options;

typedef struct cvk_adam_options {
  size_t struct_size;
  double learning_rate;  // [0.001]
  double beta1;          // decay of the mean gradient [0.9]
  double beta2;          // decay of the mean squared gradient [0.999]
  double epsilon;        // [1e-8]
  double weight_decay;   // times the parameter, added to the gradient [0]
} cvk_adam_options;

// clang-format off
#define CVK_SGD_OPTIONS_INIT {sizeof(cvk_sgd_options), 0.01, 0.9, 0}
#define CVK_ADAM_OPTIONS_INIT {sizeof(cvk_adam_options), 0.001, 0.9, 0.999, 1e-8, 0}
// clang-format on

// `parameters` are one or more distinct leaves.
CVK_API cvk_optimizer *cvk_sgd(cvk_tensor *const *parameters, size_t count,
                               const cvk_sgd_options *options);
CVK_API cvk_optimizer *cvk_adam(cvk_tensor *const *parameters, size_t count,
                                const cvk_adam_options *options);

// Changes, in place, each parameter that has a gradient. The gradients stay until they are zeroed.
CVK_API cvk_status cvk_optimizer_step(cvk_optimizer *optimizer);
CVK_API cvk_status cvk_optimizer_zero_grad(cvk_optimizer *optimizer);
CVK_API cvk_status cvk_optimizer_set_learning_rate(cvk_optimizer *optimizer, double learning_rate);

// ---- Ops of your own. The built-in ones are written the same way --------------------------------

// Both functions run in a no-grad scope of their own, and may call other ops. `node` stands for
// this application of the op, and is valid only during the call.
typedef struct cvk_op {
  size_t struct_size;  // sizeof(cvk_op)
  const char *name;    // for messages; must outlive the graph
  // Returns the result, or NULL after a failure. It may not change its inputs.
  cvk_tensor *(*forward)(cvk_node *node, cvk_tensor *const *inputs);
  // Given dy, the gradient of the result, calls cvk_give_grad for each input that needs one.
  void (*backward)(cvk_node *node, cvk_tensor *dy);
} cvk_op;

// Runs an op on one or more inputs and records it. The node keeps a copy of `args`, which are for
// settings; a tensor that backward needs goes through cvk_save.
CVK_API cvk_tensor *cvk_apply(const cvk_op *op, cvk_tensor *const *inputs, size_t count,
                              const void *args, size_t args_size);

CVK_API const void *cvk_args(const cvk_node *node);
CVK_API cvk_dims cvk_input_sizes(const cvk_node *node, size_t input);
CVK_API bool cvk_needs_grad(const cvk_node *node, size_t input);

// Forward saves a tensor, without copying it, under a key of its choice, and backward gets it back.
// If the tensor has changed in between, the backward call fails before it reaches the op.
CVK_API cvk_status cvk_save(cvk_node *node, int key, const cvk_tensor *tensor);
CVK_API cvk_tensor *cvk_saved(const cvk_node *node, int key);

// Hands on the gradient of an input, which must have its sizes. It is ignored if none is needed.
CVK_API cvk_status cvk_give_grad(cvk_node *node, size_t input, const cvk_tensor *gradient);

// Reports a failure, with a message in printf's format, unless the context has failed already.
// Returns the context's status.
#if defined(__GNUC__)
__attribute__((format(printf, 3, 4)))
#endif
CVK_API cvk_status
cvk_raise(cvk_context *context, cvk_status status, const char *format, ...);

#ifdef __cplusplus
}

template <typename... Numbers>
constexpr cvk_dims cvk_make_dims(Numbers... numbers) {
  return cvk_dims{sizeof...(numbers), {static_cast<int64_t>(numbers)...}};
}
#define CVK_DIMS(...) cvk_make_dims(__VA_ARGS__)
#else
#define CVK_DIMS(...) \
  ((cvk_dims){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#endif

#endif  // CONVKIT_AUTOGRAD_H
