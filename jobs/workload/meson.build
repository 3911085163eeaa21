sources += files(
  'buckets.c',
  'cache.c',
  'cache_key.c',
  'decisions.c',
  'narrow.c',
  'parallel.c',
  'pictures.c',
  'precision.c',
  'programs.c',
  'samples.c',
  'sizes.c',
  'workload.c',
)
