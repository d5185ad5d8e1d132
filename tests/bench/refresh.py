"""CPU for each refresh, CPU from start to the first report, and memory, while 100 cgroups run."""

import functools
import itertools
import json
from dataclasses import dataclass
from typing import IO, Callable, Sequence

from support import Cgroup

from .browser import Browser, browsing
from .figures import TARGET_COLUMNS, Figure, against, beside, ratio, table
from .monitors import Counts, cgperf_counts, perf_counts
from .rig import Rig, Tree, check, crowd, grown, started
from .usage import Footprint, cpu_ms, footprint

DELAY, REFRESHES, RUNNING = 0.5, 3, 100
# Ten times as many cgroups exist, and the same number run.
MOST_GROWTH = 1.5
MOST_START_MS, MOST_PEAK_MB, MOST_PEAK_IN_VIEWS_MB = 70, 20, 32
# The detail pane, the other sets of columns, processes, CPUs, neighbours and functions.
VIEW_KEYS = "d\t\tpcnf"

JSON, BROWSER = "cgperf `-b -f json`", "cgperf's browser"
UNFOLDED = "cgperf's browser, every row unfolded"
PERF, CGTOP = "perf `--bpf-counters`", "systemd-cgtop"


@dataclass(frozen=True)
class Turn:
    start_ms: float
    refresh_ms: float
    memory: Footprint


def _follow(
    command: Sequence[object],
    read_report: Callable[[IO[bytes]], list[bytes]],
    parse: Callable[[list[bytes]], Counts],
    running: Sequence[Cgroup],
    refreshes: int = REFRESHES,
) -> Turn:
    """Reads the monitor's CPU clock at the end of its first report and of its last."""
    with started(command) as process:
        check(read_report(process.stdout), f"{command[0]} made no report")
        start_ms = cpu_ms(process.pid)
        reports = [read_report(process.stdout) for _ in range(refreshes)]
        turn = Turn(start_ms, (cpu_ms(process.pid) - start_ms) / refreshes, footprint(process.pid))
    counts = parse(reports[-1])
    check(all(counts.get(each.path) for each in running), f"{command[0]} missed the workload")
    return turn


def _json(rig: Rig, tree: Tree, running: Sequence[Cgroup]) -> Turn:
    return _follow(
        rig.cgperf("-b", "-f", "json", "-d", DELAY),
        lambda stream: list(itertools.islice(stream, 1)),
        lambda lines: cgperf_counts(json.loads(lines[0]), rig.events.proof),
        running,
    )


def _perf(rig: Rig, tree: Tree, running: Sequence[Cgroup]) -> Turn:
    # Its default, stderr, is unbuffered, which would cost it several writes a line.
    return _follow(
        rig.perf_stat(tree, "-a", "--bpf-counters", "-I", int(DELAY * 1000), "--log-fd", 1),
        lambda stream: list(itertools.islice(stream, tree.count * len(rig.events.names))),
        lambda lines: perf_counts(lines, rig.events.proof, first_field=1),
        running,
    )


def _cgtop_counts(lines: list[bytes]) -> Counts:
    rows = (line.decode().split() for line in lines)
    return {"/" + row[0].lstrip("/"): 1 for row in rows if row[2] != "-"}


def _cgtop(rig: Rig, tree: Tree, running: Sequence[Cgroup]) -> Turn:
    # On a hybrid host it would look for CPU time in the v1 tree, so it is shown the v2 tree alone.
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    command = ["systemd-cgtop", "-b", "-n", 0, "-d", DELAY, "--depth", 32, "--cpu=time", "--raw"]
    return _follow(
        [
            "unshare",
            "--mount",
            "--propagation",
            "private",
            "sh",
            "-c",
            script,
            tree.top.mount,
            *command,
        ],
        lambda stream: list(itertools.takewhile(bytes.strip, stream)),
        _cgtop_counts,
        running,
        refreshes=1,
    )


def _browser_refresh_ms(browser: Browser) -> float:
    """Between two moments that each come just after a refresh."""
    browser.await_screen()
    before = cpu_ms(browser.pid)
    browser.watch(REFRESHES * DELAY)
    return (cpu_ms(browser.pid) - before) / REFRESHES


def _browser(rig: Rig, tree: Tree, running: Sequence[Cgroup], unfolded: bool = False) -> Turn:
    with browsing(rig, "-d", DELAY) as browser:
        browser.await_screen()
        start_ms = cpu_ms(browser.pid)
        if unfolded:
            browser.press("*")
        turn = Turn(start_ms, _browser_refresh_ms(browser), footprint(browser.pid))
        if not unfolded:
            browser.press("*")
        browser.check_counted(tree, running)
    return turn


def _peak_in_views(rig: Rig) -> float:
    """One browser, with every row unfolded, keeps each view of the root open for a while."""
    peak = 0.0
    with browsing(rig, "-d", DELAY) as browser:
        browser.await_screen()
        for key in "*" + VIEW_KEYS:
            browser.press(key)
            browser.watch(REFRESHES * DELAY)
            peak = max(peak, footprint(browser.pid).peak)
    return peak


MONITORS: dict[str, Callable[[Rig, Tree, Sequence[Cgroup]], Turn]] = {
    JSON: _json,
    BROWSER: _browser,
    UNFOLDED: functools.partial(_browser, unfolded=True),
    PERF: _perf,
    CGTOP: _cgtop,
}


class Results:
    """Every monitor's turns on one tree."""

    def __init__(self, rig: Rig, count: int, rounds: int) -> None:
        self._turns: dict[str, list[Turn]] = {name: [] for name in MONITORS}
        self._view_peaks: list[float] = []
        with grown(count) as tree, crowd(tree.leaves(RUNNING)):
            for _ in rig.rounds(rounds):
                for name, monitor in MONITORS.items():
                    self._turns[name].append(monitor(rig, tree, tree.leaves(RUNNING)))
            self._view_peaks.append(_peak_in_views(rig))

    def peak_in_views(self) -> Figure:
        return Figure(self._view_peaks, "MB")

    def refresh(self, name: str) -> Figure:
        return Figure([turn.refresh_ms for turn in self._turns[name]], "ms")

    def start(self, name: str) -> Figure:
        return Figure([turn.start_ms for turn in self._turns[name]], "ms")

    def memory(self, name: str, part: str = "total") -> Figure:
        return Figure([getattr(turn.memory, part) for turn in self._turns[name]], "MB")


def _targets(large: Results, small: Results) -> list[list[object]]:
    rows = []
    for name, label in ((JSON, "JSON"), (BROWSER, "browser")):
        measure, cost = f"CPU per refresh, {label}", large.refresh(name)
        rows += [
            beside(measure, cost, PERF, large.refresh(PERF), 0.1),
            beside(measure, cost, CGTOP, large.refresh(CGTOP)),
            beside(measure, cost, "itself with 1,000 cgroups", small.refresh(name), MOST_GROWTH),
        ]
    cost = large.refresh(BROWSER)
    rows.append(["CPU per refresh, browser, with the budget", cost, "", "", "", *against(cost, 5)])
    measure = "CPU per refresh, browser with every row unfolded"
    rows.append(beside(measure, large.refresh(UNFOLDED), PERF, large.refresh(PERF), 0.1))
    for name, label in ((JSON, "JSON"), (BROWSER, "browser")):
        ours, theirs = large.memory(name), large.memory(PERF)
        rows.append(
            [f"Memory, {label}", ours, PERF, theirs, ratio(ours, theirs), *against(ours, 32)]
        )
    start, theirs = large.start(JSON), large.start(PERF)
    rows.append(
        ["CPU to the first report", start, PERF, theirs, ratio(start, theirs)]
        + against(start, MOST_START_MS)
    )
    theirs = large.memory(PERF, "peak")
    for label, ours, most in (
        ("JSON", large.memory(JSON, "peak"), MOST_PEAK_MB),
        ("browser", large.memory(BROWSER, "peak"), MOST_PEAK_MB),
        ("browser after opening every view", large.peak_in_views(), MOST_PEAK_IN_VIEWS_MB),
    ):
        rows.append(
            [f"Peak memory, {label}", ours, PERF, theirs, ratio(ours, theirs), *against(ours, most)]
        )
    return rows


def refresh(rig: Rig) -> list[str]:
    small, large = Results(rig, 1000, rounds=2), Results(rig, 10000, rounds=3)
    rig.headlines["CPU for a refresh: 10,000 cgroups, 100 running"] = (
        large.refresh(JSON),
        "varies too widely to compare",
    )
    rig.headlines["Memory with those cgroups"] = large.memory(JSON), large.memory(PERF)
    columns = ("Monitor", "Cgroups", "Refresh", "Start", "Memory", "Of which BPF", "Peak memory")
    rows = [
        [name, count, each.refresh(name), each.start(name)]
        + [each.memory(name, part) for part in ("total", "bpf", "peak")]
        for name in MONITORS
        for count, each in (("1,000", small), ("10,000", large))
    ]
    return [table(TARGET_COLUMNS, _targets(large, small)), table(columns, rows)]
