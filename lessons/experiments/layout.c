// NCHW against NHWC, the cost of going from one to the other, and what a channel more costs.
#include "lessons/experiments/layout_twins.h"
#include "lessons/planned_layer.h"

typedef struct {
  const char *group, *kind;
  int in, out, groups, kernel, size;
} specimen;

static bool time_layouts(lab *l, const specimen *s) {
  const int size = l->quick && s->size > 19 ? 19 : s->size;
  const description name = description_of("%s, %d→%d on %d×%d", s->kind, s->in, s->out, size, size);
  const description typed = description_of("in=%d,out=%d,groups=%d,kernel=%d,size=%d", s->in,
                                           s->out, s->groups, s->kernel, size + s->kernel - 1);
  const trial_entry entries[] = {
      {.who = nchw_twin, .threads = 1},
      {.who = nhwc_twin, .threads = 1},
      {.who = converting_twin, .threads = 1},
      {"convkit", library_conv(s->groups > 1 ? "default" : "blocked"), .threads = 1},
  };
  const trial t = {s->group, name.text, .layer = typed.text, .rounds = 15};
  return run_trial(l, &t, entries, COUNT_OF(entries)) != NULL;
}

// Up to one channel past two of the widest vectors.
static bool time_channel_counts(lab *l) {
  enum { FEWEST = 2, COUNT = 32 };
  planned_layer layers[COUNT] = {0};
  job jobs[COUNT];
  label names[COUNT];
  const description rest =
      description_of("in=%d,size=%d,kernel=3,pad=1", l->quick ? 8 : 64, l->quick ? 4 : 28);
  const cvk_options how = {.strategy = "blocked", .threads = 1};
  bool ran = true;
  for (int i = 0; ran && i < COUNT; i++) {
    names[i] = label_of("%d", FEWEST + i);
    ran = open_layer(&layers[i], l, description_of("%s,out=%d", rest.text, FEWEST + i).text, how);
    jobs[i] = layer_job(names[i].text, &layers[i]);
  }
  const trial t = {"channels", rest.text, .rounds = 15};
  cJSON *record = ran ? run_jobs(l, &t, jobs, COUNT) : NULL;
  if (record) put_number(record, "lanes", cvk_isa_lanes(l->isa));
  for (int i = 0; i < COUNT; i++) close_layer(&layers[i]);
  return record != NULL;
}

bool layout_lesson(lab *l) {
  static const specimen layers[] = {
      {"dense", "3×3", 64, 64, 1, 3, 56},
      {"dense", "1×1", 256, 64, 1, 1, 56},
      {"depthwise", "depthwise", 960, 960, 960, 3, 7},
      {"depthwise", "depthwise", 3, 3, 3, 3, 224},
  };
  for (size_t i = 0; i < COUNT_OF(layers); i++)
    if (!time_layouts(l, &layers[i])) return false;
  return time_channel_counts(l);
}
