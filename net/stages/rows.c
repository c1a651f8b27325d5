// Stages that work along contiguous rows: layer norm, softmax, and reductions over the innermost
// axes.
#include "net/stages/stages.h"

typedef struct {
  int64_t kind;  // a cvk_step_kind
  float epsilon;
} row_work;

// As in net/stages/columns.c, a sum keeps every digit.
static float sum_in_double(const float *x, int64_t count) {
  enum { AT_ONCE = 8 };
  double sums[AT_ONCE] = {0}, sum = 0;
  int64_t j = 0;
  for (; j + AT_ONCE <= count; j += AT_ONCE) {
    CVK_UNROLL
    for (int k = 0; k < AT_ONCE; k++) sums[k] += x[j + k];
  }
  for (; j < count; j++) sum += x[j];
  for (int k = 0; k < AT_ONCE; k++) sum += sums[k];
  return (float)sum;
}

#define CVK_TEMPLATE "net/stages/rows_kernel.h"
#include "core/simd/each_isa.h"

static void run_rows(const cvk_stage_call *call) {
  static cvk_share_function *const kernels[CVK_ISA_COUNT] = CVK_BY_ISA(take_rows);
  cvk_share_out_stage(call, call->stage->out.sizes.at[0], kernels[call->target->isa]);
}

CVK_BEGIN_PLANNING

static void add_rows(cvk_net *net, const cvk_step *s, cvk_stage_record *draft) {
  const row_work work = {s->kind, (float)s->epsilon};
  draft->run = run_rows, draft->settings = &work, draft->may_overwrite = 1;
  (void)cvk_add_stage(net, draft, sizeof work);
}

void cvk_add_row_reduction(cvk_net *net, const cvk_step *step, const cvk_view *x,
                           const cvk_view *y) {
  add_rows(net, step, &(cvk_stage_record){.in = {*x}, .out = *y});
}

// A layer norm's scale or shift, with a float for each column.
static cvk_view spread_over_row(cvk_net *net, const cvk_net_node *norm, int input, float absent) {
  cvk_dims sizes = norm->sizes;
  for (int64_t a = 0; a < norm->step.axis; a++) sizes.at[a] = 1;
  cvk_view row;
  float *floats = cvk_new_constant(net, &sizes, &row);
  for (int64_t i = 0; i < row.buffer->floats; i++) floats[i] = absent;
  if (norm->step.inputs[input]) {
    const cvk_view given = cvk_broadcast(&cvk_input(net, &norm->step, input)->view, &sizes);
    cvk_copy_constant(net, &given, &row, floats);
  }
  return row;
}

void cvk_lower_row_norm(cvk_net *net, const cvk_net_node *head) {
  const cvk_step *s = &head->step;
  const bool is_softmax = s->kind == CVK_STEP_SOFTMAX;
  cvk_layout layout = {cvk_order_of(&cvk_input(net, s, CVK_X)->view),
                       is_softmax ? 1 : head->sizes.rank - s->axis};
  for (int64_t i = 0; i < layout.inner; i++)
    layout.order = cvk_with_innermost(&layout.order, s->axis + i);
  cvk_stage_record draft = {.in = {cvk_matrix_of(net, s->inputs[CVK_X], &layout)}};
  if (!is_softmax) {
    draft.in[CVK_SCALE] = spread_over_row(net, head, CVK_SCALE, 1);
    draft.in[CVK_SHIFT] = spread_over_row(net, head, CVK_SHIFT, 0);
  }
  draft.out = cvk_place_matrix(net, head, &layout);
  add_rows(net, s, &draft);
}

CVK_END_PLANNING
