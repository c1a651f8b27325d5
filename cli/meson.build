shipped = custom_target(
  'shipped',
  output: 'shipped.c',
  depfile: 'shipped.d',
  command: [find_program('../scripts/embed.py'), '@OUTPUT@', '@DEPFILE@'],
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
)

convkit_cli = executable(
  'convkit',
  shipped,
  'advice.c',
  'bench.c',
  'check.c',
  'child.c',
  'compare.c',
  'counted.c',
  'cpu_sweep.c',
  'crossings.c',
  'digest.c',
  'export.c',
  'export_model.c',
  'gemm.c',
  'layer_advice.c',
  'layers.c',
  'lesson.c',
  'machine.c',
  'main.c',
  'model_advice.c',
  'model_race.c',
  'options.c',
  'report.c',
  'saving.c',
  'session.c',
  'table.c',
  'totals.c',
  'tune.c',
  'tuning.c',
  dependencies: lessons_dep,
  link_depends: python_library,  # which convkit_export and convkit_race load
  build_rpath: peers_rpath,
  install_rpath: peers_rpath,
  install: true,
  install_tag: 'bin',
)

foreach package : ['convkit_export', 'convkit_race']
  install_subdir(
    package,
    install_dir: command_data,
    install_tag: 'bin',
    exclude_directories: '__pycache__',
  )
endforeach

# In a build folder the command finds its Python packages through links beside it.
foreach package : [
  'plots/convkit_plots',
  'bench/readers/convkit_onnx',
  'cli/convkit_export',
  'cli/convkit_race',
  'lessons/convkit_lessons',
]
  link = meson.current_build_dir() / package.split('/')[-1]
  run_command('ln', '-sfn', meson.project_source_root() / package, link, check: false)
endforeach

# Not built here, where they have no layers and no model; this gives the linter their compile commands.
static_library(
  'exported',
  'exported/example.c',
  'exported/model.c',
  'exported/model_example.c',
  dependencies: convkit_dep,
  build_by_default: false,
)
