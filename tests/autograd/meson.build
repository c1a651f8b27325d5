autograd_test_env = {'OMP_WAIT_POLICY': 'passive'}
autograd_fixture = static_library(
  'autograd_fixture',
  'fixture.c',
  'model.c',
  dependencies: test_support_dep,
)

autograd_tests = {}
foreach name : ['contexts', 'conv_op', 'derivatives', 'engine', 'ops', 'optimizers', 'views']
  autograd_tests += {
    name: executable(
      name,
      name + '.c',
      link_with: autograd_fixture,
      dependencies: [test_support_dep, autograd_dep, threads],
    ),
  }
endforeach

# Both static libraries are linked whole, which also shows that their inner names don't clash.
wrap_allocators = ['-Wl,--wrap=malloc', '-Wl,--wrap=calloc', '-Wl,--wrap=aligned_alloc']
if cc.has_multi_link_arguments(wrap_allocators)
  autograd_tests += {
    'no_memory': executable(
      'no_memory',
      'no_memory.c',
      link_with: autograd_fixture,
      link_whole: [static_autograd, static_convkit],
      link_args: wrap_allocators,
      dependencies: [test_support_dep, openmp, threads],
    ),
  }
endif

autograd_tests += {
  'example': executable('example', '../../examples/autograd.c', dependencies: autograd_dep),
}
if add_languages('cpp', required: false, native: false)
  autograd_tests += {'from_cpp': executable('from_cpp', 'from_cpp.cpp', dependencies: autograd_dep)}
endif

foreach name, program : autograd_tests
  test(name, program, suite: 'autograd', env: autograd_test_env, timeout: 1800)
endforeach
