"""Two cgroups that spin on the simulated PMU, and the figures that cgperf should show for them."""

from typing import Any, Optional

from .exact import GUEST_WATCH, ExactCase
from .guest import GuestRun
from .program import Json, row
from .simpmu import CLOCK_HZ, Task, run_on_simulated_pmu

TASKS = {"/fast": Task(2.5, private_mpki=8, shared_mpki=2), "/slow": Task(0.4, 20, 5)}
CACHES = "l1d_mpki,l2_mpki,llc_mpki,dtlb_mpki,branch_mpki,memory_read_bytes_per_s"
PIPELINE = "retiring_pct,bad_speculation_pct,frontend_bound_pct,backend_bound_pct"

# With two CPUs, /slow has the second. `once SECTION OPTION...` makes one report.
PRELUDE = f"""{GUEST_WATCH}
mkdir /sys/fs/cgroup/fast /sys/fs/cgroup/slow
work --comm {TASKS["/fast"].comm} --cgroup /sys/fs/cgroup/fast --cpu 0 spin forever &
work --comm {TASKS["/slow"].comm} --cgroup /sys/fs/cgroup/slow --cpu $(($(nproc) - 1)) spin forever &
# Or they would make each start take several times as long.
renice -n -20 -p $$
once() {{ section $1 && shift && cgperf -f json "$@"; }}
"""


def run_beside_tasks(script: str, **options: Any) -> GuestRun:
    return run_on_simulated_pmu(PRELUDE + script, timeout=280, **options)


def known_figures(task: Task, width: int) -> dict[str, float]:
    """By the account of a pipeline in simpmu.py."""
    retiring = 100 * task.ipc / width
    return {
        "ipc": task.ipc,
        "mpki": task.shared_mpki,
        "miss_pct": 100 * task.shared_mpki / task.private_mpki,
        "ghz": CLOCK_HZ / 1e9,
        "l1d_mpki": 4 * task.private_mpki,
        "l2_mpki": task.private_mpki,
        "llc_mpki": task.shared_mpki,
        "dtlb_mpki": 1,
        "branch_mpki": 3,
        "retiring_pct": retiring,
        "bad_speculation_pct": retiring / 10,
        "frontend_bound_pct": 10,
        "backend_bound_pct": 90 - 1.1 * retiring,
        "memory_bound_pct": 0.75 * (90 - 1.1 * retiring),
    }


class KnownRatesCase(ExactCase):
    width = 6  # of the family's pipeline

    def assert_figure(self, one: Json, path: str, key: str, known: Optional[float]) -> None:
        shown = row(one, path)["metrics"][key]
        note = f"{key} of {path} is {shown}, beside {one['warnings']}"
        self.assertEqual(shown is None, known is None, note)
        if known is not None:
            self.assert_near(shown, known, 0.01, note=note)

    def assert_known(self, one: Json, keys: str, absent: str = "") -> None:
        """Both are lists of metrics, with commas."""
        for path, task in TASKS.items():
            known = known_figures(task, self.width)
            for key in keys.split(","):
                if key == "memory_read_bytes_per_s":
                    busy = row(one, path)["cpu_ns"] / one["interval_ns"]
                    known[key] = 64 * task.shared_mpki / 1000 * task.ipc * CLOCK_HZ * busy
                self.assert_figure(one, path, key, known[key])
            for key in filter(None, absent.split(",")):
                self.assert_figure(one, path, key, None)
