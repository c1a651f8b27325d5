// The subcommands, a file each, and the options that they share.
#pragma once

#include "bench/problems/shard.h"
#include "bench/problems/sweep.h"
#include "core/cpu.h"

enum { EXIT_OK = 0, EXIT_WRONG = 1, EXIT_BAD_INPUT = 2, EXIT_SIGNAL = 128 };

typedef enum {
  OPTION_PASS = 1 << 0,
  OPTION_STRATEGY = 1 << 1,
  OPTION_BATCH = 1 << 2,
  OPTION_THREADS = 1 << 3,
  OPTION_ISA = 1 << 4,
  OPTION_JSON = 1 << 5,
  OPTION_REPORT = 1 << 6,
  OPTION_REPETITIONS = 1 << 7,
  OPTION_MIN_TIME = 1 << 8,
  OPTION_COUNTERS = 1 << 9,
  OPTION_REFRESH = 1 << 10,
  OPTION_OUTPUT = 1 << 11,
  OPTION_CSV = 1 << 12,
  OPTION_THRESHOLD = 1 << 13,
  OPTION_ABSOLUTE = 1 << 14,
  OPTION_INPUT_SHAPE = 1 << 15,
  OPTION_PLUGIN = 1 << 16,
  OPTION_CACHE = 1 << 17,
  OPTION_SWEEP = 1 << 18,
  OPTION_SHARD = 1 << 19,
  OPTION_QUICK = 1 << 20,
  OPTION_MARKDOWN = 1 << 21,
  OPTION_DRIVER = 1 << 22,
  OPTION_KEEP = 1 << 23,
  OPTION_CHECK = 1 << 24,
  OPTION_PARTIAL = 1 << 25,
  OPTION_ERROR_LIMIT = 1 << 26,
  OPTION_INPUT = 1 << 27,
  OPTION_LAYERS_ONLY = 1 << 28,
  OPTION_SHOW = 1 << 29,

  CPU_OPTIONS = OPTION_THREADS | OPTION_ISA,
  SOURCE_OPTIONS = OPTION_INPUT_SHAPE | OPTION_DRIVER | OPTION_BATCH,
  LAYER_OPTIONS = SOURCE_OPTIONS | OPTION_PASS | OPTION_STRATEGY | OPTION_PLUGIN | OPTION_SHARD |
                  OPTION_ERROR_LIMIT,
  TIMING_OPTIONS = OPTION_JSON | OPTION_CSV | OPTION_REPORT | OPTION_REPETITIONS | OPTION_MIN_TIME |
                   OPTION_COUNTERS | OPTION_CACHE | OPTION_SWEEP | OPTION_SHOW,
} option_id;

// The values of an option that may be given more than once.
enum { MOST_VALUES = 16 };
typedef struct {
  const char *values[MOST_VALUES];
  size_t count;
} value_list;

bool add_value(const char *option_name, const char *value, value_list *list);

enum { SHOW_ALL = -1 };

typedef struct {
  const char *const *arguments;  // the whole command line, ending in NULL
  const char **operands;
  size_t operand_count;
  unsigned given;  // the option_ids on the command line
  bool help;
  bench_pass pass;
  cache_mode cache;
  sweep sweep;
  shard shard;
  const char *strategies, *driver, *csv, *report, *output, *check;  // NULL if not given
  int64_t batch;                                                    // -1 keeps each layer's own
  int threads;
  cvk_isa isa;
  int repetitions;
  double min_time;
  double error_limit;  // 0 unless it is above the default
  double threshold;    // in per cent
  int64_t show;        // how many layers the digest has; or SHOW_ALL, for the whole table
  value_list inputs, input_shapes, plugins, jsons, kept;
} options;

typedef struct {
  const char *name, *operands;
  const char *summary;  // one line
  const char *details, *example;
  bool needs_operands;
  unsigned options;  // the option_ids that it takes

  // With EXIT_BAD_INPUT, main() prints the last failure.
  int (*run)(const options *o);
} command;

extern const command bench_command, gemm_command, check_command, layers_command, machine_command,
    report_command, compare_command, lesson_command, tune_command, export_command;

// Reads what follows the subcommand's name. The caller frees o->operands, even after a failure.
bool parse_options(const command *c, const char *const *arguments, options *o);

// How the options say to time, without the contestants.
contest_rules requested_rules(const options *o);

// Gives notice of a limit on error that allows the library no other arithmetic here.
void note_idle_limit(const options *o);

// The sources that the operands name, and how the options say to read them.
source_request requested_sources(const options *o);

void print_help(const command *c);

// What `convkit report --check` does. It passes if there is no Python to draw with.
bool may_draw_report(const char *folder, bench_pass pass);

// What `convkit report` does. Returns an exit status.
int draw_report(const char *file, const char *folder);
