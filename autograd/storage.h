// Storage: a counted block of floats, which any number of tensors may view.
#pragma once

#include "convkit_autograd.h"

enum { CVK_SIZE_CLASSES = 256 };

typedef struct cvk_storage {
  float *data;
  int64_t capacity;  // floats allocated here; 0 for wrapped memory
  int64_t references;
  // Renewed on every change in place, from one counter per context. So a version names one state
  // of one storage, even after the block has been recycled.
  uint64_t version;
  bool exposed;  // the user has a writable pointer, so it can change while the version stays
  struct cvk_storage *next_spare;
} cvk_storage;

// Both return a storage with one reference, or NULL and an error. New floats are not initialised.
cvk_storage *cvk_storage_create(cvk_context *context, int64_t count);
cvk_storage *cvk_storage_wrap(cvk_context *context, float *data);

void cvk_storage_release(cvk_context *context, cvk_storage *storage);

// Announces a change in place.
void cvk_storage_touch(cvk_context *context, cvk_storage *storage);

void cvk_storage_free_spares(cvk_context *context);
