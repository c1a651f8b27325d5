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

# CMakeLists.txt and scripts/amalgamate.py read this list too, and that of the strategies.
library_sources = files(
  'conv/blocked_gradient.c',
  'conv/blocked_plan.c',
  'conv/choice.c',
  'conv/choose.c',
  'conv/explain.c',
  'conv/fold.c',
  'conv/layer.c',
  'conv/layout.c',
  'conv/measure.c',
  'conv/padding.c',
  'conv/phases.c',
  'conv/plan.c',
  'conv/run.c',
  'conv/stages.c',
  'conv/strips.c',
  'conv/tuning.c',
  'conv/tuning_file.c',
  'core/cgroups.c',
  'core/clock.c',
  'core/cpu.c',
  'core/error.c',
  'core/file.c',
  'core/identity.c',
  'core/memory.c',
  'core/regions.c',
  'core/strategy.c',
  'core/system.c',
  'core/target.c',
  'core/text.c',
  'core/threads.c',
  'core/topology.c',
  'gemm/block.c',
  'gemm/dot.c',
  'gemm/gemm.c',
  'gemm/gemm_plan.c',
  'gemm/gradient.c',
  'gemm/microkernel.c',
  'gemm/pack.c',
  'gemm/segments.c',
  'gemm/sgemm.c',
  'gemm/sum.c',
  'gemm/weights.c',
  'im2col/col2im.c',
  'im2col/unroll.c',
  'winograd/direct.c',
  'winograd/errors.c',
  'winograd/forms.c',
  'winograd/forward.c',
  'winograd/forward_plan.c',
  'winograd/gradient.c',
  'winograd/gradient_guard.c',
  'winograd/gradient_plan.c',
  'winograd/guard.c',
  'winograd/measure.c',
  'winograd/profile.c',
  'winograd/tiles.c',
  'winograd/transforms.c',
  'winograd/weights.c',
)

# Each line of the list of strategies names its file in a comment.
strategy_files = []
foreach line : import('fs').read('conv/strategies.h').split('\n')
  words = line.split()
  if words.length() > 2 and words[0].startswith('each(') and words[2] not in strategy_files
    strategy_files += words[2]
  endif
endforeach
library_sources += files(strategy_files)

# The kernels unroll themselves, and -O3 only bloats them. Another project's debug build should
# not slow them down.
optimize = get_option('optimization') == '3' or (meson.is_subproject() and get_option('optimize'))

# Compiled once. The shared library exports the public names alone; the bench and the tests link
# the static one, to reach the rest.
static_convkit = static_library(
  'convkit',
  library_sources,
  include_directories: internal_includes,
  dependencies: [libm, openmp, threads],
  gnu_symbol_visibility: 'hidden',
  override_options: optimize ? ['optimization=2'] : [],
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
install_headers('include/convkit.h')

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

if not get_option('cli').disabled()
  subdir('bench')
  if bench_dep.found()
    subdir('plots')
    subdir('lessons')
    subdir('cli')
    install_headers('include/convkit_plugin.h')
  endif
endif

subdir('python')
subdir('packaging')
subdir('examples')
subdir('tests')
