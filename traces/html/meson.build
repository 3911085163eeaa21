sources += files('data.c', 'page.c', 'writer.c', 'tracks.c')

page_parts = {
  'page_markup': files('page.html'),
  'page_style': files('colours.css', 'page.css'),
  'page_script': files(
    'common.js',
    'cores.js',
    'means.js',
    'tracks.js',
    'steps.js',
    'summary.js',
    'timeline.js',
    'gestures.js',
    'layouts.js',
    'diagram.js',
    'moment.js',
    'player.js',
    'kernels.js',
    'detail.js',
    'place.js',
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
