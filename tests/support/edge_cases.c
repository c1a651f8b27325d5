#include "tests/support/edge_cases.h"

#include <stdio.h>

// The transposed convolution that maps y's shape back to x's.
static cvk_conv_desc transpose_of(const cvk_conv_desc *desc) {
  cvk_conv_desc result = *desc;
  result.transposed = 1;
  result.in_channels = desc->out_channels;
  result.out_channels = desc->in_channels;
  for (int64_t axis = 0; axis < desc->rank; axis++) {
    result.input[axis] = output_size(desc, axis);
    result.output_padding[axis] = desc->input[axis] - output_size(&result, axis);
  }
  return result;
}

static cvk_conv_desc parse_row(const char *row) {
  char column[10][32];
  const int columns = sscanf(
      row, "%*[^,],%31[^,],%31[^,],%31[^,],%31[^,],%31[^,],%31[^,],%31[^,],%31[^,],%31[^,],%31s",
      column[0], column[1], column[2], column[3], column[4], column[5], column[6], column[7],
      column[8], column[9]);
  if (columns != 10) fail_because("cannot read the edge case %s", row);
  char text[512];
  snprintf(text, sizeof text,
           "batch=%s,in=%s,out=%s,groups=%s,size=%s,kernel=%s,stride=%s,dilation=%s,before=%s,"
           "after=%s",
           column[0], column[1], column[2], column[3], column[4], column[5], column[6], column[7],
           column[8], column[9]);
  return parse_layer(text);
}

void sweep_edge_cases(const sweep *s, double least, double most) {
  FILE *file = fopen(EDGE_CASES_PATH, "r");
  if (!file) fail_because("cannot open %s", EDGE_CASES_PATH);
  char row[256];
  assert_non_null(fgets(row, sizeof row, file));  // the heading
  int swept = 0;
  for (int64_t index = 0; fgets(row, sizeof row, file); index += 2) {
    const cvk_conv_desc desc = parse_row(row);
    if (multiply_adds(&desc) <= least || multiply_adds(&desc) > most) continue;
    sweep_scenario(s, index, &(scenario){.desc = desc, .bias = true});
    sweep_scenario(s, index + 1, &(scenario){.desc = transpose_of(&desc), .bias = true});
    swept++;
  }
  fclose(file);
  assert_true(swept > 0);
}
