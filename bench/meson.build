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
  dependency('iconv', required: wanted),
]
foreach need : bench_needs
  if not need.found()
    subdir_done()
  endif
endforeach
bench_needs += [convkit_internal_dep, cc.find_library('dl', required: false)]

bench_sources = files(
  'change.c',
  'comparison.c',
  'contest.c',
  'contestant.c',
  'counters.c',
  'course.c',
  'entries.c',
  'explain.c',
  'gap.c',
  'harness.cpp',
  'json.c',
  'layer.c',
  'legs.c',
  'library.c',
  'machine/ceilings.c',
  'machine/conditions.c',
  'machine/eviction.c',
  'machine/likwid.c',
  'machine/machine.c',
  'machine/microkernel.c',
  'machine/probe.c',
  'naive_gemm.c',
  'peers/peers.c',
  'plugin.c',
  'problem.c',
  'product.c',
  'readers/batch_file.c',
  'readers/benchdnn.c',
  'readers/conv_schema.c',
  'readers/csv.c',
  'readers/csv_writer.c',
  'readers/descriptor.c',
  'readers/encoding.c',
  'readers/gemm_schema.c',
  'readers/onednn_log.c',
  'readers/onnx.c',
  'readers/record.c',
  'readers/skipped.c',
  'readers/source.c',
  'readers/tally.c',
  'readers/typed.c',
  'reference.c',
  'roofline.c',
  'rounds.c',
  'saved.c',
  'shard.c',
  'standings.c',
  'statistics.c',
  'study.c',
  'support/files.c',
  'support/memory.c',
  'support/messages.c',
  'support/ownership.c',
  'support/process.c',
  'support/python.c',
  'support/seal.c',
  'support/text.c',
  'support/threads.c',
  'sweep.c',
  'tidy.c',
  'totals.c',
  'tuner.c',
  'verify.c',
  'watches.c',
)
system_flags = ['-D_GNU_SOURCE', '-D_DARWIN_C_SOURCE']
bench_flags = ['-ffp-contract=fast']  # or C11 would keep the probe from using FMA
bench_flags += '-DDATA_DIR="@0@"'.format(get_option('datadir'))

# Each workload's CSV file becomes a string in C.
workloads = {
  'conv': [
    'alexnet', 'c3d', 'convnext_tiny', 'dcgan', 'deeplab_v3', 'mobilenet_v2',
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
  exclude_directories: '__pycache__',
)

subdir('peers')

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
