// Stands in for likwid's marker library, and writes each call to the file that likwid-perfctr
// names.
#include <stdio.h>
#include <stdlib.h>

static int record(const char *call, const char *region) {
  const char *path = getenv("LIKWID_FILEPATH");
  FILE *log = path ? fopen(path, "a") : NULL;
  if (!log) abort();
  fprintf(log, "%s %s\n", call, region);
  return fclose(log);
}

void likwid_markerInit(void) { record("init", "-"); }
void likwid_markerThreadInit(void) { record("thread", "-"); }
void likwid_markerClose(void) { record("close", "-"); }
int likwid_markerStartRegion(const char *region) { return record("start", region); }
int likwid_markerStopRegion(const char *region) { return record("stop", region); }
