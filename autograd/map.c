// The loop nest behind cvk_map, in the manner of NumPy's and PyTorch's iterators:
//
// 1. Broadcasting is a stride of 0.
// 2. Neighbouring axes merge where every operand allows it, so contiguous tensors are one long row.
// 3. Threads take ranges of elements, and walk them row by row.
// 4. A row that is not contiguous passes through a small buffer.
#include "autograd/map.h"

#include "autograd/tasks.h"
#include "autograd/tensor.h"

enum { Y, A, B, OPERANDS };
enum { BUFFER = 1024 };  // floats; three buffers stay in L1

typedef struct {
  int64_t size;
  int64_t stride[OPERANDS];
} loop;

typedef struct {
  cvk_span_kernel *kernel;
  void *args;
  float *data[OPERANDS];
  loop loops[CVK_MAX_RANK];  // innermost first
  int depth;
} loop_nest;

static int64_t broadcast_stride(const cvk_tensor *tensor, int64_t axis_from_end) {
  const int64_t axis = tensor->sizes.rank - axis_from_end;
  return axis >= 0 && tensor->sizes.at[axis] > 1 ? tensor->strides.at[axis] : 0;
}

static void add_outer_loop(loop_nest *nest, loop outer) {
  if (nest->depth > 0) {
    loop *inner = &nest->loops[nest->depth - 1];
    bool continues = true;
    for (int t = 0; t < OPERANDS; t++)
      continues &= outer.stride[t] == inner->size * inner->stride[t];
    if (continues) {
      inner->size *= outer.size;
      return;
    }
  }
  nest->loops[nest->depth++] = outer;
}

static void run_row(const loop_nest *nest, const int64_t offset[OPERANDS], int64_t first,
                    int64_t count) {
  const int64_t *stride = nest->loops[0].stride;
  float buffer[OPERANDS][BUFFER];
  float *row[OPERANDS] = {NULL};
  for (int t = 0; t < OPERANDS; t++) {
    if (nest->data[t]) row[t] = stride[t] == 1 ? nest->data[t] + offset[t] : buffer[t];
    if (t == Y || row[t] != buffer[t]) continue;
    for (int64_t i = 0; i < count; i++) buffer[t][i] = nest->data[t][offset[t] + i * stride[t]];
  }
  nest->kernel((cvk_span){first, count, row[Y], row[A], row[B]}, nest->args);
  if (row[Y] != buffer[Y]) return;
  for (int64_t i = 0; i < count; i++) nest->data[Y][offset[Y] + i * stride[Y]] = buffer[Y][i];
}

static void run_range(int64_t begin, int64_t end, void *args) {
  const loop_nest *nest = args;
  const loop *loops = nest->loops;
  int64_t index[CVK_MAX_RANK] = {0};
  for (int64_t d = 0, rest = begin; d < nest->depth; rest /= loops[d++].size) {
    index[d] = rest % loops[d].size;
  }
  int64_t longest = loops[0].size;
  for (int t = 0; t < OPERANDS; t++) {
    if (nest->data[t] && loops[0].stride[t] != 1) longest = BUFFER;
  }
  while (begin < end) {
    int64_t offset[OPERANDS] = {0};
    for (int d = 0; d < nest->depth; d++) {
      for (int t = 0; t < OPERANDS; t++) offset[t] += index[d] * loops[d].stride[t];
    }
    const int64_t count = cvk_smaller(cvk_smaller(end - begin, loops[0].size - index[0]), longest);
    run_row(nest, offset, begin, count);
    begin += count;
    index[0] += count;
    for (int d = 0; d + 1 < nest->depth && index[d] == loops[d].size; d++) {  // carry
      index[d] = 0;
      index[d + 1]++;
    }
  }
}

void cvk_map(cvk_span_kernel *kernel, void *args, cvk_tensor *y, const cvk_tensor *a,
             const cvk_tensor *b) {
  const cvk_tensor *operands[OPERANDS] = {y, a, b};
  const cvk_tensor *model = y ? y : a;
  if (!model) return;
  loop_nest nest = {.kernel = kernel, .args = args};
  for (int t = 0; t < OPERANDS; t++) nest.data[t] = operands[t] ? cvk_floats(operands[t]) : NULL;

  for (int64_t from_end = 1; from_end <= model->sizes.rank; from_end++) {
    loop outer = {.size = model->sizes.at[model->sizes.rank - from_end]};
    for (int t = 0; t < OPERANDS; t++) {
      if (operands[t]) outer.stride[t] = broadcast_stride(operands[t], from_end);
    }
    if (outer.size != 1) add_outer_loop(&nest, outer);
  }
  if (nest.depth == 0) add_outer_loop(&nest, (loop){1, {1, 1, 1}});
  cvk_for_ranges(model->context, cvk_numel(model), CVK_TASK_ELEMENTS, run_range, &nest);
}

void cvk_add_span(cvk_span span, void *args) {
  (void)args;
  for (int64_t i = 0; i < span.count; i++) span.y[i] = span.a[i] + span.b[i];
}
