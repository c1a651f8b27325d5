// Enters convkit.c as a contestant, to time it against the command's own build of the library.
//
//   ./run dist build/vendor
//   cc -O2 -fopenmp -fPIC -shared -Iinclude tests/consumers/plugin.c build/vendor/convkit.c -lm
//   convkit bench resnet18 resnet50 mobilenet_v2 --plugin ./a.out --strategy default,two-files
//
// It is credited with the direct method's FLOPs, so the run warns that Winograd passes the roof.
#include "convkit_plugin.h"

static const char *reason(cvk_status status) { return status == CVK_OK ? NULL : cvk_last_error(); }

static const char *prepare(cvk_plugin_layer *layer) {
  cvk_options options = CVK_OPTIONS_INIT;
  options.threads = layer->threads;
  options.isa = layer->isa;
  cvk_plan *plan = NULL;
  const cvk_status status = cvk_plan_create(layer->desc, CVK_FORWARD, &options, &plan);
  layer->state = plan;
  layer->workspace_size = cvk_plan_workspace_size(plan);
  return reason(status);
}

static const char *set_weights(const cvk_plugin_layer *layer) {
  return reason(cvk_plan_set_weights(layer->state, layer->w, layer->bias));
}

static const char *forward(const cvk_plugin_layer *layer, const void *x, void *y) {
  return reason(cvk_conv_forward(layer->state, x, y, layer->workspace));
}

static void release(cvk_plugin_layer *layer) { cvk_plan_destroy(layer->state); }

const cvk_plugin *cvk_plugin_v1(void) {
  static const cvk_plugin plugin = {
      CVK_PLUGIN_HEAD,    .name = "two-files", .prepare = prepare, .set_weights = set_weights,
      .forward = forward, .release = release,
  };
  return &plugin;
}
