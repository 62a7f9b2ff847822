if not has['live']
  sources += files('absent.c')
  subdir_done()
endif

clang = find_program('clang', native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
sysroot = meson.get_external_property('sys_root', '')

foreach name : ['count', 'stream']
  program = 'bpf' / name + '.bpf.c'
  object = custom_target(input: program, output: name + '.bpf.o', depfile: name + '.bpf.d',
    command: [clang, '-target', host_machine.endian() == 'big' ? 'bpfeb' : 'bpfel',
      '-mcpu=v2', '-O2', '-g', '-Wall',
      get_option('werror') ? ['-Werror'] : [],
      '-I', meson.project_source_root() / 'src', '--sysroot=' + sysroot,
      '-idirafter', sysroot + '/usr/include' / multiarch,
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  # Linking drops the DWARF, which the kernel has no use for.
  linked = custom_target(input: object, output: name + '.linked.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  sources += custom_target(input: linked, output: name + '.skel.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'])
endforeach

sources += files('cgroupfs.c', 'count.c', 'count_filter.c', 'count_histograms.c', 'kernel_types.c',
  'loader.c', 'name_pattern.c', 'span.c', 'targets.c')
sources += files('stream/cgroup_filter.c', 'stream/cgroups.c', 'stream/decode.c',
  'stream/hotplug.c', 'stream/lanes.c', 'stream/live.c', 'stream/machine.c', 'stream/notes.c',
  'stream/priority.c', 'stream/probe.c', 'stream/threads.c')
sources += files(has['serve'] ? 'privileges.c' : [])
