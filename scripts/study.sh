# ./run [SOURCE...] [options]: builds the convkit command, measures, and writes the report.

# Sorts the user's words into `bench_words`, `gemm_words`, `report` and `json`.
read_study_words() {
  local name value has_source=
  bench_words=() gemm_words=() report=$root/results json=
  while [[ $# -gt 0 ]]; do
    case $1 in
      -h | --help) usage && exit ;;
      --counters) bench_words+=("$1") ;;
      --*)
        name=${1%%=*}
        if [[ $1 == *=* ]]; then
          value=${1#*=}
        else
          [[ $# -gt 1 ]] || die 2 "$name needs a value; see ./run --help"
          shift
          value=$1
        fi
        case $name in
          --report) report=$value ;;
          --json) json=$value ;;
          --threads | --isa | --repetitions | --min-time)
            bench_words+=("$name" "$value") gemm_words+=("$name" "$value")
            ;;
          *) bench_words+=("$name" "$value") ;;
        esac
        ;;
      *) bench_words+=("$1") has_source=yes ;;
    esac
    shift
  done
  [[ $has_source ]] || bench_words=(resnet18 ${bench_words[@]+"${bench_words[@]}"})
}

run_study() {
  local convkit=$root/build/study/cli/convkit status=0 files
  read_study_words "$@"
  configure_with_cli study ""
  build study cli/convkit

  # Results gather in a scratch folder, so that a run that fails leaves the last one whole.
  scratch=$(mktemp -d "$cache/study.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  # On Ctrl-C convkit saves what is finished, and we go on to report that.
  trap 'interrupted=yes' INT
  interrupted=

  "$convkit" bench "${bench_words[@]}" --json "$scratch/bench.json" || status=$?
  [[ -f $scratch/bench.json ]] || exit "$status"
  if [[ -z $interrupted ]]; then
    echo
    "$convkit" gemm ${gemm_words[@]+"${gemm_words[@]}"} --json "$scratch/gemm.json" || status=$?
  fi
  trap - INT

  mkdir -p "$report"
  files=("${json:-$report/results.json}")
  mv "$scratch/bench.json" "${files[0]}"
  if [[ -f $scratch/gemm.json ]]; then
    files+=("$report/gemm.json")
    mv "$scratch/gemm.json" "$report/gemm.json"
  fi
  echo
  say "Drawing the report"
  "$convkit" report "${files[@]}" -o "$report"

  printf '\nOpen %s in a browser. To call convkit directly:\n\n' "$(typed "$report/index.html")"
  printf '    %s bench%s --report %s\n' "$(typed "$convkit")" \
    "$(printf ' %q' "${bench_words[@]}" | sed 's/\\,/,/g')" "$(typed "$report")"
  printf '    %s --help\n' "$(typed "$convkit")"
  return "$status"
}
