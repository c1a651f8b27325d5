# ./run dist DIR: the library as two files, for a project to keep among its own sources.

run_dist() {
  case ${1:-} in -h | --help) usage && exit ;; esac
  [[ $# == 1 && $1 && $1 != -* ]] || die 2 "dist takes one folder to write to, as in ./run dist vendor"
  require python3
  "$(find_python)" "$root/scripts/dist.py" "$1"
  printf 'Wrote convkit.c and convkit.h to %s. Build them with your program:\n\n' "$1"
  printf '    cc -O2 -fopenmp -I %q main.c %q -lm\n' "$1" "${1%/}/convkit.c"
}
