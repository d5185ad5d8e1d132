# Rules for cgperf's metrics: see docs/guides/fleet.md. Counts are added first and divided last.
groups:
  - name: cgperf-workloads
    rules:
      # A systemd service has no workload label, so its unit's name stands in.
      - record: instance_workload:cgperf_events:rate5m
        expr: |
          sum by (job, instance, workload, cache_level, event) (
              rate(cgperf_events_total{workload!=""}[5m])
            or
              label_replace(
                rate(cgperf_events_total{workload="", cgroup=~"/system\\.slice/([^/]+\\.slice/)*[^/]+\\.service(/.*)?"}[5m]),
                "workload", "$1", "cgroup", "/system\\.slice/(?:[^/]+\\.slice/)*([^/]+\\.service)(?:/.*)?")
          )

      # Where the counters are too few, misses take turns with cycles, and have their own instructions.
      - record: instance_workload:cgperf_miss_events:rate5m
        expr: |
          sum by (job, instance, workload, cache_level, event) (
              rate(cgperf_group_events_total{group="instructions+cache-misses", workload!=""}[5m])
            or
              label_replace(
                rate(cgperf_group_events_total{group="instructions+cache-misses", workload="", cgroup=~"/system\\.slice/([^/]+\\.slice/)*[^/]+\\.service(/.*)?"}[5m]),
                "workload", "$1", "cgroup", "/system\\.slice/(?:[^/]+\\.slice/)*([^/]+\\.service)(?:/.*)?")
          )
          or instance_workload:cgperf_events:rate5m{event=~"instructions|cache-misses"}

      # A host counts toward a ratio only if it has both of its events.
      - record: workload:cgperf_instructions:rate5m
        expr: |
          sum by (workload) (
            instance_workload:cgperf_events:rate5m{event="instructions"}
            and ignoring (event) instance_workload:cgperf_events:rate5m{event="cycles"})

      - record: workload:cgperf_ipc:ratio_rate5m
        expr: |
          workload:cgperf_instructions:rate5m
          /
          (sum by (workload) (
            instance_workload:cgperf_events:rate5m{event="cycles"}
            and ignoring (event) instance_workload:cgperf_events:rate5m{event="instructions"})
           >= 10000 / 300)

      # Hosts of unknown level are left out: they need not count the same cache.
      - record: workload_cache_level:cgperf_mpki:ratio_rate5m
        expr: |
          1000 * sum by (workload, cache_level) (
            instance_workload:cgperf_miss_events:rate5m{event="cache-misses", cache_level!=""}
            and ignoring (event) instance_workload:cgperf_miss_events:rate5m{event="instructions"})
          /
          (sum by (workload, cache_level) (
            instance_workload:cgperf_miss_events:rate5m{event="instructions"}
            and ignoring (event) instance_workload:cgperf_miss_events:rate5m{event="cache-misses"})
           >= 10000 / 300)

      # The dashboard draws these.
      - record: instance_workload:cgperf_cpu_seconds:rate5m
        expr: |
          sum by (job, instance, workload) (
              rate(cgperf_cpu_seconds_total{workload!=""}[5m])
            or
              label_replace(
                rate(cgperf_cpu_seconds_total{workload="", cgroup=~"/system\\.slice/([^/]+\\.slice/)*[^/]+\\.service(/.*)?"}[5m]),
                "workload", "$1", "cgroup", "/system\\.slice/(?:[^/]+\\.slice/)*([^/]+\\.service)(?:/.*)?")
          )

      - record: instance_workload:cgperf_time_seconds:rate5m
        expr: |
          sum by (job, instance, workload, part) (
              rate(cgperf_time_seconds_total{workload!=""}[5m])
            or
              label_replace(
                rate(cgperf_time_seconds_total{workload="", cgroup=~"/system\\.slice/([^/]+\\.slice/)*[^/]+\\.service(/.*)?"}[5m]),
                "workload", "$1", "cgroup", "/system\\.slice/(?:[^/]+\\.slice/)*([^/]+\\.service)(?:/.*)?")
          )

      - record: instance_workload:cgperf_caused_wait_seconds:rate5m
        expr: |
          sum by (job, instance, workload) (
              rate(cgperf_caused_wait_seconds_total{workload!=""}[5m])
            or
              label_replace(
                rate(cgperf_caused_wait_seconds_total{workload="", cgroup=~"/system\\.slice/([^/]+\\.slice/)*[^/]+\\.service(/.*)?"}[5m]),
                "workload", "$1", "cgroup", "/system\\.slice/(?:[^/]+\\.slice/)*([^/]+\\.service)(?:/.*)?")
          )

      # Not an increase, which would miss a kill that came before the first scrape.
      - record: instance_workload:cgperf_oom_kills:sum
        expr: |
          sum by (job, instance, workload) (
              cgperf_oom_kills_total{workload!=""}
            or
              label_replace(
                cgperf_oom_kills_total{workload="", cgroup=~"/system\\.slice/([^/]+\\.slice/)*[^/]+\\.service(/.*)?"},
                "workload", "$1", "cgroup", "/system\\.slice/(?:[^/]+\\.slice/)*([^/]+\\.service)(?:/.*)?")
          )

      # Each is compared with the two hours that ended half an hour ago, if it is busy enough to matter.
      - alert: CgperfIpcDropped
        expr: |
          workload:cgperf_ipc:ratio_rate5m
            < 0.75 * avg_over_time(workload:cgperf_ipc:ratio_rate5m[2h] offset 30m)
          and workload:cgperf_instructions:rate5m > 1e8
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'IPC of {{ $labels.workload }} fell to {{ $value | printf "%.2f" }}'

      - alert: CgperfMpkiRose
        expr: |
          workload_cache_level:cgperf_mpki:ratio_rate5m
            > 1.5 * avg_over_time(workload_cache_level:cgperf_mpki:ratio_rate5m[2h] offset 30m)
          and workload_cache_level:cgperf_mpki:ratio_rate5m > 1
          and on (workload) workload:cgperf_instructions:rate5m > 1e8
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.cache_level }} MPKI of {{ $labels.workload }} rose to {{ $value | printf "%.1f" }}'

  - name: cgperf-lost-time
    rules:
      # Sleep is left out: an idle thread has lost nothing.
      - record: cgroup_part:cgperf_time_seconds:rate5m
        expr: rate(cgperf_time_seconds_total{part!="sleep"}[5m])

      # A cgroup that is awake for under a twentieth of one thread has no ratio, as it would flap.
      - record: cgroup_part:cgperf_time:ratio_rate5m
        expr: |
          cgroup_part:cgperf_time_seconds:rate5m
          / ignoring (part) group_left ()
          (sum without (part) (cgroup_part:cgperf_time_seconds:rate5m) >= 0.05)

      # Queueing behind its own threads, and waiting for a disk, are how much healthy work looks.
      - alert: CgperfLosingTime
        expr: cgroup_part:cgperf_time:ratio_rate5m{part=~"interrupt|steal|queued_others|throttled|memory|lock"} > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.cgroup }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its time: {{ $labels.part }}'

      - alert: CgperfIoWaitRose
        expr: |
          cgroup_part:cgperf_time:ratio_rate5m{part="io"}
            > 0.25 + avg_over_time(cgroup_part:cgperf_time:ratio_rate5m{part="io"}[2h] offset 30m)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.cgroup }} on {{ $labels.instance }} now waits for I/O for {{ $value | humanizePercentage }} of its time'

      # A cgroup can be killed before its first scrape, and increase() would miss that.
      - alert: CgperfOomKill
        expr: |
          increase(cgperf_oom_kills_total[5m]) > 0
          or (
            (cgperf_oom_kills_total > 0 unless cgperf_oom_kills_total offset 5m)
            and on (job, instance) cgperf_observed_seconds_total offset 5m)
        labels:
          severity: warning
        annotations:
          summary: 'A process of {{ $labels.cgroup }} on {{ $labels.instance }} was killed for want of memory'

  - name: cgperf-health
    rules:
      - alert: CgperfNotSampling
        expr: rate(cgperf_observed_seconds_total[5m]) < 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'cgperf on {{ $labels.instance }} observes less than half of the time'

      - alert: CgperfCountersOff
        expr: |
          sum by (job, instance) (rate(cgperf_counted_seconds_total[5m]))
            < 0.9 * sum by (job, instance) (rate(cgperf_cpu_seconds_total[5m]))
          unless on (job, instance) cgperf_warning{code=~"event_turns|cost_limited"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Events on {{ $labels.instance }} cover under 90% of the CPU time'

      - alert: CgperfUnattributed
        expr: rate(cgperf_unattributed_seconds_total[5m]) > 0.01 * cgperf_cpus
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Over 1% of the time on {{ $labels.instance }} is charged to no cgroup'

      - alert: CgperfNotRecording
        expr: cgperf_warning{code="not_recording"}
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'cgperf on {{ $labels.instance }} cannot write its recordings'
