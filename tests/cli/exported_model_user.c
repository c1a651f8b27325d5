// A program on an exported model alone: exported_model_user WEIGHTS [THREADS] < inputs > outputs
//
// It has an allocator of its own, and tells on standard error what each stage chose.
#include <stdio.h>
#include <stdlib.h>

#include "cli/exported/model.h"  // for the linter; the tests include the exported one first

static long allocations, releases;

static void *allocate(void *user, size_t bytes) {
  (void)user, allocations++;
  return malloc(bytes);
}

static void release(void *user, void *memory) {
  (void)user, releases++;
  free(memory);
}

static int failure(cvk_status status) {
  fprintf(stderr, "status %d: %s\n", (int)status, cvk_last_error());
  return allocations == releases ? 1 : 3;
}

int main(int argc, char **argv) {
  cvk_options options = CVK_OPTIONS_INIT;
  options.allocate = allocate, options.release = release;
  options.threads = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
  model *m = NULL;
  cvk_status status = model_create(argv[1], &options, &m);
  if (status != CVK_OK) return failure(status);

  static float memory[1 << 16];
  float *next = memory, *outputs[MODEL_OUTPUT_COUNT];
  const float *inputs[MODEL_INPUT_COUNT];
  for (int i = 0; i < MODEL_INPUT_COUNT; i++) inputs[i] = next, next += model_inputs[i].floats;
  if (fread(memory, sizeof(float), (size_t)(next - memory), stdin) == 0) return 2;
  for (int i = 0; i < MODEL_OUTPUT_COUNT; i++) outputs[i] = next, next += model_outputs[i].floats;

  const long before = allocations;
  status = model_run(m, inputs, outputs);
  if (status != CVK_OK) return failure(status);
  if (allocations != before) return 3;
  fwrite(outputs[0], sizeof(float), (size_t)(next - outputs[0]), stdout);

  cvk_stage stage = CVK_STAGE_INIT;
  for (int64_t i = 0; cvk_net_stage(model_net(m), i, &stage) == CVK_OK; i++)
    if (*stage.choice) fprintf(stderr, "%s\n", stage.choice);
  model_destroy(m);
  return allocations == releases ? 0 : 3;
}
