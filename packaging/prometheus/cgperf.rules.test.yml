# promtool test rules cgperf.rules.test.yml. The series are synthetic.
rule_files: [cgperf.rules.yml]
evaluation_interval: 1m
group_eval_order: [cgperf-workloads, cgperf-health]
tests:
  - name: ratios add counts across hosts, and never mix cache levels
    interval: 1m
    input_series:
      - series: cgperf_events_total{instance="a",cgroup="/p1",workload="web",cache_level="L3",event="cycles"}
        values: 0+60000000x10
      - series: cgperf_events_total{instance="a",cgroup="/p1",workload="web",cache_level="L3",event="instructions"}
        values: 0+180000000x10
      - series: cgperf_events_total{instance="a",cgroup="/p1",workload="web",cache_level="L3",event="cache-misses"}
        values: 0+120000x10
      - series: cgperf_events_total{instance="b",cgroup="/p2",workload="web",cache_level="L3",event="cycles"}
        values: 0+180000000x10
      - series: cgperf_events_total{instance="b",cgroup="/p2",workload="web",cache_level="L3",event="instructions"}
        values: 0+60000000x10
      - series: cgperf_events_total{instance="b",cgroup="/p2",workload="web",cache_level="L3",event="cache-misses"}
        values: 0+360000x10
      - series: cgperf_events_total{instance="c",cgroup="/p3",workload="web",cache_level="L2",event="cycles"}
        values: 0+60000000x10
      - series: cgperf_events_total{instance="c",cgroup="/p3",workload="web",cache_level="L2",event="instructions"}
        values: 0+120000000x10
      - series: cgperf_events_total{instance="c",cgroup="/p3",workload="web",cache_level="L2",event="cache-misses"}
        values: 0+2400000x10
      # No cache events; an unknown level; no cycles.
      - series: cgperf_events_total{instance="d",cgroup="/p4",workload="web",cache_level="L3",event="cycles"}
        values: 0+120000000x10
      - series: cgperf_events_total{instance="d",cgroup="/p4",workload="web",cache_level="L3",event="instructions"}
        values: 0+480000000x10
      - series: cgperf_events_total{instance="e",cgroup="/p5",workload="web",event="cycles"}
        values: 0+60000000x10
      - series: cgperf_events_total{instance="e",cgroup="/p5",workload="web",event="instructions"}
        values: 0+120000000x10
      - series: cgperf_events_total{instance="e",cgroup="/p5",workload="web",event="cache-misses"}
        values: 0+5400000x10
      - series: cgperf_events_total{instance="f",cgroup="/p6",workload="web",event="instructions"}
        values: 0+3000000000x10
      # A service with a cgroup inside it; too little to divide by; no workload at all.
      - series: cgperf_events_total{instance="a",cgroup="/system.slice/db.service",cache_level="L3",event="cycles"}
        values: 0+60000000x10
      - series: cgperf_events_total{instance="a",cgroup="/system.slice/db.service",cache_level="L3",event="instructions"}
        values: 0+60000000x10
      - series: cgperf_events_total{instance="a",cgroup="/system.slice/db.service/w",cache_level="L3",event="cycles"}
        values: 0+180000000x10
      - series: cgperf_events_total{instance="a",cgroup="/system.slice/db.service/w",cache_level="L3",event="instructions"}
        values: 0+60000000x10
      - series: cgperf_events_total{instance="a",cgroup="/p7",workload="quiet",cache_level="L3",event="cycles"}
        values: 0+120x10
      - series: cgperf_events_total{instance="a",cgroup="/p7",workload="quiet",cache_level="L3",event="instructions"}
        values: 0+540x10
      - series: cgperf_events_total{instance="a",cgroup="/p7",workload="quiet",cache_level="L3",event="cache-misses"}
        values: 0+60x10
      - series: cgperf_events_total{instance="a",cgroup="/user.slice",cache_level="L3",event="cycles"}
        values: 0+60000000x10
      - series: cgperf_events_total{instance="a",cgroup="/user.slice",cache_level="L3",event="instructions"}
        values: 0+60000000x10
    promql_expr_test:
      - expr: round(workload:cgperf_ipc:ratio_rate5m * 1000) / 1000
        eval_time: 10m
        exp_samples:
          - {labels: '{workload="web"}', value: 2}
          - {labels: '{workload="db.service"}', value: 0.5}
      - expr: round(workload_cache_level:cgperf_mpki:ratio_rate5m * 1000) / 1000
        eval_time: 10m
        exp_samples:
          - {labels: '{workload="web",cache_level="L3"}', value: 2}
          - {labels: '{workload="web",cache_level="L2"}', value: 20}

  - name: a host whose events take turns adds the instructions of its misses' turn, once
    interval: 1m
    input_series:
      - series: cgperf_events_total{instance="a",cgroup="/p1",workload="web",cache_level="L3",event="instructions"}
        values: 0+180000000x10
      - series: cgperf_events_total{instance="a",cgroup="/p1",workload="web",cache_level="L3",event="cache-misses"}
        values: 0+180000x10
      - series: cgperf_events_total{instance="b",cgroup="/p2",workload="web",cache_level="L3",event="instructions"}
        values: 0+900000000x10
      - series: cgperf_group_events_total{instance="b",cgroup="/p2",workload="web",cache_level="L3",group="instructions+cache-misses",event="instructions"}
        values: 0+60000000x10
      - series: cgperf_group_events_total{instance="b",cgroup="/p2",workload="web",cache_level="L3",group="instructions+cache-misses",event="cache-misses"}
        values: 0+540000x10
      - series: cgperf_group_events_total{instance="b",cgroup="/p2",workload="web",cache_level="L3",group="r151+instructions",event="instructions"}
        values: 0+300000000x10
    promql_expr_test:
      - expr: round(workload_cache_level:cgperf_mpki:ratio_rate5m * 1000) / 1000
        eval_time: 10m
        exp_samples:
          - {labels: '{workload="web",cache_level="L3"}', value: 3}

  - name: only a busy workload that got worse raises an alert
    interval: 1m
    input_series:
      - series: cgperf_events_total{instance="a",cgroup="/p1",workload="hurt",cache_level="L3",event="cycles"}
        values: 0+60000000000x60 3660000000000+60000000000x40
      - series: cgperf_events_total{instance="a",cgroup="/p1",workload="hurt",cache_level="L3",event="instructions"}
        values: 0+120000000000x60 7260000000000+60000000000x40
      - series: cgperf_events_total{instance="a",cgroup="/p1",workload="hurt",cache_level="L3",event="cache-misses"}
        values: 0+120000000x60 7680000000+480000000x40
      - series: cgperf_events_total{instance="a",cgroup="/p2",workload="steady",cache_level="L3",event="cycles"}
        values: 0+60000000000x60 3720000000000+120000000000x40
      - series: cgperf_events_total{instance="a",cgroup="/p2",workload="steady",cache_level="L3",event="instructions"}
        values: 0+60000000000x60 3720000000000+120000000000x40
      - series: cgperf_events_total{instance="a",cgroup="/p2",workload="steady",cache_level="L3",event="cache-misses"}
        values: 0+300000000x60 18600000000+600000000x40
      - series: cgperf_events_total{instance="a",cgroup="/p3",workload="tiny",cache_level="L3",event="cycles"}
        values: 0+60000000x60 3660000000+60000000x40
      - series: cgperf_events_total{instance="a",cgroup="/p3",workload="tiny",cache_level="L3",event="instructions"}
        values: 0+120000000x60 7260000000+60000000x40
      - series: cgperf_events_total{instance="a",cgroup="/p3",workload="tiny",cache_level="L3",event="cache-misses"}
        values: 0+120000x60 7680000+480000x40
    alert_rule_test:
      - eval_time: 70m
        alertname: CgperfIpcDropped
        exp_alerts: []
      - eval_time: 70m
        alertname: CgperfMpkiRose
        exp_alerts: []
      - eval_time: 85m
        alertname: CgperfIpcDropped
        exp_alerts:
          - exp_labels: {severity: warning, workload: hurt}
            exp_annotations: {summary: 'IPC of hurt fell to 1.00'}
      - eval_time: 85m
        alertname: CgperfMpkiRose
        exp_alerts:
          - exp_labels: {severity: warning, workload: hurt, cache_level: L3}
            exp_annotations: {summary: 'L3 MPKI of hurt rose to 8.0'}

  - name: only an unhealthy collector raises an alert
    interval: 1m
    input_series:
      - series: cgperf_observed_seconds_total{instance="ill"}
        values: 0+10x20
      - series: cgperf_cpu_seconds_total{instance="ill",cgroup="/"}
        values: 0+60x20
      - series: cgperf_counted_seconds_total{instance="ill",cgroup="/"}
        values: 0+30x20
      - series: cgperf_unattributed_seconds_total{instance="ill"}
        values: 0+6x20
      - series: cgperf_cpus{instance="ill"}
        values: 2+0x20
      - series: cgperf_warning{instance="ill",code="not_recording"}
        values: 1+0x20
      - series: cgperf_cpu_seconds_total{instance="turns",cgroup="/"}
        values: 0+60x20
      - series: cgperf_counted_seconds_total{instance="turns",cgroup="/"}
        values: 0+30x20
      - series: cgperf_warning{instance="turns",code="event_turns"}
        values: 1+0x20
      - series: cgperf_observed_seconds_total{instance="well"}
        values: 0+60x20
      - series: cgperf_cpu_seconds_total{instance="well",cgroup="/"}
        values: 0+60x20
      - series: cgperf_counted_seconds_total{instance="well",cgroup="/"}
        values: 0+60x20
      - series: cgperf_unattributed_seconds_total{instance="well"}
        values: 0+0x20
      - series: cgperf_cpus{instance="well"}
        values: 2+0x20
      - series: cgperf_warning{instance="well",code="no_pmu"}
        values: 1+0x20
    alert_rule_test:
      - eval_time: 20m
        alertname: CgperfNotSampling
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: 'cgperf on ill observes less than half of the time'}
      - eval_time: 20m
        alertname: CgperfCountersOff
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: 'Events on ill cover under 90% of the CPU time'}
      - eval_time: 20m
        alertname: CgperfUnattributed
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: 'Over 1% of the time on ill is charged to no cgroup'}
      - eval_time: 20m
        alertname: CgperfNotRecording
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, code: not_recording}
            exp_annotations: {summary: 'cgperf on ill cannot write its recordings'}

  - name: lost time raises an alert, but not where it is usual or slight
    interval: 1m
    input_series:
      - series: cgperf_time_seconds_total{instance="a",cgroup="/limited",part="user"}
        values: 0+30x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/limited",part="throttled"}
        values: 0+30x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/limited",part="sleep"}
        values: 0+6000x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/build",part="user"}
        values: 0+60x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/build",part="queued_self"}
        values: 0+600x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/build",part="queued_others"}
        values: 0+60x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/idle",part="user"}
        values: 0+0.5x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/idle",part="queued_others"}
        values: 0+1x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/backup",part="user"}
        values: 0+6x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/backup",part="io"}
        values: 0+54x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/db",part="user"}
        values: 0+60x100
      - series: cgperf_time_seconds_total{instance="a",cgroup="/db",part="io"}
        values: 0+0x60 180+180x40
    alert_rule_test:
      - eval_time: 20m
        alertname: CgperfLosingTime
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /limited, part: throttled}
            exp_annotations: {summary: '/limited on a loses 50% of its time: throttled'}
      - eval_time: 55m
        alertname: CgperfIoWaitRose
        exp_alerts: []
      - eval_time: 80m
        alertname: CgperfIoWaitRose
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /db, part: io}
            exp_annotations: {summary: '/db on a now waits for I/O for 75% of its time'}

  - name: only a new OOM kill raises an alert
    interval: 1m
    input_series:
      - series: cgperf_observed_seconds_total{instance="a"}
        values: 0+60x20
      - series: cgperf_oom_kills_total{instance="a",cgroup="/long-ago"}
        values: 3+0x20
      - series: cgperf_oom_kills_total{instance="a",cgroup="/service"}
        values: 0+0x9 1+0x10
      - series: cgperf_oom_kills_total{instance="a",cgroup="/brief"}
        values: _x10 1+0x4
    alert_rule_test:
      - eval_time: 2m
        alertname: CgperfOomKill
        exp_alerts: []
      - eval_time: 12m
        alertname: CgperfOomKill
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cgroup: /service}
            exp_annotations: {summary: 'A process of /service on a was killed for want of memory'}
          - exp_labels: {severity: warning, instance: a, cgroup: /brief}
            exp_annotations: {summary: 'A process of /brief on a was killed for want of memory'}
      - eval_time: 20m
        alertname: CgperfOomKill
        exp_alerts: []
