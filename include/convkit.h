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
// Errors. A function that fails returns a status, leaves its outputs untouched, and stores a
// message for cvk_last_error(). The library never prints and never aborts.
//
// Threads. Any function may be called from any thread, and many threads may run one plan at once,
// each with its own workspace. Only cvk_plan_set_weights and cvk_plan_destroy need the plan alone.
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
  CVK_INVALID = 1,      // the arguments make no sense
  CVK_UNSUPPORTED = 2,  // they do, but the named strategy or instruction set cannot serve them
  CVK_NO_MEMORY = 3
} cvk_status;

typedef enum cvk_pass {
  CVK_FORWARD = 0,          // y from x and the weights
  CVK_BACKWARD_DATA = 1,    // dx from dy and the weights
  CVK_BACKWARD_WEIGHTS = 2  // dw and dbias from x and dy
} cvk_pass;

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

  // The forward pass stores y = clamp(convolution + bias + residual), and NaN stays NaN. ReLU is
  // clamp_min = 0; ReLU6 adds clamp_max = 6. The backward passes differentiate the convolution
  // alone and ignore these. [-infinity, +infinity]
  double clamp_min;
  double clamp_max;

  // Floats from one pixel to the next, for tensors that are a slice of a wider tensor's channels;
  // 0 means the channel count. They apply to dx and dy too. Other channels are not touched. [0]
  int64_t x_pixel_stride;
  int64_t y_pixel_stride;
  int64_t residual_pixel_stride;
} cvk_conv_desc;

// clang-format off
#define CVK_CONV_DESC_INIT                                                              \
  {sizeof(cvk_conv_desc), 2, 1, 0, 0, 1, {0, 0, 0}, {0, 0, 0}, {1, 1, 1}, {1, 1, 1},    \
   {0, 0, 0}, {0, 0, 0}, 0, {0, 0, 0}, -HUGE_VAL, HUGE_VAL, 0, 0, 0}
// clang-format on

// How to run. Start from CVK_OPTIONS_INIT. The strings are read during the call only.
typedef struct cvk_options {
  size_t struct_size;    // set by the initialiser; lets later releases add fields
  const char *strategy;  // a name from cvk_strategy_name(); NULL lets the cost model choose
  int64_t threads;       // the most threads to use; 0 follows OpenMP
  int64_t training;      // non-zero: the weights change on every call, so packing counts as cost
  const char *isa;       // a name from cvk_isa_name(); NULL follows $CONVKIT_ISA, then the CPU
} cvk_options;

// clang-format off
#define CVK_OPTIONS_INIT {sizeof(cvk_options), NULL, 0, 0, NULL}
// clang-format on

// A layer and a pass, with the chosen strategy, its division of the work and its packed weights.
typedef struct cvk_plan cvk_plan;

// The message of this thread's last failure, or "". Valid until this thread's next failure.
CVK_API const char *cvk_last_error(void);

// The version of the library that is running; CVK_VERSION is that of the header.
CVK_API const char *cvk_version(void);

// The names of the strategies, for index 0, 1, ...; NULL past the end.
CVK_API const char *cvk_strategy_name(size_t index);

// The instruction sets that this build can use on this CPU, best first; NULL past the end.
CVK_API const char *cvk_isa_name(size_t index);

// Checks a description, and writes the spatial size of y to the first `rank` entries of `output`.
CVK_API cvk_status cvk_conv_output_size(const cvk_conv_desc *desc, int64_t output[3]);

// Makes a plan, which the caller owns. `options` may be NULL. The default strategy serves every
// valid layer; a named one that cannot returns CVK_UNSUPPORTED and never falls back.
CVK_API cvk_status cvk_plan_create(const cvk_conv_desc *desc, cvk_pass pass,
                                   const cvk_options *options, cvk_plan **plan);

// Frees a plan. NULL is allowed.
CVK_API void cvk_plan_destroy(cvk_plan *plan);

// The name of the plan's strategy, and of its instruction set. The strings are static.
CVK_API const char *cvk_plan_strategy(const cvk_plan *plan);
CVK_API const char *cvk_plan_isa(const cvk_plan *plan);

// The bytes of scratch memory that one call needs, at most 64 MiB a thread. A call that is given
// such a workspace allocates nothing; given NULL, it gets its own.
CVK_API size_t cvk_plan_workspace_size(const cvk_plan *plan);

// Gives a forward or backward-data plan its weights, and a forward plan its out_channels biases
// (NULL for none; a backward-data plan ignores them). The plan keeps its own packed copy. Call it
// again whenever the weights change.
CVK_API cvk_status cvk_plan_set_weights(cvk_plan *plan, const void *w, const void *bias);

// y = clamp(conv(x) + bias). Every output is overwritten; x and y may not overlap.
CVK_API cvk_status cvk_conv_forward(const cvk_plan *plan, const void *x, void *y, void *workspace);

// y = clamp(conv(x) + bias + residual). The residual has y's shape, and may be y itself (with y's
// pixel stride); nothing else may overlap.
CVK_API cvk_status cvk_conv_forward_residual(const cvk_plan *plan, const void *x,
                                             const void *residual, void *y, void *workspace);

// dx, the gradient of the input, from dy, that of the output. dx is overwritten.
CVK_API cvk_status cvk_conv_backward_data(const cvk_plan *plan, const void *dy, void *dx,
                                          void *workspace);

// dw, in the layout of the weights, and dbias unless it is NULL. Both are overwritten.
CVK_API cvk_status cvk_conv_backward_weights(const cvk_plan *plan, const void *x, const void *dy,
                                             void *dw, void *dbias, void *workspace);

// C = alpha * op(A) * op(B) + beta * C for row-major matrices, as in BLAS: op(A) is m x k, op(B)
// is k x n, any of the sizes may be 0, and C is not read when beta is 0.
CVK_API cvk_status cvk_sgemm(bool trans_a, bool trans_b, int64_t m, int64_t n, int64_t k,
                             float alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
                             float beta, void *c, int64_t ldc);

// The same, with the threads and the instruction set taken from `options`, which may be NULL.
CVK_API cvk_status cvk_sgemm_with(const cvk_options *options, bool trans_a, bool trans_b, int64_t m,
                                  int64_t n, int64_t k, float alpha, const void *a, int64_t lda,
                                  const void *b, int64_t ldb, float beta, void *c, int64_t ldc);

#ifdef __cplusplus
}
#endif

#endif  // CONVKIT_H
