"""What every part needs: the settings, the events, trees of cgroups, and child processes."""

import contextlib
import math
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, Sequence

from support import BUILD, CGPERF, Cgroup, Sandbox

from .figures import Figure

PROGRAMS = BUILD / "bench"


class Invalid(Exception):
    """A monitor did not do the work that it was to be charged for, so there is no figure."""


def check(condition: object, failure: str) -> None:
    if not condition:
        raise Invalid(failure)


@dataclass(frozen=True)
class Events:
    names: tuple[str, ...]
    perf_type: int
    configs: tuple[int, ...]
    proof: str  # a page fault adds at least one to it

    def __str__(self) -> str:
        return ",".join(self.names)


HARDWARE = Events(
    ("instructions", "cycles", "cache-references", "cache-misses"), 0, (1, 0, 2, 3), "instructions"
)
# None of these fires at a switch or keeps a timer, so a monitor pays only for how it reads them.
SOFTWARE = Events(
    ("page-faults", "minor-faults", "major-faults", "alignment-faults"),
    1,
    (2, 5, 6, 7),
    "page-faults",
)
# One of these fires at every switch, and one reads a clock, whoever counts them.
SCHEDULER = Events(
    ("cpu-clock", "page-faults", "context-switches", "cpu-migrations"),
    1,
    (0, 2, 3, 4),
    "page-faults",
)


@dataclass(frozen=True)
class Rig:
    perf: str
    events: Events
    quick: bool
    scratch: Path
    # cgperf's figure and that of `--bpf-counters`, by the label of their row in the README.
    headlines: dict[str, tuple[Figure, Figure | str]] = field(default_factory=dict)

    def rounds(self, usual: int) -> range:
        return range(min(usual, 2) if self.quick else usual)

    def cgperf(self, *args: object, shared: bool = False) -> list[object]:
        """`args` start with the command, if any. It never meets a cgperf of anyone else's."""
        meeting = ["--socket", self.scratch / "socket"] if shared else ["--no-share"]
        counting = ["-e", self.events, "--backend", "bpf", "--hierarchy", "unified"]
        return [CGPERF, *args, *meeting, *counting, "--max-cost", "off"]

    def perf_stat(self, tree: "Tree", *args: object) -> list[object]:
        counting = ["-e", self.events, "--for-each-cgroup", f"^{tree.top.name}"]
        return [self.perf, "stat", "-x", ",", *counting, *args]


class Tree:
    """`count` cgroups, with `top`. Two spines share only `top`, and end `depth` below the root."""

    def __init__(self, top: Sandbox, count: int, depth: int) -> None:
        self.top, self.count = top, count
        self.spines = [self._spine(name, depth) for name in ("left", "right")]
        fan_out = max(2, math.ceil(count ** (1 / (depth - 1))))
        self.others: list[Cgroup] = []
        for index in range(count - 1 - 2 * (depth - 1)):
            parent = top if index < fan_out else self.others[index // fan_out - 1]
            self.others.append(parent.child(f"g{index}"))

    def _spine(self, name: str, depth: int) -> list[Cgroup]:
        spine: list[Cgroup] = [self.top]
        while len(spine) < depth:
            spine.append(spine[-1].child(name))
        return spine

    def leaves(self, count: int) -> list[Cgroup]:
        """Spread evenly over the later half of the tree, which has no children."""
        later = self.others[len(self.others) // 2 :]
        return [later[index * len(later) // count] for index in range(count)]


@contextlib.contextmanager
def grown(count: int, depth: int = 5) -> Iterator[Tree]:
    with Sandbox() as top:
        tree = Tree(top, count, depth)
        wait_for_quiet()
        yield tree


def busy_cpus(seconds: float) -> float:
    """How many CPUs were busy, on average, over the next `seconds`."""

    def ticks() -> tuple[int, int, int]:
        lines = [line for line in Path("/proc/stat").read_text().splitlines() if line[:3] == "cpu"]
        fields = [int(field) for field in lines[0].split()[1:9]]
        return sum(fields), fields[3] + fields[4], len(lines) - 1

    total, idle, cpus = ticks()
    time.sleep(seconds)
    later_total, later_idle, _ = ticks()
    return cpus * (1 - (later_idle - idle) / max(later_total - total, 1))


def wait_for_quiet() -> None:
    """The kernel frees the cgroups of the last tree in the background."""
    for _ in range(10):
        if busy_cpus(0.2) < 0.2:
            return


@contextlib.contextmanager
def started(command: Sequence[object], **options: Any) -> Iterator[subprocess.Popen]:
    """With pipes for input and output unless `options` say otherwise. Leaving ends it."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | options
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def crowd(cgroups: Sequence[Cgroup], period_ms: int = 100) -> Iterator[None]:
    """Keeps a lightly busy process in each cgroup."""
    with started([PROGRAMS / "crowd", period_ms, *(each.directory for each in cgroups)]) as process:
        check(len(process.stdout.read()) == len(cgroups), "the workload did not start")
        yield


def printed_figures(*command: object) -> dict[str, float]:
    """Runs a program that prints lines of NAME VALUE."""
    output = subprocess.check_output([str(word) for word in command], text=True)
    return {name: float(value) for name, value in map(str.split, output.splitlines())}
