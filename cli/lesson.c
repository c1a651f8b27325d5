// Runs the lessons' experiments, and hands their findings to a Python package to write up.
#include "lessons/lesson.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bench/contestants/peers/peers.h"
#include "bench/machine/conditions.h"
#include "bench/support/files.h"
#include "bench/support/process.h"
#include "bench/support/python.h"
#include "cli/session.h"

static const python_part WRITER = {
    "convkit_lessons", "the lessons need", "matplotlib jinja2 markdown_it",
    "matplotlib jinja2 markdown-it-py", "python3-matplotlib python3-jinja2 python3-markdown-it"};

typedef struct {
  word_list writer;  // the start of its command line
  path_name folder;  // a temporary one, in which the findings gather
  word_list files;   // those to write up
} write_up;

static bool is_findings_file(const char *operand) {
  const char *dot = strrchr(operand, '.');
  return dot && strcasecmp(dot, ".json") == 0;
}

static bool is_wanted(const options *o, const char *name) {
  for (size_t i = 0; i < o->operand_count; i++)
    if (equal(o->operands[i], name) || equal(o->operands[i], "all")) return true;
  return false;
}

static bool is_known(const char *operand) {
  description names = {"all"};
  bool known = equal(operand, "all");
  for (size_t i = 0; i < lesson_count; i++) {
    known |= equal(operand, all_lessons[i].name);
    append(names.text, sizeof names.text, ", %s", all_lessons[i].name);
  }
  return known || FAIL("there is no lesson \"%.60s\"; choose from %s", operand, names.text);
}

static bool check_request(const options *o) {
  if (o->given & OPTION_MARKDOWN && !o->output)
    return FAIL("--markdown needs a folder to write to: -o DIR");
  for (size_t i = 0; i < o->operand_count; i++) {
    if (is_findings_file(o->operands[i]) != is_findings_file(o->operands[0]))
      return FAIL("give either lessons to run or their saved .json files, not both");
    if (!is_findings_file(o->operands[i]) && !is_known(o->operands[i])) return false;
  }
  return !is_findings_file(o->operands[0]) || !(o->given & (CPU_OPTIONS | OPTION_QUICK)) ||
         FAIL("saved findings are not measured again, so --threads, --isa and --quick do nothing");
}

static bool save_lesson(const listed_lesson *which, const study *s, lab *l, write_up *w) {
  const path_name path = path_of("%s/%s.json", w->folder.text, which->name);
  const double start = seconds_now();
  cJSON *findings = run_lesson(which, s, l);
  const bool saved = findings && write_json(path.text, findings);
  cJSON_Delete(findings);
  clear_progress();
  if (saved) {
    fprintf(stderr, "%s: %.0f s\n", l->title.text, seconds_now() - start);
    add_word(&w->files, "%s", path.text);
  }
  return saved;
}

static int run_experiments(const options *o, write_up *w) {
  study s = {.arguments = o->arguments,
             .rules = {.threads = o->threads, .isa = cvk_isa_label(o->isa)}};
  const setting place = {"", allowed_cpus(), o->threads};
  set_up_peers(o->isa, o->threads, NULL);
  warn_of_conditions(&place);
  if (!get_ceilings(o->isa, o->threads, false, &s.ceilings)) return failure_status();

  size_t wanted = 0;
  for (size_t i = 0; i < lesson_count; i++) wanted += is_wanted(o, all_lessons[i].name);
  lab l = {o->threads, o->isa, .quick = o->given & OPTION_QUICK, .ceilings = &s.ceilings};
  for (const listed_lesson *which = all_lessons; which < all_lessons + lesson_count; which++) {
    if (!is_wanted(o, which->name)) continue;
    l.title = label_of("[%zu/%zu] %s", w->files.count + 1, wanted, which->name);
    if (!l.quick) update_peak(&s.ceilings);
    if (save_lesson(which, &s, &l, w)) continue;
    if (interruption()) notice("interrupted, with %zu of %zu lessons done", w->files.count, wanted);
    return failure_status();
  }
  return l.wrong > 0 ? EXIT_WRONG : EXIT_OK;
}

// `mode` is one of the writer's options, or NULL. Returns an exit status.
static int run_writer(const options *o, const write_up *w, const char *mode,
                      const word_list *files) {
  word_list line = {0};
  for (size_t i = 0; i < w->writer.count; i++) add_word(&line, "%s", w->writer.words[i]);
  if (o->output) add_word(&line, "--output=%s", o->output);
  if (o->given & OPTION_MARKDOWN) add_word(&line, "--markdown");
  if (mode) add_word(&line, "%s", mode);
  add_word(&line, "--");
  for (size_t i = 0; i < files->count; i++) add_word(&line, "%s", files->words[i]);
  const int status = run_program((const char *const *)line.words, NULL, 0);
  word_list_destroy(&line);
  if (status == EXIT_OK || status > EXIT_SIGNAL) return status;
  set_failure("the lessons were not written up");
  return EXIT_BAD_INPUT;
}

static int check_folder(const options *o, const write_up *w) {
  word_list names = {0};
  for (size_t i = 0; i < lesson_count; i++)
    if (is_wanted(o, all_lessons[i].name)) add_word(&names, "%s.json", all_lessons[i].name);
  const int status = run_writer(o, w, "--check", &names);
  word_list_destroy(&names);
  return status;
}

// Lessons that were finished before a failure or an interruption are still written up.
static int teach(const options *o, write_up *w) {
  const int checked = o->output ? check_folder(o, w) : EXIT_OK;
  if (checked != EXIT_OK) return checked;
  const int status = run_experiments(o, w);
  const char *mode = status > EXIT_WRONG || interruption() ? "--keep-partial" : "--keep";
  const int written = w->files.count > 0 ? run_writer(o, w, mode, &w->files) : EXIT_OK;
  if (o->output && written != EXIT_OK)
    fprintf(stderr, "convkit: the findings are saved in %s\n", w->folder.text);
  else
    for (size_t i = 0; i < w->files.count; i++) unlink(w->files.words[i]);
  return status == EXIT_OK ? written : status;
}

static int run(const options *o) {
  if (!check_request(o)) return EXIT_BAD_INPUT;
  const bool measures = !is_findings_file(o->operands[0]);
  if (measures) take_the_cpu(o);
  write_up w = {0};
  for (size_t i = 0; !measures && i < o->operand_count; i++)
    add_word(&w.files, "%s", o->operands[i]);
  int status = EXIT_BAD_INPUT;
  if (start_python_command(&w.writer, &WRITER) && make_temporary_folder(&w.folder)) {
    const path_name quotes = path_of("%s/quotes.json", w.folder.text);
    add_word(&w.writer, "--quotes=%s", quotes.text);
    if (write_file(quotes.text, source_quotes))
      status = measures ? teach(o, &w) : run_writer(o, &w, NULL, &w.files);
    unlink(quotes.text);
    rmdir(w.folder.text);  // unless findings were left in it
  }
  word_list_destroy(&w.files);
  word_list_destroy(&w.writer);
  return status;
}

const command lesson_command = {
    .name = "lesson",
    .operands = "NAME...",
    .summary = "learn why fast convolution is fast, from experiments on this CPU",
    .details =
        "Runs each lesson's experiment, and prints what it found. With -o it also writes "
        "DIR/index.html, an illustrated course whose every figure comes from this run, and saves "
        "the findings as DIR/NAME.json. Such files may be given in place of names, to write them "
        "up again. A NAME is gemm, conv, roofline, microkernel, fusion, winograd, precision, "
        "layout, threads, backward, autograd, tiling, loading, or all, which takes a few minutes.",
    .example = "convkit lesson all -o course",
    .needs_operands = true,
    .options = CPU_OPTIONS | OPTION_OUTPUT | OPTION_QUICK | OPTION_MARKDOWN,
    .run = run,
};
