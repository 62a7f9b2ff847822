sources += files('error.c', 'file.c', 'folder.c', 'idmap.c', 'memory.c', 'output_file.c',
  'scratch_file.c', 'stop.c', 'string_pool.c', 'units.c')
