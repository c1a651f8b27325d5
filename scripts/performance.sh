# ./run performance [PART...] [options]: measures docs/performance.md on this CPU, and writes it.

# The runtimes get an environment of their own, so that the tests of convkit.torch never see them.
install_runtimes() { "$1" -m pip install --no-deps --no-compile -r "$2"; }

run_performance() {
  local python=${CONVKIT_PYTHON:-$cache/torch/bin/python} build=$root/build/study
  local path=$build/python:$root/python/benchmarks:$root/plots:$root/cli:$root/bench/readers
  [[ $(uname -s) == Linux ]] || die 2 "performance runs only on Linux"
  configure_with_cli study ""
  if [[ -z ${CONVKIT_PYTHON:-} ]]; then
    require "python3-venv python3-dev" # torch.compile includes Python.h
    [[ -f $cache/torch/complete ]] || install_torch
    python_environment runtimes "$root/scripts/runtimes-requirements.txt" install_runtimes
    path=$path:$(echo "$cache"/runtimes/lib/python*/site-packages)
  fi
  build study cli/convkit python/convkit/libconvkit_python.so
  # These would hold one side back.
  unset OMP_WAIT_POLICY OPENBLAS_CORETYPE OPENBLAS_L2_SIZE CONVKIT_ISA ONEDNN_MAX_CPU_ISA
  CONVKIT_BIN=$build/cli/convkit PYTHONPATH=$path exec "$python" -m performance "$@"
}
