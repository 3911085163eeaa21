sources += files(
  'bank.c',
  'context.c',
  'json.c',
  'judge.c',
  'model_defaults.c',
  'options.c',
  'paths.c',
  'settings.c',
  'tensors.c',
  'tuner.c',
  'workers.c',
)
subdir('ascendc')
subdir('builder')
subdir('debug')
subdir('inspect')
subdir('quantize')
subdir('run')
subdir('serve')
subdir('sweep')
subdir('tune')
subdir('validate')
subdir('verify')
subdir('workload')
libraries += dependency('jansson', version: '>=2.10')
