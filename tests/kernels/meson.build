kernel_tests = files(
  'activation.c',
  'checker.c',
  'depthwise.c',
  'dot.c',
  'layout.c',
  'main.c',
  'measure.c',
  'microkernel.c',
  'oihw.c',
  'pack.c',
  'paired.c',
  'planar.c',
  'profile.c',
  'small.c',
  'sum.c',
  'transforms.c',
  'unroll.c',
  'vector.c',
)

# This one poses as other CPUs, which Apple's linker cannot arrange.
posing = cc.get_supported_link_arguments('-Wl,--wrap=cvk_cpu_has')
if posing.length() > 0
  kernel_tests += files('int16.c')
endif

# A test reaches a private kernel by including its C file, so it is optimised as the library is.
copies = {'': {'library': static_convkit, 'args': [], 'options': library_options}}

# Where the library has no assertions, the tests also run on a copy that has. Unoptimised, it
# compiles in a few seconds.
if not get_option('assertions')
  asserting = {'args': ['-DCVK_ASSERTIONS'], 'options': ['optimization=0']}
  asserting_convkit = static_library(
    'convkit_asserting',
    library_sources,
    c_args: asserting['args'],
    override_options: asserting['options'],
    include_directories: internal_includes,
  )
  copies += {'_asserting': asserting + {'library': asserting_convkit}}
endif

foreach suffix, copy : copies
  asserts = get_option('assertions') or suffix != ''
  foreach name, sources : {'kernels': kernel_tests, 'contracts': 'contracts.c'}
    program = executable(
      name + suffix,
      sources,
      c_args: [copy['args'], '-DEXPECTS_ASSERTIONS=@0@'.format(asserts.to_int())],
      override_options: copy['options'],
      link_args: name == 'kernels' ? posing : [],
      link_with: copy['library'],
      dependencies: [test_support_dep, openmp, threads],
    )
    test(name + suffix, program, suite: 'library', timeout: library_test_timeout)
  endforeach
endforeach
