"""The time that a monitor adds to a context switch.

A CPU's speed wanders by more than most of these costs. So a switch is timed in units of a control
that no monitor touches, and all of a part's results are turned into ns at one speed.
"""

import contextlib
import dataclasses
import os
import random
import statistics
import subprocess
from typing import Callable, ContextManager, Iterator, Optional, Sequence

from . import monitors
from .figures import TARGET_COLUMNS, Figure, against, beside, quantile, ratio, table, verdict
from .hook_path import count_instructions, held_by_cgperf
from .rig import HARDWARE, PROGRAMS, SCHEDULER, Rig, Tree, check, grown, started

Monitor = Callable[[], ContextManager[monitors.Counts]]
# By monitor, then by turn, then by ping-pong; in controls.
Costs = dict[str, list[list[float]]]

BURSTS, TRIPS, PAGES = 24, 128, 2000
# `--bpf-counters` follows only the root and nine levels below it.
DEEPEST_FOR_PERF = 9
# What counts as the same cost, as a ratio.
SAME = 1.15

BARE = "no monitor (the whole switch)"
EMPTY, FLOOR = "an empty program", "the floor: only reading the counters"
CGPERF, PROCESS, NEIGHBOUR = "cgperf", "cgperf `--by process`", "cgperf `--by neighbour`"
BUDGET = "cgperf `record`, with the time budget"
ONE, TEN = "cgperf with one viewer", "cgperf with ten viewers"
PERF_BPF, PERF_PLAIN = "perf `--bpf-counters`", "perf `--for-each-cgroup`"


class Pair:
    """A running `pingpong`. The controls that it times are added to `controls`."""

    def __init__(self, process: subprocess.Popen, controls: list[float]) -> None:
        self._process, self._controls = process, controls
        self.switch()

    def _ask(self, request: str) -> list[str]:
        print(request, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        check(answer, "the ping-pong ended")
        return answer.split()

    def switch(self) -> float:
        """In controls. An interrupt only adds time, so the faster bursts are the true ones."""
        *bursts, switches = map(float, self._ask(f"time {BURSTS}"))
        check(0.98 < switches / (BURSTS * TRIPS) < 1.05, "a round trip was not two switches")
        self._controls.append(quantile(bursts[1::2], 0.25))
        return quantile(bursts[::2], 0.25) / self._controls[-1]

    def toggle(self, accounts: int) -> float:
        """In ns: what cgperf's hook adds, over returning as soon as it has looked up its CPU."""
        return statistics.median(map(float, self._ask(f"toggle {accounts}")))

    def touch(self) -> None:
        self._ask(f"touch {PAGES}")


class Contest:
    """Monitors take turns beside the same ping-pongs, with a bare timing before and after each."""

    def __init__(self, rig: Rig, tree: Tree, pairs: list[Pair]) -> None:
        self._rig, self._tree, self._pairs = rig, tree, pairs

    def _time(self) -> list[float]:
        return [pair.switch() for pair in self._pairs]

    def _check(self, name: str, counts: monitors.Counts) -> None:
        if monitors.WHOLE_CPU in counts:
            check(counts[monitors.WHOLE_CPU] >= 2 * PAGES, f"{name} did not count the workload")
            return
        for spine in self._tree.spines:
            path = spine[:DEEPEST_FOR_PERF][-1].path if name == PERF_BPF else spine[-1].path
            count = counts.get(path, 0)
            right = PAGES <= count and (self._rig.events == HARDWARE or count < 1.05 * PAGES)
            check(
                right,
                f"{name} counted {count} {self._rig.events.proof} for {PAGES} faults in {path}",
            )

    def _turn(self, name: str, monitor: Monitor) -> list[float]:
        with monitor() as counts:
            times = self._time()
            self._pairs[0].touch()
        self._check(name, counts)
        return times

    def run(self, entrants: dict[str, Monitor], turns: dict[str, int]) -> Costs:
        """Each has its number of turns, spread evenly over the rounds."""
        costs: Costs = {name: [] for name in (BARE, *turns)}
        before, rounds = self._time(), max(turns.values())
        for index in range(rounds):
            due = [name for name in turns if index * turns[name] % rounds < turns[name]]
            for name in random.Random(index).sample(due, len(due)):
                during, after = self._turn(name, entrants[name]), self._time()
                costs[name].append([t - (a + b) / 2 for t, a, b in zip(during, before, after)])
                costs[BARE].append(after)
                before = after
        return costs


@contextlib.contextmanager
def _cpu_to_itself() -> Iterator[int]:
    """Keeps this process and the monitors off the CPU that it yields."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed - {max(allowed)} or allowed)
    try:
        yield max(allowed)
    finally:
        os.sched_setaffinity(0, allowed)


def _entrants(rig: Rig, tree: Tree, cpu: int) -> dict[str, Monitor]:
    return {
        EMPTY: lambda: monitors.hook(rig, "empty", cpu),
        FLOOR: lambda: monitors.hook(rig, "reads", cpu),
        CGPERF: lambda: monitors.cgperf(rig, tree),
        PROCESS: lambda: monitors.cgperf(rig, tree, by="process"),
        NEIGHBOUR: lambda: monitors.cgperf(rig, tree, by="neighbour"),
        BUDGET: lambda: monitors.recorder(rig, tree),
        ONE: lambda: monitors.cgperf(rig, tree, viewers=1),
        TEN: lambda: monitors.cgperf(rig, tree, viewers=10),
        PERF_BPF: lambda: monitors.perf(rig, tree),
        PERF_PLAIN: lambda: monitors.perf(rig, tree, cpu),
    }


@contextlib.contextmanager
def _pair(tree: Tree, cpu: int, controls: list[float], within: bool) -> Iterator[Pair]:
    left, right = (spine[-1].directory for spine in tree.spines)
    command = [PROGRAMS / "pingpong", cpu, left, left if within else right]
    with started(command, text=True) as process:
        yield Pair(process, controls)


def _compare(
    rig: Rig, tree: Tree, turns: dict[str, int], controls: list[float], within: bool = False
) -> Costs:
    """The first ping-pong is between cgroups; with `within`, a second is inside one."""
    with _cpu_to_itself() as cpu, contextlib.ExitStack() as stack:
        kinds = (False, True) if within else (False,)
        pairs = [stack.enter_context(_pair(tree, cpu, controls, kind)) for kind in kinds]
        turns = {name: len(rig.rounds(count)) for name, count in turns.items()}
        return Contest(rig, tree, pairs).run(_entrants(rig, tree, cpu), turns)


def _time_within(rig: Rig, tree: Tree) -> Figure:
    """Too small to show between turns, so the hook is turned off and on every millisecond."""
    rounds = []
    with _cpu_to_itself() as cpu, _pair(tree, cpu, [], within=True) as pair:
        for _ in rig.rounds(11):
            with held_by_cgperf(rig, "map", "cpus") as accounts:
                rounds.append(pair.toggle(accounts))
    return Figure(rounds, "ns")


def _in_ns(costs: Costs, pair: int, controls: Sequence[float]) -> dict[str, Figure]:
    ns = statistics.median(controls)
    return {
        name: Figure([turn[pair] * ns for turn in turns], "ns") for name, turns in costs.items()
    }


def _tabulate(between: dict[str, Figure], within: dict[str, Figure]) -> str:
    rows = [
        [name, cost, "" if name == BARE else ratio(cost, between[PERF_BPF]), within[name]]
        for name, cost in between.items()
    ]
    columns = ("Added to a switch by", "Between cgroups", "To `--bpf-counters`", "Within a cgroup")
    return table(columns, rows)


def _judge_set(rig: Rig, tree: Tree, more: dict[str, int]) -> list[str]:
    """The tables for one set of events. `more` are the monitors that only one set is run with."""
    controls: list[float] = []
    turns = {EMPTY: 31, FLOOR: 61, CGPERF: 61, BUDGET: 31, PERF_BPF: 21} | more
    costs = _compare(rig, tree, turns, controls, within=True)
    between, within = _in_ns(costs, 0, controls), _in_ns(costs, 1, controls)
    ours, excess = between[CGPERF], _time_within(rig, tree)
    path, length = count_instructions(rig)
    targets = [
        beside("Between cgroups", ours, "the floor", between[FLOOR], SAME),
        beside("Between cgroups", ours, PERF_BPF, between[PERF_BPF], 0.45),
        beside("Between cgroups, with the budget", between[BUDGET], PERF_BPF, between[PERF_BPF], 0.6),
        beside("Within a cgroup", within[CGPERF], PERF_BPF, within[PERF_BPF]),
        ["Within a cgroup, over returning at once", excess, "", "", "", *against(excess, 20)],
        ["Within a cgroup, BPF instructions", path, "the whole program", f"{length:,}", "", "", ""],
    ]
    for where, figures in (("between cgroups", between), ("within a cgroup", within)):
        label = f"Added to a switch {where}" + (", second set" if rig.events == SCHEDULER else "")
        rig.headlines[label] = figures[CGPERF], figures[PERF_BPF]
    if more:
        targets += [
            beside("Between cgroups", ours, PERF_PLAIN, between[PERF_PLAIN], 0.1),
            beside("Between cgroups, ten viewers", between[TEN], "one viewer", between[ONE], SAME),
        ]
    return [f"With `{rig.events}`:", table(TARGET_COLUMNS, targets), _tabulate(between, within)]


def switch(rig: Rig) -> list[str]:
    more = {PROCESS: 11, NEIGHBOUR: 11, ONE: 51, TEN: 51, PERF_PLAIN: 5}
    with grown(1000) as tree:
        first = _judge_set(rig, tree, more)
        return first + _judge_set(dataclasses.replace(rig, events=SCHEDULER), tree, {})


def shape(rig: Rig) -> list[str]:
    shapes: dict[tuple[int, int], Costs] = {}
    controls: list[float] = []
    for count, depth in ((1000, 5), (10, 5), (10000, 5), (1000, 2), (1000, 30)):
        turns = {CGPERF: 21, PERF_BPF: 3} | ({PERF_PLAIN: 2} if count <= 1000 else {})
        with grown(count, depth) as tree:
            shapes[count, depth] = _compare(rig, tree, turns, controls)
    rows, usual = [], None
    for (count, depth), costs in shapes.items():
        figures = _in_ns(costs, 0, controls)
        cost, judged = figures[CGPERF], ["", "", ""]
        if usual:
            result = verdict(cost.value, SAME * usual.value, cost.spread + usual.spread)
            judged = [ratio(cost, usual), f"≤ {SAME}×", result]
        usual = usual or cost
        theirs = [figures.get(name, "not run") for name in (PERF_BPF, PERF_PLAIN)]
        rows.append([f"{count:,}", depth, *theirs, cost, *judged])
    columns = (
        "Cgroups",
        "Depth",
        PERF_BPF,
        PERF_PLAIN,
        CGPERF,
        "To the first row",
        "Target",
        "Result",
    )
    return [table(columns, rows)]
