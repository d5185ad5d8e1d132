"""The dashboard's queries, put through the rules by promtool. The series are synthetic."""

import json
import subprocess
import unittest
from pathlib import Path

from support.dashboard import RULES, fill, queries
from support.program import private_directory

WEB = 'instance="a",cgroup="/p1",workload="web"'
BATCH = 'instance="a",cgroup="/system.slice/batch.service"'
ELSEWHERE = 'instance="b",cgroup="/p2",workload="far"'
# What each counter gains in a second.
RATES = {
    f'cgperf_events_total{{{WEB},cache_level="L3",event="cycles"}}': 2e6,
    f'cgperf_events_total{{{WEB},cache_level="L3",event="instructions"}}': 3e6,
    f'cgperf_events_total{{{WEB},cache_level="L3",event="cache-misses"}}': 12e3,
    f'cgperf_time_seconds_total{{{WEB},part="user"}}': 1,
    f'cgperf_time_seconds_total{{{WEB},part="kernel"}}': 0.5,
    f'cgperf_time_seconds_total{{{WEB},part="queued_others"}}': 0.5,
    f'cgperf_time_seconds_total{{{WEB},part="sleep"}}': 30,
    f'cgperf_time_seconds_total{{{ELSEWHERE},part="io"}}': 9,
    f"cgperf_cpu_seconds_total{{{WEB}}}": 1.5,
    f"cgperf_cpu_seconds_total{{{ELSEWHERE}}}": 8,
    f"cgperf_caused_wait_seconds_total{{{BATCH}}}": 0.5,
    f"cgperf_caused_wait_seconds_total{{{ELSEWHERE}}}": 7,
    f"cgperf_oom_kills_total{{{WEB}}}": 1 / 60,
}
# With the workload web chosen.
ANSWERS = {
    "IPC": ('{workload="web"}', 1.5),
    "MPKI": ('{workload="web",cache_level="L3"}', 4),
    "Lost time": ('{workload="web"}', 0.25),
    "Lost time by cause": ('{part="queued_others"}', 0.5),
    "Culprits": ('{instance="a",workload="batch.service"}', 0.5),
    "CPU": ('{workload="web"}', 1.5),
    "OOM kills": ('{workload="web"}', 10),
}


class Dashboard(unittest.TestCase):
    def test_each_panel_gives_the_known_figure_of_the_chosen_workload(self):
        series = [{"series": name, "values": f"0+{60 * rate:f}x10"} for name, rate in RATES.items()]
        checks = [
            {
                "expr": f"round(1000 * ({fill(dict(queries())[title], workload='web')})) / 1000",
                "eval_time": "10m",
                "exp_samples": [{"labels": labels, "value": value}],
            }
            for title, (labels, value) in ANSWERS.items()
        ]
        file = Path(private_directory(), "dashboard.yml")
        test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
        file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
        result = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
