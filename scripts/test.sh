# ./run test: the C suites under Meson, then pytest. Both leave JUnit files in build/study/reports.
#
# They share the study's build, since the kernels take a while to compile.

# CI's PyTorch. uv unpacks its gigabytes in a fraction of pip's time.
install_torch() {
  python_environment torch "$root/scripts/torch-requirements.txt" install_with_uv
}

# Prints the Python of .cache/torch, or else one of the user's that has PyTorch and the named modules.
find_torch() {
  if [[ -f $cache/torch/complete ]]; then echo "$cache/torch/bin/python"; else find_python torch "$@"; fi
}

# test_torch BUILD_FOLDER
test_torch() {
  local python
  if python=$(find_torch pytest); then
    say "Testing convkit.torch, with $(typed "$python")"
    "$python" -m pytest -q -rfEs "$root"/tests/python/test_torch_*.py --junitxml "$1/reports/torch.xml"
  else
    say "Skipping the tests of convkit.torch: no Python here has both PyTorch and pytest."
    say "Activate one that has, or run $(typed "$root/.ci/run") tests, which installs 4 GB for them."
    [[ -z ${CI:-} ]]
  fi
}

build_tests() {
  configure_with_cli study "$test_needs"
  require "" "$test_extras"
  logged configure-study meson configure "$root/build/study" -Dtests=enabled -Dautograd=enabled
  build study
}

run_test() {
  local directory=$root/build/study python status=0
  [[ $# == 0 ]] || die 2 "test takes no arguments, but got $1; docs/testing.md shows how to run a part"
  rm -rf "$directory/reports"
  build_tests
  mkdir -p "$directory/reports"
  # Many tests have more threads than there are free cores, where spinning only wastes time.
  export OMP_WAIT_POLICY=passive

  say "Testing the libraries"
  meson test -C "$directory" --no-rebuild --print-errorlogs || status=1
  cp "$directory"/meson-logs/testlog*.junit.xml "$directory/reports/meson.xml"

  say "Testing the commands, the plots and the NumPy package"
  export CONVKIT_BIN=$directory/cli/convkit CONVKIT_TRAIN=$directory/lessons/train/convkit-train
  export PYTHONPATH=$directory/python${PYTHONPATH:+:$PYTHONPATH}
  python=$(find_python matplotlib jinja2 markdown_it pytest)
  "$python" -m pytest -q -rfEs "$root/tests" --ignore-glob '*/python/test_torch_*' \
    --ignore-glob '*/python/test_ort_*' --junitxml "$directory/reports/pytest.xml" || status=1
  test_torch "$directory" || status=1
  return "$status"
}
