sources += files('aligned.c', 'blame.c', 'check.c', 'diff.c', 'escape.c', 'explain.c',
  'explain_rows.c', 'filters.c', 'hist.c', 'info.c', 'latency.c', 'metrics.c', 'out.c', 'remedy.c', 'rows.c',
  'run_summary_rows.c', 'run_summary_text.c', 'slices.c', 'timehist_rows.c', 'timehist_text.c',
  'top.c', 'verdict.c', 'waits.c', 'words.c', 'wrap.c')
sources += files('export/bundle.c', 'export/folded.c', 'export/ftrace_message.c',
  'export/ftrace_writer.c', 'export/perfetto.c', 'export/trace_packets.c', 'export/wait_track.c')
sources += files('report/findings.c', 'report/page.c', 'report/timeline.c')
sources += files(has['sqlite'] ? 'export/sqlite.c' : 'export/sqlite_absent.c')

# Each becomes a byte array, in a header named after it.
embed = find_program('../../scripts/embed')
foreach asset : ['report.css', 'report.html', 'report_charts.js', 'report_lanes.js',
    'report_main.js', 'report_panels.js', 'report_shared.js', 'report_timeline.js',
    'vendor/uPlot.LICENSE', 'vendor/uPlot.iife.min.js', 'vendor/uPlot.min.css']
  sources += custom_target(input: 'report/assets' / asset, output: '@PLAINNAME@.h',
    command: [embed, '@INPUT@'], capture: true)
endforeach
