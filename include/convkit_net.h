// A whole network as one plan, for inference. convkit.h includes this, and its rules hold here too.
//
//   cvk_net_create(NULL, &net);
//   cvk_net_add(net, CVK_STEP(.kind = CVK_STEP_INPUT, .sizes = {4, {1, 3, 224, 224}}), &x);
//   cvk_net_add(net, CVK_STEP(.kind = CVK_STEP_CONSTANT, .sizes = w_sizes, .data = weights), &w);
//   cvk_net_add(net, CVK_STEP(.kind = CVK_STEP_CONV, .inputs = {x, w}), &y);
//   cvk_net_add(net, CVK_STEP(.kind = CVK_STEP_OUTPUT, .inputs = {y}), NULL);
//   cvk_net_finish(net, NULL);                  fold, fuse, place the values and pack, once
//   cvk_net_run(net, inputs, outputs, NULL);    as often as needed
//   cvk_net_destroy(net);
//
// Layout. Steps speak of axes as ONNX and PyTorch do: images are [batch, channels, height, width],
// and inputs, constants and outputs are row-major floats. How the other values lie in memory is the
// network's own affair. An axis may be negative, and then counts from the end.
#ifndef CONVKIT_NET_H
#define CONVKIT_NET_H

#include "convkit.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cvk_net cvk_net;

// One number per axis: sizes, strides or an order of axes.
enum { CVK_MAX_RANK = 8 };
typedef struct cvk_dims {
  int64_t rank;  // 0 for a scalar
  int64_t at[CVK_MAX_RANK];
} cvk_dims;

// A step's result. The first step that is added gives 1, the next 2, and so on; 0 is none.
typedef int64_t cvk_value;

// Each kind's inputs, with the optional ones in brackets, and then the fields that it reads. Inputs
// in capitals must be constants, or those reshaped, transposed or sliced.
typedef enum cvk_step_kind {
  CVK_STEP_INPUT = 1,     // sizes
  CVK_STEP_CONSTANT = 2,  // sizes, and data, which must stay as it is until cvk_net_finish returns
  CVK_STEP_OUTPUT = 3,    // x

  // x, W, [BIAS]; stride, dilation, pad_before, pad_after, groups. There are 1 to 3 spatial axes.
  CVK_STEP_CONV = 4,            // W is [out, in / groups, kernel...]
  CVK_STEP_CONV_TRANSPOSE = 5,  // W is [in, out / groups, kernel...]; also output_padding
  CVK_STEP_LINEAR = 6,          // x is [..., in], W is [out, in], and [BIAS] is [out]

  // x; kernel, stride, dilation, pad_before, pad_after, rounds_up. There are 1 or 2 spatial axes.
  CVK_STEP_MAX_POOL = 7,
  CVK_STEP_AVERAGE_POOL = 8,  // also counts_padding

  // x; axes. The result keeps those axes, with a size of 1.
  CVK_STEP_MEAN = 9,
  CVK_STEP_SUM = 10,  // added up in double
  CVK_STEP_LARGEST = 11,

  // a, b, which broadcast as in NumPy.
  CVK_STEP_ADD = 12,
  CVK_STEP_SUBTRACT = 13,
  CVK_STEP_MULTIPLY = 14,
  CVK_STEP_DIVIDE = 15,
  CVK_STEP_MAXIMUM = 16,

  CVK_STEP_SQUARE_ROOT = 17,  // x
  CVK_STEP_CLAMP = 18,        // x; min, max. ReLU is min = 0 and max = HUGE_VAL
  // x, [SLOPES]; activation, negative_slope. CVK_PRELU's slopes broadcast to x's sizes, and may
  // vary along one axis.
  CVK_STEP_ACTIVATE = 19,

  // x, [SCALE], [SHIFT]; epsilon. For the first two, each constant has a float for each channel.
  CVK_STEP_BATCH_NORM = 20,  // two more inputs: MEAN, VARIANCE
  CVK_STEP_GROUP_NORM = 21,  // also groups: for an instance norm, one for each channel
  CVK_STEP_LAYER_NORM = 22,  // also axis, the first that it spans; SCALE and SHIFT broadcast
  CVK_STEP_SOFTMAX = 23,     // x alone; axis

  // x; pad_before and pad_after for every axis, mode (a cvk_border), fill.
  CVK_STEP_PAD = 24,
  // x, [POSITIONS], [POSITIONS]; sizes of the result, mode (a cvk_sampling). Only the 1 or 2
  // spatial axes may change. An axis's POSITIONS, if given, overrule the mode: they say where in x
  // each result lies, in pixels from the first. Whole numbers pick, and fractions interpolate.
  CVK_STEP_RESIZE = 25,
  // x; factor. Channels become pixels along the 1 or 2 spatial axes, as in PyTorch's pixel_shuffle.
  CVK_STEP_PIXEL_SHUFFLE = 26,

  CVK_STEP_CONCAT = 27,     // parts, part_count, axis
  CVK_STEP_SLICE = 28,      // x; axis, and the `count` positions begin, begin + every, ...
  CVK_STEP_RESHAPE = 29,    // x; sizes, of which one may be -1 to be inferred
  CVK_STEP_TRANSPOSE = 30,  // x; axes. Axis i of the result is axis axes.at[i] of x
  CVK_STEP_EXPAND = 31      // x; sizes, to which it broadcasts
} cvk_step_kind;

// What CVK_STEP_PAD puts beside the pixels a b c.
typedef enum cvk_border {
  CVK_BORDER_FILL = 0,     // fill fill | a b c
  CVK_BORDER_REFLECT = 1,  //       c b | a b c
  CVK_BORDER_REPEAT = 2,   //       a a | a b c
  CVK_BORDER_WRAP = 3      //       b c | a b c
} cvk_border;

// Where result i of CVK_STEP_RESIZE lies, if an axis goes from n pixels to m.
typedef enum cvk_sampling {
  CVK_SAMPLE_NEAREST = 0,  // i * n / m, rounded down
  CVK_SAMPLE_LINEAR = 1,   // (i + 1/2) * n / m - 1/2
  CVK_SAMPLE_CORNERS = 2   // i * (n - 1) / (m - 1)
} cvk_sampling;

// Start from CVK_STEP_INIT, or in C write CVK_STEP(.kind = ..., ...). Fields that are left out are
// 0, which for stride, dilation, groups and every means 1.
typedef struct cvk_step {
  size_t struct_size;
  int64_t kind;      // a cvk_step_kind
  const char *name;  // for messages and cvk_stage; may be NULL
  cvk_value inputs[5];
  const cvk_value *parts;
  int64_t part_count;
  const void *data;
  cvk_dims sizes, axes;
  int64_t axis, begin, count, every, groups, factor, mode;

  // One for each spatial axis, outermost first.
  int64_t kernel[3], stride[3], dilation[3], output_padding[3];
  int64_t pad_before[CVK_MAX_RANK], pad_after[CVK_MAX_RANK];
  int64_t rounds_up;       // non-zero keeps a last, partial window, if it starts before pad_after
  int64_t counts_padding;  // non-zero divides by the padding's pixels too

  int64_t activation;  // a cvk_activation
  double negative_slope, min, max, epsilon, fill;

  // For a convolution or a linear layer. Unless NULL or 0, they overrule the network's options.
  const char *strategy;
  double error_limit;
} cvk_step;

// clang-format off
#ifdef __cplusplus
#define CVK_STEP_INIT [] { cvk_step step{}; step.struct_size = sizeof step; return step; }()
#else
#define CVK_STEP_INIT {.struct_size = sizeof(cvk_step)}
#define CVK_STEP(...) (&(const cvk_step){.struct_size = sizeof(cvk_step), __VA_ARGS__})
#endif
// clang-format on

// ---- Building ----

// Makes an empty network, which the caller must destroy. `options` may be NULL, and apply to each
// step; their strings and tuning must live until cvk_net_finish returns. CVK_NO_MEMORY.
CVK_API cvk_status cvk_net_create(const cvk_options *options, cvk_net **net);

// Appends a step, and writes its number to `value` unless that is NULL. CVK_INVALID if it makes no
// sense or the network is finished; CVK_UNSUPPORTED if it is beyond the limits above;
// CVK_NO_MEMORY. A failure leaves the network as it was.
CVK_API cvk_status cvk_net_add(cvk_net *net, const cvk_step *step, cvk_value *value);

// The sizes of a value.
CVK_API cvk_status cvk_net_sizes(const cvk_net *net, cvk_value value, cvk_dims *sizes);

// Readies the network to run. It then holds its own copy of all that it needs. `like` may be NULL,
// or a finished network, usually the same one for other sizes. Where a layer has equal weights in
// both, and they have the same options, the packed weights are shared as by cvk_plan_resize. They
// may be destroyed in any order. Fails as cvk_plan_create does, and the network is then of no use.
CVK_API cvk_status cvk_net_finish(cvk_net *net, const cvk_net *like);

// Frees a network, which no other thread may be using. NULL is allowed.
CVK_API void cvk_net_destroy(cvk_net *net);

// ---- Running ----

// The bytes of scratch memory that one call needs, for the values between the steps too; 0 for a
// NULL or unfinished network. Nothing is kept there from one call to the next.
CVK_API size_t cvk_net_workspace_size(const cvk_net *net);

// Runs a finished network. `inputs` and `outputs` have an address for each CVK_STEP_INPUT and
// CVK_STEP_OUTPUT, in the order of the steps. No output may overlap an input or another output.
// With a workspace it allocates nothing; with NULL it may return CVK_NO_MEMORY.
// It calls the host's parallel_for once: the first work(context, i) to start runs the stages, and
// any that start meanwhile help, and return when it does.
CVK_API cvk_status cvk_net_run(const cvk_net *net, const float *const *inputs,
                               float *const *outputs, void *workspace);

// ---- What each step costs ----

// A stage is one pass over memory: a step with all that is fused into it, or a copy. Steps that
// only rename memory, as most slices do, have none. The strings live as long as the network.
typedef struct cvk_stage {
  size_t struct_size;
  cvk_value step;      // the first that it does, or the one that needs the copy
  const char *name;    // of that step, or ""
  const char *work;    // as in "conv + batch_norm + add + clamp", or "copy"
  const char *choice;  // as by cvk_plan_choice; "" if it has no plan
  double flops;        // of a direct convolution or a linear layer; otherwise 0
  double bytes;        // that it reads and writes, each counted once
} cvk_stage;

// clang-format off
#define CVK_STAGE_INIT {sizeof(cvk_stage), 0, NULL, NULL, NULL, 0, 0}
// clang-format on

// The number of stages; 0 for a NULL or unfinished network.
CVK_API int64_t cvk_net_stage_count(const cvk_net *net);

// Describes a stage. They run in the order of their indices, from 0.
CVK_API cvk_status cvk_net_stage(const cvk_net *net, int64_t index, cvk_stage *stage);

// cvk_net_run, which also writes the time of each stage to `seconds`.
CVK_API cvk_status cvk_net_time(const cvk_net *net, const float *const *inputs,
                                float *const *outputs, void *workspace, double *seconds);

// The bytes of packed weights and other constants that it holds or shares; 0 for NULL.
CVK_API size_t cvk_net_weight_bytes(const cvk_net *net);

// A checksum that shows accidental damage, at the speed of memory. It is the same on every
// little-endian machine and in every release, so files may store it.
CVK_API uint64_t cvk_checksum(const void *data, size_t bytes);

// Reads a file of weights that `convkit export` wrote, which must hold `count` floats with that
// checksum. CVK_INVALID if it is unreadable, damaged or another model's; CVK_UNSUPPORTED if it has
// a later format. `floats` may come straight from an allocator: NULL gives CVK_NO_MEMORY.
CVK_API cvk_status cvk_read_floats(const char *path, int64_t count, uint64_t checksum,
                                   float *floats);

#ifdef __cplusplus
}
#endif

#endif  // CONVKIT_NET_H
