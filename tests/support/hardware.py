"""Work that cgperf and `perf stat` count at once with hardware events, on any PMU.

    class Real(BesidePerf, ExactCase):
        @classmethod
        def setUpClass(cls):
            cls.output = ...   # the GuestRun of script_beside_perf("/sys/fs/cgroup", "/box", ":u")

The tasks' names give them known rates on the simulated PMU, and mean nothing to a real one.
"""

import re

from .exact import machine_accounts
from .guest import GuestRun
from .program import row
from .simpmu import Task

FAST = Task(ipc=2.5, private_mpki=4, shared_mpki=1)
SLOW = Task(ipc=0.4, private_mpki=60, shared_mpki=30)

# Each runs in two cgroups, $a and $b.
WORKLOADS = {
    "together": f"work --comm {FAST.comm} --cgroup $a spin 200 & "
    f"work --comm {SLOW.comm} --cgroup $b/inner spin 400; wait",
    "moves": "work move 20 $a 10 $b 30",
    "short-lived": f"work --comm {FAST.comm} churn $a 40 5; work --comm {SLOW.comm} born $b 40 5",
}


def script_beside_perf(mount: str, top: str, modifier: str) -> str:
    """Five counters are enough, so neither program's events take turns."""
    ours = f"cycles=cycles{modifier},instructions=instructions{modifier}"
    theirs = f"cycles{modifier},instructions{modifier}"
    script = f"""
export a={mount}{top}/a b={mount}{top}/b
mkdir -p $a $b/inner
count() {{ section $1 && shift && cgperf stat --no-share --backend bpf -f json -o - "$@"; }}
# Under this name, perf's own start runs no instructions on the simulated PMU.
quiet_perf=./{Task(0, 0, 0).comm} && ln -s $(which perf) $quiet_perf
section total
perf stat -x, -a -e instructions{modifier} -o outer -- \\
    cgperf stat --no-share --backend bpf -f json -o - -e {ours} -- \\
    $quiet_perf stat -x, -a -e instructions{modifier} -- sh -c '{WORKLOADS["together"]}'
section outer && cat outer
"""
    for name, command in WORKLOADS.items():
        script += f"count {name} -e {ours} -- perf stat -x, -a "
        script += f"-e {theirs},{theirs} -G {top}/a,{top}/a,{top}/b,{top}/b -- sh -c '{command}'\n"
    return script


def parse_perf_stat(text: str) -> dict[tuple[str, str], int]:
    """Counts by event and cgroup. That of the whole machine has the cgroup ""."""
    lines = re.findall(r"(?m)^(\d+),,(cycles|instructions)[^,]*,(?:(/[^,]*),)?", text)
    return {(event, cgroup): int(count) for count, event, cgroup in lines}


class BesidePerf:
    output: GuestRun

    def assert_agrees_with_perf(self, workload: str) -> None:
        report, known = self.output.report(workload), parse_perf_stat(self.output[workload])
        self.assertEqual(len(known), 4, self.output[workload][:1000])
        for (event, path), count in known.items():
            self.assert_near(row(report, path)["counts"][event], count, 0.01)
        self.assert_parents_add_up([report])

    def machine_instructions(self) -> tuple[int, int, int]:
        """By the perf that cgperf ran, by cgperf, and by the perf that ran cgperf."""
        accounts = machine_accounts([self.output.report("total")])
        inner, outer = (parse_perf_stat(self.output[name]) for name in ("total", "outer"))
        return inner["instructions", ""], accounts["instructions"], outer["instructions", ""]

    def test_the_accounts_hold_what_perf_counts_on_the_whole_machine(self) -> None:
        inner, counted, outer = self.machine_instructions()
        self.assertTrue(0 < inner <= counted <= outer, (inner, counted, outer))

    def test_tasks_that_run_together_agree_with_perf(self) -> None:
        self.assert_agrees_with_perf("together")

    def test_a_task_that_moves_itself_agrees_with_perf(self) -> None:
        self.assert_agrees_with_perf("moves")

    def test_short_lived_cgroups_and_processes_agree_with_perf(self) -> None:
        self.assert_agrees_with_perf("short-lived")
