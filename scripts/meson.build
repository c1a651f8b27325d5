refit = executable(
  'convkit-refit',
  'refit.c',
  dependencies: bench_dep,
  build_rpath: peers_rpath,
  build_by_default: false,
)
