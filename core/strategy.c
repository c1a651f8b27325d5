// The words in which a strategy declines a layer.
#include "core/strategy.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

CVK_BEGIN_PLANNING

bool cvk_decline(cvk_reason *needs, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(needs->text, sizeof needs->text, format, arguments);
  va_end(arguments);
  return false;
}

const char *cvk_extents_text(const cvk_shape *shape, size_t field, char text[static 64]) {
  int length = 0;
  for (int a = CVK_AXES - shape->rank; a < CVK_AXES; a++) {
    const int64_t extent = *(const int64_t *)((const char *)&shape->axes[a] + field);
    length +=
        snprintf(text + length, (size_t)(64 - length), "%s%" PRId64, length ? "x" : "", extent);
  }
  return text;
}

CVK_END_PLANNING
