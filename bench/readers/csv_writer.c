// Writing layers as CSV. Sixteen columns describe a plain 2-D layer; others follow them only when
// a layer in the list needs them. An axis that a layer lacks has size 1 and no padding.
#include <string.h>

#include "bench/readers/csv.h"
#include "bench/support/text.h"

enum { DEPTH, HEIGHT, WIDTH, MAX_CELLS = 32 };

typedef struct {
  bool rank, depth, pad_after, transposed;
} extra_columns;

typedef struct {
  size_t count;
  const char *keys[MAX_CELLS];
  int64_t values[MAX_CELLS];
} cells;

static extra_columns columns_needed(const layer_list *list) {
  extra_columns needed = {false};
  for (size_t i = 0; i < list->count; i++) {
    const cvk_conv_desc *conv = &list->layers[i].conv;
    needed.rank |= conv->rank != 2;
    needed.depth |= conv->rank == 3;
    needed.pad_after |= memcmp(conv->pad_before, conv->pad_after, sizeof conv->pad_after) != 0;
    needed.transposed |= conv->transposed != 0;
  }
  return needed;
}

static void add(cells *row, const char *key, int64_t value) {
  row->keys[row->count] = key;
  row->values[row->count++] = value;
}

static int64_t along(int axis, const cvk_conv_desc *conv, const int64_t *values, int64_t absent) {
  const int64_t index = axis - (3 - conv->rank);
  return index < 0 ? absent : values[index];
}

static cells cells_of(const layer *l, extra_columns extra) {
  const cvk_conv_desc *conv = &l->conv;
  const struct {
    const char *keys[3];
    const int64_t *values;
    int64_t absent;
  } spatial[] = {
      {{"depth", "height", "width"}, conv->input, 1},
      {{"kernel_d", "kernel_h", "kernel_w"}, conv->kernel, 1},
      {{"stride_d", "stride_h", "stride_w"}, conv->stride, 1},
      {{"pad_d", "pad_h", "pad_w"}, conv->pad_before, 0},
      {{"dilation_d", "dilation_h", "dilation_w"}, conv->dilation, 1},
      {{"pad_after_d", "pad_after_h", "pad_after_w"}, conv->pad_after, 0},
      {{"output_padding_d", "output_padding_h", "output_padding_w"}, conv->output_padding, 0},
  };
  enum { USUAL = 5, PAD_AFTER = 5, OUTPUT_PADDING = 6 };
  int64_t values[OUTPUT_PADDING + 1][3];
  for (int f = 0; f <= OUTPUT_PADDING; f++)
    for (int axis = DEPTH; axis <= WIDTH; axis++)
      values[f][axis] = along(axis, conv, spatial[f].values, spatial[f].absent);

  cells row = {0};
  add(&row, "count", l->count);
  add(&row, "batch", conv->batch);
  add(&row, "in_channels", conv->in_channels);
  add(&row, "out_channels", conv->out_channels);
  for (int f = 0; f < USUAL; f++)
    for (int axis = HEIGHT; axis <= WIDTH; axis++)
      add(&row, spatial[f].keys[axis], values[f][axis]);
  add(&row, "groups", conv->groups);

  const int first_axis = extra.depth ? DEPTH : HEIGHT;
  if (extra.rank) add(&row, "rank", conv->rank);
  for (int f = 0; extra.depth && f < USUAL; f++)
    add(&row, spatial[f].keys[DEPTH], values[f][DEPTH]);
  for (int axis = first_axis; extra.pad_after && axis <= WIDTH; axis++)
    add(&row, spatial[PAD_AFTER].keys[axis], values[PAD_AFTER][axis]);
  if (extra.transposed) add(&row, "transposed", conv->transposed);
  for (int axis = first_axis; extra.transposed && axis <= WIDTH; axis++)
    add(&row, spatial[OUTPUT_PADDING].keys[axis], values[OUTPUT_PADDING][axis]);
  return row;
}

void write_csv_text(FILE *stream, const char *text) {
  const bool quoted = *text == '#' || *text == '`' || strpbrk(text, ",;\"");
  if (quoted) fputc('"', stream);
  if (needs_apostrophe(text)) fputc('\'', stream);
  for (; *text; text++) {
    if (*text == '"') fputc('"', stream);
    fputc(*text, stream);
  }
  if (quoted) fputc('"', stream);
}

// None is negative. Through fprintf, printing a list would take as long as reading it.
static void write_values(FILE *stream, const cells *row) {
  char text[MAX_CELLS * sizeof ",9223372036854775807"], *const end = text + sizeof text, *at = end;
  for (size_t cell = row->count; cell-- > 0; *--at = ',') {
    int64_t rest = row->values[cell];
    do *--at = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
  }
  fwrite(at, 1, (size_t)(end - at), stream);
}

void write_csv(FILE *stream, const layer_list *list) {
  const extra_columns extra = columns_needed(list);
  for (size_t i = 0; i < list->count; i++) {
    const cells row = cells_of(&list->layers[i], extra);
    if (i == 0) {
      fputs("name", stream);
      for (size_t cell = 0; cell < row.count; cell++) fprintf(stream, ",%s", row.keys[cell]);
      fputc('\n', stream);
    }
    write_csv_text(stream, end_of_name(list->layers[i].name));
    write_values(stream, &row);
    fputc('\n', stream);
  }
}
