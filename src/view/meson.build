sources += files('blame.c', 'callchain.c', 'cgroup_name.c', 'chain.c', 'check.c', 'diff.c',
  'evidence.c', 'explain.c', 'explanation.c', 'flames.c', 'hist.c', 'info.c', 'latency.c',
  'limits.c', 'metrics.c', 'profile.c', 'run_summary.c', 'shares.c', 'slice_columns.c',
  'slice_groups.c', 'slice_names.c', 'slice_row.c', 'slices.c', 'sorter.c', 'spool.c', 'sums.c',
  'tables.c', 'timehist.c', 'timeline.c', 'top.c', 'trust.c', 'verdict.c', 'wait_causes.c')
sources += files('report/best.c', 'report/close_ups.c', 'report/marked_wait.c', 'report/overview.c',
  'report/report.c')
