// convkit: convolution, its gradients and GEMM on the CPU, in single precision.
//
//   cvk_conv_desc desc = CVK_CONV_DESC_INIT;      describe the layer
//   cvk_plan_create(&desc, CVK_FORWARD, NULL, &plan);   choose a strategy, once
//   cvk_plan_set_weights(plan, w, bias);          pack the weights, once
//   cvk_conv_forward(plan, x, y, NULL);           run, as often as needed
//   cvk_plan_destroy(plan);
//
// Layout. Activations are NHWC and weights are OHWI, with I = in_channels / groups; likewise in
// 1-D and 3-D. This is PyTorch's channels_last. Convolution means cross-correlation. All data is
// fp32 and needs only 4-byte alignment. A buffer with no elements may be NULL.
//
// Accuracy. A pixel errs by at most 1e-5 of the size of its own terms, or 1e-4 under a named
// strategy, however uneven the data; only hundreds of equal terms after a far larger one can exceed
// that, to 4e-5. A window of zeros gives exactly the bias, and a NaN or an infinity reaches only
// the outputs that read it.
//
// Unless a function's comment says otherwise, these three rules hold for it.
//
// Ownership. The caller owns all that it passes in, and the library keeps no pointer to it. Strings
// that are returned are static.
//
// Threads. It may be called from any thread, and from many at once. They may share what it takes
// as const, such as a plan, but each needs its own outputs and workspace.
//
// Errors. CVK_INVALID means a NULL that is not allowed, or a size that is negative, inconsistent or
// too large; a comment names any other status. A function that fails leaves its outputs untouched,
// and stores the cause for cvk_last_error(). The library never prints and never aborts.
#ifndef CONVKIT_H
#define CONVKIT_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef CVK_API
#if defined(__GNUC__) && !defined(_WIN32)
#define CVK_API __attribute__((visibility("default")))
#else
#define CVK_API
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define CVK_VERSION "0.1.0"

typedef enum cvk_status {
  CVK_OK = 0,
  CVK_INVALID = 1,  // the arguments make no sense
  CVK_UNSUPPORTED =
      2,  // they do, but the named strategy, instruction set or budget does not allow it
  CVK_NO_MEMORY = 3
} cvk_status;

typedef enum cvk_pass {
  CVK_FORWARD = 0,          // y from x and the weights
  CVK_BACKWARD_DATA = 1,    // dx from dy and the weights
  CVK_BACKWARD_WEIGHTS = 2  // dw and dbias from x and dy
} cvk_pass;

// Functions of one number, with s(x) = 1 / (1 + exp(-x)). Each is within 1e-6 of its definition,
// absolute or relative. NaN stays NaN, and an infinity gives the function's limit.
typedef enum cvk_activation {
  CVK_NO_ACTIVATION = 0,
  CVK_SILU = 1,          // x s(x)
  CVK_GELU = 2,          // x (1 + erf(x / sqrt(2))) / 2
  CVK_GELU_TANH = 3,     // x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
  CVK_HARD_SWISH = 4,    // x times its hard sigmoid
  CVK_HARD_SIGMOID = 5,  // x / 6 + 1 / 2, clamped to lie from 0 to 1
  CVK_SIGMOID = 6,       // s(x)
  CVK_TANH = 7,
  CVK_LEAKY_RELU = 8,  // x, or negative_slope times x where that is negative
  CVK_PRELU = 9        // the same, with a slope for each channel
} cvk_activation;

// One convolution layer. Start from CVK_CONV_DESC_INIT, which holds the defaults in brackets.
// In the arrays the first `rank` entries count, outermost first: depth, height, width.
typedef struct cvk_conv_desc {
  size_t struct_size;  // set by the initialiser; lets later releases add fields
  int64_t rank;        // spatial dimensions, 1 to 3 [2]
  int64_t batch;       // may be 0 [1]
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups;  // must divide both channel counts [1]
  int64_t input[3];
  int64_t kernel[3];
  int64_t stride[3];      // [1]
  int64_t dilation[3];    // distance between taps; 1 is dense [1]
  int64_t pad_before[3];  // [0]
  int64_t pad_after[3];   // [0]

  // Non-zero describes a transposed convolution, as PyTorch's ConvTranspose does. x still has
  // in_channels and the size `input`; y has out_channels and the size
  //   (input - 1) * stride + dilation * (kernel - 1) + 1 - pad_before - pad_after + output_padding.
  // The weights are those of the convolution being transposed, the one that maps y's shape to x's:
  // [in_channels][kernel...][out_channels / groups], again PyTorch's channels_last. [0]
  int64_t transposed;
  int64_t output_padding[3];  // transposed only; less than the stride or the dilation [0]

  // The forward pass stores y = activation(clamp(convolution + bias + residual)), and NaN stays
  // NaN. ReLU is clamp_min = 0; ReLU6 adds clamp_max = 6. The backward passes differentiate the
  // convolution alone and ignore these. [-infinity, +infinity]
  double clamp_min;
  double clamp_max;

  // Floats from one pixel to the next, for tensors that are a slice of a wider tensor's channels;
  // 0 means the channel count. They apply to dx and dy too. Other channels are not touched. [0]
  int64_t x_pixel_stride;
  int64_t y_pixel_stride;
  int64_t residual_pixel_stride;

  // A cvk_activation, which follows the clamp. CVK_PRELU needs cvk_plan_set_slopes. [0]
  int64_t activation;
  double negative_slope;  // of CVK_LEAKY_RELU [0]

  // Non-zero adds the residual last: y = activation(clamp(convolution + bias)) + residual. It may
  // then not be y itself. [0]
  int64_t residual_last;
} cvk_conv_desc;

// clang-format off
#define CVK_CONV_DESC_INIT                                                              \
  {sizeof(cvk_conv_desc), 2, 1, 0, 0, 1, {0, 0, 0}, {0, 0, 0}, {1, 1, 1}, {1, 1, 1},    \
   {0, 0, 0}, {0, 0, 0}, 0, {0, 0, 0}, -HUGE_VAL, HUGE_VAL, 0, 0, 0, 0, 0, 0}
// clang-format on

// Choices that were found by measurement, for some layers on one CPU.
typedef struct cvk_tuning cvk_tuning;

// One piece of a parallel loop; see cvk_options.parallel_for.
typedef void cvk_work(void *context, int64_t index);

// How to run. Start from CVK_OPTIONS_INIT, in which all is 0 or NULL. The strings and the tuning
// are read during the call only.
typedef struct cvk_options {
  size_t struct_size;    // set by the initialiser; lets later releases add fields
  const char *strategy;  // a name from cvk_strategy_name() or cvk_plan_choice(); NULL chooses
  int64_t threads;       // the most threads to use; 0 takes cvk_default_threads()
  int64_t training;      // non-zero: the weights change on every call, so packing counts as cost
  const char *isa;       // a name from cvk_isa_name(); NULL follows $CONVKIT_ISA, then the CPU

  // Unless a strategy is named, a plan takes the tuning's choice for its layer. Without one it
  // times the candidates, if it is given the seconds for that. Otherwise the cost model chooses.
  cvk_tuning *tuning;
  double measure_seconds;

  // Budgets, which any choice must keep to.
  int64_t workspace_limit;  // in bytes; 0 sets none, and 1 forbids a workspace

  // In relative L2 norm; 0 is 1e-5, or none for a named strategy. Above 1e-5, a pixel errs by at
  // most this times the L2 norms of its window and of the weights. From 1e-4, products may be
  // paired, and from 7e-4 done in 16-bit integers, on the same fp32 tensors, at up to twice the
  // speed. The usual value is 1e-3.
  double error_limit;

  // The host's allocator, in place of malloc and free; set both or neither. `allocate` returns NULL
  // when it fails, and need not align. They are called from the threads that call the library, and
  // must work for as long as a plan or a tuning that was made with them lives.
  void *(*allocate)(void *user, size_t bytes);
  void (*release)(void *user, void *memory);
  void *allocator_user;

  // The host's threads, in place of OpenMP's; `threads` must then be set. It calls work(context, i)
  // once for each i below `count`, which is at most `threads`, and returns when all have returned.
  // None waits for another to start, so it may call them in any order and on any threads, or on
  // one.
  void (*parallel_for)(void *user, int64_t count, cvk_work *work, void *context);
  void *parallel_user;
} cvk_options;

// clang-format off
#define CVK_OPTIONS_INIT \
  {sizeof(cvk_options), NULL, 0, 0, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL}
// clang-format on

// A layer and a pass, with the chosen strategy, its division of the work and its packed weights.
typedef struct cvk_plan cvk_plan;

// ---- The library ----

// The message of this thread's last failure, or "". Valid until this thread's next failure.
CVK_API const char *cvk_last_error(void);

// The version of the library that is running; CVK_VERSION is that of the header.
CVK_API const char *cvk_version(void);

// The names of the strategies, for index 0, 1, ...; NULL past the end.
CVK_API const char *cvk_strategy_name(size_t index);

// The instruction sets that this build can use on this CPU, best first; NULL past the end.
CVK_API const char *cvk_isa_name(size_t index);

// The threads that a plan gets when its options name none: $OMP_NUM_THREADS, or the number given to
// omp_set_num_threads() if that is not just the number of cores. Otherwise one for each core, but
// no more than the whole CPUs of a cgroup's quota, and at least one.
CVK_API int64_t cvk_default_threads(void);

// ---- Describing a layer ----

// Checks a description, and writes the spatial size of y to the first `rank` entries of `output`.
// CVK_INVALID names the first field that is wrong.
CVK_API cvk_status cvk_conv_output_size(const cvk_conv_desc *desc, int64_t output[3]);

typedef enum cvk_padding {
  CVK_PAD_VALID = 0,      // none
  CVK_PAD_SAME = 1,       // y is x over the stride, rounded up; an odd pad's extra goes after
  CVK_PAD_SAME_LOWER = 2  // the same, but the extra goes before
} cvk_padding;

// Sets pad_before and pad_after from the other fields, as TensorFlow's and ONNX's modes do. Under
// SAME a transposed layer's y is x times the stride, for which output_padding may be raised too.
// CVK_INVALID if the layer would not be valid even then.
CVK_API cvk_status cvk_conv_set_padding(cvk_conv_desc *desc, cvk_padding padding);

// ---- Plans ----

// Makes a plan, which the caller must destroy. `options` may be NULL. The default choice serves
// every valid layer. CVK_UNSUPPORTED if a named strategy or instruction set cannot, for it never
// falls back, or if nothing fits the budgets; CVK_NO_MEMORY. To measure, it briefly allocates
// tensors of the layer's size, and the result may differ from one run to the next.
CVK_API cvk_status cvk_plan_create(const cvk_conv_desc *desc, cvk_pass pass,
                                   const cvk_options *options, cvk_plan **plan);

// Makes a plan for another batch or input size that shares the packed weights of `plan`, and so its
// strategy, which may not be the fastest for a very different size. `desc` must keep the rank,
// channels, groups, kernel, stride, dilation and `transposed`. The caller must destroy both plans,
// in any order. CVK_INVALID for a backward-weights plan, which has no weights; CVK_UNSUPPORTED past
// the plan's workspace_limit; CVK_NO_MEMORY.
CVK_API cvk_status cvk_plan_resize(const cvk_plan *plan, const cvk_conv_desc *desc,
                                   cvk_plan **resized);

// Frees a plan, which no other thread may be using. NULL is allowed.
CVK_API void cvk_plan_destroy(cvk_plan *plan);

// The name of the plan's strategy, and of its instruction set; NULL for a NULL plan.
CVK_API const char *cvk_plan_strategy(const cvk_plan *plan);
CVK_API const char *cvk_plan_isa(const cvk_plan *plan);

// The strategy with its variant or arithmetic, as in "winograd-f4:late" or "blocked:int16"; NULL
// for a NULL plan. As cvk_options.strategy it repeats the choice. The string lives as long as the
// plan.
CVK_API const char *cvk_plan_choice(const cvk_plan *plan);

// Writes lines for people to read: what the plan chose, and why each other candidate lost. Like
// snprintf, it writes at most `size` bytes with the final 0, and returns the whole text's length.
// `text` may be NULL if `size` is 0. A NULL plan has an empty text.
CVK_API size_t cvk_plan_explain(const cvk_plan *plan, char *text, size_t size);

// The bytes of scratch memory that one call needs, at most 64 MiB a thread; 0 for a NULL plan. A
// call that is given such a workspace allocates nothing. It keeps nothing there, so plans that run
// one after another can share one of the largest size.
CVK_API size_t cvk_plan_workspace_size(const cvk_plan *plan);

// Gives a forward or backward-data plan its weights, and a forward plan its out_channels biases
// (NULL for none; a backward-data plan ignores them). The plan keeps its own packed copy. Call it
// again whenever the weights change. Plans that share weights all get them, and no other thread may
// be using any of those. CVK_INVALID for a backward-weights plan; CVK_NO_MEMORY.
CVK_API cvk_status cvk_plan_set_weights(cvk_plan *plan, const void *w, const void *bias);

// Gives a forward plan with CVK_PRELU its out_channels slopes, of which it keeps a copy. As with
// the weights, plans that share them all get them. CVK_INVALID for any other plan; CVK_NO_MEMORY.
CVK_API cvk_status cvk_plan_set_slopes(cvk_plan *plan, const void *slopes);

// ---- Running a plan ----
//
// Each returns CVK_INVALID if the plan is for another pass or has no weights yet. `workspace` may
// be NULL; the call then allocates its own, and may return CVK_NO_MEMORY.

// y = activation(clamp(conv(x) + bias)). Every output is overwritten; x and y may not overlap.
CVK_API cvk_status cvk_conv_forward(const cvk_plan *plan, const void *x, void *y, void *workspace);

// y = activation(clamp(conv(x) + bias + residual)), unless residual_last is set. The residual has
// y's shape, and may be y itself (with y's pixel stride); nothing else may overlap.
CVK_API cvk_status cvk_conv_forward_residual(const cvk_plan *plan, const void *x,
                                             const void *residual, void *y, void *workspace);

// dx, the gradient of the input, from dy, that of the output. dx is overwritten.
CVK_API cvk_status cvk_conv_backward_data(const cvk_plan *plan, const void *dy, void *dx,
                                          void *workspace);

// dw, in the layout of the weights, and dbias unless it is NULL. Both are overwritten.
CVK_API cvk_status cvk_conv_backward_weights(const cvk_plan *plan, const void *x, const void *dy,
                                             void *dw, void *dbias, void *workspace);

// ---- Tunings ----
//
//   if (cvk_tuning_load("model.tuning", NULL, &options.tuning) != CVK_OK)
//     puts(cvk_last_error());  // options.tuning is still NULL, so the cost model chooses
//
// Those that make a tuning take its allocator from `options`, which may be NULL, and may return
// CVK_NO_MEMORY. The caller must destroy it, and may do so while its plans live on.

// Reads a file that `convkit tune` wrote. CVK_INVALID if it is unreadable or damaged;
// CVK_UNSUPPORTED if it was measured on another CPU, or has a later format.
CVK_API cvk_status cvk_tuning_load(const char *path, const cvk_options *options,
                                   cvk_tuning **tuning);

// The same, from the file's text.
CVK_API cvk_status cvk_tuning_parse(const char *text, const cvk_options *options,
                                    cvk_tuning **tuning);

// Makes an empty tuning.
CVK_API cvk_status cvk_tuning_create(const cvk_options *options, cvk_tuning **tuning);

// Records a plan's choice for its layer, pass, instruction set, threads, `training` and limit on
// error, in place of any earlier one. No other thread may be using the tuning. CVK_NO_MEMORY.
CVK_API cvk_status cvk_tuning_add(cvk_tuning *tuning, const cvk_plan *plan);

// Writes the text of a tuning's file, in the way of cvk_plan_explain.
CVK_API size_t cvk_tuning_text(const cvk_tuning *tuning, char *text, size_t size);

// Frees a tuning, which no other thread may be using. NULL is allowed.
CVK_API void cvk_tuning_destroy(cvk_tuning *tuning);

// ---- Bringing tensors in and out ----

// Copies activations into the library's layout, and back. `pixels` is the product of the spatial
// sizes. `options` may be NULL, and gives the threads and the instruction set. Any size may be 0.
// CVK_INVALID if `from` and `to` overlap.
CVK_API cvk_status cvk_nchw_to_nhwc(const cvk_options *options, int64_t batch, int64_t channels,
                                    int64_t pixels, const void *from, void *to);
CVK_API cvk_status cvk_nhwc_to_nchw(const cvk_options *options, int64_t batch, int64_t channels,
                                    int64_t pixels, const void *from, void *to);

// The same for weights. `filters` and `channels` are the first two sizes of PyTorch's tensor:
// out_channels and in_channels / groups, or for a transposed layer in_channels and
// out_channels / groups. `taps` is the product of the kernel's sizes.
CVK_API cvk_status cvk_oihw_to_ohwi(const cvk_options *options, int64_t filters, int64_t channels,
                                    int64_t taps, const void *from, void *to);
CVK_API cvk_status cvk_ohwi_to_oihw(const cvk_options *options, int64_t filters, int64_t channels,
                                    int64_t taps, const void *from, void *to);

// A batch norm at inference: scale * (y - mean) / sqrt(variance + epsilon) + shift. The arrays have
// out_channels floats. Start from CVK_FROZEN_NORM_INIT.
typedef struct cvk_frozen_norm {
  size_t struct_size;
  const void *mean, *variance;
  const void *scale, *shift;  // NULL stands for ones, and for zeros
  double epsilon;             // [1e-5]
} cvk_frozen_norm;

// clang-format off
#define CVK_FROZEN_NORM_INIT {sizeof(cvk_frozen_norm), NULL, NULL, NULL, NULL, 1e-5}
// clang-format on

// Writes the weights and the bias of one layer that does the work of `desc` and of the batch norm
// after it. `bias` may be NULL. `folded_w` may be `w`, and `folded_bias` may be `bias`. CVK_INVALID
// if a variance plus epsilon is not positive.
CVK_API cvk_status cvk_fold_batch_norm(const cvk_conv_desc *desc, const cvk_frozen_norm *norm,
                                       const void *w, const void *bias, void *folded_w,
                                       void *folded_bias);

// ---- GEMM ----

// C = alpha * op(A) * op(B) + beta * C for row-major matrices, as in BLAS: op(A) is m x k, op(B)
// is k x n, any of the sizes may be 0, and C is not read when beta is 0. CVK_INVALID for a leading
// dimension that is too short. A large product allocates scratch memory, and so may return
// CVK_NO_MEMORY. Products of up to 72 a side read $CONVKIT_ISA only once in a process.
CVK_API cvk_status cvk_sgemm(bool trans_a, bool trans_b, int64_t m, int64_t n, int64_t k,
                             float alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
                             float beta, void *c, int64_t ldc);

// The same, with the threads, the instruction set, the allocator and the error_limit of `options`,
// which may be NULL. Under a limit, an element errs by at most that times the L2 norms of its row
// of A and its column of B.
CVK_API cvk_status cvk_sgemm_with(const cvk_options *options, bool trans_a, bool trans_b, int64_t m,
                                  int64_t n, int64_t k, float alpha, const void *a, int64_t lda,
                                  const void *b, int64_t ldb, float beta, void *c, int64_t ldc);

#ifdef __cplusplus
}
#endif

#include "convkit_net.h"

#endif  // CONVKIT_H
