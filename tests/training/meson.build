suites += {'training': shell_sources + files('attention_test.c', 'gradients_test.c', 'steps_test.c')}
