sources += files('facts.c', 'histogram.c', 'selection.c', 'stacks.c')
