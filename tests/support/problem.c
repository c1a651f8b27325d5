#include "tests/support/problem.h"

#include <stdlib.h>

#include "tests/support/harness.h"

problem problem_create(const scenario *setup, cvk_pass pass, rng *r) {
  const cvk_conv_desc *desc = &setup->desc;
  problem p = {.setup = *setup, .pass = pass, .sums_cancel = setup->first != setup->second};
  if (pass != CVK_BACKWARD_DATA) p.x = tensor_random(x_extent(desc), setup->first, r);
  if (pass != CVK_BACKWARD_WEIGHTS) p.w = tensor_random(weight_extent(desc), setup->second, r);
  if (pass != CVK_FORWARD) {
    p.dy =
        tensor_random(y_extent(desc), pass == CVK_BACKWARD_DATA ? setup->first : setup->second, r);
  }
  if (pass != CVK_BACKWARD_WEIGHTS && setup->bias) {  // which backward-data must ignore
    p.bias = tensor_random(dense(1, desc->out_channels), setup->second, r);
  }
  if (pass == CVK_FORWARD && setup->residual != NO_RESIDUAL) {
    p.residual = tensor_random(residual_extent(desc), setup->first, r);
  }
  if (pass == CVK_FORWARD && desc->activation == CVK_PRELU) {
    p.slopes = tensor_random(dense(1, desc->out_channels), ZERO_MEAN, r);
  }
  return p;
}

void problem_scale(problem *p, int first, int second) {
  tensor_scale(&p->x, first);
  tensor_scale(&p->w, second);
  tensor_scale(&p->dy, p->pass == CVK_BACKWARD_DATA ? first : second);
  tensor_scale(&p->bias, first + second);
  tensor_scale(&p->residual, first + second);
  p->setup.desc.clamp_min = ldexp(p->setup.desc.clamp_min, first + second);
  p->setup.desc.clamp_max = ldexp(p->setup.desc.clamp_max, first + second);
}

operands problem_operands(const problem *p) { return (operands){p->x.data, p->w.data, p->dy.data}; }

extent result_extent(const cvk_conv_desc *desc, cvk_pass pass) {
  if (pass == CVK_FORWARD) return y_extent(desc);
  return pass == CVK_BACKWARD_DATA ? x_extent(desc) : weight_extent(desc);
}

static void add_term(sample *s, double term) {
  s->sum.value += term;
  s->sum.magnitude += fabs(term), s->added += fabs(term);
}

static void add_fused_steps(problem *p) {
  const cvk_conv_desc *desc = &p->setup.desc;
  for (sample *s = p->result.samples; s < p->result.samples + p->result.count; s++) {
    const int64_t channel = s->index % desc->out_channels;
    const double residual = p->residual.data ? *element(&p->residual, s->index) : 0;
    if (p->bias.data) add_term(s, p->bias.data[channel]);
    add_term(s, desc->residual_last ? 0 : residual);
    s->added_last = desc->residual_last ? residual : 0;
    s->slope = p->slopes.data ? p->slopes.data[channel] : desc->negative_slope;
  }
  p->result.activation = desc->activation;
  p->result.low = desc->clamp_min;
  p->result.high = desc->clamp_max;
}

static void solve_dbias(problem *p, rng *r) {
  const cvk_conv_desc *desc = &p->setup.desc;
  p->dbias = expected_create(desc->out_channels, (double)y_extent(desc).rows, r);
  p->dbias.sums_cancel = p->result.sums_cancel;
  p->dbias.reach = p->dbias_reach;
  for (sample *s = p->dbias.samples; s < p->dbias.samples + p->dbias.count; s++) {
    s->sum = reference_dbias(desc, p->dy.data, s->index);
  }
}

void problem_solve(problem *p, rng *r) {
  const tensor *inputs[] = {&p->x, &p->w, &p->dy, &p->bias, &p->residual, &p->slopes};
  for (int i = 0; i < COUNT_OF(inputs); i++) tensor_freeze(inputs[i]);

  const cvk_conv_desc *desc = &p->setup.desc;
  const int64_t elements = element_count(result_extent(desc, p->pass));
  p->result = expected_create(elements, multiply_adds(desc) / fmax(1, (double)elements), r);
  p->result.sums_cancel = p->sums_cancel, p->result.is_uneven = p->is_uneven;
  p->result.is_local = p->pass != CVK_BACKWARD_WEIGHTS;
  p->result.reach = p->reach;
  const int64_t channels = result_extent(desc, p->pass).columns;
  double *weight_squares = allocate(channels, sizeof(double));
  if (p->w.data) add_weight_squares(desc, p->pass, p->w.data, weight_squares);
  for (sample *s = p->result.samples; s < p->result.samples + p->result.count; s++) {
    s->sum = reference_element(desc, p->pass, problem_operands(p), s->index);
    s->is_only_bias = s->sum.magnitude == 0 && !p->residual.data;
    s->norms = sqrt(s->sum.a_squares *
                    (p->w.data ? weight_squares[s->index % channels] : s->sum.b_squares));
  }
  free(weight_squares);
  if (p->pass == CVK_FORWARD) add_fused_steps(p);
  if (p->pass == CVK_BACKWARD_WEIGHTS && p->setup.bias) solve_dbias(p, r);
}

void problem_destroy(problem *p) {
  tensor *inputs[] = {&p->x, &p->w, &p->dy, &p->bias, &p->residual, &p->slopes};
  for (int i = 0; i < COUNT_OF(inputs); i++) tensor_destroy(inputs[i]);
  expected_destroy(&p->result);
  expected_destroy(&p->dbias);
}

static tensor frozen_copy(const tensor *original) {
  const bool at_start = (const char *)original->data == original->pages;
  const tensor copy = tensor_create(original->shape, at_start ? AGAINST_START : AGAINST_END);
  tensor_copy(&copy, original);
  tensor_freeze(&copy);
  return copy;
}

void problem_set_weights(const problem *p, cvk_plan *plan) {
  if (p->pass == CVK_BACKWARD_WEIGHTS) return;
  tensor w = frozen_copy(&p->w);
  tensor bias = frozen_copy(&p->bias);
  expect_ok(cvk_plan_set_weights(plan, w.data, bias.data));
  tensor slopes = frozen_copy(&p->slopes);
  if (slopes.data) expect_ok(cvk_plan_set_slopes(plan, slopes.data));
  tensor_destroy(&w);
  tensor_destroy(&bias);
  tensor_destroy(&slopes);
}

cvk_plan *problem_plan(const problem *p, const cvk_options *options) {
  cvk_plan *plan = NULL;
  const cvk_status status = cvk_plan_create(&p->setup.desc, p->pass, options, &plan);
  if (status == CVK_UNSUPPORTED && options && options->strategy) return NULL;
  expect_ok(status);
  problem_set_weights(p, plan);
  return plan;
}

static bool residual_is_in_place(const problem *p) {
  return p->pass == CVK_FORWARD && p->setup.residual == RESIDUAL_IN_PLACE;
}

outputs outputs_create(const problem *p, const cvk_plan *plan, rng *r) {
  const cvk_conv_desc *desc = &p->setup.desc;
  outputs out = {.result = tensor_create(result_extent(desc, p->pass), random_placement(r))};
  if (residual_is_in_place(p)) tensor_copy(&out.result, &p->residual);
  if (p->pass == CVK_BACKWARD_WEIGHTS && p->setup.bias) {
    out.dbias = tensor_create(dense(1, desc->out_channels), random_placement(r));
  }
  if (plan) {
    const size_t floats = (cvk_plan_workspace_size(plan) + sizeof(float) - 1) / sizeof(float);
    out.workspace = tensor_create(dense(1, (int64_t)floats), random_placement(r));
  }
  return out;
}

void outputs_destroy(outputs *out) {
  tensor_destroy(&out->result);
  tensor_destroy(&out->dbias);
  tensor_destroy(&out->workspace);
}

bool outputs_same_bits(const outputs *a, const outputs *b) {
  return tensor_same_bits(&a->result, &b->result) && tensor_same_bits(&a->dbias, &b->dbias);
}

cvk_status problem_run(const problem *p, const cvk_plan *plan, const outputs *out) {
  float *result = out->result.data;
  float *workspace = out->workspace.data;
  if (p->pass == CVK_BACKWARD_WEIGHTS) {
    return cvk_conv_backward_weights(plan, p->x.data, p->dy.data, result, out->dbias.data,
                                     workspace);
  }
  if (p->pass == CVK_BACKWARD_DATA) {
    return cvk_conv_backward_data(plan, p->dy.data, result, workspace);
  }
  if (p->setup.residual == NO_RESIDUAL) return cvk_conv_forward(plan, p->x.data, result, workspace);
  const float *residual = residual_is_in_place(p) ? result : p->residual.data;
  return cvk_conv_forward_residual(plan, p->x.data, residual, result, workspace);
}

double problem_check(const problem *p, const outputs *out, promise promised) {
  static const char *const names[] = {"y", "dx", "dw"};
  if (!tensor_surroundings_intact(&out->workspace)) fail_because("wrote outside the workspace");
  const double error = expect_close(names[p->pass], &out->result, &p->result, promised);
  if (!out->dbias.data) return error;
  if (promised.by_norms) promised = (promise){NAMED_TOLERANCE, false};  // dbias has no products
  return fmax(error, expect_close("dbias", &out->dbias, &p->dbias, promised));
}
