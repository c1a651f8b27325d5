project(
  'convkit',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'buildtype=release', 'warning_level=2'],
)

cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))
threads = dependency('threads')
public_includes = include_directories('include')
internal_includes = include_directories('.', 'include')

if get_option('assertions')
  add_project_arguments('-DCVK_ASSERTIONS', language: 'c')
endif

library_sources = files(import('fs').read('library_sources.txt').split())

# The kernels unroll themselves, and -O3 only bloats them. Another project's debug build should
# not slow them down.
optimize = get_option('optimization') == '3' or (meson.is_subproject() and get_option('optimize'))
library_options = optimize ? ['optimization=2'] : []

# Compiled once. The shared library exports the public names alone; the bench and the tests link
# the static one, to reach the rest.
static_convkit = static_library(
  'convkit',
  library_sources,
  include_directories: internal_includes,
  dependencies: [libm, openmp, threads],
  gnu_symbol_visibility: 'hidden',
  override_options: library_options,
  pic: true,
  install: not meson.is_subproject(),
)

# Another project gets the library alone, linked statically, and has nothing more to install.
if meson.is_subproject()
  convkit_dep = declare_dependency(
    link_with: static_convkit,
    include_directories: public_includes,
    dependencies: libm,
  )
  meson.override_dependency('convkit', convkit_dep)
  subdir_done()
endif

shared_convkit = shared_library(
  'convkit',
  link_whole: static_convkit,
  dependencies: [libm, openmp, threads],
  version: meson.project_version(),
  install: true,
)
install_headers('include/convkit.h', 'include/convkit_net.h')

convkit_dep = declare_dependency(
  link_with: shared_convkit,
  include_directories: public_includes,
  dependencies: libm,
)
convkit_internal_dep = declare_dependency(
  link_with: static_convkit,
  include_directories: internal_includes,
  dependencies: [libm, openmp, threads],
)

if not get_option('autograd').disabled()
  subdir('autograd')
  subdir('lessons/train')
endif

# Where the command finds its Python packages. In a wheel, datadir stands for the prefix itself.
command_data = get_option('datadir') / (get_option('wheel') ? 'share/convkit' : 'convkit')

has_command = false
if not get_option('cli').disabled()
  subdir('bench')
  has_command = bench_dep.found()
endif
subdir('python')
if has_command
  subdir('plots')
  subdir('lessons')
  subdir('cli')
  subdir('scripts')
  install_headers('include/convkit_plugin.h')
endif
if get_option('wheel')
  alias_target('wheel', python_library, get_variable('convkit_cli', []))
endif

subdir('packaging')
subdir('examples')
subdir('tests')
