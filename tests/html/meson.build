suites += {'html': shell_sources + files('chrome_test.c', 'names_test.c', 'page_test.c', 'sql_test.c')}
