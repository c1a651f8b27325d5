// A peer is another library that we race against. Each has a file, which defines its record.
#pragma once

#include "bench/contestants/contestant.h"
#include "core/cpu.h"

// What a peer says of itself, once it is set up.
typedef struct {
  char version[32];
  char kernels[32];           // the peer's own name for the kernels that it runs
  cvk_isa isa;                // the nearest of ours; CVK_ISA_COUNT if we do not know
  const char *log_variables;  // those to unset, if it prints a line within each call; or NULL
} peer_facts;

enum { MAX_PEER_CONTESTANTS = 4 };

// Of a peer that is not installed, only the names are set: its own, and its contestants'.
typedef struct {
  const char *name;
  const contestant *conv[MAX_PEER_CONTESTANTS + 1],
      *gemm[MAX_PEER_CONTESTANTS + 1];  // up to a NULL
  const char *current_version;          // any before this is outdated
  peer_facts (*describe)(void);

  // Whether it can run on just that many threads, and on ours if they are several. If not, the
  // failure says why, and its contestants must decline: their times would not be as reported.
  bool (*runs_on)(int threads);

  // The rest may be NULL. A peer that picks its kernels as it loads has request_isa(), which names
  // the right ones in the environment. That returns true if the process must start again.
  bool (*request_isa)(cvk_isa isa);
  // The name of the variable by which the user keeps it from the kernels for `isa`, or NULL.
  const char *(*isa_variable)(cvk_isa isa);
  void (*set_isa)(cvk_isa isa);
  void (*set_threads)(int threads);  // for a count that it keeps apart from OpenMP's
} peer_library;

extern const peer_library *const peers[];  // the strongest first
extern const size_t peer_count;

static inline bool is_installed(const peer_library *peer) { return peer->describe != NULL; }
const peer_library *peer_of(const char *contestant_name);  // or NULL
bool is_outdated(const peer_library *peer);

// Returns true if the process must start again, for a peer to load the kernels for `isa`.
bool request_peer_isa(cvk_isa isa);

// Gives the peers our threads and instruction set, and gives notice of whatever makes the
// comparison with the chosen ones (NULL: all) unfair. Call it before any of them runs.
void set_up_peers(cvk_isa isa, int threads, const contestant_list *chosen);
void set_peer_threads(int threads);

// Whether `isa` is less than this CPU can do.
bool is_restricted(cvk_isa isa);
