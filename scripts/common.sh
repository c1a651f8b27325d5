# What ./run and .ci/run share: the checkout's place, messages, and building with Meson.
# Nothing here changes directory, so paths that the user typed keep their meaning.

root=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cache=$root/.cache

say() { printf '==> %s\n' "$*" >&2; }

# die STATUS MESSAGE
die() {
  printf 'run: %s\n' "${*:2}" >&2
  exit "$1"
}

has_command() { command -v "$1" >/dev/null 2>&1; }

# A path as one would type it from here.
typed() {
  local here
  here=$(pwd -P)
  printf '%q' "${1#"$here"/}"
}

# logged NAME COMMAND...: keeps a command's output in .cache/NAME.log, and shows it on failure.
logged() {
  local log=$cache/$1.log
  mkdir -p "$cache"
  "${@:2}" >"$log" 2>&1 </dev/null && return
  grep -v '^\[[0-9]*/[0-9]*\] ' "$log" | tail -n 40 >&2 # without Ninja's progress
  say "That failed. The whole output is in $(typed "$log")"
  return 1
}

# configure NAME MESON_OPTION...: makes build/NAME ready, and afresh if anything that Meson
# remembers has changed: the options, the compilers, or which optional packages are missing.
configure() {
  local directory=$root/build/$1
  local settings="$root ${CC:-} ${CXX:-} ${PKG_CONFIG_PATH:-} ${*:2} without: $missing_extras"
  is_present zlib1g-dev || settings="$settings zlib" # the study does not ask for it, but a lesson does
  if [[ -f $directory/settings && $(<"$directory/settings") == "$settings" ]]; then return; fi
  rm -rf "$directory"
  logged "configure-$1" meson setup "$directory" "$root" "${@:2}" || return
  echo "$settings" >"$directory/settings"
}

# build NAME [TARGET...]
build() {
  say "Building in $(typed "$root/build/$1")"
  logged "build-$1" ninja -C "$root/build/$1" "${@:2}"
}

source "$root/scripts/homebrew.sh"
source "$root/scripts/packages.sh"
source "$root/scripts/peers.sh"
source "$root/scripts/study.sh"
source "$root/scripts/train.sh"
source "$root/scripts/lesson.sh"
source "$root/scripts/puzzle.sh"
source "$root/scripts/dist.sh"
source "$root/scripts/test.sh"
source "$root/scripts/soak.sh"
source "$root/scripts/refit.sh"
source "$root/scripts/performance.sh"
source "$root/scripts/fuzz.sh"
source "$root/scripts/lint.sh"
