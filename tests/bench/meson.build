# Each suite, with the functions that it replaces through the linker's --wrap, which Apple's lacks.
# Those that hold contests do so by the made-up clock.
bench_suites = {'conditions': [], 'costs': [], 'explain': [], 'kernel_calls': [], 'roofline': [], 'statistics': [], 'verify': []}
if cc.has_link_argument('-Wl,--wrap=free')
  clock = ['cvk_seconds', 'time_calls']
  bench_suites += {'contest': clock + 'cvk_sgemm_with', 'order': clock, 'tuner': clock + 'run_rounds'}
  bench_suites += {
    'ceilings': ['likwid_is_installed', 'probe_rate', 'read_cpu_use', 'time'],
    'experiments': clock + ['peak_right_now', 'take_kernel_census', 'evict_caches'],
    'repetition': clock + ['evict_caches', 'prepare_eviction'],
    'probes': clock + 'cvk_choose_microkernel',
    'timed_work': onednn.found() ? ['dnnl_primitive_execute', 'cvk_seconds'] : [],
  }
endif
foreach name, functions : bench_suites
  link_args = []
  foreach function : functions
    link_args += '-Wl,--wrap=' + function
  endforeach
  test(
    'bench_' + name,
    executable(
      name,
      [name + '.c', 'time_calls' in functions ? 'clock.c' : []],
      dependencies: [bench_dep, cmocka],
      c_args: bench_flags + '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      link_args: link_args,
      build_rpath: peers_rpath,
    ),
    suite: 'bench',
    env: {'OMP_WAIT_POLICY': 'passive'},
    timeout: 600,
  )
endforeach

# `ninja traffic` compares the traffic models with cachegrind on real layers. The test takes a small
# one, whose weights are too large for L2, so that re-reads count. Debian 12's
# valgrind cannot read Clang's debugging information.
valgrind = find_program('valgrind', required: false)
if valgrind.found() and cc.get_id() == 'gcc' and get_option('b_sanitize') == 'none'
  compare_traffic = [
    files('traffic.py'),
    executable(
      'one_call',
      'one_call.c',
      dependencies: bench_dep,
      link_args: '-Wl,--wrap=cvk_cpu_caches',
      build_rpath: peers_rpath,
    ),
  ]
  python3 = find_program('python3')
  run_target('traffic', command: [python3, compare_traffic])
  test(
    'bench_traffic',
    python3,
    args: compare_traffic + ['in=128,out=160,size=16,kernel=3,pad=1', '--within', '1.5'],
    env: {'CONVKIT_ISA': 'portable'},  # valgrind is slow to emulate FMA
    suite: 'bench',
    timeout: 600,
  )
endif
