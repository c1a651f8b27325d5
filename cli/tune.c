// convkit tune: saves each layer's winner in a tuning file, or adds to one.
#include <stdlib.h>
#include <string.h>

#include "bench/support/files.h"
#include "bench/support/ownership.h"
#include "bench/support/text.h"
#include "bench/support/text_file.h"
#include "cli/tuning.h"

// What the file holds already, if anything.
typedef struct {
  char *earlier_text;  // or NULL
  cvk_tuning *tuning;
} tuning_file;

// A tuning's own checksum serves as its seal. Close the file even if this fails.
static bool open_tuning(const char *path, tuning_file *file) {
  if (is_vacant(path)) return went_well(cvk_tuning_create(NULL, &file->tuning));
  file->earlier_text = read_text_file(path);
  return (file->earlier_text && went_well(cvk_tuning_load(path, NULL, &file->tuning))) ||
         FAIL_AT("cannot add to %s, so move it away or name another file", path);
}

static void close_tuning(tuning_file *file) {
  free(file->earlier_text);
  cvk_tuning_destroy(file->tuning);
}

static bool can_save(const options *o, void *state) {
  (void)state;
  if (!o->output) return FAIL("tune needs -o FILE, as in: %s", tune_command.example);
  for (size_t i = 0; i < o->operand_count; i++)
    if (is_same_file(o->operands[i], o->output))
      return FAIL("-o %s would replace a source of layers; name another file", o->output);
  tuning_file earlier = {0};
  const bool can = can_write_file(o->output) && open_tuning(o->output, &earlier);
  close_tuning(&earlier);
  return can;
}

// The library passes over the comments that a user has added, so we carry them to the top.
static bool print_file(FILE *stream, const void *state) {
  const tuning_file *file = state;
  for (char *rest = file->earlier_text; rest;) {
    const char *line = trim(strsep(&rest, "\n"));
    if (*line == '#') fprintf(stream, "%s\n", line);
  }
  char *text = text_of_tuning(file->tuning);
  fputs(text, stream);
  free(text);
  return !ferror(stream);
}

// The file is read anew, and under a lock, since another tune may be adding to it too.
static bool save(const options *o, const tuned_network *n, void *state) {
  (void)state;
  const int lock = lock_folder_of(o->output);
  const bool adds = !is_vacant(o->output);
  tuning_file file = {0};
  bool saved = open_tuning(o->output, &file);
  saved = saved && add_winners(o, n, file.tuning) && write_file_with(o->output, print_file, &file);
  unlock_folder(lock);
  close_tuning(&file);
  if (saved)
    printf("%s %s; a program reads it with cvk_tuning_load.\n", adds ? "Added to" : "Wrote",
           o->output);
  return saved;
}

static int run(const options *o) { return run_tuning(o, (tuning_output){can_save, save, NULL}); }

const command tune_command = {
    .name = "tune",
    .operands = "SOURCE...",
    .summary = "find each layer's fastest strategy, and save the choices for a program",
    .details =
        "Checks and times the promising strategies on each layer, in network order, and writes the "
        "winners to a file for cvk_tuning_load, or adds them to one that it wrote on this CPU. A "
        "choice holds for this CPU, and for the batch, threads, instruction set and limit on error "
        "that it was timed with. --pass train tunes all three passes, for plans that set "
        "`training`.",
    .example = "convkit tune model.onnx -o model.tuning",
    .needs_operands = true,
    .options = TUNING_OPTIONS,
    .run = run,
};
