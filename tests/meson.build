here = meson.current_source_dir()
support = static_library('support',
  run_command(list_files, here, '-path', './support/*.c', check: true).stdout().split(),
  include_directories: includes, build_by_default: false)
cmocka = dependency('cmocka')

programs = []
foreach path : run_command(list_files, here, '(', '-path', './unit/*.c', '-o', '-path',
    './tools/*.c', ')', check: true).stdout().split()
  programs += executable(path.split('/')[-1].split('.')[0], path, link_with: support,
    c_args: '-DFIXTURES="@0@"'.format(here / 'fixtures'),
    dependencies: [core_dependency, cmocka], build_by_default: false)
endforeach
alias_target('test-programs', programs)
