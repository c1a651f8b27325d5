# ./run puzzle [NAME]: lists the puzzles of lessons/puzzles, or builds and judges one.
#
# The learner works on a copy of the blank, in puzzles/, which git ignores. A copy that passes is
# kept in puzzles/.solved, so that the list can tell whether it has changed since.

puzzle_sources=$root/lessons/puzzles
puzzle_answers=$root/puzzles
puzzle_build=$root/build/puzzles

# Each puzzle's file, in order and without its suffix: 1-index, 2-im2col, ...
puzzle_stems() {
  local blank
  for blank in "$puzzle_sources"/blanks/*.c; do basename "$blank" .c; done
}

puzzle_state() {
  local answer=$puzzle_answers/$1.c solved=$puzzle_answers/.solved/$1.c
  if [[ ! -f $answer ]]; then
    echo -
  elif [[ ! -f $solved ]]; then
    echo started
  elif [[ $(<"$answer") == "$(<"$solved")" ]]; then
    echo solved
  else
    echo changed
  fi
}

list_puzzles() {
  local stem state title next=
  for stem in $(puzzle_stems); do
    state=$(puzzle_state "$stem")
    read -r _ title <"$puzzle_sources/blanks/$stem.c"
    printf '%s  %-12s %-8s %s\n' "${stem%%-*}" "${stem#*-}" "$state" "$title"
    [[ $next || $state == solved ]] || next=${stem#*-}
  done
  if [[ $next ]]; then printf '\nNext: ./run puzzle %s\n' "$next"; else printf '\nAll solved.\n'; fi
}

# The one command line that compiles the learner's file and our solution, so that the race is fair.
puzzle_compiler() {
  local compile="${CC:-cc} -std=gnu11 -O3 -g -ffp-contract=fast -falign-functions=64"
  compile="$compile -fstack-protector-strong -Wall -Werror=implicit-function-declaration"
  compile="$compile -Werror=return-type"
  if ${CC:-cc} -march=native -E -x c /dev/null >/dev/null 2>&1; then
    compile="$compile -march=native"
  fi
  echo "$compile ${CFLAGS:-}"
}

# The name of the function that a puzzle asks for.
puzzle_function() {
  sed -n 's/^[a-z0-9_]* \([a-z0-9_]*\)(.*/\1/p' "$puzzle_sources/blanks/$1.c"
}

# build_judge STEM COMPILER...: compiles all but the learner's file. The objects are kept until a
# source, the compiler or the CPU changes; the predefined macros stand for the last two.
build_judge() (
  local compile=("${@:2}" -I"$root" -c) source object settings
  settings=$({
    echo "${compile[@]}" && "${@:2}" -dM -E -x c /dev/null
    cat "$puzzle_sources"/*.h "$puzzle_sources"/*/*.{c,h,awk} "$root/bench/analysis/intervals.h"
  } | cksum)
  if [[ ! -f $puzzle_build/settings || $(<"$puzzle_build/settings") != "$settings" ]]; then
    rm -rf "$puzzle_build" && mkdir -p "$puzzle_build"/{judge,checks,solutions,causes,probed} || return
    echo "$settings" >"$puzzle_build/settings"
  fi
  cd "$puzzle_sources" || return
  for source in judge/*.c "checks/$1.c"; do
    object=$puzzle_build/${source%.c}.o
    [[ -s $object ]] || "${compile[@]}" -Og "$source" -o "$object" || return
  done
  object=$puzzle_build/solutions/$1.o
  [[ -s $object ]] ||
    "${compile[@]}" "-D$(puzzle_function "$1")=our_solution" "solutions/$1.c" -o "$object"
)

# probe_code NAME SOURCE OUTPUT COMPILER...: compiles the source's assembly, with probes in it, to
# OUTPUT.o, and the list of its instructions to OUTPUT-list.o.
probe_code() {
  local cpu=x86
  [[ $("${@:4}" -dumpmachine) == x86_64* ]] || cpu=arm
  "${@:4}" -I"$root" -S "$2" -o "$3.plain" &&
    awk -v name="$1" -v table=/dev/fd/3 -f "$puzzle_sources/causes/$cpu.awk" \
      -f "$puzzle_sources/causes/probes.awk" "$3.plain" >"$3.s" 3>"$3.c" &&
    "${@:4}" -I"$root" -O0 -g0 -c "$3.c" -o "$3-list.o" && "${@:4}" -g0 -c "$3.s" -o "$3.o"
}

# build_causes STEM COMPILER...: makes the program of lessons/puzzles/causes for the learner's file.
build_causes() (
  local compile=("${@:2}" -I"$root") ours=probed/$1 source
  cd "$puzzle_sources" || return
  for source in causes/*.c; do
    [[ -s $puzzle_build/${source%.c}.o ]] ||
      "${compile[@]}" -Og -c "$source" -o "$puzzle_build/${source%.c}.o" || return
  done
  cd "$puzzle_build" || return
  [[ -s $ours.o ]] || probe_code our_code "$puzzle_sources/solutions/$1.c" "$ours" "${@:2}" \
    "-D$(puzzle_function "$1")=our_solution" || return
  probe_code your_code "$puzzle_answers/$1.c" "$ours-yours" "${@:2}" &&
    "${compile[@]}" "$ours"{,-yours}{,-list}.o causes/*.o judge/{arrays,layers}.o "checks/$1.o" \
      -lm -o "$1-causes"
)

# explain_loss STEM COMPILER...: says why a right answer was slower than ours.
explain_loss() {
  local yours ours
  read -r yours ours <"$puzzle_build/$1.loss"
  if ! build_causes "$@" >"$puzzle_build/$1.log" 2>&1 ||
    ! "$puzzle_build/$1-causes" "$(typed "$puzzle_answers/$1.c")" "$yours" "$ours"; then
    say "No cause was looked for: that needs plain assembly for x86-64 or AArch64. See $(typed "$puzzle_build/$1.log")."
  fi
}

judge_puzzle() {
  local answer=$puzzle_answers/$1.c program=$puzzle_build/$1 compiler shown status=0
  shown=$(typed "$answer")
  require "gcc libc6-dev"
  if [[ ! -e $answer ]]; then
    mkdir -p "$puzzle_answers"
    cp "$puzzle_sources/blanks/$1.c" "$answer"
    say "Your copy is $shown. Its first lines set the task. Until you fill it in:"
  fi

  read -ra compiler <<<"$(puzzle_compiler)"
  build_judge "$1" "${compiler[@]}" ||
    die 1 "the judge does not build with ${compiler[0]}, through no fault of $shown; it needs gcc or clang"
  "${compiler[@]}" -I"$root" "$answer" "$puzzle_build"/judge/*.o \
    "$puzzle_build"/{checks,solutions}/"$1.o" -lm -o "$program" ||
    die 1 "$shown does not build. Start with the first error above; the function must keep its name and parameters."

  rm -f "$program.loss"
  "$program" "$program.loss" || status=$?
  case $status in
    0)
      mkdir -p "$puzzle_answers/.solved"
      cp "$answer" "$puzzle_answers/.solved"
      [[ ! -f $program.loss ]] || explain_loss "$1" "${compiler[@]}"
      say "Solved. Ours is $(typed "$puzzle_sources/solutions/$1.c"), and ./run puzzle lists the rest."
      return
      ;;
    1) say "Edit $shown, and run this again." ;;
    2) ;; # the judge ran out of memory, and has said so
    *) say "Edit $shown, and run this again. To find the line: gdb -ex run $(typed "$program")" ;;
  esac
  return 1
}

run_puzzle() {
  local stem names=
  [[ $# -le 1 ]] || die 2 "puzzle takes one name, but got $*"
  case ${1:-} in
    '') list_puzzles && return ;;
    -h | --help) usage && return ;;
  esac
  for stem in $(puzzle_stems); do
    if [[ $1 == "${stem#*-}" || $1 == "${stem%%-*}" || $1 == "$stem" || $1 -ef $puzzle_answers/$stem.c ]]; then
      judge_puzzle "$stem"
      return
    fi
    names="$names ${stem#*-}"
  done
  die 2 "$1 is not a puzzle; they are:$names"
}
