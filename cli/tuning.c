#include "cli/tuning.h"

#include <stdlib.h>
#include <string.h>

#include "bench/machine/conditions.h"
#include "bench/support/memory.h"
#include "cli/session.h"
#include "cli/table.h"
#include "conv/planner/choice.h"

static bool can_tune(const options *o, const layer_list *list) {
  if (o->repetitions > 0 && o->repetitions < ENOUGH_REPETITIONS)
    notice("fewer than %d repetitions can prove nothing, so the cost model's choices will stand",
           ENOUGH_REPETITIONS);
  note_idle_limit(o);
  const contest_rules rules = requested_rules(o);
  return fit_in_memory(&rules, list->layers, list->layers + list->count);
}

// Training has a winner for each pass, with the packing that new weights need.
static bool tune_passes(const options *o, tuned_network *n, bool *found_wrong) {
  const setting place = {"", allowed_cpus(), o->threads};
  warn_of_conditions(&place);
  const cpu_use before = read_cpu_use(&place);
  n->winners = allocate(CONV_PASSES * n->layers.count, sizeof *n->winners);
  for (bench_pass pass = PASS_FORWARD; pass <= PASS_BACKWARD_WEIGHTS; pass++) {
    if (o->pass != PASS_TRAIN && o->pass != pass) continue;
    contest_rules rules = requested_rules(o);
    rules.pass = pass;
    rules.repacks = o->pass == PASS_TRAIN;
    if (!tune_layers(&rules, &n->layers, n->winners + n->count, found_wrong)) return false;
    n->count += n->layers.count;
  }
  detect_load(&place, before, read_cpu_use(&place));
  return true;
}

static void print_winners(const options *o, const tuned_network *n) {
  printf(
      "Tuned for %s, %s%s%s.\n\n", cvk_isa_label(o->isa), threads_label(o->threads).text,
      o->pass == PASS_TRAIN ? ", for training" : "",
      o->error_limit > 0
          ? description_of(", within an error of %s; a choice that names no arithmetic is in fp32",
                           bound_label(o->error_limit).text)
                .text
          : "");
  printf("%-24s %-16s %-17s %8s  %s\n", "layer", "pass", "winner", "time",
         "the cost model's choice");
  double modelled = 0, tuned = 0;
  size_t changes = 0;
  for (const tuned_layer *t = n->winners; t < n->winners + n->count; t++) {
    printf("%-24s %-16s %-17s %8s  ", t->layer->name, pass_name((bench_pass)t->pass),
           t->choice.text, seconds_label(t->seconds).text);
    const bool changed = !equal(t->choice.text, t->modelled.text);
    if (changed)
      printf("%s, %s\n", t->modelled.text, seconds_label(t->modelled_seconds).text);
    else
      puts("the same");
    changes += changed;
    modelled += (double)t->layer->count * t->modelled_seconds;
    tuned += (double)t->layer->count * t->seconds;
  }
  if (changes == 0)
    printf("\nNothing beat the cost model's choices, which take %s in all.\n",
           seconds_label(modelled).text);
  else
    printf("\nMeasuring changed %zu of %zu choices: %s in all, against the cost model's %s.\n",
           changes, n->count, seconds_label(tuned).text, seconds_label(modelled).text);
}

// The key has the limit even where fp32 has won. A bare name would then let the plan take another
// arithmetic, so it gets a suffix.
static bool add_winner(const options *o, const tuned_layer *t, cvk_tuning *tuning) {
  const problem p = {.pass = o->pass, .threads = o->threads, .isa = cvk_isa_label(o->isa)};
  const label name =
      label_of("%s%s", t->choice.text, strchr(t->choice.text, ':') ? "" : CVK_FP32_SUFFIX);
  cvk_options named = library_options(&p, name.text);
  named.error_limit = o->error_limit;
  cvk_plan *plan = NULL;
  cvk_status status = cvk_plan_create(&t->layer->conv, t->pass, &named, &plan);
  if (status == CVK_OK) status = cvk_tuning_add(tuning, plan);
  cvk_plan_destroy(plan);
  return went_well(status);
}

bool add_winners(const options *o, const tuned_network *n, cvk_tuning *tuning) {
  for (size_t i = 0; i < n->count; i++)
    if (!add_winner(o, &n->winners[i], tuning)) return false;
  return true;
}

char *text_of_tuning(const cvk_tuning *tuning) {
  const size_t size = cvk_tuning_text(tuning, NULL, 0) + 1;
  char *text = allocate(size, 1);
  cvk_tuning_text(tuning, text, size);
  return text;
}

int run_tuning(const options *o, tuning_output output) {
  take_the_cpu(o);
  tuned_network n = {0};
  const source_request request = requested_sources(o);
  bool found_wrong = false;
  bool done = read_layers(&request, &n.layers) && can_tune(o, &n.layers) &&
              output.can_save(o, output.state) && tune_passes(o, &n, &found_wrong);
  clear_progress();
  if (done) print_winners(o, &n);
  done = done && output.save(o, &n, output.state);
  free(n.winners);
  layer_list_destroy(&n.layers);
  if (done) return EXIT_OK;
  const int status = found_wrong ? EXIT_WRONG : failure_status();
  if (status != EXIT_BAD_INPUT) notice("nothing was written: %s", last_failure());
  return status;
}
