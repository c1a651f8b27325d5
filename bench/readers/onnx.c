// ONNX models: runs the Python package convkit_onnx, in this folder, and takes its answer.
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "bench/readers/formats.h"
#include "bench/readers/record.h"
#include "bench/readers/skipped.h"
#include "bench/readers/tally.h"
#include "bench/readers/typed.h"
#include "bench/results/json.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/python.h"
#include "bench/support/text.h"

enum { MAX_ANSWER_BYTES = 64 << 20 };  // only what is written of it takes memory

bool is_onnx_file(const char *path) {
  const char *dot = strrchr(path, '.');
  if (dot && strcasecmp(dot, ".onnx") == 0) return true;
  struct stat status;
  FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
  if (!stream) return false;
  // A model opens with protobuf's tag for its IR version, and then that small number.
  const int tag = fgetc(stream), version = fgetc(stream);
  fclose(stream);
  return tag == 8 && version > 0 && version < ' ';
}

// A package's answer is its last line. If it crashed, that is Python's last word.
static cJSON *parse_answer(const char *who, char *output, int status) {
  output = trim(output);
  const char *newline = strrchr(output, '\n'), *last_line = newline ? newline + 1 : output;
  cJSON *answer = status == 0 ? cJSON_Parse(last_line) : NULL;
  if (!answer)
    set_failure("the model may be damaged; %s ended with status %d: %.500s", who, status,
                last_line);
  return answer;
}

cJSON *ask_onnx_package(const char *package, const char *who, const word_list *words) {
  word_list line = {0};
  const python_part part = {package, "ONNX models need", "onnx", "onnx", "python3-onnx"};
  if (!start_python_command(&line, &part)) return NULL;
  for (size_t i = 0; i < words->count; i++) add_word(&line, "%s", words->words[i]);
  char *output = allocate(MAX_ANSWER_BYTES, 1);
  const int status = run_program((const char *const *)line.words, output, MAX_ANSWER_BYTES);
  cJSON *answer = parse_answer(who, output, status);
  free(output);
  word_list_destroy(&line);
  if (!*get_string(answer, "error")) return answer;
  set_failure("%s", get_string(answer, "error"));
  cJSON_Delete(answer);
  return NULL;
}

static cJSON *run_importer(const char *source, const source_request *request) {
  word_list words = {0};
  add_word(&words, "%s", source);
  for (size_t i = 0; i < request->input_shape_count; i++)
    add_word(&words, "%s", request->input_shapes[i]);
  cJSON *answer = ask_onnx_package("convkit_onnx", "the importer", &words);
  word_list_destroy(&words);
  return answer;
}

static const char *text_at(const cJSON *pair, int index) {
  const char *text = cJSON_GetStringValue(cJSON_GetArrayItem(pair, index));
  return text ? text : "";
}

// Equal layers are merged only within a branch, since two branches do not both run.
static bool add_layers(const char *source, const cJSON *answer, layer_list *list) {
  const cJSON *pairs = cJSON_GetObjectItem(answer, "layers");
  const cJSON *branches = cJSON_GetObjectItem(answer, "branches");
  const cJSON *branch = branches ? branches->child : NULL;
  const size_t most = (size_t)cJSON_GetArraySize(pairs) + 1;
  tally *tallies = allocate(most, sizeof *tallies);
  bool added = true;
  for (const cJSON *pair = pairs ? pairs->child : NULL; added && pair; pair = pair->next) {
    tally *layers = &tallies[branch ? (size_t)branch->valueint % most : 0];
    layers->list = list;
    layer l = {.source = source, .line = NO_LINE};
    const char *name = end_of_name(text_at(pair, 0));
    added = (read_typed_conv(text_at(pair, 1), &l) && set_layer_name(&l, name) &&
             tally_add(layers, &l, CVK_FORWARD)) ||
            FAIL_AT("layer %s", name);
    branch = branch ? branch->next : NULL;
  }
  for (size_t i = 0; i < most; i++) tally_destroy(&tallies[i]);
  free(tallies);
  return added;
}

static bool take_answer(const char *source, const cJSON *answer, const source_request *request,
                        layer_list *list) {
  if (!add_layers(source, answer, list)) return false;
  const cJSON *item = NULL;
  cJSON_ArrayForEach(item, cJSON_GetObjectItem(answer, "skipped")) {
    skip_operation(list, source, text_at(item, 0), text_at(item, 1));
  }
  if (request->batch < 0 && cJSON_IsTrue(cJSON_GetObjectItem(answer, "assumes_batch")))
    notice("%s leaves its batch open, so 1 is taken; --batch N gives another", source);
  cJSON_ArrayForEach(item, cJSON_GetObjectItem(answer, "notes")) {
    notice("%s: %s", source, cJSON_GetStringValue(item));
  }
  return true;
}

bool read_onnx(const char *source, const source_request *request, layer_list *list) {
  cJSON *answer = run_importer(source, request);
  const bool read = answer && take_answer(source, answer, request, list);
  cJSON_Delete(answer);
  return read || FAIL_AT("%s", source);
}
