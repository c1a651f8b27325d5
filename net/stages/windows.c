// Pooling and resizing. Both make a pixel from a small window of x, as its largest value or as a
// weighted sum. And in both the window is a span of rows by a span of columns, so a table for each
// axis says all that there is to know of padding, rounding and interpolation.
#include "net/stages/stages.h"

typedef struct {
  int64_t first, count;        // pixels
  float first_weight, weight;  // the latter is that of all the others
} span;

typedef struct {
  bool takes_largest, has_slice;  // the latter: x or y is a part of a wider tensor
  int64_t channels, x_pitch, y_pitch;
  struct {
    int64_t input, output, dilation;
    const span *spans;  // one for each output
  } down, across;
} windows;

CVK_INLINE void prefetch_pixel(const float *base, int64_t offset, int64_t channels) {
  for (int64_t c = 0; c < channels; c += CVK_LINE_FLOATS)
    cvk_prefetch_line(cvk_address_of(base, offset + c));
}

// The hardware does not follow the gaps of a slice. So output `i` of a row fetches for a later one:
// its y, and the columns of x that it is the first to read.
CVK_INLINE void prefetch_window(const windows *w, const float *x, int64_t rows, int64_t i,
                                const float *y) {
  enum { PIXELS_AHEAD = 16 };  // fitted
  const span *spans = w->across.spans;
  const int64_t fresh = i > 0 ? cvk_min(spans[i].first - spans[i - 1].first, spans[i].count) : 0;
  for (int64_t r = 0; r < rows; r++)
    for (int64_t j = 0; j < fresh; j++)
      prefetch_pixel(x, (r * w->down.dilation * w->across.input + PIXELS_AHEAD + j) * w->x_pitch,
                     w->channels);
  prefetch_pixel(y, PIXELS_AHEAD * w->y_pitch, w->channels);
}

#define CVK_TEMPLATE "net/stages/windows_kernel.h"
#include "core/simd/each_isa.h"

static void slide_windows(const cvk_stage_call *call, cvk_range pixels) {
  static void (*const kernels[CVK_ISA_COUNT])(const windows *, const float *, span, cvk_range,
                                              float *) = CVK_BY_ISA(window_row);
  const windows *w = call->stage->settings;
  const int64_t width = w->across.output, x_image = w->down.input * w->across.input * w->x_pitch;
  for (int64_t row = pixels.begin / width; row * width < pixels.end; row++) {
    const cvk_range columns = {cvk_max(0, pixels.begin - row * width),
                               cvk_min(width, pixels.end - row * width)};
    kernels[call->target->isa](w, call->in[0] + row / w->down.output * x_image,
                               w->down.spans[row % w->down.output], columns,
                               call->out + row * width * w->y_pitch);
  }
}

static void run_windows(const cvk_stage_call *call) {
  cvk_share_out_stage(call, call->stage->out.sizes.at[0], slide_windows);
}

CVK_BEGIN_PLANNING

static span span_of_pool(const cvk_step *s, int axis, int64_t input, int64_t output) {
  const int64_t start = output * s->stride[axis] - s->pad_before[axis], step = s->dilation[axis];
  const cvk_range real = cvk_inside(start, step, s->kernel[axis], input);
  const cvk_range padded = cvk_inside(start + s->pad_before[axis], step, s->kernel[axis],
                                      s->pad_before[axis] + input + s->pad_after[axis]);
  const float weight = 1 / (float)cvk_max(1, cvk_length(s->counts_padding ? padded : real));
  return (span){cvk_length(real) ? start + real.begin * step : 0, cvk_length(real), weight, weight};
}

static span span_of_resize(const cvk_net *net, const cvk_net_node *node, int axis, int64_t input,
                           int64_t output) {
  const cvk_step *s = &node->step;
  const double i = (double)output, n = (double)input, m = (double)node->sizes.at[2 + axis];
  const double by_mode = s->mode == CVK_SAMPLE_NEAREST  ? floor(i * n / m)
                         : s->mode == CVK_SAMPLE_LINEAR ? (i + 0.5) * n / m - 0.5
                                                        : i * (n - 1) / fmax(1, m - 1);
  const double at = fmin(fmax(cvk_element(net, s->inputs[1 + axis], output, by_mode), 0), n - 1);
  const double fraction = at - floor(at);
  return (span){(int64_t)at, fraction > 0 ? 2 : 1, (float)(1 - fraction), (float)fraction};
}

static const span *list_spans(cvk_net *net, const cvk_net_node *node, int axis) {
  const int64_t input = cvk_input(net, &node->step, CVK_X)->sizes.at[2 + axis];
  span *spans = cvk_keep_zeros(net, (size_t)node->sizes.at[2 + axis] * sizeof(span));
  for (int64_t i = 0; i < node->sizes.at[2 + axis]; i++)
    spans[i] = node->step.kind == CVK_STEP_RESIZE ? span_of_resize(net, node, axis, input, i)
                                                  : span_of_pool(&node->step, axis, input, i);
  return spans;
}

void cvk_lower_windows(cvk_net *net, const cvk_net_node *head) {
  static const span only_row = {0, 1, 1, 1};
  const cvk_step *s = &head->step;
  const cvk_dims *x = &cvk_input(net, s, CVK_X)->sizes, *y = &head->sizes;
  const cvk_layout layout = cvk_pixel_layout(y->rank);
  const bool pools = s->kind != CVK_STEP_RESIZE;
  const int last = (int)y->rank - 3;
  cvk_stage_record draft = {.run = run_windows,
                            .in = {cvk_matrix_of(net, s->inputs[CVK_X], &layout)}};
  draft.out = cvk_place_matrix(net, head, &layout);
  windows w = {s->kind == CVK_STEP_MAX_POOL,
               draft.in[0].strides[0] + draft.out.strides[0] > 2 * y->at[1],
               y->at[1],
               draft.in[0].strides[0],
               draft.out.strides[0],
               .down = {1, 1, 1, &only_row},
               .across = {x->at[2 + last], y->at[2 + last], pools ? s->dilation[last] : 1,
                          list_spans(net, head, last)}};
  if (last > 0) {
    w.down.input = x->at[2], w.down.output = y->at[2], w.down.dilation = pools ? s->dilation[0] : 1;
    w.down.spans = list_spans(net, head, 0);
  }
  draft.settings = &w;
  (void)cvk_add_stage(net, &draft, sizeof w);
}

CVK_END_PLANNING
