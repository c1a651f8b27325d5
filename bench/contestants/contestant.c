#include "bench/contestants/contestant.h"

#include "bench/problems/product.h"
#include "bench/support/text.h"

bool prepare_contestant(const contestant *who, const problem *p, configuration *config,
                        prepared_contestant *prepared) {
  *config = (configuration){who->name, .cost = direct_cost(p), .variant = config->variant};
  *prepared = (prepared_contestant){who, NULL};
  if (who->prepare(who->context, p, config, &prepared->state)) return true;
  release_contestant(prepared);
  return false;
}

void release_contestant(prepared_contestant *prepared) {
  if (prepared->state && prepared->who->release) prepared->who->release(prepared->state);
  prepared->state = NULL;
}

bool prepare_nothing(const void *context, const problem *p, configuration *config, void **state) {
  (void)context, (void)config;
  *state = (void *)p;
  return true;
}

// A stride wider than the kernel leaves pixels unread.
static double unread_bytes(const problem *p) {
  if (p->pass == PASS_GEMM) return 0;
  const tensor_id input_side = p->conv.transposed ? DY : X;
  if (!uses_tensor(p, input_side)) return 0;
  const geometry g = geometry_of(&p->conv);
  double read = 1;
  for (int axis = 0; axis < 3; axis++)
    read *= fmin(1, (double)g.output[axis] * (double)g.kernel[axis] / (double)g.input[axis]);
  return (1 - read) * tensor_elements(p, input_side) * sizeof(float);
}

call_cost direct_cost(const problem *p) {
  const double bytes = tensor_bytes_from(p, X) - unread_bytes(p);
  return (call_cost){.flops = useful_flops(p),
                     .tensor_bytes = bytes,
                     .traffic_bytes = bytes,
                     .weight_bytes = tensor_elements(p, W) * sizeof(float)};
}

void set_arithmetic(call_cost *cost, arithmetic a) {
  cost->arithmetic = a;
  if (a != CVK_FP32) cost->other_flops[a] = needed_flops(*cost);
}

const char *name_with_arithmetic(const char *name, arithmetic a) {
  static word_list names;
  if (a == CVK_FP32) return name;
  const description wanted = description_of("%s:%s", name, arithmetic_name(a));
  size_t i = 0;
  while (i < names.count && !equal(names.words[i], wanted.text)) i++;
  if (i == names.count) add_word(&names, "%s", wanted.text);
  return names.words[i];
}
