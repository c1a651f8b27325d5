#include "lessons/experiments/port_model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/support/files.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"

enum { MOST_REPORT_BYTES = 1 << 20 };

// Cores that every version of LLVM since 11 knows.
static const char *stand_in(cvk_isa isa) {
#ifdef __x86_64__
  return isa == CVK_AVX512 ? "skylake-avx512" : "skylake";
#else
  (void)isa;
  return "cortex-a72";
#endif
}

static label word_after(const char *text, const char *key) {
  const char *found = strstr(text, key), *word = found ? found + strlen(key) : "";
  word += strspn(word, " ");
  return label_of("%.*s", (int)strcspn(word, " (\n"), word);  // "(unknown)" gives nothing
}

// Debian names each version's program for its number.
static bool find_program(port_model *m) {
  enum { NEWEST = 30, OLDEST = 11 };
  for (int version = NEWEST + 1; version >= OLDEST; version--) {
    char said[1024];
    m->program = version > NEWEST ? label_of("llvm-mca") : label_of("llvm-mca-%d", version);
    if (run_program((const char *[]){m->program.text, "--version", NULL}, said, sizeof said) != 0)
      continue;
    m->version = word_after(said, "LLVM version "), m->host = word_after(said, "Host CPU: ");
    return true;
  }
  return FAIL("it is not installed; Debian has it in the package llvm");
}

static bool print_loop(FILE *stream, const void *instructions) {
  const word_list *list = instructions;
  fputs("loop:\n", stream);
  for (size_t i = 0; i < list->count; i++) fprintf(stream, "%s\n", list->words[i]);
  return fputs("elsewhere:\n", stream) >= 0;
}

// Returns its report, which the caller frees; or NULL.
static char *simulate(const port_model *m, const word_list *instructions) {
  path_name folder;
  if (!make_temporary_folder(&folder)) return NULL;
  const path_name file = path_of("%s/loop.s", folder.text);
  const description cpu = description_of("-mcpu=%s", m->model.text);
  const char *const line[] = {m->program.text, cpu.text, "-instruction-info=0", file.text, NULL};
  char *said = allocate(MOST_REPORT_BYTES, 1);
  // After an instruction that it cannot read, it reports an error, and goes on with the others.
  const bool ran = write_file_with(file.text, print_loop, instructions) &&
                   ((run_program(line, said, MOST_REPORT_BYTES) == 0 && !strstr(said, "error:") &&
                     strstr(said, "Resource pressure by instruction")) ||
                    FAIL("its model %s cannot run the loop", m->model.text));
  unlink(file.text);
  rmdir(folder.text);
  if (ran) return said;
  free(said);
  return NULL;
}

double predict_cycles(const port_model *m, const word_list *instructions) {
  char *said = simulate(m, instructions);
  if (!said) return NAN;
  const double cycles = strtod(word_after(said, "Total Cycles:").text, NULL) /
                        strtod(word_after(said, "Iterations:").text, NULL);
  free(said);
  return cycles;
}

bool open_port_model(port_model *m, cvk_isa isa, const word_list *instructions, word_list *report) {
  if (!find_program(m)) return false;
  m->model = m->host;
  char *said = *m->host.text ? simulate(m, instructions) : NULL;
  if (!said) {
    m->model = label_of("%s", stand_in(isa));
    said = simulate(m, instructions);
  }
  for (char *rest = said; rest;) {
    const char *text = trim(make_printable(strsep(&rest, "\n")));
    if (*text) add_word(report, "%s", text);
  }
  free(said);
  return report->count > 0;
}
