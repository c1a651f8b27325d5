# Many tests ask for more threads than there are cores, where spinning would only waste time.
library_test_env = {'OMP_WAIT_POLICY': 'passive'}

foreach name : ['shapes']
  program = executable(name, name + '.c', dependencies: [test_support_dep, convkit_internal_dep])
  test(name, program, suite: 'library', env: library_test_env, timeout: 1800)
endforeach
