sources += files('decompress.c', 'format.c', 'input.c', 'open_symbols.c')
sources += files('perf/blocks.c', 'perf/features.c', 'perf/header.c', 'perf/order.c', 'perf/perf.c',
  'perf/records.c', 'perf/scan.c', 'perf/survey.c', 'perf/tasks.c')
sources += files('perfetto/bundle.c', 'perfetto/compact.c', 'perfetto/config.c',
  'perfetto/ftrace.c', 'perfetto/gaps.c', 'perfetto/perfetto.c', 'perfetto/pile.c',
  'perfetto/player.c', 'perfetto/processes.c', 'perfetto/scan.c', 'perfetto/stash.c',
  'perfetto/states.c')
sources += files('swy/chunk.c', 'swy/decoder.c', 'swy/fields.c', 'swy/file.c', 'swy/index.c',
  'swy/reader.c', 'swy/stack_table.c', 'swy/stored_facts.c', 'swy/task_table.c', 'swy/writer.c')
sources += files('text/backlog.c', 'text/bad_lines.c', 'text/bare_clock.c', 'text/between.c',
  'text/btrace.c', 'text/btrace_lines.c', 'text/fields.c', 'text/frames.c', 'text/kernel_text.c',
  'text/lines.c', 'text/name.c', 'text/prefix.c', 'text/remarks.c', 'text/state.c', 'text/text.c')
sources += files('tracedat/choose.c', 'tracedat/layout.c', 'tracedat/options.c', 'tracedat/ring.c',
  'tracedat/salvage.c', 'tracedat/tracedat.c')
sources += files('tracepoint/cursor.c', 'tracepoint/decode.c', 'tracepoint/states.c',
  'tracepoint/tracepoints.c', 'tracepoint/tracing_data.c')
