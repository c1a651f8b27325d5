autograd_sources = files(
  'access.c',
  'backward.c',
  'context.c',
  'dims.c',
  'gradcheck.c',
  'graph.c',
  'map.c',
  'ops/batch_norm.c',
  'ops/conv.c',
  'ops/cross_entropy.c',
  'ops/elementwise.c',
  'ops/matmul.c',
  'ops/pool.c',
  'ops/sum.c',
  'ops/views.c',
  'optimizer.c',
  'plan_cache.c',
  'saved.c',
  'storage.c',
  'tasks.c',
  'tensor.c',
)

posix_args = ['-D_POSIX_C_SOURCE=200809L', '-D_DARWIN_C_SOURCE']
# Without these, loops that hold a square root or a comparison stay scalar. They change no result.
vector_args = cc.get_supported_arguments('-fno-math-errno', '-fno-trapping-math')

static_autograd = static_library(
  'convkit-autograd',
  autograd_sources,
  c_args: posix_args + vector_args,
  include_directories: internal_includes,
  dependencies: [libm, openmp, threads],
  gnu_symbol_visibility: 'hidden',
  pic: true,
  install: true,
)
# Linked to the shared libconvkit, so it can reach nothing but the public interface.
shared_autograd = shared_library(
  'convkit-autograd',
  link_whole: static_autograd,
  dependencies: [convkit_dep, openmp, threads],
  version: meson.project_version(),
  install: true,
  install_rpath: host_machine.system() == 'darwin' ? '@loader_path' : '$ORIGIN',
)
install_headers('../include/convkit_autograd.h')

autograd_dep = declare_dependency(link_with: shared_autograd, dependencies: convkit_dep)
