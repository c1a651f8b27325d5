#include "bench/results/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench/support/files.h"
#include "bench/support/memory.h"

static void *allocate_bytes(size_t bytes) { return reallocate(NULL, bytes, 1); }

void exit_if_json_lacks_memory(void) { cJSON_InitHooks(&(cJSON_Hooks){allocate_bytes, free}); }

void put_number(cJSON *object, const char *key, double value) {
  if (isfinite(value)) cJSON_AddNumberToObject(object, key, value);
}

void put_interval(cJSON *object, const char *middle, const char *low, const char *high,
                  interval i) {
  put_number(object, middle, i.middle);
  if (i.confidence == 0) return;
  put_number(object, low, i.low);
  put_number(object, high, i.high);
}

void put_string(cJSON *object, const char *key, const char *value) {
  make_printable(cJSON_AddStringToObject(object, key, value)->valuestring);
}

cJSON *append_object(cJSON *array) {
  cJSON *object = cJSON_CreateObject();
  cJSON_AddItemToArray(array, object);
  return object;
}

double get_number(const cJSON *object, const char *key) {
  const cJSON *item = cJSON_GetObjectItem(object, key);
  return cJSON_IsNumber(item) && isfinite(item->valuedouble) ? item->valuedouble : 0;
}

const char *get_string(const cJSON *object, const char *key) {
  const cJSON *item = cJSON_GetObjectItem(object, key);
  return cJSON_IsString(item) ? item->valuestring : "";
}

bool get_flag(const cJSON *object, const char *key) {
  return cJSON_IsTrue(cJSON_GetObjectItem(object, key));
}

cJSON *read_json(const char *path) {
  char *text = read_file(path, NULL);
  cJSON *json = text ? cJSON_Parse(text) : NULL;
  if (text && !json) set_failure("%s is not JSON", path);
  free(text);
  return json;
}

// cJSON puts a tab after each key, which defeats a search for "key": value. Within a string a tab
// is always escaped.
char *indented_json(const cJSON *json) {
  char *text = cJSON_Print(json);
  for (char *colon = text; colon && (colon = strstr(colon, ":\t")); colon++) colon[1] = ' ';
  return text;
}

bool write_json(const char *path, const cJSON *json) {
  char *text = indented_json(json);
  if (!text) return FAIL("not enough memory to write %s", path);
  char *line = format_new("%s\n", text);
  const bool written = write_file(path, line);
  free(line);
  cJSON_free(text);
  return written;
}

label date_now(void) { return date_before(0); }

label date_before(int seconds) {
  const time_t then = time(NULL) - seconds;
  struct tm utc;
  label date;
  strftime(date.text, sizeof date.text, "%Y-%m-%dT%H:%M:%S+00:00", gmtime_r(&then, &utc));
  return date;
}
