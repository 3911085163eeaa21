sources += files(
  'build.c',
  'choose.c',
  'estimate.c',
  'geometry.c',
  'gradient_build.c',
  'gradient_choose.c',
  'products.c',
  'rows.c',
  'softmax.c',
)
