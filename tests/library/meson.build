# Many tests ask for more threads than there are cores, where spinning would only waste time.
library_test_env = {'OMP_WAIT_POLICY': 'passive'}
library_test_timeout = 1800

# Longest first, so that they end together.
suites = [
  'shapes',
  'accuracy',
  'bits',
  'gemm',
  'nan',
  'graphs',
  'uneven',
  'activations',
  'threads',
  'definitions',
  'planner',
  'resize',
  'host',
  'races',
  'nets',
  'fusions',
  'bad_steps',
  'microkernels',
  'matrices',
  'conversions',
  'inspection',
  'bad_input',
  'interface',
  'isa',
  'quota',
  'cores',
  'apple',
]

# Suites that run again in part, as [name, suite, environment].
reruns = []
if openmp.found()
  limited = {'OMP_THREAD_LIMIT': '2', 'CONVKIT_TEST_NAME': '*granted_fewer*'}
  reruns += [['threads_limited', 'threads', limited]]
endif

# Some suites intercept the library's calls, which Apple's linker cannot arrange.
wrapped = {}
if cc.has_link_argument('-Wl,--wrap=free')
  suites += ['allocation', 'measuring', 'tunings', 'error_limits', 'soak']
  wrapped += {'soak': ['cvk_cpu_caches', 'cvk_cpu_has', 'cvk_cpu_has_mixed_cores'], 'error_limits': ['cvk_cpu_has']}
  wrapped += {'measuring': ['cvk_seconds', 'cvk_conv_forward'], 'tunings': ['cvk_identify_cpu']}
  wrapped += {'allocation': ['malloc', 'calloc', 'aligned_alloc', 'posix_memalign', 'free']}
  if openmp.found()
    suites += 'parallelism'
    reruns += [['parallelism_limited', 'parallelism', limited + {'CONVKIT_TEST_NAME': '*thread_limit*'}]]
    wrapped += {'parallelism': ['GOMP_parallel', '__kmpc_push_num_threads', 'cvk_cpu_has_mixed_cores', 'cvk_cpu_quota']}
  endif
  foreach suite, tests : {'shapes': 'mid_size', 'gemm': '*cache*', 'planner': '*extreme*'}
    wrapped += {suite: ['cvk_cpu_caches']}
    foreach size : ['small', 'large']
      posing = {'CONVKIT_TEST_CACHES': size, 'CONVKIT_TEST_NAME': tests}
      reruns += [['@0@_@1@_caches'.format(suite, size), suite, posing]]
    endforeach
  endforeach
endif

# These are about threads and memory, whatever the kernels.
runtime_suites = ['allocation', 'host', 'parallelism', 'races', 'threads']

programs = {}
foreach name : suites
  link_args = []
  foreach function : wrapped.get(name, [])
    link_args += '-Wl,--wrap=' + function
  endforeach
  program = executable(
    name,
    name + '.c',
    c_args: [
      '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
      '-DSANITIZED=@0@'.format((get_option('b_sanitize') != 'none').to_int()),
      '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    ],
    link_args: link_args,
    dependencies: [test_support_dep, name == 'interface' ? convkit_dep : convkit_internal_dep],
  )
  programs += {name: program}
  labels = name in runtime_suites ? ['library', 'runtime'] : 'library'
  test(name, program, suite: labels, env: library_test_env, timeout: library_test_timeout)
endforeach

foreach rerun : reruns
  test(
    rerun[0],
    programs[rerun[1]],
    suite: rerun[1] in runtime_suites ? ['library', 'runtime'] : 'library',
    env: library_test_env + rerun[2],
    timeout: library_test_timeout,
  )
endforeach

huge = executable('huge', 'huge.c', dependencies: [test_support_dep, convkit_internal_dep])
test('huge', huge, suite: 'slow', env: library_test_env, timeout: 0, is_parallel: false)

# The header stands alone, without a warning.
standalone_sources = {'c11': 'standalone.c'}
if not meson.is_cross_build() and add_languages('cpp', required: false, native: false)
  standalone_sources += {'cpp17': 'standalone.cpp'}
endif
strict = ['-Werror', '-pedantic-errors', '-Wconversion', '-Wshadow', '-Wundef']
foreach language, source : standalone_sources
  program = executable(
    'standalone_' + language,
    source,
    c_args: [strict, '-Wstrict-prototypes'],
    cpp_args: strict,
    dependencies: convkit_dep,
  )
  test('header_' + language, program, suite: 'library', env: library_test_env, timeout: 300)
endforeach

test('resnet_example', resnet_example, suite: 'library', env: library_test_env, timeout: 300)

python = import('python').find_installation()
test(
  'includes',
  python,
  args: [files('check_includes.py'), meson.project_source_root()],
  suite: 'source',
  timeout: 300,
)

# Sanitizers add symbols and libraries of their own.
readelf = find_program('readelf', required: false, native: true)
if readelf.found() and host_machine.system() == 'linux' and get_option('b_sanitize') == 'none'
  test(
    'symbols',
    python,
    args: [
      files('check_symbols.py'),
      readelf.full_path(),
      meson.project_source_root() / 'include',
      shared_convkit,
      static_convkit,
      get_option('assertions') ? ['__assert_fail'] : [],
    ],
    suite: 'source',
    timeout: 300,
  )
endif

# Netlib's testers are ready-made programs, which cannot take in a sanitizer or another CPU's code.
if host_machine.system() == 'linux' and not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  netlib_wrapper = shared_module('netlib_wrapper', 'netlib_wrapper.c', dependencies: convkit_dep)
  test(
    'netlib',
    python,
    args: [files('check_netlib.py'), netlib_wrapper],
    suite: 'library',
    env: library_test_env,
    timeout: library_test_timeout,
  )
endif
