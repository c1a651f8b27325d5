# The package loads this through ctypes, so it needs neither Python's headers nor PyTorch's.
python_library = shared_library(
  'convkit_python',
  '../native/run.c',
  '../native/scratch.c',
  '../native/torch_threads.c',
  '../native/watch.c',
  include_directories: internal_includes,
  link_whole: static_convkit,
  # Its calls stay within it, even if the process holds another convkit.
  link_args: cc.get_supported_link_arguments('-Wl,-Bsymbolic-functions'),
  dependencies: [libm, openmp, threads],
  gnu_symbol_visibility: 'hidden',
  name_suffix: 'so',
  build_by_default: not get_option('tests').disabled(),
  install: installs_package,
  install_dir: site_packages / 'convkit',
  install_tag: package_tag,
)
if get_option('wheel')
  subdir_done()
endif

# Links to the sources make this folder of the build a package that can be imported.
foreach name : [
  '__init__.py',
  '_arrays.py',
  '_conv.py',
  '_gemm.py',
  '_kept.py',
  '_layer.py',
  '_library.py',
  '_net.py',
  '_plan.py',
  '_turns.py',
  '_workspaces.py',
  'onnx',
  'torch',
]
  run_command('ln', '-sfn', meson.current_source_dir() / name, meson.current_build_dir() / name, check: false)
endforeach
