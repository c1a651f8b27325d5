#!/usr/bin/env bash
# The one-file library builds with plain -O2, with and without OpenMP, and computes right results.
#
# usage: one_file.sh [COMPILER...]    by default gcc and clang
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname "$0")/../.." && pwd -P)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[[ $# -gt 0 ]] || set -- gcc clang

# Built away from the checkout, so that it cannot lean on a header there.
"$root/scripts/amalgamate.py" "$scratch/convkit.c"
cp "$root/include/convkit.h" "$root/tests/library/standalone.c" "$scratch"
cd "$scratch"

build_and_run() {
  local name=$1
  "${@:2}" -O2 -Wall -Wextra -Werror -c convkit.c -o "$name.o"
  "${@:2}" -O2 -I. standalone.c "$name.o" -lm -o "$name"
  "./$name"
  echo "ok: ${*:2} -O2"
}

for compiler in "$@"; do
  build_and_run serial "$compiler" &
  serial=$!
  build_and_run threaded "$compiler" -fopenmp &
  status=0
  wait $! || status=$?
  wait "$serial" || status=$?
  if [[ $status != 0 ]]; then
    echo "$0: failed with $compiler (status $status)" >&2
    exit 1
  fi
done
