suites += {
  'profile': shell_sources + files(
    'accuracy_test.c',
    'builder_test.c',
    'calibrate_test.c',
    'export_test.c',
    'platform_test.c',
    'rows_test.c',
    'saved_test.c',
    'serving_test.c',
    'table.c',
    'training_test.c',
  'validate_test.c',
    'vendor_test.c',
  ),
}
