project('schedwhy', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2',
    'b_staticpic=false', 'b_pie=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DSCHEDWHY_VERSION="@0@"'.format(meson.project_version()),
  language: 'c')
strict_warnings = ['-Wshadow', '-Wconversion', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wformat=2', '-Wvla', '-Wundef', '-Wwrite-strings']
list_files = find_program('scripts/list-files')

subdir('src')
executable('schedwhy', 'src/cli/main.c', c_args: strict_warnings, dependencies: core_dependency,
  install: true)
if get_option('tests')
  subdir('tests')
endif
