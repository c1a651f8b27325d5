// What each system says of its CPU's model.
#include "core/identity.h"

#include "core/system.h"
#include "core/text.h"

CVK_BEGIN_PLANNING

#ifdef __x86_64__
// A virtual machine may give a vague brand, but the signature has the family and the model.
// Both describe the chip: the cores of a hybrid one give the same.
static void describe_cpu(cvk_text *text) {
  unsigned brand[13] = {0}, signature = 0, unused;
  for (unsigned i = 0, *to = brand; i < 3; i++, to += 4)
    (void)__get_cpuid(0x80000002 + i, to, to + 1, to + 2, to + 3);
  (void)__get_cpuid(1, &signature, &unused, &unused, &unused);
  cvk_append(text, "%s (x86-64 %x)", (const char *)brand, signature >> 4);  // less the stepping
}
#elif defined(__APPLE__)
static void describe_cpu(cvk_text *text) {
  char brand[64] = "";
  size_t size = sizeof brand - 1;
  (void)sysctlbyname("machdep.cpu.brand_string", brand, &size, NULL, 0);
  cvk_append(text, "%s (Apple)", brand);
}
#else
// Each kind of core has its own model, so it is always the first core's, whichever asks.
static void describe_cpu(cvk_text *text) {
  char model[32];
  cvk_system_text("/sys/devices/system/cpu/cpu0", "regs/identification/midr_el1", model,
                  sizeof model);
  cvk_append(text, "%s", *model ? model : "unknown");
}
#endif

cvk_cpu_identity cvk_identify_cpu(void) {
  cvk_cpu_identity raw, tidy = {""};
  cvk_text text = cvk_text_in(raw.text, sizeof raw.text);
  describe_cpu(&text);
  size_t length = 0;  // words, with one space between them
  for (const char *c = raw.text; *c; c++) {
    if (*c <= ' ' || *c > '~') continue;
    if (length > 0 && c[-1] == ' ') tidy.text[length++] = ' ';
    tidy.text[length++] = *c;
  }
  return tidy;
}

CVK_END_PLANNING
