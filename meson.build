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

library_sources = files(
)
