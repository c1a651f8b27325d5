#include "bench/readers/source.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bench/readers/batch_file.h"
#include "bench/readers/csv.h"
#include "bench/readers/formats.h"
#include "bench/readers/skipped.h"
#include "bench/readers/typed.h"
#include "bench/readers/workloads.h"
#include "bench/support/text.h"
#include "bench/support/text_file.h"

static const workload *workloads_of(source_kind kind) {
  return kind == GEMM_SOURCES ? gemm_workloads : conv_workloads;
}

description workload_names(source_kind kind) {
  description names = {""};
  for (const workload *w = workloads_of(kind); w->name; w++)
    append(names.text, sizeof names.text, "%s%s", *names.text ? ", " : "", w->name);
  return names;
}

bool is_typed_source(source_kind kind, const char *source) {
  if (access(source, F_OK) == 0) return false;
  if (kind == GEMM_SOURCES) return isdigit((unsigned char)*source);
  return strchr(source, '=') && !looks_like_descriptor(source);
}

static driver given_driver(const source_request *request) {
  return request->driver ? driver_named(request->driver) : NO_DRIVER;
}

static bool read_one_layer(const source_request *request, const char *source, layer_list *list) {
  layer l = {.source = source, .line = TYPED};
  const bool read = request->kind == GEMM_SOURCES ? read_typed_gemm(source, &l)
                    : looks_like_descriptor(source)
                        ? read_typed_descriptor(given_driver(request), &l)
                        : read_typed_conv(source, &l);
  return (read && layer_list_add(list, &l)) || FAIL_AT("%.200s", source);
}

// A text's content tells its format.
static bool read_text(const char *source, char *text, const schema *s, driver given,
                      layer_list *list) {
  if (!text[strspn(text, " \t\n")]) return FAIL("%s is empty", source);
  if (s == &gemm_schema || has_csv_header(text, s)) return read_csv(source, text, s, list);
  if (is_onednn_log(text)) return read_onednn_log(source, text, list);
  if (is_benchdnn_batch(text)) return read_benchdnn_batch(source, text, given, list);
  return read_csv(source, text, s, list);  // which says what its header lacks
}

static bool read_text_source(const char *source, const schema *s, driver given, layer_list *list) {
  char *text = read_text_file(source);
  const bool read = text && read_text(source, text, s, given, list);
  free(text);
  return read;
}

static bool read_source(const source_request *request, const char *source, layer_list *list) {
  const bool is_gemm = request->kind == GEMM_SOURCES;
  const schema *s = is_gemm ? &gemm_schema : &conv_schema;
  for (const workload *w = workloads_of(request->kind); w->name; w++)
    if (strcasecmp(source, w->name) == 0) return read_csv(source, w->csv, s, list);

  if (equal(source, "-") || access(source, F_OK) == 0) {
    if (!is_onnx_file(source)) return read_text_source(source, s, given_driver(request), list);
    return is_gemm ? FAIL("%s: a model is a source for `convkit bench`, and not for gemm", source)
                   : read_onnx(source, request, list);
  }
  if (is_typed_source(request->kind, source) || (!is_gemm && looks_like_descriptor(source)))
    return read_one_layer(request, source, list);
  return FAIL("%s: no such file. A source is a file, something like %s, or one of %s", source,
              is_gemm ? "512x512x512" : TYPED_CONV_EXAMPLE, workload_names(request->kind).text);
}

// "conv1" of "models/mine.csv" becomes "mine:conv1".
static void prefix_with_source(layer *l) {
  const char *slash = strrchr(l->source, '/'), *file = slash ? slash + 1 : l->source;
  const char *dot = strrchr(file, '.');
  char *name = format_new("%.*s:%s", (int)(dot ? dot - file : (long)strlen(file)), file, l->name);
  rename_layer(l, name);
  free(name);
}

static bool set_batch(layer_list *list, int64_t batch) {
  for (layer *l = list->layers; l < list->layers + list->count; l++) {
    const bool named_for_shape = equal(l->name, describe_layer(l).text);
    l->conv.batch = batch;
    int64_t output[3];
    if (!went_well(cvk_conv_output_size(&l->conv, output))) return fail_in_layer(l);
    if (named_for_shape) {
      free(l->name);
      l->name = format_new("%s", describe_layer(l).text);
    }
  }
  return true;
}

static bool has_model(const source_request *request) {
  for (size_t i = 0; i < request->source_count; i++)
    if (is_onnx_file(request->sources[i])) return true;
  return false;
}

bool read_layers(const source_request *request, layer_list *list) {
  if (request->input_shape_count > 0 && !has_model(request))
    return FAIL("--input-shape is for an ONNX model, and no source is one");
  if (request->driver && given_driver(request) == NO_DRIVER)
    return FAIL("--driver (%.60s) must be conv, deconv, ip or matmul", request->driver);
  for (size_t i = 0; i < request->source_count; i++) {
    const char *source = request->sources[i];
    const size_t before = list->count;
    if (!read_source(request, source, list)) return false;
    print_skipped(list, source, request->is_brief && list->count > before);
    if (list->count == before) return FAIL("%s has no layer that convkit can study", source);
  }
  if (request->batch >= 0 && !set_batch(list, request->batch)) return false;
  for (size_t i = 0; request->source_count > 1 && i < list->count; i++)
    if (list->layers[i].line != TYPED) prefix_with_source(&list->layers[i]);
  layer_list_name_uniquely(list);
  return true;
}
