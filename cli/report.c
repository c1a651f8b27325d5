// The plots are a Python package. This finds it and an interpreter for it, and runs it.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "bench/support/text.h"
#include "cli/command.h"

// Relative to this program's folder: installed, and in a build folder, which links to the checkout.
static const char *const PLOTS_PLACES[] = {"../" DATA_DIR "/convkit/convkit_plots",
                                           "convkit_plots"};

static char *find_plots(void) {
  const char *program = own_path(), *slash = strrchr(program, '/');
  for (size_t i = 0; slash && i < COUNT_OF(PLOTS_PLACES); i++) {
    char *plots = format_new("%.*s/%s", (int)(slash - program), program, PLOTS_PLACES[i]);
    if (access(plots, R_OK) == 0) return plots;
    free(plots);
  }
  set_failure("the plots are not installed: %s is missing beside %s", PLOTS_PLACES[0], program);
  return NULL;
}

static bool has_matplotlib(const char *python) {
  const char *test =
      "import importlib.util, sys\n"
      "sys.exit(sys.version_info < (3, 10) or not importlib.util.find_spec('matplotlib'))";
  char output[16];
  return run_program((const char *[]){python, "-c", test, NULL}, output, sizeof output) == 0;
}

// A system's matplotlib serves the system's Python, which need not be the first on the PATH.
static char *find_python(void) {
  const char *chosen = getenv("CONVKIT_PYTHON"), *path = getenv("PATH");
  if (chosen && *chosen) {
    if (has_matplotlib(chosen)) return format_new("%s", chosen);
    set_failure("CONVKIT_PYTHON (%s) is not a Python 3.10 or later with matplotlib", chosen);
    return NULL;
  }
  char *folders = format_new("%s", path ? path : "/usr/bin"), *found = NULL;
  for (char *rest = folders; rest && !found;) {
    const char *folder = strsep(&rest, ":");
    char *python = format_new("%s/python3", *folder ? folder : ".");
    if (access(python, X_OK) == 0 && has_matplotlib(python))
      found = python;
    else
      free(python);
  }
  free(folders);
  if (!found)
    set_failure(
        "the plots need Python 3.10 or later with matplotlib; install python3-matplotlib, or name "
        "an interpreter in CONVKIT_PYTHON");
  return found;
}

static int run_plots(const char *python, const char *plots, const char *const *files, size_t count,
                     const char *folder) {
  char *output = format_new("--output=%s", folder);
  const char *const prefix[] = {python, plots, output, "--"};
  const char **line = allocate(COUNT_OF(prefix) + count + 1, sizeof *line);
  memcpy(line, prefix, sizeof prefix);
  memcpy(line + COUNT_OF(prefix), files, count * sizeof *line);
  const int status = run_program(line, NULL, 0);
  free(line);
  free(output);
  if (status == EXIT_OK || status > EXIT_SIGNAL) return status;
  set_failure("no report was written to %s", folder);
  return EXIT_BAD_INPUT;
}

int draw_report(const char *const *files, size_t count, const char *folder) {
  char *plots = find_plots(), *python = plots ? find_python() : NULL;
  const int status = python ? run_plots(python, plots, files, count, folder) : EXIT_BAD_INPUT;
  free(plots);
  free(python);
  return status;
}

static int run(const options *o) {
  if (o->output) return draw_report(o->operands, o->operand_count, o->output);
  set_failure("report needs a folder to write to: -o DIR");
  return EXIT_BAD_INPUT;
}

const command report_command = {
    .name = "report",
    .operands = "FILE... -o DIR",
    .summary = "draw the figures and an HTML page from saved results",
    .details =
        "Reads files that `bench --json` or `gemm --json` saved, on any machine, and writes "
        "DIR/index.html, with every figure beside it as SVG and PNG. It needs Python with "
        "matplotlib: $CONVKIT_PYTHON, or else the first python3 on the PATH that has it.",
    .example = "convkit report resnet18.json gemm.json -o results",
    .needs_operands = true,
    .options = OPTION_OUTPUT,
    .run = run,
};
