clang = find_program('clang', native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
sysroot = meson.get_external_property('sys_root', '')

foreach program : run_command(list_files, meson.current_source_dir(), '-name', '*.bpf.c',
    check: true).stdout().split()
  name = program.split('/')[-1].split('.')[0]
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

sources += files(run_command(list_files, meson.current_source_dir(), '-name', '*.c',
  '-not', '-name', '*.bpf.c', '-not', '-name', 'absent.c', '-not', '-name', 'privileges.c', check: true).stdout().split())
