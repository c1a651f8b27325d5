// --counters. likwid-perfctr must start the program that it counts, and reports once that has
// ended. So the study runs in a child, and we join the child's results with likwid's.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/counters.h"
#include "bench/json.h"
#include "bench/support/files.h"
#include "bench/support/memory.h"
#include "bench/support/process.h"
#include "cli/session.h"

static const char RESULTS_VARIABLE[] = "CONVKIT_COUNTED_RESULTS";

const char *counted_results_path(void) { return getenv(RESULTS_VARIABLE); }

static bool is_kind(const cJSON *entry, const char *run_type) {
  return equal(get_string(entry, "run_type"), run_type);
}

// A result's entries follow one another: its repetitions, and then its aggregates.
static cJSON *add_traffic_to_result(cJSON *first, const char *csv) {
  const double id = get_number(first, "family_index");
  double calls = 0;
  cJSON *end = first;
  for (; end && get_number(end, "family_index") == id; end = end->next)
    if (is_kind(end, "iteration")) calls += get_number(end, "iterations");
  const double bytes = counted_bytes(csv, (int)id) / calls / get_number(first, "work_fraction");
  for (cJSON *entry = first; entry != end; entry = entry->next)
    put_number(entry, "measured_traffic_bytes", bytes);
  return end;
}

static void print_traffic(const cJSON *entry) {
  const double modelled = get_number(entry, "traffic_bytes");
  const double measured = get_number(entry, "measured_traffic_bytes");
  const bool counted = cJSON_HasObjectItem(entry, "measured_traffic_bytes");
  printf("  %-17s %10s %10s %7s  %.48s\n", get_string(entry, "strategy"),
         bytes_label(modelled).text, counted ? bytes_label(measured).text : "no count",
         counted ? label_of("%.2f", measured / modelled).text : "", get_string(entry, "layer"));
}

static void add_traffic(cJSON *results, const char *csv) {
  printf("\nBytes that one call moves between L2 and L3:\n  %-17s %10s %10s %7s  %s\n", "strategy",
         "modelled", "measured", "ratio", "layer");
  for (cJSON *entry = cJSON_GetArrayItem(cJSON_GetObjectItem(results, "benchmarks"), 0); entry;) {
    cJSON *next = add_traffic_to_result(entry, csv);
    if (!cJSON_HasObjectItem(entry, "error_occurred")) print_traffic(entry);
    entry = next;
  }
}

static int run_child(const options *o, const char *results_path, const char *csv_path) {
  size_t words = 0;
  while (o->arguments[words]) words++;
  const char **command = allocate(words + 1, sizeof *command);
  memcpy(command, o->arguments, words * sizeof *command);
  command[0] = own_path();
  setenv(RESULTS_VARIABLE, results_path, 1);
  const int status = run_counted(command, o->threads, csv_path);
  unsetenv(RESULTS_VARIABLE);
  free(command);
  return status;
}

cJSON *run_counted_study(const options *o, int *status) {
  const char *temporary = getenv("TMPDIR");
  char *folder = format_new("%s/convkit-XXXXXX", temporary && *temporary ? temporary : "/tmp");
  if (!mkdtemp(folder)) {
    set_failure("cannot make %s: %s", folder, strerror(errno));
    free(folder);
    *status = EXIT_BAD_INPUT;
    return NULL;
  }
  char *results_path = format_new("%s/results.json", folder);
  char *csv_path = format_new("%s/counters.csv", folder);
  *status = run_child(o, results_path, csv_path);
  cJSON *results = read_json(results_path);
  char *csv = read_file(csv_path, NULL);
  if (results) add_traffic(results, csv ? csv : "");
  if (!results && *status < EXIT_SIGNAL) *status = EXIT_BAD_INPUT;
  set_failure("the run under likwid-perfctr did not finish");

  free(csv);
  unlink(results_path);
  unlink(csv_path);
  rmdir(folder);
  free(results_path);
  free(csv_path);
  free(folder);
  return results;
}
