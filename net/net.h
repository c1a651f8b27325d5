// The inside of a network. The caller adds *steps*, and cvk_net_finish turns them into *stages*,
// each of which is one pass over memory:
//
//   net/steps.c     checks each step as it is added, and finds the sizes of its result
//   net/simplify.c  rewrites steps into cheaper ones, and drops those that no output needs
//   net/fuse.c      joins a convolution and the steps after it into a chain
//   net/place.c     decides where each value lies, so that most steps that move data need no stage
//   net/lower.c     makes each chain a stage, by the files in net/stages/
//   net/arena.c     fits all the buffers into one block, by when they are in use
//   net/run.c       calls the stages in order
#pragma once

#include <setjmp.h>

#include "core/activation.h"
#include "core/target.h"
#include "net/view.h"

enum { CVK_STEP_INPUTS = sizeof((cvk_step){0}.inputs) / sizeof(cvk_value) };
enum { CVK_X, CVK_WEIGHTS, CVK_BIAS };                      // a convolution's inputs
enum { CVK_SCALE = 1, CVK_SHIFT, CVK_MEAN, CVK_VARIANCE };  // a norm's, after x

// What a stage does after its own work, in this order. All zeros is nothing.
typedef struct {
  double *scale, *shift;  // of each channel, to be folded into the weights
  cvk_value residual;
  cvk_dims residual_axes;  // as a node's `axes`, where it joins the chain
  bool clamps;
  float min, max;
  const cvk_step *activate;
  bool residual_last;  // moves the residual to here
} cvk_fused;

// A step, and all that is known of its result.
typedef struct {
  cvk_step step;  // with its defaults filled in, and its axes counted from the front
  cvk_dims sizes;
  bool is_constant;  // then it has its view from the start

  int64_t uses;    // by the steps that some output needs
  cvk_value user;  // the last of those

  cvk_value head;  // of the chain that it is fused into, or itself
  cvk_value last;  // of the chain that it heads
  cvk_fused fused;
  cvk_dims axes;  // axis i of the last's result is axis axes.at[i] of its own

  bool wants_channels_last;
  cvk_value home;   // the user in whose memory it would like to be made, or 0
  int64_t home_at;  // along the axis of a concatenation
  cvk_view view;
  cvk_view copy;  // in the last other layout that was asked for
} cvk_net_node;

enum { CVK_STAGE_INPUTS = 4 };

typedef struct cvk_net_stage_record cvk_stage_record;

// One run of a stage: its views, as addresses.
typedef struct {
  const cvk_target *target;
  const cvk_stage_record *stage;
  const float *in[CVK_STAGE_INPUTS];
  float *out;
  void *scratch;
} cvk_stage_call;

struct cvk_net_stage_record {
  void (*run)(const cvk_stage_call *call);
  const void *settings;  // of `run`'s own kind
  cvk_view in[CVK_STAGE_INPUTS], out;
  int may_overwrite;  // a bit for each input whose elements it reads before it writes that of `out`
  int64_t scratch_bytes;  // unless it has a plan

  cvk_plan *plan;  // or NULL
  uint64_t key;    // stands for the plan's weights and options
  cvk_stage facts;
  cvk_stage_record *next;
};

struct cvk_net {
  cvk_options options;
  cvk_target target;
  enum { CVK_NET_OPEN, CVK_NET_FINISHED, CVK_NET_FAILED } state;
  void *kept;  // a list of the blocks that live as long as it does

  cvk_net_node *nodes;  // by value; the first is unused
  int64_t count, room;
  int64_t inputs, outputs;

  cvk_buffer *callers_tensors, *buffers;  // the inputs and outputs, and all the others
  cvk_stage_record *stages, *last_stage;
  int64_t stage_count, threaded_stages;
  int64_t arena_bytes, scratch_bytes, weight_bytes;

  // Only within cvk_net_finish.
  const cvk_net *like;
  cvk_value lowering;  // the step that new stages are for
  void *staging;       // for weights on their way to a plan
  size_t staging_bytes;
  cvk_status failure;
  jmp_buf on_failure;
};

// A concatenation's parts, or any other step's inputs, of which some may be 0.
static inline int64_t cvk_input_count(const cvk_step *s) {
  return s->kind == CVK_STEP_CONCAT ? s->part_count : CVK_STEP_INPUTS;
}
static inline cvk_value *cvk_inputs_of(cvk_step *s) {
  return s->kind == CVK_STEP_CONCAT ? (cvk_value *)s->parts : s->inputs;
}
static inline cvk_net_node *cvk_input(const cvk_net *net, const cvk_step *s, int index) {
  return &net->nodes[s->inputs[index]];
}

static inline bool cvk_has_weights(const cvk_step *s) {
  return s->kind >= CVK_STEP_CONV && s->kind <= CVK_STEP_LINEAR;
}
static inline bool cvk_is_arithmetic(const cvk_step *s) {
  return s->kind >= CVK_STEP_ADD && s->kind <= CVK_STEP_MAXIMUM;
}
static inline bool cvk_is_view(const cvk_step *s) { return s->kind >= CVK_STEP_SLICE; }

// ---- net/net.c ----

// While a network is being finished, all its memory hangs on it. So a failure need not be passed
// from function to function: these leave at once, and cvk_net_finish returns it.
void cvk_require(cvk_net *net, cvk_status status);
void *cvk_keep_zeros(cvk_net *net, size_t bytes);

// Puts the step's number, name and kind before the last error's message.
cvk_status cvk_blame_step(cvk_value value, const cvk_step *step, cvk_status status);

// ---- net/steps.c ----

const char *cvk_kind_name(const cvk_step *step);

// Checks node->step, fills in its defaults, and sets node->sizes.
cvk_status cvk_check_step(const cvk_net *net, cvk_net_node *node);

// The layer of a step that has weights, without pixel strides or epilogue. A linear layer is a
// pointwise convolution.
cvk_conv_desc cvk_desc_of_step(const cvk_net *net, const cvk_step *step);

// ---- net/constants.c ----

// Element `index` of a constant, in row-major order and round again; or `absent` for the value 0.
double cvk_element(const cvk_net *net, cvk_value constant, int64_t index, double absent);

// What a batch norm multiplies a channel by, once it has taken off the mean.
double cvk_norm_scale(const cvk_net *net, const cvk_step *norm, int64_t channel);

// The one axis of `rank` along which a constant varies when it is broadcast.
enum { CVK_NO_AXIS = -1, CVK_MANY_AXES = -2 };
int64_t cvk_varying_axis(const cvk_dims *sizes, int64_t rank);

// Makes a row-major constant of zeros, and returns its floats for the caller to fill in.
float *cvk_new_constant(cvk_net *net, const cvk_dims *sizes, cvk_view *view);

// Replaces the caller's data by a copy, wherever a stage reads it.
void cvk_own_constants(cvk_net *net);

// ---- The passes of cvk_net_finish ----

void cvk_simplify(cvk_net *net);
void cvk_fuse(cvk_net *net);
void cvk_find_homes(cvk_net *net);
void cvk_lower(cvk_net *net);
void cvk_fill_arena(cvk_net *net);
