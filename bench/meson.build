# Everything that measures. It needs C++, Google Benchmark and cJSON; the peers and likwid are optional.
bench_dep = dependency('', required: false)
wanted = get_option('cli')
if meson.is_cross_build() and not wanted.enabled()
  subdir_done()
endif
if not add_languages('cpp', native: false, required: wanted)
  subdir_done()
endif
bench_needs = [
  dependency('benchmark', required: wanted, include_type: 'system'),
  dependency('libcjson', required: wanted, include_type: 'system'),
]
foreach need : bench_needs
  if not need.found()
    subdir_done()
  endif
endforeach
bench_needs += [convkit_internal_dep, cc.find_library('dl', required: false)]

bench_sources = files(
  'analysis/breakdown.c',
  'analysis/change.c',
  'analysis/comparison.c',
  'analysis/crossings.c',
  'analysis/cures.c',
  'analysis/diagnosis.c',
  'analysis/explain.c',
  'analysis/roofline.c',
  'analysis/standings.c',
  'analysis/statistics.c',
  'analysis/totals.c',
  'check/contest.c',
  'check/reference.c',
  'check/verify.c',
  'contestants/contestant.c',
  'contestants/kernel_calls.c',
  'contestants/library.c',
  'contestants/library_gemm.c',
  'contestants/list.c',
  'contestants/naive_gemm.c',
  'contestants/peers/peers.c',
  'contestants/plugin.c',
  'machine/arithmetic.c',
  'machine/ceilings.c',
  'machine/conditions.c',
  'machine/eviction.c',
  'machine/likwid.c',
  'machine/machine.c',
  'machine/microkernel.c',
  'machine/probe.c',
  'problems/layer.c',
  'problems/problem.c',
  'problems/product.c',
  'problems/shard.c',
  'problems/sweep.c',
  'readers/batch_file.c',
  'readers/benchdnn.c',
  'readers/conv_schema.c',
  'readers/csv.c',
  'readers/csv_writer.c',
  'readers/descriptor.c',
  'readers/gemm_schema.c',
  'readers/onednn_log.c',
  'readers/onnx.c',
  'readers/record.c',
  'readers/skipped.c',
  'readers/source.c',
  'readers/tally.c',
  'readers/typed.c',
  'results/entries.c',
  'results/json.c',
  'results/saved.c',
  'results/study.c',
  'results/tidy.c',
  'support/files.c',
  'support/memory.c',
  'support/messages.c',
  'support/ownership.c',
  'support/process.c',
  'support/python.c',
  'support/seal.c',
  'support/text.c',
  'support/text_file.c',
  'support/threads.c',
  'timing/counters.c',
  'timing/harness.cpp',
  'timing/experiments.c',
  'timing/repetition.c',
  'timing/rounds.c',
  'timing/sequence.c',
  'timing/tuner.c',
)
system_flags = ['-D_GNU_SOURCE', '-D_DARWIN_C_SOURCE']
bench_flags = ['-ffp-contract=fast']  # or C11 would keep the probe from using FMA
bench_flags += '-DDATA_DIR="@0@"'.format(get_option('datadir'))

# Each workload's CSV file becomes a string in C.
workloads = {
  'conv': [
    'alexnet', 'c3d', 'convnext_tiny', 'dcgan', 'deeplab_v3', 'mobilenet_v2', 'narrow',
    'resnet18', 'resnet50', 'resnext50', 'unet', 'vgg16', 'wav2vec2',
  ],
  'gemm': ['gemm_squares', 'gemm_mixed'],
}
tables = configuration_data()
foreach kind, names : workloads
  table = ''
  foreach name : names
    csv = import('fs').read('workloads' / name + '.csv')
    table += '{"@0@", "@1@"}, '.format(name, csv.replace('\n', '\\n'))
  endforeach
  tables.set(kind, table)
endforeach
bench_sources += configure_file(
  input: 'readers/workloads.c.in',
  output: 'workloads.c',
  configuration: tables,
)

install_subdir(
  'readers/convkit_onnx',
  install_dir: command_data,
  install_tag: 'bin',
  exclude_files: 'definitions.py',
  exclude_directories: '__pycache__',
)
# In a checkout that file is a link, which pip would unpack from a zip archive as its path.
install_data(
  '../python/convkit/onnx/_definitions.py',
  rename: 'definitions.py',
  install_dir: command_data / 'convkit_onnx',
  install_tag: 'bin',
)

subdir('contestants/peers')

likwid = cc.find_library('likwid', has_headers: 'likwid-marker.h', required: get_option('likwid'))
if likwid.found()
  bench_needs += likwid
  bench_flags += '-DLIKWID_PERFMON'
endif

bench_dep = declare_dependency(
  link_with: static_library(
    'bench',
    bench_sources,
    c_args: system_flags + bench_flags,
    dependencies: bench_needs,
  ),
  compile_args: system_flags,
  dependencies: bench_needs,
)
