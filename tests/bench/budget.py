"""What the time budget costs: a server's throughput, a recording's size, and idle threads."""

import contextlib
import itertools
import os
import random
import socket
import subprocess
import time
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Sequence

from support import Cgroup, wait_until
from support.budget import decode

from . import monitors
from .figures import Figure, against, quantile, table
from .rig import Rig, Tree, check, crowd, grown, started
from .usage import cpu_ms, footprint

BURSTS, REQUESTS, RUNNING, CGROUPS = 4, 10_000, 200, 10_000
DELAY, REFRESHES, LONG_SLEEP_MS = 0.5, 3, 2_000_000
MOST_LOSS_PCT, MOST_BYTES, MOST_REFRESH_MS, MOST_MB = 2, 100, 5, 32


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _pinned(cgroup: Cgroup) -> list[object]:
    """Both share a CPU, which then never sleeps. The time to wake one varies more than the cost."""
    return [*cgroup.joining(), "taskset", "-c", max(os.sched_getaffinity(0))]


def _throughput(client: Cgroup, port: int) -> float:
    """Whatever else happens only slows a burst, so the faster ones are the true ones."""
    command = [*_pinned(client), "redis-benchmark", "--csv"]
    command += ["-h", "127.0.0.1", "-p", port, "-n", REQUESTS, "-t", "get", "-l"]
    with started(["stdbuf", "-oL", *command], text=True) as process:
        results = (line for line in process.stdout if line.startswith('"GET"'))
        rates = [float(line.split('"')[3]) for line in itertools.islice(results, BURSTS)]
    check(len(rates) == BURSTS, "redis-benchmark ended")
    return quantile(rates, 0.75)


@contextlib.contextmanager
def _redis(rig: Rig, server: Cgroup) -> Iterator[int]:
    port = _free_port()
    options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", rig.scratch]
    command = [*_pinned(server), "redis-server", *options]
    with started(command, stdout=subprocess.DEVNULL):
        wait_until(lambda: _answers(port), "redis")
        yield port


def _redis_rows(rig: Rig, tree: Tree) -> list[list[object]]:
    """Each turn is compared with the mean of the bare runs just before and after it."""
    server, client = (spine[-1] for spine in tree.spines)
    entrants: dict[str, Callable[[], ContextManager[object]]] = {
        "cgperf `record`": lambda: monitors.recorder(rig, tree),
        "cgperf `record --no-budget`": lambda: monitors.recorder(rig, tree, budget=False),
        "perf `--bpf-counters`": lambda: monitors.perf(rig, tree),
    }
    losses: dict[str, list[float]] = {name: [] for name in entrants}
    with _redis(rig, server) as port:
        before = _throughput(client, port)
        for index in rig.rounds(31):
            for name in random.Random(index).sample(list(entrants), len(entrants)):
                with entrants[name]():
                    during = _throughput(client, port)
                after = _throughput(client, port)
                losses[name].append(100 * (1 - 2 * during / (before + after)))
                before = after
    rows: list[list[object]] = []
    for index, (name, rounds) in enumerate(losses.items()):
        loss = Figure(rounds, "%")
        judged = ["", ""] if index else against(loss, MOST_LOSS_PCT)
        rows.append([f"Throughput that redis loses to {name}", loss, *judged])
    return rows


def _record(rig: Rig, path: Path, samples: int) -> int:
    # Beside hundreds of busy processes, it would otherwise take a minute to start.
    command = ["chrt", "--fifo", 1, *rig.cgperf("record", "--force", "-n", samples, "-o", path)]
    subprocess.run(list(map(str, command)), check=True)
    return path.stat().st_size


def _bytes_for_each(rig: Rig, running: Sequence[Cgroup], period_ms: int) -> Figure:
    """The growth from a recording of one sample, which has the tree too."""
    path, more = rig.scratch / "recording", 2 if rig.quick else 10
    with crowd(running, period_ms):
        first = _record(rig, path, 1)
        grown_by = _record(rig, path, 1 + more) - first
    samples = decode(path.read_bytes())[1:]
    budgeted = set(samples[-1].line["budgets"]["id"])
    check(all(each.id in budgeted for each in running), "the recording lacks the workload")
    return Figure([grown_by / sum(len(one.line["cgroups"]["id"]) for one in samples)], "bytes")


def _refresh(rig: Rig, populated: int) -> tuple[Figure, Figure]:
    """The CPU time for each refresh of `record`, and its memory."""
    path = rig.scratch / "refreshes"
    path.unlink(missing_ok=True)
    with started(rig.cgperf("record", "-d", DELAY, "-o", path)) as process:
        wait_until(lambda: path.exists() and decode(path.read_bytes()), "the first sample")
        time.sleep(DELAY / 2)
        costs = []
        for _ in rig.rounds(5):
            before = cpu_ms(process.pid)
            time.sleep(REFRESHES * DELAY)
            costs.append((cpu_ms(process.pid) - before) / REFRESHES)
        memory = footprint(process.pid).total
    line = decode(path.read_bytes())[-1].line
    seen = sum(len(line.get(name, {}).get("id", ())) for name in ("budgets", "sleepers"))
    check(seen >= populated, "the recording lacks some cgroups' budgets")
    return Figure(costs, "ms"), Figure([memory], "MB")


def _refresh_rows(rig: Rig) -> list[list[object]]:
    rows: list[list[object]] = []
    with grown(CGROUPS) as tree, crowd(tree.leaves(100)), contextlib.ExitStack() as stack:
        for what, sleepers in (("are empty", []), ("have a sleeping process", tree.others)):
            if sleepers:
                stack.enter_context(crowd(sleepers, LONG_SLEEP_MS))
            cost, memory = _refresh(rig, len(sleepers) or 100)
            label = f"of `record` when 100 of {CGROUPS:,} cgroups run, and the rest {what}"
            rows.append([f"A refresh {label}", cost, *against(cost, MOST_REFRESH_MS)])
            rows.append([f"Memory {label}", memory, *against(memory, MOST_MB)])
    return rows


def budget(rig: Rig) -> list[str]:
    with grown(1000) as tree:
        rows = _redis_rows(rig, tree)
        for what, period_ms in (("ten times a second", 100), ("as often as the CPUs allow", 1)):
            size = _bytes_for_each(rig, tree.leaves(RUNNING), period_ms)
            label = f"Recorded for each of {RUNNING} cgroups that wake {what}"
            rows.append([label, size, *against(size, MOST_BYTES)])
    return [table(("Measure", "cgperf", "Target", "Result"), rows + _refresh_rows(rig))]
