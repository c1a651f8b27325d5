// Keeping and finding measured choices.
#include "conv/planner/tuning.h"

#include <inttypes.h>
#include <string.h>

#include "conv/plan.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/text.h"

CVK_BEGIN_PLANNING

enum { LONGEST_LINE = 700 };

// Files store these keys, so a later release must spell them the same. The layer is as the caller
// described it, less its clamp and its pixel strides, which seldom change the winner.
static void append_key(cvk_text *text, const cvk_plan *plan) {
  static const char *const passes[] = {"forward", "backward-data", "backward-weights"};
  const cvk_shape *s = &plan->layer.shape;
  const bool swap = plan->layer.transposed;
  const int64_t channels[] = {s->groups * s->in_channels, s->groups * s->out_channels};
  const size_t sizes[] = {offsetof(cvk_axis, input), offsetof(cvk_axis, output)};
  const struct {
    const char *name;
    size_t field;
  } extents[] = {{"input", sizes[swap]},
                 {"output", sizes[!swap]},
                 {"kernel", offsetof(cvk_axis, kernel)},
                 {"stride", offsetof(cvk_axis, stride)},
                 {"dilation", offsetof(cvk_axis, dilation)},
                 {"pad", offsetof(cvk_axis, pad)}};
  cvk_append(text, "%s batch=%" PRId64 " in=%" PRId64 " out=%" PRId64 " groups=%" PRId64,
             passes[plan->pass], s->batch, channels[swap], channels[!swap], s->groups);
  char extent[64];
  for (size_t i = 0; i < sizeof extents / sizeof extents[0]; i++)
    cvk_append(text, " %s=%s", extents[i].name, cvk_extents_text(s, extents[i].field, extent));
  cvk_append(text, "%s%s isa=%s threads=%d", swap ? " transposed" : "",
             plan->target.training ? " training" : "", cvk_isa_label(plan->target.isa),
             plan->target.host.threads);
  // In whole millionths, since a locale may change the decimal point.
  if (plan->target.error_limit > CVK_PROMISED_ERROR)
    cvk_append(text, " error_limit=%.0fe-6", 1e6 * fmin(plan->target.error_limit, 1));
  cvk_append(text, CVK_ARROW);
}

// The line that starts with `key`, or NULL.
static char *find_line(const cvk_tuning *tuning, const cvk_text *key) {
  for (char *line = tuning->lines; line && *line; line = strchr(line, '\n') + 1)
    if (strncmp(line, key->data, key->length) == 0) return line;
  return NULL;
}

bool cvk_look_up_choice(const cvk_tuning *tuning, const cvk_plan *plan, cvk_choice_name *name) {
  char buffer[LONGEST_LINE];
  cvk_text key = cvk_text_in(buffer, sizeof buffer),
           choice = cvk_text_in(name->text, sizeof name->text);
  append_key(&key, plan);
  const char *line = find_line(tuning, &key);
  if (line) cvk_append(&choice, "%.*s", (int)strcspn(line + key.length, "\n"), line + key.length);
  return line != NULL;
}

cvk_status cvk_append_line(cvk_tuning *tuning, const char *line, size_t length) {
  const size_t needed = tuning->length + length + sizeof "\n";
  if (needed > tuning->room) {
    char *larger = cvk_allocate(&tuning->host, 2 * needed);
    if (!larger) return cvk_fail(CVK_NO_MEMORY, "no memory for a tuning of %zu bytes", needed);
    if (tuning->lines) memcpy(larger, tuning->lines, tuning->length);
    cvk_free(&tuning->host, tuning->lines);
    tuning->lines = larger, tuning->room = 2 * needed;
  }
  memcpy(tuning->lines + tuning->length, line, length);
  memcpy(tuning->lines + tuning->length + length, "\n", sizeof "\n");
  tuning->length += length + 1;
  return CVK_OK;
}

cvk_status cvk_tuning_add(cvk_tuning *tuning, const cvk_plan *plan) {
  if (!tuning || !plan) return cvk_fail(CVK_INVALID, "%s is NULL", tuning ? "plan" : "tuning");
  char buffer[LONGEST_LINE];
  cvk_text line = cvk_text_in(buffer, sizeof buffer);
  append_key(&line, plan);
  const cvk_text key = line;
  cvk_append(&line, "%s", cvk_name_choice(plan->choice).text);
  CVK_TRY(cvk_append_line(tuning, line.data, line.length));

  // Only now, when nothing can fail, does an earlier line go.
  char *first = find_line(tuning, &key), *next = strchr(first, '\n') + 1;
  if (*next) {
    memmove(first, next, strlen(next) + 1);
    tuning->length -= (size_t)(next - first);
  }
  return CVK_OK;
}

cvk_status cvk_tuning_create(const cvk_options *options, cvk_tuning **tuning) {
  if (!tuning) return cvk_fail(CVK_INVALID, "tuning is NULL");
  cvk_target target;
  CVK_TRY(cvk_target_from(options, &target));
  cvk_tuning *made = cvk_allocate(&target.host, sizeof *made);
  if (!made) return cvk_fail(CVK_NO_MEMORY, "no memory for a tuning");
  *made = (cvk_tuning){.host = target.host};
  *tuning = made;
  return CVK_OK;
}

void cvk_tuning_destroy(cvk_tuning *tuning) {
  if (!tuning) return;
  const cvk_host host = tuning->host;
  cvk_free(&host, tuning->lines);
  cvk_free(&host, tuning);
}

CVK_END_PLANNING
