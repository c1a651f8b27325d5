# ./run lint [PATH...]: every linter on all code, tests too, and mypy on the Python source.
#
# Versions are pinned, so that the verdict on a commit does not drift: LLVM's by package name, and
# Python's in lint-requirements.txt.

linters=(lint_c_format lint_c lint_shell lint_python_format lint_python lint_python_types)
lint_paths=(.)
lint_tools=$cache/lint/bin
lint_needs="git clang-format-14 clang-tidy-14 shellcheck python3-venv"

install_linters() {
  require "$lint_needs"
  python_environment lint "$root/scripts/lint-requirements.txt"
}

# The clang build, whose compile commands clang-tidy reads. It takes the system's peers, so that
# the code for their older interfaces is compiled too.
configure_clang() {
  require "clang-14 libomp-14-dev"
  CC=clang-14 CXX=clang++-14 CONVKIT_PEERS=system configure_with_cli clang "$test_needs" \
    -Dtests=enabled -Dautograd=enabled -Dassertions=true -Dwerror=true
}

# on_files REGEX COMMAND...: runs a command on the project's files that match, new ones included.
on_files() (
  cd "$root" || exit
  git ls-files --cached --others --exclude-standard -- "${lint_paths[@]}" |
    { grep -E "$1" || true; } | while read -r file; do [[ ! -f $file ]] || echo "$file"; done |
    xargs -r "${@:2}"
)

lint_c_format() { on_files '\.(c|cc|cpp|h|hpp)$' clang-format-14 --dry-run --Werror; }
lint_python_format() { on_files '\.py$' "$lint_tools/ruff" format --diff --quiet; }
lint_python() { on_files '\.py$' "$lint_tools/ruff" check --quiet; }

lint_python_types() {
  local python status=0
  on_files '^(plots|lessons|bench|cli|python/convkit/onnx|scripts|\.ci)/.*\.py$' "$lint_tools/mypy" || status=1
  if python=$(find_torch); then
    on_files '^(python/(benchmarks|benchmarks/performance|convkit|convkit/torch)|examples)/[^/]*\.py$' "$lint_tools/mypy" \
      --python-executable "$python" --follow-imports silent --cache-dir .cache/mypy-torch || status=1
  else
    say "Leaving out python/convkit/torch: no Python here has PyTorch, whose types it needs."
    [[ -z ${CI:-} ]] || status=1
    on_files '^python/(convkit/)?[^/]*\.py$' "$lint_tools/mypy" || status=1
  fi
  return "$status"
}

# Parts without a #! line are checked where they are sourced.
lint_shell() {
  on_files '(^|/)run$|\.sh$' awk 'FNR == 1 && /^#!/ { print FILENAME }' |
    (cd "$root" && xargs -r shellcheck --check-sourced)
}

# Headers are checked where they are included.
lint_c() {
  configure_clang || return
  on_files '\.(c|cc|cpp)$' -n 1 -P "$(getconf _NPROCESSORS_ONLN)" \
    clang-tidy-14 --quiet -p build/clang 2>&1 | { grep -v ' generated\.$' || true; }
}

run_lint() {
  local linter path failed=
  [[ $# == 0 ]] || lint_paths=()
  for path in "$@"; do
    [[ -e $path ]] || die 2 "$path: no such file or folder"
    if [[ $path == /* ]]; then lint_paths+=("$path"); else lint_paths+=("$(pwd -P)/$path"); fi
  done
  install_linters
  for linter in "${linters[@]}"; do
    say "$linter"
    "$linter" || failed="$failed $linter"
  done
  [[ -z $failed ]] || die 1 "failed:$failed"
  say "No findings."
}
