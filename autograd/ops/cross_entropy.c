// Cross-entropy, for a row z of logits and its label:
//
//   loss = log(sum(exp(z))) - z[label]         dz = softmax(z) - onehot(label)
//
// averaged over the rows. The row's maximum is taken out first, so that exp cannot overflow.
#include <inttypes.h>

#include "autograd/tensor.h"

enum { LOGITS, LABELS };

typedef struct {
  const float *logits, *labels;
  int64_t rows, classes;
} batch;

static bool open_batch(cvk_tensor *logits, cvk_tensor *labels, batch *b) {
  *b = (batch){cvk_data(cvk_contiguous(logits)), cvk_data(cvk_contiguous(labels)),
               cvk_sizes(logits).at[0], cvk_sizes(logits).at[1]};
  return b->logits && b->labels;
}

// log softmax(z)[i] = (z[i] - top) - log_sum. Adding the two first would round away small losses.
typedef struct {
  double top, log_sum;
} normaliser;

static normaliser normalise(const float *z, int64_t classes) {
  double top = z[0];
  for (int64_t i = 1; i < classes; i++) top = z[i] > top ? z[i] : top;
  double sum = 0;
  for (int64_t i = 0; i < classes; i++) sum += exp(z[i] - top);
  return (normaliser){top, log(sum)};
}

static cvk_tensor *cross_entropy_forward(cvk_node *node, cvk_tensor *const *inputs) {
  cvk_context *context = inputs[LOGITS]->context;
  const cvk_dims sizes = inputs[LOGITS]->sizes;
  if (sizes.rank != 2 || cvk_numel(inputs[LOGITS]) == 0 ||
      !cvk_dims_equal(inputs[LABELS]->sizes, CVK_DIMS(sizes.at[0]))) {
    return cvk_reject(context,
                      "cvk_cross_entropy: needs logits [batch, classes] and labels [batch], "
                      "not empty; their sizes are %s and %s",
                      cvk_dims_show(sizes).text, cvk_dims_show(inputs[LABELS]->sizes).text);
  }
  if (cvk_needs_grad(node, LABELS)) {
    return cvk_reject(context, "cvk_cross_entropy: labels cannot require a gradient");
  }
  batch b;
  if (!open_batch(inputs[LOGITS], inputs[LABELS], &b)) return NULL;
  double total = 0;
  for (int64_t row = 0; row < b.rows; row++) {
    const double label = b.labels[row];
    if (!(label >= 0 && label < (double)b.classes && label == floor(label))) {
      return cvk_reject(context,
                        "cvk_cross_entropy: label %" PRId64
                        " is %g, not a whole number from 0 to %" PRId64,
                        row, label, b.classes - 1);
    }
    const float *z = b.logits + row * b.classes;
    const normaliser n = normalise(z, b.classes);
    total += n.log_sum - (z[(int64_t)label] - n.top);
  }
  cvk_save(node, LOGITS, inputs[LOGITS]);
  cvk_save(node, LABELS, inputs[LABELS]);
  return cvk_scalar(context, (float)(total / (double)b.rows));
}

static void cross_entropy_backward(cvk_node *node, cvk_tensor *dy) {
  cvk_tensor *dz = cvk_empty(dy->context, cvk_input_sizes(node, LOGITS));
  batch b;
  if (!open_batch(cvk_saved(node, LOGITS), cvk_saved(node, LABELS), &b)) return;
  const double weight = cvk_item(dy) / (double)b.rows;
  for (int64_t row = 0; row < b.rows; row++) {
    const float *z = b.logits + row * b.classes;
    const normaliser n = normalise(z, b.classes);
    for (int64_t i = 0; i < b.classes; i++) {
      const double softmax = exp(z[i] - n.top - n.log_sum);
      const double onehot = i == (int64_t)b.labels[row];
      cvk_floats(dz)[row * b.classes + i] = (float)((softmax - onehot) * weight);
    }
  }
  cvk_give_grad(node, LOGITS, dz);
}

cvk_tensor *cvk_cross_entropy(cvk_tensor *logits, cvk_tensor *labels) {
  static const cvk_op op = {sizeof op, "cvk_cross_entropy", cross_entropy_forward,
                            cross_entropy_backward};
  return cvk_apply(&op, (cvk_tensor *[]){logits, labels}, 2, NULL, 0);
}
