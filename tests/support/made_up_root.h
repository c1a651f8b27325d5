// A folder of the test's own that stands in for /, with a made-up /proc and /sys. It needs cmocka,
// and _GNU_SOURCE for nftw.
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[16];

static int make_root(void **state __attribute__((unused))) {
  snprintf(root, sizeof root, "machine-XXXXXX");
  return !mkdtemp(root);
}

static int remove_entry(const char *path, const struct stat *facts __attribute__((unused)),
                        int type __attribute__((unused)), struct FTW *at __attribute__((unused))) {
  return remove(path);
}

static int remove_root(void **state __attribute__((unused))) {
  return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *file, const char *text) {
  char path[256];
  assert_true(snprintf(path, sizeof path, "%s/%s", root, file) < (int)sizeof path);
  for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
  FILE *stream = fopen(path, "w");
  assert_non_null(stream);
  fprintf(stream, "%s\n", text);
  fclose(stream);
}

#define ON_A_MADE_UP_MACHINE(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)
