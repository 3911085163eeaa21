cli_sources = files(
  'commands.c',
  'console.c',
  'help.c',
  'main.c',
  'parse.c',
  'print/ablate.c',
  'print/diff.c',
  'print/figures.c',
  'print/files.c',
  'print/kernel.c',
  'print/lists.c',
  'print/plan.c',
  'print/points.c',
  'print/request.c',
  'print/sensitivity.c',
  'print/summary.c',
  'print/table.c',
  'print/terminal.c',
  'print/tune.c',
  'print/validate.c',
)
# These need a terminal. web/host.c has a browser's versions.
terminal_sources = files('line_editor.c', 'progress.c')
