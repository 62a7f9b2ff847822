support = static_library('support', 'support/fuzz_targets.c', 'support/read_trace.c',
  'support/sim/clockwork.c', 'support/sim/disturb.c', 'support/sim/lives.c', 'support/sim/quota.c',
  'support/sim/scheduler.c', 'support/sim/source.c', 'support/sim/truth.c', 'support/sim/wake.c',
  include_directories: includes, build_by_default: false)

# It may be installed after the build is configured, as `make test` does after a plain `make`.
cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  cmocka = declare_dependency(link_args: '-lcmocka')
endif

units = ['aligned', 'cgroup_names', 'damage', 'histogram', 'kernel_formats', 'metrics',
  'output_file', 'perfetto', 'recorder', 'simulated_causes', 'simulated_waits', 'simulator',
  'spool_and_sorter', 'stream_reader', 'swy', 'symbols', 'text']
tools = ['actor', 'events', 'inversion', 'live_events', 'load', 'mixed', 'pingpong', 'plant',
  'simulate', 'swarm']
programs = []
foreach name : units
  programs += executable('test_' + name, 'unit/test_' + name + '.c', link_with: support,
    c_args: '-DFIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'),
    dependencies: [core_dependency, cmocka], build_by_default: false)
endforeach
foreach name : tools
  programs += executable(name, 'tools' / name + '.c', link_with: support,
    dependencies: core_dependency, build_by_default: false)
endforeach
alias_target('test-programs', programs)

if get_option('fuzzer')
  executable('fuzzer', 'fuzz/fuzzer.c', 'support/fuzz_targets.c', link_args: '-fsanitize=fuzzer',
    dependencies: core_dependency)
endif
