here = meson.current_source_dir()
sources = files(run_command(list_files, here, '-name', '*.c', '-not', '-path', './probe/*',
  '-not', '-path', './serve/*', '-not', '-name', '*absent.c', '-not', '-name', 'elf_file.c',
  '-not', '-name', 'sqlite.c', '-not', '-name', 'terminal.c', '-not', '-path', './cli/main.c',
  check: true).stdout().split())
libraries = [dependency('libzstd'), dependency('zlib'), dependency('liblzma'),
  dependency('threads'), cc.find_library('m')]
includes = include_directories('.')

has = {}
foreach part, library : {'live': 'libbpf', 'elf': 'libelf', 'sqlite': 'sqlite3',
    'curses': 'ncursesw', 'serve': 'libmicrohttpd'}
  wish = get_option(part)
  if part == 'live'
    wish = wish.require(host_machine.system() == 'linux', error_message: 'BPF needs Linux')
  elif part == 'serve'
    wish = wish.require(has['live'], error_message: 'serve needs the probe')
  endif
  found = dependency(library, version: part == 'live' ? '>=1.1' : [],
    required: wish.auto() and host_machine.system() == 'linux' ? true : wish)
  has += {part: found.found()}
  if part == 'serve' and found.found()
    # It is loaded on demand, so only its header is needed.
    libraries += [found.partial_dependency(compile_args: true), dependency('dl')]
  else
    libraries += found
  endif
endforeach

if has['live']
  subdir('probe')
else
  sources += files('probe/absent.c')
endif
sources += files(has['elf'] ? 'symbols/elf_file.c' : 'symbols/elf_file_absent.c')
sources += files(has['sqlite'] ? 'render/export/sqlite.c' : 'render/export/sqlite_absent.c')
sources += files(has['curses'] ? 'cli/top/terminal.c' : 'cli/top/terminal_absent.c')
sources += files(has['serve'] ? ['serve/http.c', 'serve/listener.c', 'serve/microhttpd.c',
  'probe/privileges.c'] : 'serve/absent.c')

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
