// Adding up the rows of a matrix. A bias gradient is that, and so is the last step of any sum that
// was cut into parts.
#pragma once

#include "core/base.h"
#include "core/target.h"

// out[j] = in[j] + in[pitch + j] + ... over `rows` rows, for j below `columns`; out[j] += if
// `adds`.
typedef void cvk_add_rows_kernel(const float *in, int64_t rows, int64_t pitch, int64_t columns,
                                 bool adds, float *out);

cvk_add_rows_kernel *cvk_add_rows_for(cvk_isa isa);

// Adds `count` dense matrices, which lie end to end, to `total`, on the target's threads.
void cvk_add_copies(const cvk_target *target, const float *copies, int64_t count, int64_t rows,
                    int64_t columns, float *total, int64_t total_pitch);

// The sums of the columns of a matrix, on the target's threads, and accurate at any height.
typedef struct {
  const cvk_target *target;
  int64_t rows, columns, pitch;
  int64_t parts, scratch_floats;
} cvk_column_sum;

cvk_column_sum cvk_plan_column_sum(const cvk_target *target, int64_t rows, int64_t columns,
                                   int64_t pitch);
void cvk_sum_columns(const cvk_column_sum *sum, const float *in, float *out, float *scratch);
