sources += files(
  'breakpoints.c',
  'condition.c',
  'inspect.c',
  'memory.c',
  'motion.c',
  'places.c',
  'replay.c',
  'session.c',
  'words.c',
)
