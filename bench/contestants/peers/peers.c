#include "bench/contestants/peers/peers.h"

#include <stdlib.h>

#include "bench/support/text.h"

// The build lists the peers, as in: PEER(onednn) PEER(openblas)
#define PEER(name) extern const peer_library name##_peer;
PEERS
#undef PEER
#define PEER(name) &name##_peer,
const peer_library *const peers[] = {PEERS};
const size_t peer_count = COUNT_OF(peers);

// Whether a version such as "0.3.21" comes before another.
static bool is_older(const char *version, const char *other) {
  for (;;) {
    char *rest = NULL, *other_rest = NULL;
    const long a = strtol(version, &rest, 10), b = strtol(other, &other_rest, 10);
    if (a != b || *rest != '.' || *other_rest != '.') return a < b;
    version = rest + 1;
    other = other_rest + 1;
  }
}

bool is_restricted(cvk_isa isa) { return !equal(cvk_isa_label(isa), cvk_isa_name(0)); }

bool is_outdated(const peer_library *peer) {
  return is_older(peer->describe().version, peer->current_version);
}

static void warn_if_other_kernels(const peer_library *peer, const peer_facts *facts, cvk_isa isa) {
  const bool known = facts->isa != CVK_ISA_COUNT;
  const char *variable = peer->isa_variable ? peer->isa_variable(isa) : NULL;
  char cause[128] = "";
  if (variable)
    append(cause, sizeof cause, "%s is set; unset it", variable);
  else
    append(cause, sizeof cause, "this build of it takes no others; ./run gets one that does");
  if (known && facts->isa < isa)
    warn("peer",
         "%s runs its %s kernels, which are older than our %s, and that flatters convkit: %s",
         peer->name, facts->kernels, cvk_isa_label(isa), cause);
  else if (known ? facts->isa > isa : is_restricted(isa))
    warn("peer", "%s is not held to %s, and runs its %s kernels%s%s", peer->name,
         cvk_isa_label(isa), facts->kernels, known ? ": " : "", known ? cause : "");
}

static void warn_if_unfair(const peer_library *peer, cvk_isa isa, int threads) {
  if (!peer->runs_on(threads)) {
    warn("peer", "%s is left out: %s", peer->name, last_failure());
    return;
  }
  const peer_facts facts = peer->describe();
  if (is_outdated(peer))
    warn("peer",
         "%s %s is outdated, and a current one may be faster; ./run gets one if it finds "
         "micromamba or conda",
         peer->name, facts.version);
  if (facts.log_variables)
    warn("peer", "%s logs within each call, which flatters convkit; unset %s", peer->name,
         facts.log_variables);
  warn_if_other_kernels(peer, &facts, isa);
}

static bool has_name(const contestant *const *list, const char *name) {
  while (*list && !equal((*list)->name, name)) list++;
  return *list != NULL;
}

const peer_library *peer_of(const char *contestant_name) {
  for (size_t i = 0; i < peer_count; i++)
    if (has_name(peers[i]->conv, contestant_name) || has_name(peers[i]->gemm, contestant_name))
      return peers[i];
  return NULL;
}

static bool is_chosen(const peer_library *peer, const contestant_list *chosen) {
  for (size_t i = 0; chosen && i < chosen->count; i++)
    if (peer_of(chosen->list[i].name) == peer) return true;
  return !chosen;
}

bool request_peer_isa(cvk_isa isa) {
  bool must_restart = false;
  for (size_t i = 0; i < peer_count; i++)
    must_restart |= peers[i]->request_isa && peers[i]->request_isa(isa);
  return must_restart;
}

void set_peer_threads(int threads) {
  for (size_t i = 0; i < peer_count; i++)
    if (peers[i]->set_threads) peers[i]->set_threads(threads);
}

void set_up_peers(cvk_isa isa, int threads, const contestant_list *chosen) {
  set_peer_threads(threads);
  for (size_t i = 0; i < peer_count; i++) {
    const peer_library *peer = peers[i];
    if (peer->set_isa) peer->set_isa(isa);
    if (is_installed(peer) && is_chosen(peer, chosen)) warn_if_unfair(peer, isa, threads);
  }
}
