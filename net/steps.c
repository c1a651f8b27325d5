// From the caller's step to a checked one, and the sizes of its result. Everything that can be
// wrong with a step is found here, overflow included.
#include <inttypes.h>

#include "conv/layer.h"
#include "core/error.h"
#include "core/text.h"
#include "net/net.h"

CVK_BEGIN_PLANNING

typedef cvk_status step_check(const cvk_net *net, cvk_step *s, cvk_dims *sizes);

typedef struct {
  char text[CVK_MAX_RANK * 22];
} sizes_text;

static sizes_text text_of_sizes(const cvk_dims *sizes) {
  sizes_text made;
  cvk_text text = cvk_text_in(made.text, sizeof made.text);
  for (int64_t a = 0; a < sizes->rank; a++)
    cvk_append(&text, "%s%" PRId64, a ? ", " : "", sizes->at[a]);
  return made;
}

static cvk_status refuse_sizes(const char *what, const cvk_dims *sizes, const char *must,
                               const cvk_dims *other) {
  return cvk_fail(CVK_INVALID, "%s [%s] must %s [%s]", what, text_of_sizes(sizes).text, must,
                  text_of_sizes(other).text);
}

static cvk_status check_range(const char *name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return CVK_OK;
  return cvk_fail(CVK_INVALID, "%s (%" PRId64 ") must be from %" PRId64 " to %" PRId64, name, value,
                  least, most);
}

static cvk_status check_extent(const char *name, int64_t value, int64_t least) {
  return check_range(name, value, least, CVK_MOST_FLOATS);
}

// An empty axis counts as 1, since the strides of the others must not overflow either.
static cvk_status check_sizes(const cvk_dims *sizes) {
  CVK_TRY(check_range("the rank", sizes->rank, 0, CVK_MAX_RANK));
  int64_t count = 1;
  for (int64_t a = 0; a < sizes->rank; a++) {
    CVK_TRY(check_extent("a size", sizes->at[a], 0));
    if (__builtin_mul_overflow(count, cvk_max(1, sizes->at[a]), &count) || count > CVK_MOST_FLOATS)
      return cvk_fail(CVK_INVALID, "the sizes [%s] would overflow", text_of_sizes(sizes).text);
  }
  return CVK_OK;
}

static cvk_status check_axis(int64_t *axis, int64_t rank) {
  CVK_TRY(check_range("axis", *axis, -rank, rank - 1));
  if (*axis < 0) *axis += rank;
  return CVK_OK;
}

static cvk_status check_axes(cvk_dims *axes, int64_t rank) {
  CVK_TRY(check_range("axes.rank", axes->rank, 0, rank));
  for (int64_t i = 0, seen = 0; i < axes->rank; seen |= 1 << axes->at[i++]) {
    CVK_TRY(check_axis(&axes->at[i], rank));
    if (seen >> axes->at[i] & 1)
      return cvk_fail(CVK_INVALID, "axes has %" PRId64 " twice", axes->at[i]);
  }
  return CVK_OK;
}

static cvk_status check_image(const cvk_dims *x, int64_t most_spatial) {
  if (x->rank >= 3 && x->rank <= 2 + most_spatial) return CVK_OK;
  return cvk_fail(x->rank < 3 ? CVK_INVALID : CVK_UNSUPPORTED,
                  "x [%s] must have a batch, channels and 1 to %" PRId64 " more axes",
                  text_of_sizes(x).text, most_spatial);
}

static cvk_status check_one_each(const cvk_net *net, const cvk_step *s, int input, int64_t count) {
  const cvk_dims *sizes = &cvk_input(net, s, input)->sizes;
  if (!s->inputs[input] || cvk_count(sizes) == count) return CVK_OK;
  return cvk_fail(CVK_INVALID, "inputs[%d] [%s] must have %" PRId64 " floats", input,
                  text_of_sizes(sizes).text, count);
}

static cvk_status check_broadcasts(const char *what, const cvk_dims *from, const cvk_dims *to) {
  bool fits = from->rank <= to->rank;
  for (int64_t a = 0; fits && a < from->rank; a++)
    fits = from->at[a] == 1 || from->at[a] == to->at[a + to->rank - from->rank];
  return fits ? CVK_OK : refuse_sizes(what, from, "broadcast to", to);
}

// ---- Each kind. `sizes` starts as those of x. ----

static cvk_status check_given(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  const cvk_dims x = *sizes;
  CVK_TRY(check_sizes(&s->sizes));
  *sizes = s->sizes;
  if (s->kind == CVK_STEP_CONSTANT && !s->data && cvk_count(sizes) > 0)
    return cvk_fail(CVK_INVALID, "data is NULL");
  (void)net;
  return s->kind == CVK_STEP_EXPAND ? check_broadcasts("x", &x, sizes) : CVK_OK;
}

cvk_conv_desc cvk_desc_of_step(const cvk_net *net, const cvk_step *s) {
  const cvk_dims *x = &cvk_input(net, s, CVK_X)->sizes, *w = &cvk_input(net, s, CVK_WEIGHTS)->sizes;
  cvk_conv_desc d = CVK_CONV_DESC_INIT;
  if (s->kind == CVK_STEP_LINEAR) {
    const int64_t rows = cvk_count_between(x, 0, x->rank - 1);
    d.kernel[0] = d.kernel[1] = d.input[0] = 1;  // in 2-D, as a tuning's file has it
    d.batch = rows == 0 ? 0 : x->rank > 1 ? x->at[0] : 1;
    d.input[1] = rows == 0 ? 1 : rows / d.batch;
    d.in_channels = w->at[1], d.out_channels = w->at[0];
    return d;
  }
  d.rank = x->rank - 2, d.batch = x->at[0], d.groups = s->groups;
  d.transposed = s->kind == CVK_STEP_CONV_TRANSPOSE;
  d.in_channels = x->at[1], d.out_channels = d.transposed ? w->at[1] * s->groups : w->at[0];
  for (int64_t a = 0; a < d.rank; a++) {
    d.input[a] = x->at[2 + a], d.kernel[a] = w->at[2 + a];
    d.stride[a] = s->stride[a], d.dilation[a] = s->dilation[a];
    d.pad_before[a] = s->pad_before[a], d.pad_after[a] = s->pad_after[a];
    d.output_padding[a] = s->output_padding[a];
  }
  return d;
}

static cvk_status check_layer(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  const cvk_dims *w = &cvk_input(net, s, CVK_WEIGHTS)->sizes;
  const bool is_linear = s->kind == CVK_STEP_LINEAR;
  if (!is_linear) CVK_TRY(check_image(sizes, 3));
  const int64_t channels = is_linear ? sizes->rank - 1 : 1;
  if (is_linear) s->groups = 1;
  CVK_TRY(check_range("groups", s->groups, 1, cvk_max(1, w->at[0])));
  if (channels < 0 || w->rank != (is_linear ? 2 : sizes->rank) ||
      sizes->at[channels] != (s->kind == CVK_STEP_CONV_TRANSPOSE ? w->at[0] : w->at[1] * s->groups))
    return refuse_sizes("the weights", w,
                        "have the rank and, with their groups, the channels for x", sizes);
  if (!(s->error_limit >= 0))
    return cvk_fail(CVK_INVALID, "error_limit (%g) must be 0 or more", s->error_limit);
  const cvk_conv_desc desc = cvk_desc_of_step(net, s);
  int64_t unused[3];
  CVK_TRY(cvk_conv_output_size(&desc, is_linear ? unused : sizes->at + 2));
  sizes->at[channels] = desc.out_channels;
  return check_one_each(net, s, CVK_BIAS, desc.out_channels);
}

static cvk_status check_pool(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  (void)net;
  CVK_TRY(check_image(sizes, 2));
  for (int64_t a = 0; a < sizes->rank - 2; a++) {
    CVK_TRY(check_range("kernel", s->kernel[a], 1, INT32_MAX));
    CVK_TRY(check_range("stride", s->stride[a], 1, INT32_MAX));
    CVK_TRY(
        check_range("dilation", s->dilation[a], 1, CVK_MOST_FLOATS / cvk_max(1, cvk_count(sizes))));
    CVK_TRY(check_range("dilation", s->dilation[a], 1, INT32_MAX));
    CVK_TRY(check_extent("pad_before", s->pad_before[a], 0));
    CVK_TRY(check_extent("pad_after", s->pad_after[a], 0));
    const int64_t before_end = s->pad_before[a] + sizes->at[2 + a], stride = s->stride[a];
    const int64_t span = (s->kernel[a] - 1) * s->dilation[a] + 1;
    const int64_t room = before_end + s->pad_after[a] - span + (s->rounds_up ? stride - 1 : 0);
    if (room < 0)
      return cvk_fail(CVK_INVALID,
                      "the window spans %" PRId64 ", more than x with its padding (%" PRId64 ")",
                      span, before_end + s->pad_after[a]);
    sizes->at[2 + a] = room / stride + !(s->rounds_up && room / stride * stride >= before_end);
  }
  return CVK_OK;
}

static cvk_status check_reduction(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  (void)net;
  CVK_TRY(check_axes(&s->axes, sizes->rank));
  for (int64_t i = 0; i < s->axes.rank; i++) sizes->at[s->axes.at[i]] = 1;
  return CVK_OK;
}

static cvk_status check_arithmetic(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  const cvk_dims *a = &cvk_input(net, s, 0)->sizes, *b = &cvk_input(net, s, 1)->sizes;
  const cvk_dims *shorter = a->rank < b->rank ? a : b;
  *sizes = shorter == a ? *b : *a;
  for (int64_t i = 0, *size = sizes->at + sizes->rank - shorter->rank; i < shorter->rank; i++) {
    if (size[i] == 1) size[i] = shorter->at[i];
    if (shorter->at[i] != 1 && shorter->at[i] != size[i])
      return refuse_sizes("the sizes", a, "broadcast with", b);
  }
  return CVK_OK;
}

static cvk_status check_function(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  if (s->kind == CVK_STEP_CLAMP && !(s->min <= s->max))
    return cvk_fail(CVK_INVALID, "min (%g) must not exceed max (%g), nor either be NaN", s->min,
                    s->max);
  if (s->kind != CVK_STEP_ACTIVATE) return CVK_OK;
  CVK_TRY(cvk_check_activation(s->activation, s->negative_slope));
  if ((s->activation == CVK_PRELU) != (s->inputs[1] != 0))
    return cvk_fail(CVK_INVALID,
                    "CVK_PRELU needs its slopes as inputs[1], and no other takes them");
  const cvk_dims *slopes = &cvk_input(net, s, 1)->sizes;
  CVK_TRY(check_broadcasts("the slopes", slopes, sizes));
  if (cvk_varying_axis(slopes, sizes->rank) != CVK_MANY_AXES) return CVK_OK;
  return cvk_fail(CVK_UNSUPPORTED, "the slopes [%s] may vary along only one axis",
                  text_of_sizes(slopes).text);
}

static cvk_status check_norm_step(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  if (!(s->epsilon >= 0))
    return cvk_fail(CVK_INVALID, "epsilon (%g) must be 0 or more", s->epsilon);
  if (s->kind == CVK_STEP_LAYER_NORM || s->kind == CVK_STEP_SOFTMAX) {
    CVK_TRY(check_axis(&s->axis, sizes->rank));
    cvk_dims spanned = *sizes;
    for (int64_t a = 0; a < s->axis; a++) spanned.at[a] = 1;
    CVK_TRY(check_broadcasts("the scale", &cvk_input(net, s, CVK_SCALE)->sizes, &spanned));
    return check_broadcasts("the shift", &cvk_input(net, s, CVK_SHIFT)->sizes, &spanned);
  }
  CVK_TRY(check_range("the rank of x", sizes->rank, 2, CVK_MAX_RANK));
  const int64_t channels = sizes->at[1];
  for (int i = CVK_SCALE; i <= CVK_VARIANCE; i++) CVK_TRY(check_one_each(net, s, i, channels));
  if (s->groups < 1 || channels % s->groups != 0)
    return cvk_fail(CVK_INVALID, "groups (%" PRId64 ") must divide the channels (%" PRId64 ")",
                    s->groups, channels);
  for (int64_t c = 0; s->kind == CVK_STEP_BATCH_NORM && c < channels; c++)
    CVK_TRY(cvk_check_variance(c, cvk_element(net, s->inputs[CVK_VARIANCE], c, 1), s->epsilon));
  return CVK_OK;
}

static cvk_status check_pad(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  enum { MOST_REPEATS = 64 };  // of x in a border, since each is a stage
  (void)net;
  CVK_TRY(check_range("mode", s->mode, CVK_BORDER_FILL, CVK_BORDER_WRAP));
  const bool repeats_x = s->mode == CVK_BORDER_REFLECT || s->mode == CVK_BORDER_WRAP;
  for (int64_t a = 0; a < sizes->rank; a++) {
    CVK_TRY(check_extent("pad_before", s->pad_before[a], 0));
    CVK_TRY(check_extent("pad_after", s->pad_after[a], 0));
    const int64_t widest = cvk_max(s->pad_before[a], s->pad_after[a]);
    if (repeats_x && sizes->at[a] != 1 && widest > MOST_REPEATS * sizes->at[a])
      return cvk_fail(CVK_UNSUPPORTED, "a border (%" PRId64 ") may be at most %d times its axis",
                      widest, MOST_REPEATS);
    sizes->at[a] += s->pad_before[a] + s->pad_after[a];
  }
  return CVK_OK;
}

static cvk_status check_resize(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  CVK_TRY(check_image(sizes, 2));
  CVK_TRY(check_range("mode", s->mode, CVK_SAMPLE_NEAREST, CVK_SAMPLE_CORNERS));
  CVK_TRY(check_sizes(&s->sizes));
  if (s->sizes.rank != sizes->rank || s->sizes.at[0] != sizes->at[0] ||
      s->sizes.at[1] != sizes->at[1])
    return refuse_sizes("sizes", &s->sizes, "have the rank, batch and channels of x", sizes);
  *sizes = s->sizes;
  for (int i = 1; i <= 2; i++)
    CVK_TRY(check_one_each(net, s, i, i + 1 < sizes->rank ? sizes->at[i + 1] : 0));
  return CVK_OK;
}

static cvk_status check_pixel_shuffle(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  (void)net;
  CVK_TRY(check_image(sizes, 2));
  CVK_TRY(check_range("factor", s->factor, 1, INT16_MAX));
  for (int64_t a = 2; a < sizes->rank; a++) {
    if (sizes->at[1] % s->factor != 0 || sizes->at[a] > CVK_MOST_FLOATS / s->factor)
      return cvk_fail(CVK_INVALID,
                      "factor (%" PRId64 ") must divide the channels once for each spatial axis",
                      s->factor);
    sizes->at[1] /= s->factor, sizes->at[a] *= s->factor;
  }
  return CVK_OK;
}

static cvk_status check_concat(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  CVK_TRY(check_axis(&s->axis, sizes->rank));
  for (int64_t i = 1; i < s->part_count; i++) {
    const cvk_dims *part = &net->nodes[s->parts[i]].sizes;
    const int64_t joined = sizes->at[s->axis] + part->at[s->axis];
    sizes->at[s->axis] = part->at[s->axis];
    if (!cvk_same_dims(part, sizes))
      return refuse_sizes("a part", part, "differ only along the axis from the first",
                          &net->nodes[s->parts[0]].sizes);
    sizes->at[s->axis] = joined;
    CVK_TRY(check_sizes(sizes));
  }
  return CVK_OK;
}

static cvk_status check_slice(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  (void)net;
  CVK_TRY(check_axis(&s->axis, sizes->rank));
  const int64_t size = sizes->at[s->axis];
  CVK_TRY(check_range("count", s->count, 0, size));
  if (s->count > 0) CVK_TRY(check_range("begin", s->begin, 0, size - 1));
  if (s->count > 1)
    CVK_TRY(check_range("every", s->every, -s->begin / (s->count - 1),
                        (size - 1 - s->begin) / (s->count - 1)));
  sizes->at[s->axis] = s->count;
  return CVK_OK;
}

static cvk_status check_reshape(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  (void)net;
  const cvk_dims x = *sizes;
  int64_t *inferred = NULL;
  *sizes = s->sizes;
  for (int64_t a = 0; !inferred && a < cvk_min(sizes->rank, CVK_MAX_RANK); a++)
    if (sizes->at[a] == -1) inferred = &sizes->at[a], *inferred = 1;
  CVK_TRY(check_sizes(sizes));
  if (inferred && cvk_count(sizes) > 0) *inferred = cvk_count(&x) / cvk_count(sizes);
  if (cvk_count(sizes) == cvk_count(&x)) return CVK_OK;
  return refuse_sizes("sizes", &s->sizes, "have as many elements as x", &x);
}

static cvk_status check_transpose(const cvk_net *net, cvk_step *s, cvk_dims *sizes) {
  CVK_TRY(check_range("axes.rank", s->axes.rank, sizes->rank, sizes->rank));
  CVK_TRY(check_axes(&s->axes, sizes->rank));
  for (int64_t i = 0; i < sizes->rank; i++)
    sizes->at[i] = cvk_input(net, s, CVK_X)->sizes.at[s->axes.at[i]];
  return CVK_OK;
}

// A letter for each input: V is any value, and C a constant. Those in lower case may be left out.
static const struct {
  char name[15], inputs[CVK_STEP_INPUTS + 1];
  step_check *check;
} step_kinds[] = {
    [0] = {"unknown", "", NULL},
    [CVK_STEP_INPUT] = {"input", "", check_given},
    [CVK_STEP_CONSTANT] = {"constant", "", check_given},
    [CVK_STEP_OUTPUT] = {"output", "V", check_function},
    [CVK_STEP_CONV] = {"conv", "VCc", check_layer},
    [CVK_STEP_CONV_TRANSPOSE] = {"conv_transpose", "VCc", check_layer},
    [CVK_STEP_LINEAR] = {"linear", "VCc", check_layer},
    [CVK_STEP_MAX_POOL] = {"max_pool", "V", check_pool},
    [CVK_STEP_AVERAGE_POOL] = {"average_pool", "V", check_pool},
    [CVK_STEP_MEAN] = {"mean", "V", check_reduction},
    [CVK_STEP_SUM] = {"sum", "V", check_reduction},
    [CVK_STEP_LARGEST] = {"largest", "V", check_reduction},
    [CVK_STEP_ADD] = {"add", "VV", check_arithmetic},
    [CVK_STEP_SUBTRACT] = {"subtract", "VV", check_arithmetic},
    [CVK_STEP_MULTIPLY] = {"multiply", "VV", check_arithmetic},
    [CVK_STEP_DIVIDE] = {"divide", "VV", check_arithmetic},
    [CVK_STEP_MAXIMUM] = {"maximum", "VV", check_arithmetic},
    [CVK_STEP_SQUARE_ROOT] = {"square_root", "V", check_function},
    [CVK_STEP_CLAMP] = {"clamp", "V", check_function},
    [CVK_STEP_ACTIVATE] = {"activate", "Vc", check_function},
    [CVK_STEP_BATCH_NORM] = {"batch_norm", "VccCC", check_norm_step},
    [CVK_STEP_GROUP_NORM] = {"group_norm", "Vcc", check_norm_step},
    [CVK_STEP_LAYER_NORM] = {"layer_norm", "Vcc", check_norm_step},
    [CVK_STEP_SOFTMAX] = {"softmax", "V", check_norm_step},
    [CVK_STEP_PAD] = {"pad", "V", check_pad},
    [CVK_STEP_RESIZE] = {"resize", "Vcc", check_resize},
    [CVK_STEP_PIXEL_SHUFFLE] = {"pixel_shuffle", "V", check_pixel_shuffle},
    [CVK_STEP_CONCAT] = {"concat", "", check_concat},
    [CVK_STEP_SLICE] = {"slice", "V", check_slice},
    [CVK_STEP_RESHAPE] = {"reshape", "V", check_reshape},
    [CVK_STEP_TRANSPOSE] = {"transpose", "V", check_transpose},
    [CVK_STEP_EXPAND] = {"expand", "V", check_given},
};

const char *cvk_kind_name(const cvk_step *s) {
  return step_kinds[s->kind >= CVK_STEP_INPUT && s->kind <= CVK_STEP_EXPAND ? s->kind : 0].name;
}

static cvk_status check_inputs(const cvk_net *net, const cvk_step *s) {
  for (int i = 0; i < CVK_STEP_INPUTS; i++) {
    const char letter = step_kinds[s->kind].inputs[i];
    char name[] = "inputs[0]";
    name[7] = (char)('0' + i);
    CVK_TRY(
        check_range(name, s->inputs[i], letter == 'V' || letter == 'C', letter ? net->count : 0));
    if (s->inputs[i] && letter != 'V' && !cvk_input(net, s, i)->is_constant)
      return cvk_fail(CVK_UNSUPPORTED, "%s must be a constant", name);
  }
  if (s->kind != CVK_STEP_CONCAT) return CVK_OK;
  CVK_TRY(check_range("part_count", s->part_count, 1, INT32_MAX));
  if (!s->parts) return cvk_fail(CVK_INVALID, "parts is NULL");
  for (int64_t i = 0; i < s->part_count; i++)
    CVK_TRY(check_range("a part", s->parts[i], 1, net->count));
  return CVK_OK;
}

// These would be easy to give to a convolution, as to a plan, and then to miss.
static cvk_status check_stray_fields(const cvk_step *s) {
  if (s->activation && s->kind != CVK_STEP_ACTIVATE)
    return cvk_fail(CVK_INVALID, "an activation needs a step of its own, CVK_STEP_ACTIVATE");
  if ((s->min != 0 || s->max != 0) && s->kind != CVK_STEP_CLAMP)
    return cvk_fail(CVK_INVALID, "min and max need a step of their own, CVK_STEP_CLAMP");
  return CVK_OK;
}

cvk_status cvk_check_step(const cvk_net *net, cvk_net_node *node) {
  cvk_step *s = &node->step;
  CVK_TRY(check_range("kind", s->kind, CVK_STEP_INPUT, CVK_STEP_EXPAND));
  CVK_TRY(check_inputs(net, s));
  CVK_TRY(check_stray_fields(s));
  s->groups += !s->groups, s->every += !s->every;
  for (int a = 0; a < 3; a++) s->stride[a] += !s->stride[a], s->dilation[a] += !s->dilation[a];
  const cvk_dims *x = &net->nodes[cvk_inputs_of(s)[0]].sizes;
  node->sizes = *x;
  CVK_TRY(step_kinds[s->kind].check(net, s, &node->sizes));
  CVK_TRY(check_sizes(&node->sizes));
  const bool only_fills = s->kind == CVK_STEP_PAD && s->mode == CVK_BORDER_FILL;
  if (cvk_count(x) == 0 && cvk_count(&node->sizes) > 0 && s->kind != CVK_STEP_CONCAT && !only_fills)
    return cvk_fail(CVK_UNSUPPORTED, "x [%s] is empty, but the result is not",
                    text_of_sizes(x).text);
  return CVK_OK;
}

CVK_END_PLANNING
