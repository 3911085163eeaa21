# What `meson install` puts beside the program, and what a parent project gets from dependency('vinci').

shared = shared_library(
  'vinci',
  link_whole: library,
  dependencies: libraries,
  version: meson.project_version(),
  install: true,
)

custom_target(
  'static_library',
  input: library,
  output: 'libvinci.a',
  command: [find_program('seal'), '@INPUT@', '@OUTPUT@', cc.cmd_array()],
  install: true,
  install_dir: get_option('libdir'),
)

# The self-contained header. A parent project sees this copy, and none of the private headers.
header = custom_target(
  'header',
  input: ['../vinci.h', '../../jobs/options.def'],
  output: 'vinci.h',
  command: [find_program('flatten'), '@INPUT@', cc.cmd_array()],
  capture: true,
  install: true,
  install_dir: get_option('includedir'),
)
libvinci_dep = declare_dependency(link_with: shared, sources: header, include_directories: '.')
meson.override_dependency('vinci', libvinci_dep)

# The dependencies are plain flags: as Requires.private, even a user of the shared library would
# need all their development files.
run_path = get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libdir}']
import('pkgconfig').generate(
  name: 'vinci',
  description: 'Compiler and simulator for the Da Vinci (Ascend) NPU',
  libraries: ['-L${libdir}', '-lvinci', run_path],
  libraries_private: [
    ['-lcsv', '-linih', '-ljansson', '-ljpeg', '-lpng', '-lprotobuf-c', '-lsqlite3', '-lz'],
    ['-ldl', '-lm', '-pthread'],
  ],
  variables: ['examplesdir=${prefix}/' + get_option('datadir') / 'vinci/examples'],
)

library_file = host_machine.system() == 'darwin' ? 'libvinci.0.dylib' : 'libvinci.so.0'
configure_file(
  input: '../python/vinci.py',
  output: 'vinci.py',
  configuration: {'LIBRARY': get_option('prefix') / get_option('libdir') / library_file},
  install_dir: 'lib/python3/dist-packages',
)

if meson.can_run_host_binaries()
  custom_target(
    'manual_page',
    output: 'vinci.1',
    command: [vinci, 'help', '--man'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
  custom_target(
    'bash_completion',
    output: 'vinci',
    command: [vinci, 'help', '--bash-completion'],
    capture: true,
    install: true,
    install_dir: get_option('datadir') / 'bash-completion/completions',
  )
endif

top = meson.project_source_root()
install_data(top / 'scripts/mark', rename: 'vinci-mark', install_dir: get_option('bindir'))
install_subdir(top / 'api/ascendc', install_dir: get_option('includedir') / 'vinci')
foreach alias : ascendc_aliases
  install_data(
    top / 'api/ascendc/alias.h',
    rename: alias,
    install_dir: get_option('includedir') / 'vinci/ascendc',
  )
endforeach
install_subdir(top / 'examples', install_dir: get_option('datadir') / 'vinci')
install_subdir(top / 'docs', install_dir: get_option('datadir') / 'doc/vinci')
install_data(top / 'README.md', install_dir: get_option('datadir') / 'doc/vinci')
