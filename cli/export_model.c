#include "cli/export_model.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "bench/readers/formats.h"
#include "bench/support/files.h"

// The names in model.h are fixed, so a folder has room for one model.
static bool find_model(const options *o, exported_model *m) {
  for (size_t i = 0; i < o->operand_count; i++) {
    if (!is_onnx_file(o->operands[i])) continue;
    if (m->source) return FAIL("a folder holds one model; export each to a folder of its own");
    m->source = o->operands[i];
  }
  return m->source != NULL;
}

static cJSON *run_exporter(const options *o, const exported_model *m) {
  word_list words = {0};
  add_word(&words, "%s", m->source);
  add_word(&words, "%s", m->folder.text);
  add_word(&words, "%" PRId64, o->batch);
  add_word(&words, "%d", o->threads);
  add_word(&words, "%s", cvk_isa_label(o->isa));
  add_word(&words, "%.17g", o->error_limit);
  for (size_t i = 0; i < o->input_shapes.count; i++)
    add_word(&words, "%s", o->input_shapes.values[i]);
  cJSON *answer = ask_onnx_package("convkit_export", "the exporter", &words);
  word_list_destroy(&words);
  return answer;
}

void translate_model(const options *o, exported_model *m) {
  if (find_model(o, m) && make_temporary_folder(&m->folder)) m->parts = run_exporter(o, m);
  if (!m->parts) snprintf(m->obstacle, sizeof m->obstacle, "%s", last_failure());
}

void close_model(exported_model *m) {
  cJSON_Delete(m->parts);
  if (!*m->folder.text) return;
  unlink(path_of("%s/model.weights", m->folder.text).text);
  unlink(path_of("%s/example.floats", m->folder.text).text);
  rmdir(m->folder.text);
}

bool print_with_parts(FILE *file, const char *text, const exported_model *m) {
  static const char BEGIN[] = "\n// BEGIN ", END[] = "\n// END\n";
  for (const char *begin = NULL; (begin = strstr(text, BEGIN));) {
    const char *name = begin + strlen(BEGIN);
    const label key = label_of("%.*s", (int)strcspn(name, "\n"), name);
    fprintf(file, "%.*s\n%s", (int)(begin - text), text, get_string(m->parts, key.text));
    text = strstr(name, END) + strlen(END);
  }
  return print_text(file, text) && !ferror(file);
}

bool print_floats(FILE *file, const char *name, const exported_model *m) {
  FILE *floats = fopen(path_of("%s/%s", m->folder.text, name).text, "rb");
  if (!floats) return false;
  char block[1 << 16];
  while (!feof(floats) && !ferror(floats) && !ferror(file))
    fwrite(block, 1, fread(block, 1, sizeof block, floats), file);
  const bool copied = !ferror(floats) && !ferror(file);
  fclose(floats);
  return copied;
}
