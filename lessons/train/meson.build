executable(
  'convkit-overhead',
  'overhead.c',
  c_args: posix_args,
  include_directories: internal_includes,
  dependencies: autograd_dep,
)

zlib = dependency('zlib', required: false)
if zlib.found()
  executable(
    'convkit-train',
    files('dataset.c', 'idx.c', 'loader.c', 'main.c', 'network.c', 'options.c', 'report.c'),
    c_args: posix_args,
    include_directories: internal_includes,
    dependencies: [autograd_dep, threads, zlib],
  )
endif
