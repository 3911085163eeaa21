project(
  'vinci',
  'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'optimization=2', 'debug=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_POSIX_C_SOURCE=200809L',
  '-D_DEFAULT_SOURCE',
  '-DVINCI_VERSION="@0@"'.format(meson.project_version()),
  # A fused multiply-add would make results differ from host to host.
  '-ffp-contract=off',
  # Only what vinci.h declares leaves the libraries.
  '-fvisibility=hidden',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wno-missing-field-initializers',
  language: 'c',
)

# The compile cache tells builds apart by this.
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,--build-id'), language: 'c')

root = include_directories('.')
is_web = host_machine.system() == 'emscripten'

# Each folder adds its files and the libraries that they need.
sources = []
libraries = is_web ? [] : [cc.find_library('m', required: false), dependency('threads')]
subdir('base')
subdir('configs')
subdir('isa')
subdir('memhier')
subdir('sim')
subdir('compiler')
subdir('traces')
subdir('jobs')
subdir('cli')
if is_web
  subdir('web')
  subdir_done()
endif
subdir('api')

# Each file is compiled once, into this. The program and the tests link it, and api/install makes
# the public libraries from its objects.
library = static_library('core', sources, include_directories: root, dependencies: libraries, pic: true)
vinci_dep = declare_dependency(link_with: library, include_directories: root, dependencies: libraries)

vinci = executable(
  'vinci',
  cli_sources + terminal_sources,
  c_args: '-DVINCI_DATA_FOLDER="@0@"'.format(get_option('prefix') / get_option('datadir') / 'vinci'),
  dependencies: [vinci_dep, dependency('libedit')],
  install: true,
)

subdir('api/install')
# What C and Python users of a checkout need besides the program; scripts/build asks for it.
alias_target('libvinci', shared, header)
if get_option('tests') and not meson.is_subproject()
  subdir('tests')
endif
