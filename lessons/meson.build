# The course, in its order. The lesson NAME is experiments/NAME.c and the files after its name, with
# its text in convkit_lessons/chapters/NAME.md, and the numbers for that in NAME.py beside it.
course = [
  ['gemm'],
  ['conv'],
  ['roofline'],
  ['microkernel', 'experiments/hot_loop.c', 'experiments/port_model.c'],
  ['fusion', 'experiments/fusion_network.c', 'experiments/residual_block.c'],
  ['winograd'],
  ['precision', 'experiments/precision_methods.c', 'experiments/precision_scene.c'],
  ['layout', 'experiments/layout_twins.c'],
  ['threads'],
  ['backward'],
  [
    'autograd',
    'experiments/autograd_memory.c',
    'experiments/autograd_tape.c',
    'experiments/autograd_views.c',
  ],
  ['tiling', 'experiments/stack.c'],
  ['loading', 'train/dataset.c', 'train/idx.c', 'train/loader.c', 'train/network.c'],
]
need_autograd = ['autograd', 'loading']

lesson_needs = [bench_dep]
if is_variable('static_autograd')
  lesson_needs += declare_dependency(link_with: static_autograd, dependencies: zlib)
endif

experiments = []
templates = []
declarations = ''
entries = ''
foreach names : course
  name = names[0]
  templates += files('convkit_lessons/chapters' / name + '.md')
  if name in need_autograd and not is_variable('static_autograd')
    entries += '{"@0@", NULL, "convkit was built without its autograd library"}, '.format(name)
    continue
  endif
  if name == 'loading' and not zlib.found()
    entries += '{"loading", NULL, "convkit was built without zlib, which reads the data set"}, '
    continue
  endif
  foreach file : names
    experiments += files(file == name ? 'experiments' / name + '.c' : file)
  endforeach
  declarations += 'experiment @0@_lesson;\n'.format(name)
  entries += '{"@0@", @0@_lesson, NULL}, '.format(name)
endforeach

lesson_list = configure_file(
  input: 'list.c.in',
  output: 'list.c',
  configuration: {'declarations': declarations, 'entries': entries},
)
quotes = custom_target(
  depend_files: [templates, 'convkit_lessons/quotes.py'],
  output: 'quotes.c',
  depfile: 'quotes.d',
  command: [find_program('embed_quotes.py'), '@OUTPUT@', '@DEPFILE@'],
)

gemm_steps = static_library(
  'gemm_steps',
  'experiments/gemm_steps.c',
  c_args: cc.get_supported_arguments(
    '-ffp-contract=fast', '-fno-tree-vectorize', '-fno-tree-slp-vectorize', '-fpeel-loops',
  ),
  dependencies: bench_dep,
  # At -O3, gcc swaps and merges the loops itself.
  override_options: get_option('optimization') == '3' ? ['optimization=2'] : [],
)

# These race against the library's own code, so they are compiled as that is.
like_the_library = static_library(
  'like_the_library',
  ['experiments/altered_guard.c', 'experiments/altered_paired.c', 'experiments/microkernel_loops.c'],
  dependencies: bench_dep,
  override_options: library_options,
  pic: true,
)

lessons_dep = declare_dependency(
  link_with: static_library(
    'lessons',
    ['lesson.c', 'planned_layer.c', 'entry.c', 'trial.c', experiments, lesson_list, quotes],
    c_args: '-ffp-contract=fast',
    link_with: [gemm_steps, like_the_library],
    dependencies: lesson_needs,
  ),
  dependencies: lesson_needs,
)

install_subdir(
  'convkit_lessons',
  install_dir: command_data,
  install_tag: 'bin',
  exclude_directories: ['__pycache__', 'chapters/__pycache__'],
)
