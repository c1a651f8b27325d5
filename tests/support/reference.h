// Convolution and its gradients in double precision, one output at a time, from the definition:
//
//   target[n, p, o] = sum over taps t and channels i of
//                     source[n, p * stride + t * dilation - pad_before, i] * w[o, t, i]
//
// In a plain convolution x is the source and y the target; a transposed one swaps them. This file
// shares no code with the library.
#pragma once

#include "convkit.h"

typedef struct {
  double value;
  double magnitude;             // the same sum, over the absolute values of its terms
  double a_squares, b_squares;  // of the first factors and of the second
} exact_sum;

// The tensors of a layer. In the backward passes `y` holds dy.
typedef struct {
  const float *x, *w, *y;
} operands;

// Adds the products of `count` pairs to a sum.
void add_products(exact_sum *sum, int64_t count, const float *a, int64_t a_step, const float *b,
                  int64_t b_step);

// One element of y (before bias, residual and clamp), dx or dw. The index counts elements in
// memory order, leaving out the gaps of a slice.
exact_sum reference_element(const cvk_conv_desc *desc, cvk_pass pass, operands data, int64_t index);

// For each channel of y or dx, adds up the squares of the finite weights that lead to it.
void add_weight_squares(const cvk_conv_desc *desc, cvk_pass pass, const float *w, double *squares);

exact_sum reference_dbias(const cvk_conv_desc *desc, const float *dy, int64_t channel);

// A cvk_activation, or its limit at an infinity. `slope` is that of the negative side.
double reference_activation(int64_t activation, double slope, double x);
