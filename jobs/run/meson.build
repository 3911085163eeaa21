sources += files('doubt.c', 'dumps.c', 'origin.c', 'replay.c', 'rows.c', 'run.c')
