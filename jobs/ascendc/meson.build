sources += files(
  'arguments.c',
  'ascendc.c',
  'compile.c',
  'cores.c',
  'messages.c',
  'process.c',
  'sources.c',
  'survey.c',
  'tiling.c',
  'toolchain.c',
)

# The toolkit's other headers that kernels name.
ascendc_aliases = [
  'adv_api/reduce/reduce.h',
  'basic_api/kernel_basic_intf.h',
  'basic_api/kernel_vec_intf.h',
  'impl/dav_c220/kernel_operator_reg_others_impl.h',
  'kernel_basic_intf.h',
  'kernel_operator_intf.h',
  'kernel_tensor.h',
  'kernel_tensor_impl.h',
  'kernel_tiling/kernel_tiling.h',
  'kernel_tpipe.h',
  'kernel_type.h',
  'lib/matmul/matmul.h',
  'lib/matmul_intf.h',
  'lib/matrix/matmul/tiling.h',
]

ascendc_files = []
foreach name : [
  'ascendc/host_api/tiling/template_argument.h',
  'kernel_operator.h',
  'register/tilingdata_base.h',
  'vinci/areas.h',
  'vinci/copies.h',
  'vinci/core.h',
  'vinci/cube.h',
  'vinci/dumps.h',
  'vinci/formulas.h',
  'vinci/host.c',
  'vinci/host.h',
  'vinci/lanes.h',
  'vinci/launch.h',
  'vinci/matmul.h',
  'vinci/numbers.h',
  'vinci/queues.h',
  'vinci/reductions.h',
  'vinci/rows.h',
  'vinci/sorting.h',
  'vinci/sync.h',
  'vinci/tensors.h',
  'vinci/transposes.h',
  'vinci/vectors.h',
  'vinci/wire.h',
]
  ascendc_files += files('../../api/ascendc' / name)
endforeach
sources += custom_target(
  'ascendc_files',
  input: ascendc_files,
  output: 'ascendc_files.c',
  command: [find_program('embed'), '@INPUT@', '--', ascendc_aliases],
  capture: true,
)
