"""The monitors whose cost at a switch is compared.

Each is a context manager that counts while it is entered. It yields a dict which, on leaving, holds
the monitor's count of the proof event for each cgroup, by path.
"""

import contextlib
import json
import subprocess
import time
from pathlib import Path
from typing import Iterator, Optional, Sequence

from support import CGPERF, wait_until
from support.budget import decode

from .rig import PROGRAMS, Rig, Tree, check, started

Counts = dict[str, float]

# For a monitor that counts a whole CPU, the key in place of a path.
WHOLE_CPU = "cpu"
# Says that counting has begun, and lasts until its input ends.
HOLD = ("--", "sh", "-c", "echo; exec cat")


def _await_counting(process: subprocess.Popen) -> None:
    check(process.stdout.readline() == b"\n", f"{process.args[0]} did not start counting")


def _finish(process: subprocess.Popen) -> bytes:
    output, _ = process.communicate(timeout=120)
    check(process.returncode == 0, f"{process.args[0]} ended with status {process.returncode}")
    return output


@contextlib.contextmanager
def hook(rig: Rig, program: str, cpu: int) -> Iterator[Counts]:
    events, counts = rig.events, {}
    command = [PROGRAMS / "hook", PROGRAMS / "hook.bpf.o", program, cpu, events.perf_type]
    with started([*command, *events.configs]) as process:
        _await_counting(process)
        yield counts
        values = _finish(process).split()
    first = len(events.names) if program == "empty" else 0
    counts[WHOLE_CPU] = int(values[first + events.names.index(events.proof)])


def perf_counts(lines: Sequence[bytes], event: str, first_field: int = 0) -> Counts:
    """From `perf stat -x,`, whose fields are the count, its unit, the event and the cgroup."""
    rows = (line.decode().split(",")[first_field:] for line in lines)
    return {f"/{row[3]}": int(row[0]) for row in rows if row[2:3] == [event] and row[0].isdigit()}


@contextlib.contextmanager
def perf(rig: Rig, tree: Tree, cpu: Optional[int] = None) -> Iterator[Counts]:
    """With --bpf-counters or, given a CPU, with an event for each cgroup there."""
    output, counts = rig.scratch / "perf.csv", {}
    mode = ["-a", "--bpf-counters"] if cpu is None else ["-C", cpu]
    with started([*rig.perf_stat(tree, *mode, "-o", output), *HOLD]) as process:
        _await_counting(process)
        yield counts
        _finish(process)
    counts.update(perf_counts(output.read_bytes().splitlines(), rig.events.proof))
    if cpu is not None:
        # The kernel leaves perf's hooks in the scheduler for a second after the last such event.
        time.sleep(1.1)


def cgperf_counts(report: dict, event: str) -> Counts:
    return {row["path"]: row["counts"][event] or 0 for row in report["cgroups"]}


def _read_report(path: Path, tree: Tree, by: Optional[str], shared: bool) -> dict:
    report = json.loads(path.read_bytes())
    check(report["shared"] == shared, f"cgperf's `shared` was not {shared}")
    if by:
        leaf = tree.spines[0][-1].path
        key = {"process": "processes", "neighbour": "neighbours"}[by]
        rows = [row for row in report["cgroups"] if row["path"] == leaf]
        check(rows and rows[0][key], f"cgperf listed no {key} of the workload")
    return report


@contextlib.contextmanager
def cgperf(rig: Rig, tree: Tree, by: Optional[str] = None, viewers: int = 0) -> Iterator[Counts]:
    """Alone, or as that many viewers of a collector; each count is then the least of theirs."""
    outputs = [rig.scratch / f"viewer{index}.json" for index in range(viewers or 1)]
    breakdown, counts = ["--by", by] if by else [], {}
    with contextlib.ExitStack() as stack:
        if viewers:
            (rig.scratch / "socket").unlink(missing_ok=True)
            stack.enter_context(started(rig.cgperf("serve", "--no-budget", shared=True)))
            wait_until((rig.scratch / "socket").exists, "the collector's socket")
        processes = []
        for output in outputs:
            command = rig.cgperf("stat", "-f", "json", "-o", output, *breakdown, shared=viewers > 0)
            processes.append(stack.enter_context(started([*command, *HOLD])))
            _await_counting(processes[-1])
        yield counts
        for process in processes:
            _finish(process)
    seen = [
        cgperf_counts(_read_report(path, tree, by, viewers > 0), rig.events.proof)
        for path in outputs
    ]
    counts.update({path: min(each.get(path, 0) for each in seen) for path in seen[0]})


@contextlib.contextmanager
def recorder(rig: Rig, tree: Tree, budget: bool = True) -> Iterator[Counts]:
    """`cgperf record`, which by default measures budgets, waits and stalls too."""
    path, counts = rig.scratch / "recording", {}
    command = rig.cgperf("record", "--force", "-o", path, *([] if budget else ["--no-budget"]))
    with started([*command, *HOLD]) as process:
        _await_counting(process)
        yield counts
        _finish(process)
    leaf = tree.spines[0][-1].path
    ran = any(one.budget(leaf)["kernel_ns"] for one in decode(path.read_bytes()))
    check(ran == budget, f"the recording {'lacks' if budget else 'has'} the workload's budget")
    total = subprocess.check_output([CGPERF, "replay", path, "--total", "-f", "json"])
    counts.update(cgperf_counts(json.loads(total), rig.events.proof))
