sources += files('commands.c', 'common_options.c', 'counting.c', 'flight_options.c', 'help.c',
  'judging.c', 'note.c', 'parse.c', 'progress.c', 'session.c', 'suggest.c')
sources += files('commands/blame.c', 'commands/check.c', 'commands/diff.c', 'commands/explain.c',
  'commands/export.c', 'commands/hist.c', 'commands/info.c', 'commands/latency.c',
  'commands/record.c', 'commands/report.c', 'commands/serve.c', 'commands/slices.c',
  'commands/timehist.c', 'commands/top.c', 'commands/waits.c')
sources += files('top/screen.c')
sources += files(has['curses'] ? 'top/terminal.c' : 'top/terminal_absent.c')
