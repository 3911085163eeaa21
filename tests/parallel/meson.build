suites += {'parallel': shell_sources + files('collectives_test.c', 'reports_test.c', 'sharding_test.c', 'training_test.c')}
