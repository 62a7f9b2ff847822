here = meson.current_source_dir()
support = static_library('support',
  run_command(list_files, here, '-path', './support/*.c', check: true).stdout().split(),
  include_directories: includes, build_by_default: false)

# It may be installed after the build is configured, as `make test` does after a plain `make`.
cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  cmocka = declare_dependency(link_args: '-lcmocka')
endif

programs = []
foreach path : run_command(list_files, here, '(', '-path', './unit/*.c', '-o', '-path',
    './tools/*.c', ')', check: true).stdout().split()
  programs += executable(path.split('/')[-1].split('.')[0], path, link_with: support,
    c_args: '-DFIXTURES="@0@"'.format(here / 'fixtures'),
    dependencies: [core_dependency, path.startswith('unit') ? cmocka : []], build_by_default: false)
endforeach
alias_target('test-programs', programs)

if get_option('fuzzer')
  executable('fuzzer', 'fuzz/fuzzer.c', 'support/fuzz_targets.c', link_args: '-fsanitize=fuzzer',
    dependencies: core_dependency)
endif
