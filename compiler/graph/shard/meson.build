sources += files(
  'axes.c',
  'buckets.c',
  'data.c',
  'experts.c',
  'order.c',
  'shard.c',
  'split.c',
  'stage_graph.c',
  'stages.c',
  'step.c',
  'tensor.c',
  'train.c',
)
