sources += files('data.c', 'page.c', 'writer.c', 'tracks.c')

page_parts = {
  'page_markup': files('page.html'),
  'page_style': files('colours.css', 'page.css'),
  'page_script': files(
    'common.js',
    'tracks.js',
    'summary.js',
    'timeline.js',
    'diagram.js',
    'kernels.js',
    'main.js',
    'framed.js',
  ),
}
foreach name, inputs : page_parts
  sources += custom_target(
    name,
    input: inputs,
    output: name + '.c',
    command: [find_program('./embed'), name, '@INPUT@'],
    capture: true,
  )
endforeach
