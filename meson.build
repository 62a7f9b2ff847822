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

subdir('src')
executable('schedwhy', 'src/cli/main.c', c_args: strict_warnings, dependencies: core_dependency,
  install: true)
if meson.can_run_host_binaries()
  subdir('manual')
else
  message('The man pages and completions are left out: they need an exe_wrapper to cross-build.')
endif
subdir('tests')

data_folder = get_option('datadir') / 'schedwhy'
doc_folder = get_option('datadir') / 'doc/schedwhy'
install_subdir('contrib', install_dir: data_folder)
install_subdir('examples', install_dir: data_folder)
install_subdir('docs', install_dir: doc_folder)
install_data('README.md', 'LICENSE', install_dir: doc_folder)
# The docs link to these as they lie in the source.
foreach name : ['contrib', 'examples']
  install_symlink(name, pointing_to: '../../schedwhy' / name, install_dir: doc_folder)
endforeach

# Not in PATH, where bcc may have programs of these names.
foreach name : ['runqlat', 'runqslower']
  install_symlink(name, pointing_to: '../..' / get_option('bindir') / 'schedwhy',
    install_dir: 'libexec/schedwhy')
endforeach

if has['serve']
  custom_target(input: 'contrib/systemd/schedwhy.service', output: '@PLAINNAME@', capture: true,
    command: ['sed', 's|/usr/bin/|@0@/|'.format(get_option('prefix') / get_option('bindir')),
      '@INPUT@'],
    install: true, install_dir: 'lib/systemd/system')
endif
summary(has, bool_yn: true, section: 'Parts')
