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

sources = []
foreach layer : ['base', 'trace', 'symbols', 'source', 'probe', 'engine', 'view', 'record', 'render',
    'serve', 'cli']
  subdir(layer)
endforeach

core = static_library('schedwhy', sources, c_args: strict_warnings,
  include_directories: includes, dependencies: libraries)
core_dependency = declare_dependency(link_whole: core, include_directories: includes,
  dependencies: libraries)
