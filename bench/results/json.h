// A few conveniences over cJSON.
#pragma once

#include <cJSON.h>

#include "bench/analysis/intervals.h"
#include "bench/support/text.h"

// cJSON would otherwise leave out, in silence, whatever it has no memory for.
void exit_if_json_lacks_memory(void);

// A number that is not finite is left out, since JSON has no way to write it.
void put_number(cJSON *object, const char *key, double value);

// Its middle under one key, and its ends, if it has any, under two others.
void put_interval(cJSON *object, const char *middle, const char *low, const char *high, interval i);

// Bytes that are not UTF-8, as a file's name may have, become question marks.
void put_string(cJSON *object, const char *key, const char *value);

// Adds an empty object to an array, and returns it.
cJSON *append_object(cJSON *array);

// 0, "" and false if the object is NULL, or has no such field of that type.
double get_number(const cJSON *object, const char *key);
const char *get_string(const cJSON *object, const char *key);
bool get_flag(const cJSON *object, const char *key);

// The caller frees the text with cJSON_free(). NULL on failure.
char *indented_json(const cJSON *json);

cJSON *read_json(const char *path);  // NULL on failure
bool write_json(const char *path, const cJSON *json);

// In ISO 8601, with the time zone.
label date_now(void);
label date_before(int seconds);
