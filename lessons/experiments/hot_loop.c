#include "lessons/experiments/hot_loop.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/ucontext.h>

#include "bench/support/memory.h"
#include "bench/support/process.h"

#ifdef __APPLE__
#include <mach-o/dyld.h>
static uintptr_t load_offset(void) { return (uintptr_t)_dyld_get_image_vmaddr_slide(0); }
#else
#include <link.h>
static int take_first(struct dl_phdr_info *object, size_t size, void *offset) {
  (void)size;
  *(uintptr_t *)offset = object->dlpi_addr;
  return 1;
}

// What was added to the addresses in this program's file, when it was loaded.
static uintptr_t load_offset(void) {
  uintptr_t offset = 0;
  dl_iterate_phdr(take_first, &offset);
  return offset;
}
#endif

#if defined(__APPLE__) && defined(__aarch64__)
#define PLACE_OF(context) (context)->uc_mcontext->__ss.__pc
#elif defined(__APPLE__)
#define PLACE_OF(context) (context)->uc_mcontext->__ss.__rip
#elif defined(__linux__) && defined(__aarch64__)
#define PLACE_OF(context) (context)->uc_mcontext.pc
#elif defined(__linux__) && defined(__x86_64__)
#define PLACE_OF(context) (context)->uc_mcontext.gregs[REG_RIP]
#else
#define PLACE_OF(context) ((void)(context), 0)
#endif

enum { SAMPLES = 100, MICROSECONDS = 200, MOST_RUNS = 10000 };
enum { MOST_LOOP_BYTES = 8 << 10, MOST_TEXT_BYTES = 1 << 20 };

// Each thread has its own, since the signal may go to any.
static _Thread_local volatile uintptr_t sampled[SAMPLES];
static _Thread_local volatile sig_atomic_t sample_count;

static void on_timer(int number, siginfo_t *about, void *context) {
  (void)number, (void)about;
  if (sample_count < SAMPLES) sampled[sample_count++] = (uintptr_t)PLACE_OF((ucontext_t *)context);
}

static int compare_places(const void *a, const void *b) {
  return (*(const uintptr_t *)a > *(const uintptr_t *)b) -
         (*(const uintptr_t *)a < *(const uintptr_t *)b);
}

// The addresses, as the file has them, at which the job was interrupted; in order.
static bool take_samples(const job *j, uintptr_t places[SAMPLES]) {
  const struct sigaction action = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART};
  const struct itimerval often = {{.tv_usec = MICROSECONDS}, {.tv_usec = MICROSECONDS}};
  struct sigaction old_action;
  struct itimerval old_timer;
  sample_count = 0;
  sigaction(SIGALRM, &action, &old_action);
  setitimer(ITIMER_REAL, &often, &old_timer);
  for (int run = 0; run < MOST_RUNS && sample_count < SAMPLES; run++) j->run(j->state);
  setitimer(ITIMER_REAL, &old_timer, NULL);
  signal(SIGALRM, SIG_IGN);  // drops one that is still on its way
  sigaction(SIGALRM, &old_action, NULL);
  if (sample_count < SAMPLES || sampled[0] == 0)
    return FAIL("this system does not tell where a program is when a timer interrupts it");
  for (int i = 0; i < SAMPLES; i++) places[i] = sampled[i] - load_offset();
  qsort(places, SAMPLES, sizeof *places, compare_places);
  return true;
}

// GNU's objdump and LLVM's take the same options. The caller frees the text.
static char *disassemble(uintptr_t from) {
  static const char *const programs[] = {"objdump", "llvm-objdump"};
  const description start = description_of("--start-address=0x%" PRIxPTR, from);
  const description stop = description_of("--stop-address=0x%" PRIxPTR, from + MOST_LOOP_BYTES);
  char *text = allocate(MOST_TEXT_BYTES, 1);
  set_failure("it needs objdump, which Debian has in the package binutils");
  for (size_t i = 0; i < COUNT_OF(programs); i++) {
    const char *const line[] = {programs[i], "-d", "--no-show-raw-insn", start.text, stop.text,
                                own_path(),  NULL};
    const int status = run_program(line, text, MOST_TEXT_BYTES);
    if (status == 0) return text;
    if (status != NOT_FOUND) set_failure("%s cannot read this program's file", programs[i]);
  }
  free(text);
  return NULL;
}

typedef struct {
  uintptr_t address, target;  // the second is 0 unless it is a branch
  char *text;                 // without a branch's target, and without comments
} instruction;

static bool is_branch(const char *text) {
  static const char *const starts[] = {"j", "b ", "b.", "cbz ", "cbnz ", "tbz ", "tbnz "};
  for (size_t i = 0; i < COUNT_OF(starts); i++)
    if (starts_with(text, starts[i])) return true;
  return false;
}

// Finds the next line like "  4f2a0:  jne  4f100 <name+0x60>", and moves *rest past it.
static bool next_instruction(char **rest, instruction *found) {
  static const char *const comments[] = {"<", "# ", "//", ";"};
  while (*rest) {
    char *line = make_printable(strsep(rest, "\n")), *end;
    *found = (instruction){.address = (uintptr_t)strtoull(line, &end, 16)};
    if (end == line || *end != ':') continue;
    for (size_t i = 0; i < COUNT_OF(comments); i++)
      if (strstr(end, comments[i])) *strstr(end, comments[i]) = '\0';
    found->text = trim(end + 1);
    char *last = strrchr(found->text, ' ');
    if (last && is_branch(found->text))
      found->target = (uintptr_t)strtoull(last + 1, NULL, 16), last[1] = '\0';
    return true;
  }
  return false;
}

// The loop round a place ends with the first branch after it that goes back to it, or beyond.
static bool find_ends(uintptr_t place, uintptr_t *first, uintptr_t *last) {
  char *text = disassemble(place), *rest = text;
  if (!text) return false;
  *first = *last = 0;
  for (instruction i; !*first && next_instruction(&rest, &i);)
    if (i.target && i.target <= place) *first = i.target, *last = i.address;
  free(text);
  return true;
}

bool find_hot_loop(const job *j, hot_loop *loop) {
  *loop = (hot_loop){.samples = SAMPLES};
  uintptr_t places[SAMPLES], first, last;
  // A loop that has most of the samples has the middle one.
  if (!take_samples(j, places) || !find_ends(places[SAMPLES / 2], &first, &last)) return false;
  for (int i = 0; i < SAMPLES; i++) loop->inside += places[i] >= first && places[i] <= last;
  if (2 * loop->inside <= SAMPLES || last - first >= MOST_LOOP_BYTES)
    return FAIL("no one loop takes most of the time, as happens in a build without optimisation");

  char *text = disassemble(first), *rest = text;
  if (!text) return false;
  for (instruction i; next_instruction(&rest, &i) && i.address <= last;)
    if (!strstr(i.text, "nop"))  // padding, which no assembler may accept as objdump prints it
      add_word(&loop->instructions, "%s%s", i.text,
               !i.target           ? ""
               : i.target == first ? "loop"
                                   : "elsewhere");
  free(text);
  return true;
}
