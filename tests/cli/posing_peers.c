// Preloaded, this makes the peers say that they are other builds, as the environment tells it to.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

typedef struct {
  int major, minor, patch;
  const char *hash;
  unsigned cpu_runtime, gpu_runtime;
} version;

const version *dnnl_version(void) {
  static version posed;
  posed = *REAL(dnnl_version)();
  const char *runtime = getenv("POSED_RUNTIME");
  if (runtime) posed.cpu_runtime = (unsigned)strtol(runtime, NULL, 10);
  return &posed;
}

int openblas_get_parallel(void) {
  const char *parallel = getenv("POSED_PARALLEL");
  return parallel ? (int)strtol(parallel, NULL, 10) : REAL(openblas_get_parallel)();
}

const char *openblas_get_config(void) {
  const char *config = getenv("POSED_CONFIG");
  return config ? config : REAL(openblas_get_config)();
}
