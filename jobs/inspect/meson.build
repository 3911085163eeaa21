sources += files('ablate.c', 'chips.c', 'diff.c', 'export_msprof.c', 'export_task.c', 'export_tiling.c', 'graphs.c', 'plan.c', 'programs.c', 'reports.c', 'tiling_ascend_c.c', 'tiling_catlass.c')
