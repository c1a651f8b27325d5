# ./run test: the C suites under Meson, then pytest. Both leave JUnit files in build/test/reports.

run_test() {
  local directory=$root/build/test python status=0
  [[ $# == 0 ]] || die 2 "test takes no arguments, but got $1; docs/testing.md shows how to run a part"
  rm -rf "$directory/reports"
  configure_with_cli test "$test_needs" -Dtests=enabled -Dautograd=enabled
  build test
  mkdir -p "$directory/reports"

  say "Testing the libraries"
  meson test -C "$directory" --no-rebuild --print-errorlogs || status=1
  cp "$directory"/meson-logs/testlog*.junit.xml "$directory/reports/meson.xml"

  say "Testing the commands and the plots"
  python=$(find_python matplotlib pytest)
  CONVKIT_BIN=$directory/cli/convkit "$python" -m pytest -q "$root/tests" \
    --junitxml "$directory/reports/pytest.xml" || status=1
  return "$status"
}
