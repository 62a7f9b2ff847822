groups:
  - name: schedwhy.records
    rules:
      - record: job:schedwhy_wait_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (job, le) (rate(schedwhy_wait_seconds_bucket[5m])))
      - record: instance:schedwhy_wait_seconds:p99_5m
        expr: histogram_quantile(0.99, rate(schedwhy_wait_seconds_bucket[5m]))
      - record: cgroup:schedwhy_cgroup_wait_seconds:p99_5m
        expr: histogram_quantile(0.99, rate(schedwhy_cgroup_wait_seconds_bucket[5m]))
      # Seconds a second: how many threads were waiting, on average.
      - record: cgroup:schedwhy_cgroup_wait_seconds_sum:rate5m
        expr: rate(schedwhy_cgroup_wait_seconds_sum[5m])
      - record: cgroup:schedwhy_cgroup_throttled_seconds:rate5m
        expr: sum without (cause) (rate(schedwhy_cgroup_waiting_seconds_total{cause="throttled"}[5m]))
      - record: cgroup:schedwhy_cgroup_suffered_seconds:rate5m
        expr: rate(schedwhy_cgroup_suffered_seconds_total[5m])
      - record: cgroup:schedwhy_cgroup_inflicted_seconds:rate5m
        expr: rate(schedwhy_cgroup_inflicted_seconds_total[5m])

  - name: schedwhy.alerts
    rules:
      - alert: SchedwhyThreadStarving
        expr: schedwhy_cgroup_longest_open_wait_seconds > 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            A thread in {{ $labels.name }} on {{ $labels.instance }} has been waiting for a CPU
            for {{ $value | humanizeDuration }}.
          description: Run `schedwhy check` there to see what holds its CPU.
      - alert: SchedwhyCgroupThrottled
        expr: cgroup:schedwhy_cgroup_throttled_seconds:rate5m > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Threads in {{ $labels.name }} on {{ $labels.instance }} wait
            {{ $value | humanizeDuration }} a second for CPU quota.
          description: Raise its CPU limit, or run fewer threads at once.
      - alert: SchedwhyNoisyNeighbour
        expr: |
          cgroup:schedwhy_cgroup_suffered_seconds:rate5m > 0.1
            and cgroup:schedwhy_cgroup_suffered_seconds:rate5m
              > 0.5 * cgroup:schedwhy_cgroup_wait_seconds_sum:rate5m
            and cgroup:schedwhy_cgroup_wait_seconds:p99_5m > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Threads in {{ $labels.name }} on {{ $labels.instance }} wait
            {{ $value | humanizeDuration }} a second behind other cgroups.
          description: Run `schedwhy blame --by cgroup` there, with `--cgroup` for the victim.
      - alert: SchedwhyLosingEvents
        expr: increase(schedwhy_gaps_total[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: schedwhy on {{ $labels.instance }} keeps losing events, so its figures are too low.
      - alert: SchedwhyStale
        # Unlike a comparison with time(), this survives a machine whose clock is wrong.
        expr: |
          changes(schedwhy_last_update_timestamp_seconds[5m]) == 0
            and count_over_time(schedwhy_last_update_timestamp_seconds[5m]) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: schedwhy on {{ $labels.instance }} answers, but its figures have stopped.
      - alert: SchedwhyTooManyCgroups
        expr: schedwhy_cgroups_in_other > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: >-
            schedwhy on {{ $labels.instance }} counts {{ $value }} cgroups as `other`: raise
            --max-cgroups.
      - alert: SchedwhyRecordingFailed
        expr: increase(schedwhy_recordings_failed_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The flight recorder on {{ $labels.instance }} could not write a file.
