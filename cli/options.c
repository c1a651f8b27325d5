// The options of all subcommands, in one table: reading them, and the help that describes them.
#include <stdlib.h>
#include <string.h>

#include "bench/contestants/list.h"
#include "bench/readers/record.h"
#include "bench/readers/source.h"
#include "bench/support/memory.h"
#include "bench/support/text.h"
#include "bench/support/threads.h"
#include "cli/command.h"

enum { MOST_REPETITIONS = 10000, USUAL_LAYERS_SHOWN = 5 };

// Results are checked against the limit, and a looser one would let wrong ones pass.
static const double MOST_ERROR_LIMIT = 0.1;

typedef struct {
  option_id id;
  const char *name;
  const char *value;  // NULL for a switch
  const char *help;
} option;

static const option all_options[] = {
    {OPTION_PASS, "--pass", "NAME",
     "forward (the default), backward-data, backward-weights or train"},
    {OPTION_STRATEGY, "--strategy", "A,B", "only these contestants"},
    {OPTION_PLUGIN, "--plugin", "FILE",
     "enter your own kernel, from a shared library; may be repeated"},
    {OPTION_INPUT_SHAPE, "--input-shape", "SHAPE",
     "of an ONNX input: 1x3x224x224, or NAME=SHAPE for each of several"},
    {OPTION_INPUT, "--input", "FILE",
     "data for an ONNX model: .npy, .npz or .pb, or NAME=FILE for each of several"},
    {OPTION_LAYERS_ONLY, "--layers-only", NULL, "do not time an ONNX model as a whole"},
    {OPTION_DRIVER, "--driver", "NAME",
     "of benchdnn descriptors: conv, deconv, ip or matmul (default: inferred)"},
    {OPTION_BATCH, "--batch", "N", "give every layer this batch"},
    {OPTION_THREADS, "--threads", "N",
     "use N threads (default: $OMP_NUM_THREADS, or all we may use)"},
    {OPTION_ISA, "--isa", "NAME",
     "portable, avx2, avx512 or neon (default: $CONVKIT_ISA, or the best)"},
    {OPTION_ERROR_LIMIT, "--error-limit", "ERROR",
     "allow faster arithmetic within this relative error, such as 1e-3 (default: 1e-5, all fp32)"},
    {OPTION_CACHE, "--cache", "MODE", "network (the default for a network's layers), warm or cold"},
    {OPTION_SWEEP, "--sweep", "FIELD=VALUES",
     "repeat for each value: in=16..512, in,out=8..64:8, threads=1,2, isa=avx2,avx512"},
    {OPTION_SHARD, "--shard", "I/N", "only the I-th of N parts of the layers, counting from 1"},
    {OPTION_SHOW, "--show", "N|all",
     "print the N layers that matter most (default: 5), or every contestant on all of them"},
    {OPTION_JSON, "--json", "FILE",
     "save the results, in Google Benchmark's format; may be repeated"},
    {OPTION_CSV, "--csv", "FILE", "save a table with a row for each layer and contestant"},
    {OPTION_REPORT, "--report", "DIR", "save DIR/results.json, and draw DIR/index.html"},
    {OPTION_REPETITIONS, "--repetitions", "N",
     "time everyone N times (default: 12, or down to 6 on very large layers)"},
    {OPTION_MIN_TIME, "--min-time", "SECONDS",
     "the least that one repetition lasts (default: 0.01)"},
    {OPTION_COUNTERS, "--counters", NULL, "measure the cache traffic too, under likwid-perfctr"},
    {OPTION_REFRESH, "--refresh", NULL, "measure again, and replace the cached figures"},
    {OPTION_THRESHOLD, "--threshold", "PERCENT", "the least change that counts (default: 10)"},
    {OPTION_ABSOLUTE, "--absolute", NULL,
     "compare raw times, without taking out the machine's drift"},
    {OPTION_QUICK, "--quick", NULL,
     "tiny sizes, to see that everything runs; the times mean nothing"},
    {OPTION_MARKDOWN, "--markdown", NULL,
     "write DIR/README.md and a page for each lesson, not HTML"},
    {OPTION_KEEP, "--keep", "FILE", "put a copy of FILE in DIR, with the report; may be repeated"},
    {OPTION_PARTIAL, "--partial", NULL,
     "the FILEs are not the whole study, so leave a finished report as it is"},
    {OPTION_CHECK, "--check", "PASSES",
     "write nothing, but see whether DIR could take a report on these, such as forward,gemm"},
    {OPTION_OUTPUT, "-o", "DIR", "the folder to write to; also --output"},
};

static bool parse_pass(const char *value, bench_pass *pass) {
  for (*pass = PASS_FORWARD; *pass <= PASS_TRAIN; ++*pass)
    if (equal(value, pass_name(*pass))) return true;
  return FAIL("--pass (%.60s) must be forward, backward-data, backward-weights or train", value);
}

static bool parse_cache(const char *value, cache_mode *cache) {
  for (*cache = CACHE_WARM; *cache <= CACHE_COLD; ++*cache)
    if (equal(value, cache_mode_name(*cache))) return true;
  return FAIL("--cache (%.60s) must be network, warm or cold", value);
}

static bool parse_count(const char *name, const char *value, int most, int *count) {
  int64_t number = 0;
  if (!parse_integer(name, value, 1, &number)) return false;
  *count = (int)number;
  return number <= most || FAIL("%s (%s) can be at most %d here", name, value, most);
}

// A number from 0 to `most`, with or without its unit.
static bool parse_amount(const char *value, const char *unit, double most, double *amount) {
  char *end = NULL;
  *amount = strtod(value, &end);
  return end != value && (!*end || equal(end, unit)) && *amount >= 0 && *amount <= most;
}

static bool parse_error_limit(const char *value, double *limit) {
  if (!parse_amount(value, "", MOST_ERROR_LIMIT, limit) ||
      (*limit > 0 && *limit < CVK_PROMISED_ERROR))
    return FAIL("--error-limit (%.60s) must be a relative error from 1e-5 to 0.1, such as 1e-3",
                value);
  if (*limit == CVK_PROMISED_ERROR) *limit = 0;
  return true;
}

static bool parse_isa(const char *value, cvk_isa *isa) {
  return went_well(cvk_isa_select(value, isa));
}

bool add_value(const char *option_name, const char *value, value_list *list) {
  if (list->count == MOST_VALUES)
    return FAIL("%s can be given at most %d times", option_name, MOST_VALUES);
  list->values[list->count++] = value;
  return true;
}

static bool set_option(const option *which, const char *value, options *o) {
  switch (which->id) {
    case OPTION_PASS:
      return parse_pass(value, &o->pass);
    case OPTION_CACHE:
      return parse_cache(value, &o->cache);
    case OPTION_SWEEP:
      return parse_sweep(value, &o->sweep);
    case OPTION_SHARD:
      return parse_shard(value, &o->shard);
    case OPTION_BATCH:
      return parse_integer(which->name, value, 0, &o->batch);
    case OPTION_THREADS:
      return parse_count(which->name, value, most_threads(), &o->threads);
    case OPTION_REPETITIONS:
      return parse_count(which->name, value, MOST_REPETITIONS, &o->repetitions);
    case OPTION_MIN_TIME:
      return parse_amount(value, "s", 60, &o->min_time) ||
             FAIL("--min-time (%.60s) must be a number of seconds, from 0 to 60", value);
    case OPTION_ERROR_LIMIT:
      return parse_error_limit(value, &o->error_limit);
    case OPTION_THRESHOLD:
      return parse_amount(value, "%", 1000, &o->threshold) ||
             FAIL("--threshold (%.60s) must be a percentage, from 0 to 1000", value);
    case OPTION_INPUT_SHAPE:
      return add_value(which->name, value, &o->input_shapes);
    case OPTION_INPUT:
      return add_value(which->name, value, &o->inputs);
    case OPTION_SHOW:
      o->show = SHOW_ALL;
      return equal(value, "all") || parse_integer(which->name, value, 0, &o->show) ||
             FAIL("--show (%.60s) must be a number of layers, or all", value);
    case OPTION_PLUGIN:
      return add_value(which->name, value, &o->plugins);
    case OPTION_JSON:
      return add_value(which->name, value, &o->jsons);
    case OPTION_KEEP:
      return add_value(which->name, value, &o->kept);
    case OPTION_ISA:
      return parse_isa(value, &o->isa) || FAIL_AT("--isa");
    default:
      break;
  }
  if (which->id == OPTION_STRATEGY) o->strategies = value;
  if (which->id == OPTION_DRIVER) o->driver = value;
  if (which->id == OPTION_CSV) o->csv = value;
  if (which->id == OPTION_REPORT) o->report = value;
  if (which->id == OPTION_CHECK) o->check = value;
  if (which->id == OPTION_OUTPUT) o->output = value;
  return true;
}

static const option *find_option(const command *c, const char *word) {
  const label name = label_of("%.*s", (int)strcspn(word, "="), word);
  for (const option *which = all_options; which < all_options + COUNT_OF(all_options); which++) {
    const bool alias = which->id == OPTION_OUTPUT && equal(name.text, "--output");
    if (c->options & which->id && (alias || equal(name.text, which->name))) return which;
  }
  return NULL;
}

// Reads `--name`, `--name value` or `--name=value`, and leaves *word on the last word of it.
static bool read_option(const command *c, const char *const **word, options *o) {
  const option *which = find_option(c, **word);
  if (!which)
    return FAIL("%s has no option %.60s; see convkit %s --help", c->name, **word, c->name);
  const unsigned repeatable =
      OPTION_INPUT | OPTION_INPUT_SHAPE | OPTION_PLUGIN | OPTION_JSON | OPTION_KEEP;
  if (o->given & which->id & ~repeatable) return FAIL("%s is given twice", which->name);
  o->given |= which->id;
  const char *equals = strchr(**word, '=');
  if (!which->value)
    return equals ? FAIL("%s takes no value", which->name) : set_option(which, "", o);
  const char *value = equals ? equals + 1 : *++*word;
  if (!value || !*value || starts_with(value, "--"))
    return FAIL("%s needs a value: %s %s", which->name, which->name, which->value);
  return set_option(which, value, o);
}

// A sweep stands in for an option. One of a single value simply sets it.
static bool settle_sweep(options *o) {
  const sweep *s = &o->sweep;
  for (const option *which = all_options; which < all_options + COUNT_OF(all_options); which++)
    if (o->given & which->id & (CPU_OPTIONS | OPTION_BATCH) &&
        sweeps_field(s, which->name + strlen("--")))
      return FAIL("%s and --sweep %s set the same thing; keep one", which->name, s->field);
  if (!sweeps_the_cpu(s)) return true;
  for (const label *value = s->values; value < s->values + s->count; value++)
    if (equal(s->field, "isa") ? !parse_isa(value->text, &o->isa)
                               : !parse_count("threads", value->text, most_threads(), &o->threads))
      return FAIL_AT("--sweep");
  if (s->count == 1) return true;
  if (o->given & OPTION_COUNTERS)
    return FAIL("--counters cannot go with --sweep %s; run each value apart", s->field);
  for (size_t i = 0; i < o->operand_count; i++)
    if (equal(o->operands[i], "-"))
      return FAIL("--sweep %s reads the sources once for each value, so it needs a file, not -",
                  s->field);
  return true;
}

bool parse_options(const command *c, const char *const *arguments, options *o) {
  *o = (options){.arguments = arguments,
                 .cache = CACHE_NETWORK,
                 .batch = -1,
                 .threads = (int)cvk_default_threads(),
                 .min_time = 0.01,
                 .threshold = 10,
                 .show = c->options & OPTION_SHOW ? USUAL_LAYERS_SHOWN : SHOW_ALL};
  size_t words = 0;
  for (; arguments[words]; words++)
    o->help |= equal(arguments[words], "--help") || equal(arguments[words], "-h");
  o->operands = allocate(words, sizeof *o->operands);
  if (o->help) return true;

  bool only_operands = false;
  for (const char *const *word = arguments + 2; *word; word++) {
    if (only_operands || **word != '-' || equal(*word, "-"))
      o->operands[o->operand_count++] = *word;
    else if (equal(*word, "--"))
      only_operands = true;
    else if (!read_option(c, &word, o))
      return false;
  }
  if (c->options & OPTION_ISA && !(o->given & OPTION_ISA) && !parse_isa(NULL, &o->isa))
    return false;
  if (!settle_sweep(o)) return false;
  if (o->operand_count > 0 && !*c->operands)
    return FAIL("%s takes only options, not \"%.60s\"", c->name, o->operands[0]);
  return o->operand_count > 0 || !c->needs_operands ||
         FAIL("%s needs %s, as in: %s", c->name, c->operands, c->example);
}

contest_rules requested_rules(const options *o) {
  return (contest_rules){.pass = o->pass,
                         .threads = o->threads,
                         .isa = cvk_isa_label(o->isa),
                         .cache = o->cache,
                         .timed = true,
                         .repetitions = o->repetitions,
                         .repetition_seconds = o->min_time,
                         .error_limit = o->error_limit};
}

void note_idle_limit(const options *o) {
  if (!(o->given & OPTION_ERROR_LIMIT)) return;
  const arithmetic_set here = arithmetics_under(MOST_ERROR_LIMIT, o->isa);
  description cure = {""};
  for (cvk_arithmetic a = CVK_FP32 + 1; a < CVK_ARITHMETICS; a++) {
    if (!has_arithmetic(here, a)) continue;
    if (o->error_limit >= cvk_arithmetics[a].least_limit) return;
    append(cure.text, sizeof cure.text, "; %s needs %.0e", arithmetic_name(a),
           cvk_arithmetics[a].least_limit);
  }
  notice("--error-limit allows convkit no arithmetic but fp32 %s%s",
         *cure.text ? "at this value"
                    : description_of("with %s on this CPU", cvk_isa_label(o->isa)).text,
         cure.text);
}

source_request requested_sources(const options *o) {
  return (source_request){.kind = o->pass == PASS_GEMM ? GEMM_SOURCES : CONV_SOURCES,
                          .sources = o->operands,
                          .source_count = o->operand_count,
                          .input_shapes = o->input_shapes.values,
                          .input_shape_count = o->input_shapes.count,
                          .batch = o->batch,
                          .driver = o->driver,
                          .is_brief = o->show != SHOW_ALL};
}

static void print_sources(void) {
  puts("\nA SOURCE is one of:");
  print_wrapped(stdout, "  a network   ", workload_names(CONV_SOURCES).text);
  print_wrapped(stdout, "  a model     ", "an ONNX file");
  print_wrapped(stdout, "  oneDNN's    ",
                "a log from ONEDNN_VERBOSE=1, a benchdnn batch file, or mb1ic64ih56oc64kh3ph1");
  print_wrapped(stdout, "  a CSV file  ",
                "in the form that `convkit layers resnet18` prints; - is standard input");
  print_wrapped(stdout, "  one layer   ",
                "in=64,out=128,size=56,kernel=3,pad=same, and if needed stride, dilation, groups, "
                "batch, pad_before, pad_after, transposed, output_padding. Sizes may be 56x40, or "
                "16x56x56 in 3-D; length=16000 is 1-D.");
}

void print_help(const command *c) {
  printf("usage: convkit %s%s%s [options]\n\n", c->name, *c->operands ? " " : "", c->operands);
  print_wrapped(stdout, "", c->details);
  if (strstr(c->operands, "SOURCE")) print_sources();
  puts("\nOptions:");
  for (const option *which = all_options; which < all_options + COUNT_OF(all_options); which++) {
    if (!(c->options & which->id)) continue;
    static const option to_file = {OPTION_OUTPUT, "-o", "FILE", "the file to write; also --output"};
    const option *shown = which->id == OPTION_OUTPUT && c == &tune_command ? &to_file : which;
    const label usage = label_of("%s %s", shown->name, shown->value ? shown->value : "");
    print_wrapped(stdout, label_of("  %-22s", usage.text).text, shown->help);
    if (which->id != OPTION_STRATEGY) continue;
    const contestant_list all = built_in_contestants(c == &gemm_command ? PASS_GEMM : PASS_FORWARD);
    print_wrapped(stdout, "                        ", contestant_names(&all).text);
  }
  printf("  %-22s%s\n\nExample:\n  %s\n", "-h, --help", "show this", c->example);
}
