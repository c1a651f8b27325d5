// convkit export: tunes some layers, and writes the library and their winners as C files. Of
// a model it also writes the steps and the weights.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/support/files.h"
#include "bench/support/ownership.h"
#include "bench/support/process.h"
#include "bench/support/seal.h"
#include "bench/support/text.h"
#include "bench/support/text_file.h"
#include "cli/export_model.h"
#include "cli/shipped.h"
#include "cli/tuning.h"
#include "core/identity.h"

// Every file but the licence starts so.
static const char FIRST_LINE[] = "// Written by `convkit export`. " BLANK_SEAL("export") "\n";

typedef struct {
  const options *o;
  const tuned_network *network;
  const exported_model *model;
  const char *text;  // that the file is made from
} findings;

// The executor has layers of its own, such as those into which it has folded some padding.
static bool is_needed(const findings *f, const cvk_strategy *strategy) {
  for (size_t i = 0; i < f->network->count; i++)
    if (cvk_find_choice(f->network->winners[i].choice.text).strategy == strategy) return true;
  const cJSON *choice = NULL;
  cJSON_ArrayForEach(choice, cJSON_GetObjectItem(f->model->parts, "strategies")) {
    if (cvk_find_choice(choice->valuestring).strategy == strategy) return true;
  }
  return equal(strategy->name, "blocked");
}

// The compiler drops whatever no listed strategy refers to. A record is named after its strategy.
static bool print_library(FILE *file, const void *state) {
  const findings *f = state;
  fputs(FIRST_LINE, file);
  fputs(
      "// Only the winners are compiled, and blocked, which serves any other layer.\n"
      "#define CVK_STRATEGIES(each)",
      file);
  for (size_t i = 0; cvk_strategy_at(i); i++) {
    const cvk_strategy *strategy = cvk_strategy_at(i);
    if (!is_needed(f, strategy)) continue;
    fputs(" each(cvk_", file);
    for (const char *c = strategy->name; *c; c++) fputc(*c == '-' ? '_' : *c, file);
    fputc(')', file);
  }
  fprintf(file, "\n\n%s", shipped_source);
  return !ferror(file);
}

// Octal escapes have a fixed length, and two question marks could start a trigraph.
static void print_literal(FILE *file, const char *text) {
  fputc('"', file);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++)
    if (*c == '\n')
      fputs(c[1] ? "\\n\"\n    \"" : "\\n", file);
    else if (*c < ' ' || *c > '~' || strchr("\"\\?", *c))
      fprintf(file, "\\%03o", *c);
    else
      fputc(*c, file);
  fputc('"', file);
}

static void print_axes(FILE *file, const char *field, const int64_t values[3], int64_t rank) {
  fprintf(file, " .%s = {", field);
  for (int64_t a = 0; a < rank; a++) fprintf(file, "%s%" PRId64, a ? ", " : "", values[a]);
  fputs("},", file);
}

static void print_layer(FILE *file, const tuned_layer *t, double error_limit) {
  static const char *const passes[] = {"CVK_FORWARD", "CVK_BACKWARD_DATA", "CVK_BACKWARD_WEIGHTS"};
  const cvk_conv_desc *d = &t->layer->conv;
  fputs("    {", file);
  print_literal(file, t->layer->name);
  fprintf(file,
          ", %" PRId64 ", %s, \"%s\",\n     {DEFAULTS, .rank = %" PRId64 ", .batch = %" PRId64
          ", .in_channels = %" PRId64 ", .out_channels = %" PRId64 ", .groups = %" PRId64
          ",\n     ",
          t->layer->count, passes[t->pass], t->choice.text, d->rank, d->batch, d->in_channels,
          d->out_channels, d->groups);
  print_axes(file, "input", d->input, d->rank);
  print_axes(file, "kernel", d->kernel, d->rank);
  print_axes(file, "stride", d->stride, d->rank);
  print_axes(file, "dilation", d->dilation, d->rank);
  fputs("\n     ", file);
  print_axes(file, "pad_before", d->pad_before, d->rank);
  print_axes(file, "pad_after", d->pad_after, d->rank);
  if (d->transposed) {
    fputs(" .transposed = 1,", file);
    print_axes(file, "output_padding", d->output_padding, d->rank);
  }
  const bool needs_limit = cvk_find_choice(t->choice.text).arithmetic != CVK_FP32;
  fprintf(file, "}, %.15g},\n", needs_limit ? error_limit : 0);
}

static bool print_table(FILE *file, const void *state) {
  const findings *f = state;
  fprintf(file, "%s#include \"layers.h\"\n\nconst exported_setting exported_for = {", FIRST_LINE);
  print_literal(file, cvk_identify_cpu().text);
  fprintf(file, ", \"%s\", %d, %d};\n\n", cvk_isa_label(f->o->isa), f->o->threads,
          f->o->pass == PASS_TRAIN);
  fputs(
      "#define DEFAULTS .struct_size = sizeof(cvk_conv_desc), .clamp_min = -HUGE_VAL, "
      ".clamp_max = HUGE_VAL\n\n"
      "const exported_layer exported_layers[] = {\n",
      file);
  for (size_t i = 0; i < f->network->count; i++)
    print_layer(file, &f->network->winners[i], f->o->error_limit);
  fprintf(file, "};\n\nconst size_t exported_layer_count = %zu;\n", f->network->count);
  return !ferror(file);
}

static bool print_source(FILE *file, const void *state) {
  const findings *f = state;
  return print_text(file, FIRST_LINE) && print_with_parts(file, f->text, f->model);
}

static bool print_licence(FILE *file, const void *state) {
  (void)state;
  return print_text(file, shipped_licence);
}

static bool print_copy(FILE *file, const void *state) {
  const findings *f = state;
  return print_floats(file, f->text, f->model);
}

typedef enum { ALWAYS, WITH_MODEL, WITHOUT_MODEL } occasion;

typedef struct {
  const char *name;
  occasion when;
  bool (*print)(FILE *, const void *findings);
  const char *text;
} exported_file;

static const exported_file files[] = {
    {"convkit.c", ALWAYS, print_library, NULL},
    {"convkit.h", ALWAYS, print_source, shipped_header},
    {"layers.c", ALWAYS, print_table, NULL},
    {"layers.h", ALWAYS, print_source, shipped_layers_header},
    {"LICENSE", ALWAYS, print_licence, NULL},
    {"example.c", WITHOUT_MODEL, print_source, shipped_example},
    {"example.c", WITH_MODEL, print_source, shipped_model_example},
    {"example.floats", WITH_MODEL, print_copy, "example.floats"},
    {"model.c", WITH_MODEL, print_source, shipped_model_source},
    {"model.h", WITH_MODEL, print_source, shipped_model_header},
    {"model.weights", WITH_MODEL, print_copy, "model.weights"},
};

static path_name path_to(const options *o, const exported_file *file) {
  return path_of("%s/%s", o->output, file->name);
}

static bool is_written(const exported_file *file, const exported_model *m) {
  return file->when != (m->parts ? WITHOUT_MODEL : WITH_MODEL);
}

// A part of a model that was exported earlier, and that this export has no successor for.
static bool is_stale(const options *o, const exported_file *file, const exported_model *m) {
  const path_name path = path_to(o, file);
  if (m->parts || is_written(file, m) || equal(file->name, "example.c") || is_vacant(path.text))
    return false;
  FILE *stream = fopen(path.text, "rb");
  if (!stream) return false;
  const bool is_exported = equal(read_seal(stream).kind, "export");
  fclose(stream);
  return is_exported;
}

// The licence has no seal, but replacing it by the same text loses nothing.
static bool is_same_licence(const char *path, const exported_file *file) {
  char *old = file->print != print_licence || is_vacant(path) ? NULL : read_text_file(path);
  const bool same = old && equal(old, shipped_licence) && can_write_file(path);
  free(old);
  return same;
}

static bool may_replace_all(const options *o, const exported_model *m) {
  for (const exported_file *file = files; file < files + COUNT_OF(files); file++) {
    const path_name path = path_to(o, file);
    if (!is_written(file, m) && !is_stale(o, file, m)) continue;
    if (!is_same_licence(path.text, file) && !may_write(path.text, "export")) return false;
  }
  return true;
}

// Which files there are to write depends on whether the model can be translated.
static bool can_save(const options *o, void *model) {
  if (!o->output) return FAIL("export needs -o DIR, as in: %s", export_command.example);
  if (!make_folder(o->output)) return false;
  translate_model(o, model);
  return !interruption() ? may_replace_all(o, model) : FAIL("interrupted");
}

static bool add_winners_part(const options *o, const tuned_network *n, exported_model *m) {
  cvk_tuning *tuning = NULL;
  char *part = NULL;
  size_t size = 0;
  bool added = went_well(cvk_tuning_create(NULL, &tuning)) && add_winners(o, n, tuning);
  FILE *stream = added ? open_memstream(&part, &size) : NULL;
  if (stream) {
    char *text = text_of_tuning(tuning);
    fputs("static const char winners[] =\n    ", stream);
    print_literal(stream, text);
    fputs(";\n", stream);
    free(text);
  }
  added = added && ((stream && fclose(stream) == 0) || FAIL("no memory for the winners"));
  if (added) cJSON_AddStringToObject(m->parts, "winners", part);
  free(part);
  cvk_tuning_destroy(tuning);
  return added;
}

static bool write_all(const options *o, const tuned_network *n, const exported_model *m) {
  findings found[COUNT_OF(files)];
  path_name paths[COUNT_OF(files)];
  file_to_write all[COUNT_OF(files)];
  size_t count = 0;
  for (size_t i = 0; i < COUNT_OF(files); i++) {
    found[i] = (findings){o, n, m, files[i].text};
    paths[i] = path_to(o, &files[i]);
    if (is_written(&files[i], m))
      all[count++] = (file_to_write){paths[i].text, files[i].print, &found[i]};
  }
  if (!write_files(all, count)) return false;
  for (size_t i = 0; i < COUNT_OF(files); i++)
    if (is_stale(o, &files[i], m) && unlink(paths[i].text) != 0)
      return FAIL("cannot remove %s, of an earlier export: %s", paths[i].text, strerror(errno));
  return true;
}

static bool save(const options *o, const tuned_network *n, void *model) {
  exported_model *m = model;
  if (m->parts && !add_winners_part(o, n, m)) return false;
  const int lock = lock_folder(o->output);
  const bool saved = may_replace_all(o, m) && write_all(o, n, m);  // tuning takes a while
  unlock_folder(lock);
  if (!saved) return false;
  if (m->source && !m->parts)
    notice("%s: only its layers are exported, and no model.c: %s", m->source, m->obstacle);
  if (*get_string(m->parts, "note")) notice("%s: %s", m->source, get_string(m->parts, "note"));
  printf("Wrote %s%s. To try it, in that folder:\n  cc -O2 -fopenmp *.c -lm && ./a.out\n",
         o->output, m->parts ? ", with the whole model" : "");
  return true;
}

static int run(const options *o) {
  exported_model model = {0};
  const int status = run_tuning(o, (tuning_output){can_save, save, &model});
  close_model(&model);
  return status;
}

const command export_command = {
    .name = "export",
    .operands = "SOURCE...",
    .summary = "write a model as C files, with the library cut down to its winners",
    .details =
        "Tunes the layers as `convkit tune` does, and writes a folder for your own project: "
        "convkit.c and convkit.h, with the strategies that won nothing compiled out; layers.c and "
        "layers.h, a table of the layers and their winners; and the licence. Of an ONNX model it "
        "also writes model.c, model.h and model.weights, which run the whole model, or says what "
        "prevents that. example.c checks and times the model, or else the layers.",
    .example = "convkit export model.onnx -o my_conv",
    .needs_operands = true,
    .options = TUNING_OPTIONS,
    .run = run,
};
