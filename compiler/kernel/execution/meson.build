sources += files(
  'dependences.c',
  'divisions.c',
  'execution.c',
  'forecast.c',
  'homes.c',
  'kept_cost.c',
  'live_ranges.c',
  'memory.c',
  'streams.c',
  'updates.c',
)
