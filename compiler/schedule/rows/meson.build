sources += files('elements.c', 'index.c', 'merge.c', 'preload.c', 'scan.c', 'sort.c', 'stack.c')
