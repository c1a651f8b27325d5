// Stages that make each element from the same element of their inputs: arithmetic, activations, the
// last part of a norm, and copies.
//
// Axes that follow each other in every view are joined first, so that a dense tensor is one long
// line. The two innermost that are left make a matrix. That is cut into blocks that fit L1, so an
// activation can follow the arithmetic without another trip to memory.
#include "conv/layout.h"
#include "conv/planar/maps.h"
#include "net/stages/stages.h"

enum { OPERANDS = CVK_STAGE_INPUTS + 1, RESULT = CVK_STAGE_INPUTS };

typedef struct {
  int64_t size, strides[OPERANDS];
} element_loop;

typedef struct {
  int64_t kind;  // a cvk_step_kind. A copy is CVK_STEP_OUTPUT, and any norm CVK_STEP_BATCH_NORM
  bool clamps;
  float min, max, negative_slope;
  cvk_activation activation;

  element_loop columns, rows, outer[CVK_MAX_RANK];  // from the innermost outwards
  int64_t outer_count, block_rows, block_columns, blocks;
} elementwise;

typedef struct {
  const float *in[CVK_STAGE_INPUTS];
  float *out;
  int64_t rows, columns;
} element_block;

#define CVK_TEMPLATE "net/stages/elementwise_kernel.h"
#include "core/simd/each_isa.h"

// The maps of an image with few channels, as an RGB input has. Returns how many rows it has done.
static int64_t interleave_few_maps(const cvk_transposed_block *t, cvk_isa isa) {
  const int64_t lanes = cvk_isa_lanes(isa), pixels = t->columns / lanes * lanes;
  if (!cvk_interleaves_by_picking(t->rows, 1, t->to_pitch) || pixels == 0) return 0;
  const cvk_output y = {t->to, .pitch = t->to_pitch};
  cvk_map_order order;
  order.channels = t->rows, order.step = 1, order.map_floats = t->from_pitch;
  cvk_prepare_to_interleave(&order, &y, lanes);
  cvk_map_kernels_for(isa)->interleave(&order, t->from, pixels, &y);
  return pixels;
}

__attribute__((noinline)) static void copy_line(const float *restrict from, int64_t from_step,
                                                float *restrict to, int64_t to_step,
                                                int64_t count) {
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) to[i * to_step] = from[i * from_step];
}

// A copy between layouts, whose x is not contiguous along the result's lines.
static void copy_across(const elementwise *e, const element_block *b, cvk_isa isa) {
  enum { TOO_FEW_ROWS = 2, LONG_LINE = 64 };  // what repays a square, and picking; fitted
  const int64_t from_step = e->columns.strides[0], from_pitch = e->rows.strides[0];
  const int64_t to_step = e->columns.strides[RESULT], to_pitch = e->rows.strides[RESULT];
  int64_t done = 0;
  if (from_pitch == 1 && to_step == 1 && from_step >= b->rows) {
    const cvk_transposed_block t = {b->in[0], b->out, b->columns, b->rows, from_step, to_pitch};
    if (b->rows >= LONG_LINE) done = interleave_few_maps(&t, isa);
    if (b->rows > TOO_FEW_ROWS && b->columns > CVK_MOST_PICKED &&
        (to_pitch == b->columns || to_pitch >= CVK_LINE_FLOATS))
      cvk_transpose_block(isa, &t), done = b->rows;
  }
  const float *from = b->in[0] + done * from_pitch;
  float *to = b->out + done * to_pitch;
  const int64_t rows = b->rows - done;
  for (int64_t i = 0; rows <= b->columns && i < rows; i++)
    copy_line(from + i * from_pitch, from_step, to + i * to_pitch, to_step, b->columns);
  for (int64_t j = 0; rows > b->columns && j < b->columns; j++)
    copy_line(from + j * from_step, from_pitch, to + j * to_step, to_pitch, rows);
}

static void compute_block(const elementwise *e, const element_block *b, cvk_isa isa) {
  static void (*const kernels[CVK_ISA_COUNT])(const elementwise *, const element_block *) =
      CVK_BY_ISA(combine_elements);
  const bool only_activates = e->kind == CVK_STEP_ACTIVATE && e->columns.strides[0] == 1;
  if ((uint64_t)e->columns.strides[0] > 1 || e->columns.strides[RESULT] != 1)
    copy_across(e, b, isa);
  else if (!only_activates)
    kernels[isa](e, b);
  if (e->activation == CVK_NO_ACTIVATION) return;
  cvk_activate(isa, &(cvk_activation_block){
                        e->activation, e->negative_slope, .slopes = b->in[1], .rows = b->rows,
                        .columns = b->columns, .in = only_activates ? b->in[0] : b->out,
                        .in_pitch = e->rows.strides[only_activates ? 0 : RESULT], .out = b->out,
                        .out_pitch = e->rows.strides[RESULT]});
}

static void move_along(element_block *b, const element_loop *loop, int64_t steps) {
  for (int i = 0; i < CVK_STAGE_INPUTS; i++)
    if (b->in[i]) b->in[i] += steps * loop->strides[i];
  b->out += steps * loop->strides[RESULT];
}

// The blocks along the longer side are numbered slowest, so a thread takes a band of pixels.
static void compute_blocks(const cvk_stage_call *call, cvk_range blocks) {
  const elementwise *e = call->stage->settings;
  const int64_t down = cvk_ceil_div(e->rows.size, e->block_rows);
  const int64_t across = cvk_ceil_div(e->columns.size, e->block_columns);
  const bool is_wide = across > down && e->columns.strides[0] > 1;
  for (int64_t i = blocks.begin; i < blocks.end; i++) {
    const cvk_range rows =
        cvk_block(e->rows.size, e->block_rows, is_wide ? i % down : i / across % down);
    const cvk_range columns =
        cvk_block(e->columns.size, e->block_columns, is_wide ? i / down % across : i % across);
    element_block b = {{call->in[0], call->in[1], call->in[2], call->in[3]},
                       call->out,
                       cvk_length(rows),
                       cvk_length(columns)};
    move_along(&b, &e->columns, columns.begin);
    move_along(&b, &e->rows, rows.begin);
    for (int64_t a = 0, left = i / (down * across); left > 0; left /= e->outer[a++].size)
      move_along(&b, &e->outer[a], left % e->outer[a].size);
    compute_block(e, &b, call->target->isa);
    // A small matrix is one block, and the next along the first outer axis is quickly found.
    if (down * across > 1 || e->outer_count == 0) continue;
    for (int64_t left = cvk_min(blocks.end - i, e->outer[0].size - i % e->outer[0].size);
         --left > 0; i++) {
      move_along(&b, &e->outer[0], 1);
      compute_block(e, &b, call->target->isa);
    }
  }
}

static void run_elementwise(const cvk_stage_call *call) {
  cvk_share_out_stage(call, ((const elementwise *)call->stage->settings)->blocks, compute_blocks);
}

CVK_BEGIN_PLANNING

// Lists the loops from the result's innermost axis outwards, and joins those that it can.
static int64_t list_loops(const cvk_stage_record *stage, element_loop *loops) {
  const cvk_dims order = cvk_order_of(&stage->out);
  int64_t count = 0;
  for (int64_t i = order.rank - 1; i >= 0 && stage->out.sizes.at[order.at[i]] > 1; i--) {
    element_loop loop = {.size = stage->out.sizes.at[order.at[i]]};
    bool follows = count > 0;
    for (int k = 0; k < OPERANDS; k++) {
      loop.strides[k] = (k == RESULT ? &stage->out : &stage->in[k])->strides[order.at[i]];
      follows = follows && loop.strides[k] == loops[count - 1].strides[k] * loops[count - 1].size;
    }
    if (follows)
      loops[count - 1].size *= loop.size;
    else
      loops[count++] = loop;
  }
  return count;
}

static void plan_loops(const cvk_stage_record *stage, elementwise *e) {
  enum { BLOCK_FLOATS = 2048, TRANSPOSED_FLOATS = 8192, TRANSPOSED_SIDE = 64 };
  const element_loop once = {1, {1, 1, 1, 1, 1}};
  element_loop loops[CVK_MAX_RANK + 1];
  int64_t count = list_loops(stage, loops + 1);
  // Only a copy takes any strides, so any other's lines may have to be single elements.
  const bool is_copy = e->kind == CVK_STEP_OUTPUT;
  element_loop *first = loops + (count > 0 && (is_copy || loops[1].strides[RESULT] == 1));
  if (first == loops) loops[0] = once, count++;
  e->columns = first[0], e->rows = once;

  // A copy between layouts runs its rows along the lines of x, and so transposes.
  const bool crosses = (uint64_t)e->columns.strides[0] > 1;
  int64_t rows = 1;
  for (int64_t i = 2; crosses && i < count; i++)
    if (first[i].strides[0] == 1) rows = i;
  e->blocks = 1;
  for (int64_t i = 1; i < count; i++) {
    *(i == rows ? &e->rows : &e->outer[e->outer_count++]) = first[i];
    if (i != rows) e->blocks *= first[i].size;
  }
  e->block_columns =
      cvk_min(e->columns.size,
              crosses ? TRANSPOSED_FLOATS / cvk_min(e->rows.size, TRANSPOSED_SIDE) : BLOCK_FLOATS);
  if (e->block_columns < e->columns.size) e->block_columns -= e->block_columns % CVK_LINE_FLOATS;
  e->block_rows = cvk_max(1, (crosses ? TRANSPOSED_FLOATS : BLOCK_FLOATS) / e->block_columns);
  if (crosses) e->block_rows = cvk_round_up(e->block_rows, CVK_LINE_FLOATS);
  e->blocks *=
      cvk_ceil_div(e->rows.size, e->block_rows) * cvk_ceil_div(e->columns.size, e->block_columns);
}

static void add_elementwise(cvk_net *net, int64_t kind, const cvk_fused *fused,
                            cvk_stage_record *draft) {
  elementwise e = {.kind = kind, fused->clamps, fused->min, fused->max};
  if (fused->activate) {
    e.activation = (cvk_activation)fused->activate->activation;
    e.negative_slope = (float)fused->activate->negative_slope;
  }
  plan_loops(draft, &e);
  draft->run = run_elementwise, draft->settings = &e;
  draft->may_overwrite = e.activation == CVK_PRELU ? 1 : (1 << CVK_STAGE_INPUTS) - 1;
  (void)cvk_add_stage(net, draft, sizeof e);
}

void cvk_add_copy(cvk_net *net, const cvk_view *from, const cvk_view *to) {
  if (cvk_count(&to->sizes) == 0 || (from->buffer == to->buffer && cvk_same_geometry(from, to)))
    return;
  add_elementwise(net, CVK_STEP_OUTPUT, &(cvk_fused){0},
                  &(cvk_stage_record){.in = {*from}, .out = *to, .facts.work = "copy"});
}

void cvk_copy_constant(const cvk_net *net, const cvk_view *from, const cvk_view *to, float *data) {
  elementwise e = {.kind = CVK_STEP_OUTPUT};
  const cvk_stage_record stage = {
      .settings = &e,
      .in = {*from},
      .out = *to,
      .facts.bytes = 2.0 * sizeof(float) * (double)cvk_count(&to->sizes)};
  plan_loops(&stage, &e);
  run_elementwise(
      &(cvk_stage_call){&net->target, &stage, {from->buffer->data + from->offset}, .out = data});
}

void cvk_add_normalising(cvk_net *net, const cvk_net_node *head, const cvk_view *x,
                         const cvk_view *terms, const cvk_view *y) {
  cvk_stage_record draft = {.in = {*x}, .out = *y};
  for (int i = 0; i < 3; i++) {
    cvk_view term = cvk_sliced(terms, 0, i, 1, 1);
    cvk_dims sizes = {.rank = y->sizes.rank};
    for (int64_t a = 0; a < sizes.rank; a++)
      sizes.at[a] = a + 1 < terms->sizes.rank ? terms->sizes.at[a + 1] : 1;
    (void)cvk_reshape_view(&term, &sizes, &term);
    draft.in[1 + i] = cvk_broadcast(&term, &y->sizes);
  }
  add_elementwise(net, CVK_STEP_BATCH_NORM, &head->fused, &draft);
}

// The mean stays apart from the shift: joined, they would cancel on data with a large offset.
static cvk_view batch_norm_terms(cvk_net *net, const cvk_step *s, int64_t channels) {
  cvk_view view;
  float *terms = cvk_new_constant(net, &(cvk_dims){3, {3, 1, channels}}, &view);
  for (int64_t c = 0; c < channels; c++) {
    terms[c] = (float)cvk_element(net, s->inputs[CVK_MEAN], c, 0);
    terms[channels + c] = (float)cvk_norm_scale(net, s, c);
    terms[2 * channels + c] = (float)cvk_element(net, s->inputs[CVK_SHIFT], c, 0);
  }
  return view;
}

// The result lies as a whole input does. One that a stage made counts for more than the caller's.
static cvk_dims order_of_result(const cvk_net *net, const cvk_net_node *head) {
  const cvk_step *s = &head->step;
  cvk_dims order = cvk_wanted_order(head);
  for (int i = cvk_is_arithmetic(s); i >= 0; i--) {
    const cvk_net_node *x = cvk_input(net, s, i);
    if (!cvk_same_dims(&x->sizes, &head->sizes)) continue;
    order = cvk_order_of(&x->view);
    if (x->view.buffer->place == CVK_IN_ARENA) break;
  }
  if (s->kind != CVK_STEP_ACTIVATE || s->activation != CVK_PRELU) return order;
  return cvk_with_innermost(&order, cvk_varying_axis(&cvk_input(net, s, 1)->sizes, order.rank));
}

void cvk_lower_elementwise(cvk_net *net, const cvk_net_node *head) {
  const cvk_step *s = &head->step;
  cvk_layout layout = {order_of_result(net, head), 1};
  // Axes of size 1 go outermost, so that the lines are long.
  const cvk_view dense = cvk_dense_view(NULL, &head->sizes, &layout.order);
  layout.order = cvk_order_of(&dense);
  cvk_stage_record draft = {0};
  for (int i = 0; i < (s->kind == CVK_STEP_BATCH_NORM ? 1 : 2) && s->inputs[i]; i++)
    draft.in[i] = cvk_lines_of(net, s->inputs[i], &head->sizes, &layout.order);
  draft.out = cvk_place(net, head, &layout);
  if (s->kind == CVK_STEP_BATCH_NORM) {
    const cvk_view terms = batch_norm_terms(net, s, head->sizes.at[1]);
    cvk_add_normalising(net, head, &draft.in[0], &terms, &draft.out);
  } else {
    add_elementwise(net, s->kind, &head->fused, &draft);
  }
}

CVK_END_PLANNING
