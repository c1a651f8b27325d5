// Stages that work down the columns of a matrix for each image: reductions over the pixels, and the
// statistics of a group norm.
//
// Threads take bands of an image's rows. A band is summed in floats, a few rows at a time, and
// those sums join its totals in double. Then the bands' totals are put together. A norm's totals
// are of the distances from the image's first pixel, so that no offset in the data swamps their
// squares.
#include "net/stages/stages.h"

typedef struct {
  int64_t kind;  // a cvk_step_kind
  int64_t images, rows, columns, bands, groups;
  double epsilon;
} column_work;

enum { FEW_ROWS = 64, FEW_COLUMNS = 256 };

// Rows that the kernel takes at once. For a norm its sums are of x - centre.
typedef struct {
  const float *x;
  int64_t rows, columns, pitch;
  float value[FEW_COLUMNS], centre[FEW_COLUMNS], squares[FEW_COLUMNS];
} column_block;

#define CVK_TEMPLATE "net/stages/columns_kernel.h"
#include "core/simd/each_isa.h"

// A band has a total for each column, and for a norm then the totals of their squares.
static int64_t totals_in_band(const column_work *w) {
  return w->columns * (w->kind == CVK_STEP_GROUP_NORM ? 2 : 1);
}

static double larger_or_nan(double a, double b) { return a > b || isnan(a) ? a : b; }

static void join_block(const column_work *w, const column_block *b, const float *first_pixel,
                       double *totals) {
  const double rows = (double)b->rows;
  if (w->kind == CVK_STEP_LARGEST)
    for (int64_t c = 0; c < b->columns; c++) totals[c] = larger_or_nan(totals[c], b->value[c]);
  else if (w->kind != CVK_STEP_GROUP_NORM)
    for (int64_t c = 0; c < b->columns; c++) totals[c] += b->value[c];
  else
    for (int64_t c = 0; c < b->columns; c++) {
      const double distance = (double)b->centre[c] - first_pixel[c];
      totals[c] += b->value[c] + rows * distance;
      totals[w->columns + c] += b->squares[c] + distance * (2.0 * b->value[c] + rows * distance);
    }
}

// A sum may be a loss or a gradient, so it keeps every digit. Compilers vectorise a short, fixed
// loop.
static void add_in_double(const column_block *b, double *restrict totals) {
  enum { AT_ONCE = 8 };
  for (int64_t i = 0; i < b->rows; i++) {
    const float *x = b->x + i * b->pitch;
    int64_t c = 0;
    for (; c + AT_ONCE <= b->columns; c += AT_ONCE)
      for (int k = 0; k < AT_ONCE; k++) totals[c + k] += x[c + k];
    for (; c < b->columns; c++) totals[c] += x[c];
  }
}

static void sum_bands(const cvk_stage_call *call, cvk_range bands) {
  static void (*const kernels[CVK_ISA_COUNT])(int64_t, column_block *) = CVK_BY_ISA(take_columns);
  const column_work *w = call->stage->settings;
  const double nothing = w->kind == CVK_STEP_LARGEST ? -HUGE_VAL : 0;
  column_block b;
  b.pitch = call->stage->in[0].strides[0];
  for (int64_t band = bands.begin; band < bands.end; band++) {
    const cvk_range rows = cvk_share(w->rows, w->bands, band % w->bands);
    const float *image = call->in[0] + band / w->bands * w->rows * b.pitch;
    double *totals = (double *)call->scratch + band * totals_in_band(w);
    for (int64_t c = 0, count = totals_in_band(w); c < count; c++) totals[c] = nothing;
    for (int64_t i = rows.begin; i < rows.end; i += FEW_ROWS)
      for (int64_t j = 0; j < w->columns; j += FEW_COLUMNS) {
        b.x = image + i * b.pitch + j, b.rows = cvk_min(FEW_ROWS, rows.end - i);
        b.columns = cvk_min(FEW_COLUMNS, w->columns - j);
        if (w->kind == CVK_STEP_SUM) {
          add_in_double(&b, totals + j);
        } else {
          kernels[call->target->isa](w->kind, &b);
          join_block(w, &b, image + j, totals + j);
        }
      }
  }
}

// Gathers an image's totals in its first band.
static double *join_bands(const cvk_stage_call *call, int64_t image) {
  const column_work w = *(const column_work *)call->stage->settings;
  const int64_t count = totals_in_band(&w);
  double *all = (double *)call->scratch + image * w.bands * count;
  for (const double *band = all + count; band < all + w.bands * count; band += count)
    for (int64_t c = 0; c < count; c++)
      all[c] = w.kind == CVK_STEP_LARGEST ? larger_or_nan(all[c], band[c]) : all[c] + band[c];
  return all;
}

static void finish_reduction(const cvk_stage_call *call, cvk_range images) {
  const column_work *w = call->stage->settings;
  const double share = w->kind == CVK_STEP_MEAN ? 1 / (double)w->rows : 1;
  for (int64_t image = images.begin; image < images.end; image++) {
    const double *totals = join_bands(call, image);
    float *y = call->out + image * call->stage->out.strides[0];
    for (int64_t c = 0; c < w->columns; c++) y[c] = (float)(totals[c] * share);
  }
}

// Writes the terms of cvk_add_normalising. A group's variance is that within its channels, plus
// that between them. What its mean loses by rounding goes into the shift.
static void finish_statistics(const cvk_stage_call *call, cvk_range images) {
  const column_work *w = call->stage->settings;
  const int64_t width = w->columns / w->groups, term = w->images * w->columns;
  const double of_pixel = 1 / (double)w->rows, of_channel = 1 / (double)width;
  for (int64_t image = images.begin; image < images.end; image++) {
    const double *sums = join_bands(call, image), *squares = sums + w->columns;
    const float *pixel = call->in[0] + image * w->rows * call->stage->in[0].strides[0];
    for (int64_t first = 0; first < w->columns; first += width) {
      double mean = 0, variance = 0;
      for (int64_t c = first; c < first + width; c++) mean += pixel[c] + sums[c] * of_pixel;
      mean /= (double)width;
      for (int64_t c = first; c < first + width; c++) {
        const double own = sums[c] * of_pixel, between = pixel[c] + own - mean;
        variance += (squares[c] * of_pixel - own * own + between * between) * of_channel;
      }
      const double factor = 1 / sqrt((variance < 0 ? 0 : variance) + w->epsilon);
      for (int64_t c = first; c < first + width; c++) {
        float *terms = call->out + image * w->columns + c;
        terms[0] = (float)mean, terms[term] = (float)(call->in[CVK_SCALE][c] * factor);
        terms[2 * term] = (float)(call->in[CVK_SHIFT][c] - (mean - terms[0]) * terms[term]);
      }
    }
  }
}

static void run_columns(const cvk_stage_call *call) {
  const column_work *w = call->stage->settings;
  cvk_share_out_stage(call, w->images * w->bands, sum_bands);
  cvk_share_out_stage(call, w->images,
                      w->kind == CVK_STEP_GROUP_NORM ? finish_statistics : finish_reduction);
}

CVK_BEGIN_PLANNING

// x is the rows of all the images.
static void add_columns(cvk_net *net, const cvk_step *s, int64_t images, cvk_stage_record *draft) {
  enum { LEAST_BAND = 16 };  // rows
  // A sum has so many whatever the threads, so that its bits do not depend on them.
  enum { BANDS_OF_A_SUM = 64 };
  const int64_t rows = draft->in[0].sizes.at[0] / images, columns = draft->in[0].sizes.at[1];
  const int64_t wanted = s->kind == CVK_STEP_SUM ? BANDS_OF_A_SUM : net->target.threads;
  const int64_t bands = cvk_clamp(rows / LEAST_BAND, 1, cvk_ceil_div(wanted, images));
  const column_work work = {s->kind, images, rows, columns, bands, s->groups, s->epsilon};
  draft->run = run_columns, draft->settings = &work;
  draft->scratch_bytes = images * bands * totals_in_band(&work) * (int64_t)sizeof(double);
  (void)cvk_add_stage(net, draft, sizeof work);
}

// x is seen as [images, rows, columns], of which the rows are reduced. The columns are the axes
// that stay and lie further in than all the reduced ones.
void cvk_lower_reduction(cvk_net *net, const cvk_net_node *head) {
  const cvk_step *s = &head->step;
  const cvk_net_node *x = cvk_input(net, s, CVK_X);
  const cvk_dims order = cvk_order_of(&x->view), *kept = &head->sizes;
  int64_t outer = order.rank;
  while (outer > 0 && kept->at[order.at[outer - 1]] > 1) outer--;
  cvk_layout layout = {order, order.rank - outer};
  int64_t reduced = 0, images = 1;
  for (int64_t i = 0; i < order.rank; i++) {
    const int64_t axis = order.at[i];
    if (i < outer && kept->at[axis] > 1) {
      images *= kept->at[axis];
    } else if (i >= outer || x->sizes.at[axis] > 1) {
      layout.order = cvk_with_innermost(&layout.order, axis);
      reduced += i < outer;
    }
  }
  const bool along_rows = layout.inner == 0;
  if (along_rows) layout.inner = cvk_max(1, reduced);
  cvk_stage_record draft = {.in = {cvk_matrix_of(net, s->inputs[CVK_X], &layout)}};
  draft.out = cvk_place_matrix(net, head, &layout);
  if (along_rows)
    cvk_add_row_reduction(net, s, &draft.in[0], &draft.out);
  else
    add_columns(net, s, images, &draft);
}

static cvk_view one_for_each_channel(cvk_net *net, const cvk_net_node *norm, int input,
                                     double absent) {
  cvk_view view;
  float *floats = cvk_new_constant(net, &(cvk_dims){1, {norm->sizes.at[1]}}, &view);
  for (int64_t c = 0; c < norm->sizes.at[1]; c++)
    floats[c] = (float)cvk_element(net, norm->step.inputs[input], c, absent);
  return view;
}

void cvk_lower_group_norm(cvk_net *net, const cvk_net_node *head) {
  const cvk_step *s = &head->step;
  const cvk_dims *sizes = &head->sizes, of_terms = {3, {3, sizes->at[0], sizes->at[1]}},
                 in_order = cvk_row_major(3);
  const cvk_layout layout = cvk_pixel_layout(sizes->rank);
  cvk_stage_record draft = {.out = cvk_new_buffer(net, &of_terms, &in_order),
                            .facts.work = "statistics"};
  draft.in[CVK_X] = cvk_matrix_of(net, s->inputs[CVK_X], &layout);
  draft.in[CVK_SCALE] = one_for_each_channel(net, head, CVK_SCALE, 1);
  draft.in[CVK_SHIFT] = one_for_each_channel(net, head, CVK_SHIFT, 0);
  add_columns(net, s, sizes->at[0], &draft);
  const cvk_view x = cvk_lines_of(net, s->inputs[CVK_X], sizes, &layout.order),
                 y = cvk_place(net, head, &layout);
  cvk_add_normalising(net, head, &x, &draft.out, &y);
}

CVK_END_PLANNING
