// The ways to convolve that the lesson on precision compares, and one of them at work on a scene.
#pragma once

#include "lessons/experiments/precision_scene.h"
#include "lessons/trial.h"

// Names are the bench's, such as "blocked:int16". GUARDED is under the library's default limit.
#define DIRECT "blocked"
#define GUARDED "winograd-f6"
#define UNGUARDED "winograd-f6:unguarded"
#define PAIRED "blocked:paired"
#define INTEGERS "blocked:int16"
#define HALVES "onednn:bf16"

typedef struct {
  const scene *scene;
  double limit;  // on its error
  contestant who;
  prepared_contestant prepared;
} method;

// Fails, with the reason, if this CPU or this build lacks it. There is then nothing to close.
bool open_method(method *m, const char *name, const scene *s);
void close_method(method *m);

// Leaves its result in the scene's y.
bool convolve_once(method *m);

job method_job(const char *name, method *m);
