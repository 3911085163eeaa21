suites += {
  'tune': shell_sources + files('bank_test.c', 'catlass_test.c', 'export_test.c', 'judge_test.c', 'search_test.c'),
}
