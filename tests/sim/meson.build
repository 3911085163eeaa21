suites += {
  'sim': files(
    'checkpoints_test.c',
    'curves_test.c',
    'fast_test.c',
    'faults_test.c',
    'harness.c',
    'measured.c',
    'memhier_test.c',
    'memory_test.c',
    'observer_test.c',
    'paper_test.c',
    'random_test.c',
    'unroll_test.c',
    'values_test.c',
  ),
}
