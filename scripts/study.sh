# ./run [SOURCE...] [options]: builds the convkit command, measures, and writes the report.

# Sorts the user's words into `bench_words`, `gemm_words`, `gemm_shown`, `report`, `pass`, `has_json`
# and `has_model`.
read_study_words() {
  local name value has_source=
  bench_words=() gemm_words=() report=$root/results pass=forward has_json= has_model= gemm_shown=0
  while [[ $# -gt 0 ]]; do
    case $1 in
      -h | --help) usage && exit ;;
      --counters | --layers-only) bench_words+=("$1") ;;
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
          --json) bench_words+=("$name" "$value") has_json=yes ;;
          --show)
            bench_words+=("$name" "$value")
            [[ $value != all ]] || gemm_shown=all
            ;;
          --pass) bench_words+=("$name" "$value") pass=$value ;;
          --threads | --isa | --error-limit | --repetitions | --min-time)
            bench_words+=("$name" "$value") gemm_words+=("$name" "$value")
            ;;
          *) bench_words+=("$name" "$value") ;;
        esac
        ;;
      *.[oO][nN][nN][xX]) bench_words+=("$1") has_source=yes has_model=yes ;;
      *) bench_words+=("$1") has_source=yes ;;
    esac
    shift
  done
  [[ $has_source ]] || bench_words=(resnet18 ${bench_words[@]+"${bench_words[@]}"})
}

# Gives the command onnx and ONNX Runtime: the user's own if they are recent, else PyPI's, else the
# system's onnx alone. A user who has OpenVINO gets that from PyPI too.
provide_onnx() {
  local link=$root/build/study/cli/convkit_python packages=onnx
  rm -f "$link"
  if [[ ${CONVKIT_PYTHON:-} ]] || find_python onnx.inliner onnxruntime >/dev/null; then return; fi
  ! find_python openvino >/dev/null || packages=openvino
  if (python_environment "$packages" "$root/scripts/$packages-requirements.txt"); then
    ln -s "$cache/$packages" "$link"
  elif ! find_python onnx.inliner >/dev/null; then
    say "Using the system's onnx instead, which may not know recent operators."
    require python3-onnx
  fi
}

run_study() {
  local convkit=$root/build/study/cli/convkit status=0 files keep=() page
  read_study_words "$@"
  configure_with_cli study ""
  [[ -z $has_model ]] || provide_onnx
  build study cli/convkit
  convkit=${convkit#"$(pwd -P)"/} # as the recommendation will spell it

  # Results gather in a scratch folder, and reach the report's folder together with their page.
  scratch=$(mktemp -d "$cache/study.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  files=("$scratch/results.json")
  [[ $has_json ]] || keep=(--keep "$scratch/results.json")
  "$convkit" report --check "$pass,gemm" ${keep[@]+"${keep[@]}"} --keep "$scratch/gemm.json" -o "$report"

  # On Ctrl-C convkit saves what is finished, and we go on to report that.
  trap 'interrupted=yes' INT
  interrupted=
  "$convkit" bench "${bench_words[@]}" --json "$scratch/results.json" || status=$?
  [[ -f $scratch/results.json ]] || exit "$status"
  trap 'say "The results are saved in $(typed "$scratch")"' EXIT
  if [[ -z $interrupted && $status != 130 ]]; then
    [[ $gemm_shown == 0 ]] || echo
    "$convkit" gemm ${gemm_words[@]+"${gemm_words[@]}"} --show "$gemm_shown" \
      --json "$scratch/gemm.json" || status=$?
  fi
  trap - INT

  if [[ -f $scratch/gemm.json ]]; then
    files+=("$scratch/gemm.json") keep+=(--keep "$scratch/gemm.json")
  else
    keep+=(--partial)
    [[ -z $interrupted ]] || status=130
  fi
  say "Drawing the report"
  page=$("$convkit" report "${files[@]}" "${keep[@]}" -o "$report")
  trap 'rm -rf "$scratch"' EXIT

  printf '\nOpen %s in a browser. To call convkit directly:\n' "$(typed "${page:-$report/index.html}")"
  printf '    %s bench%s --report %s\n' "$(typed "$convkit")" \
    "$(printf ' %q' "${bench_words[@]}" | sed 's/\\,/,/g')" "$(typed "$report")"
  return "$status"
}
