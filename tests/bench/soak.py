"""Memory and fds through ten minutes of cgroup churn, with 10,000 cgroups of which 100 run.

One browser is left alone. Another gets seeded random keys, and `-b -f json` is its viewer.
"""

import contextlib
import dataclasses
import json
import random
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from support import WORK

from . import browser as terminal
from .browser import Browser, browsing
from .figures import Figure, against, table, verdict
from .rig import Rig, Tree, check, crowd, grown, started
from .usage import Footprint, footprint

PERIODS, TICK, TICKS_PER_KEY = 10, 0.05, 5
KEYS = [
    *"jkgG*/<>rtxa\tdpcnf []b+-s?19",
    *(
        terminal.UP,
        terminal.DOWN,
        terminal.LEFT,
        terminal.RIGHT,
        terminal.PAGE_UP,
        terminal.PAGE_DOWN,
    ),
    *(terminal.ENTER, terminal.BACKSPACE, terminal.ESCAPE) * 3,
]

History = list[list[Footprint]]


class Churn:
    """Each step makes a cgroup, runs a short process in it and removes it."""

    def __init__(self, tree: Tree) -> None:
        self._parents, self.made = tree.others[:100], 0

    def step(self) -> None:
        self.made += 1
        cgroup = self._parents[self.made % len(self._parents)].child(f"brief{self.made}")
        subprocess.run(
            [WORK, "--cgroup", cgroup.directory, "touch", "100"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        cgroup.directory.rmdir()


def _period(
    browser: Browser, untouched: Browser, churn: Churn, keys: random.Random, seconds: float
) -> Iterator[None]:
    """Yields about once a second."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for _ in range(round(1 / TICK)):
            churn.step()
            if churn.made % TICKS_PER_KEY == 0:
                browser.send(keys.choice(KEYS))
            browser.watch(TICK)
            untouched.watch(0)
        yield


def _count_brief(reports: Path) -> int:
    seen: set[str] = set()
    with reports.open("rb") as lines:
        for line in filter(lambda line: line.endswith(b"\n"), lines):
            ran = (each["path"] for each in json.loads(line)["cgroups"] if each["cpu_ns"])
            seen.update(path for path in ran if "/brief" in path)
    return len(seen)


def _run(rig: Rig, seconds: float) -> tuple[dict[str, History], int, int]:
    """Each process's footprints by period, the cgroups made, and those that JSON reported."""
    reports, keys = rig.scratch / "soak.jsonl", random.Random(1)
    command = rig.cgperf("-b", "-f", "json", "-o", reports, shared=True)
    apart = dataclasses.replace(rig, scratch=rig.scratch / "apart")
    apart.scratch.mkdir()
    with grown(10000) as tree, crowd(tree.leaves(100)), contextlib.ExitStack() as stack:
        untouched = stack.enter_context(browsing(apart, shared=True))
        browser = stack.enter_context(browsing(rig, shared=True))
        viewer = stack.enter_context(started(command))
        browser.watch(2)
        churn = Churn(tree)
        pids = {"Browser": untouched.pid, "Browser with keys": browser.pid, "JSON": viewer.pid}
        histories: dict[str, History] = {name: [[] for _ in range(PERIODS)] for name in pids}
        for period in range(PERIODS):
            for _ in _period(browser, untouched, churn, keys, seconds):
                check(viewer.poll() is None, "the JSON viewer ended")
                for name, pid in pids.items():
                    histories[name][period].append(footprint(pid))
        check(untouched.await_screen(), "the untouched browser stopped drawing")
        browser.watch(2)
    reported = _count_brief(reports)
    check(reported, "the JSON viewer missed the workload")
    return histories, churn.made, reported


def _typical_mb(periods: History) -> float:
    return statistics.median(each.total for period in periods for each in period)


def _fewest_fds(periods: History) -> int:
    """Some views hold more while they are open; a leak raises the least."""
    return min(each.fds for period in periods for each in period)


def _targets(name: str, history: History) -> list[list[object]]:
    most = Figure([max(each.total for period in history for each in period)], "MB")
    growth = Figure([_typical_mb(history[8:]) - _typical_mb(history[6:8])], "MB")
    leaked = _fewest_fds(history[8:]) - _fewest_fds(history[:2])
    return [
        [f"{name}: most memory", most, *against(most, 32)],
        [f"{name}: growth from the fourth fifth to the last", growth, *against(growth, 0.25)],
        [f"{name}: fds gained", leaked, "0", verdict(leaked, 0)],
    ]


def _cells(period: list[Footprint]) -> list[str]:
    sizes, fds = [each.total for each in period], [each.fds for each in period]
    return [f"{statistics.median(sizes):.1f} ({max(sizes):.1f})", f"{min(fds)} ({max(fds)})"]


def soak(rig: Rig) -> list[str]:
    seconds = 3 if rig.quick else 60
    histories, made, reported = _run(rig, seconds)
    targets = [row for name, history in histories.items() for row in _targets(name, history)]
    targets.append(
        [
            "Short-lived cgroups in the JSON",
            f"{reported:,}",
            f"all {made:,}",
            verdict(made, reported),
        ]
    )
    columns = ["Until"]
    for name in histories:
        columns += [f"{name}: median MB (most)", "Fewest fds (most)"]
    rows = [
        [
            f"{(period + 1) * seconds} s",
            *(cell for each in histories.values() for cell in _cells(each[period])),
        ]
        for period in range(PERIODS)
    ]
    return [table(("Measure", "cgperf", "Target", "Result"), targets), table(columns, rows)]
