here = meson.current_source_dir()
sources = files(run_command(list_files, here, '-name', '*.c', '-not', '-path', './probe/*',
  '-not', '-path', './cli/main.c', check: true).stdout().split())
libraries = [
  dependency('libzstd'), dependency('zlib'), dependency('liblzma'), dependency('threads'),
  cc.find_library('m'), dependency('libelf'), dependency('sqlite3'), dependency('ncursesw'),
  dependency('libmicrohttpd'),
]
includes = include_directories('.')

libbpf = dependency('libbpf', version: '>=1.1', required: get_option('live'))
if libbpf.found()
  subdir('probe')
endif

# Each file in an `assets` folder becomes a byte array, in a header named after it.
embed = find_program('../scripts/embed')
foreach asset : run_command(list_files, here, '-path', '*/assets/*', check: true).stdout().split()
  sources += custom_target(input: asset, output: '@PLAINNAME@.h', command: [embed, '@INPUT@'],
    capture: true)
endforeach

core = static_library('schedwhy', sources, c_args: strict_warnings,
  include_directories: includes, dependencies: libraries)
core_dependency = declare_dependency(link_whole: core, include_directories: includes,
  dependencies: libraries)
