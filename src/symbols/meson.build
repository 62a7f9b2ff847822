sources += files('address_space.c', 'build_id.c', 'kallsyms.c', 'kernel.c', 'objects.c',
  'regular_file.c', 'symbol_table.c', 'symbols.c')
sources += files(has['elf'] ? 'elf_file.c' : 'elf_file_absent.c')
